//! A whole HDF5 file, then a byte that says what to do with it. Any error is fine; a panic, a hang or a
//! huge allocation is not.

#![no_main]

use std::collections::HashSet;
use std::sync::Arc;

use hyperslab_convert::{Conversion, Loss, NATIVE, ieee_float, integer};
use hyperslab_engine::{Axis, CopyOptions, Dataset, Editor, Elements, Mode, Node, Reader, Result, Selection};
use hyperslab_format::ObjectKind;
use hyperslab_format::message::{Dataspace, LinkTarget};
use hyperslab_fuzz::{mutate_in_place, open};
use hyperslab_storage::MemoryStorage;
use hyperslab_versions::History;

const MOST_OBJECTS: usize = 24;
/// A small file may describe a huge array, and reading all of that is rightly slow.
const MOST_BYTES: u64 = 1 << 16;

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate_in_place(data, size, max_size, seed)
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((action, image)) = input.split_last() else { return };
    let image = Arc::new(MemoryStorage::new(image.to_vec()));
    let _ = match action % 4 {
        0 => read(&image, action & 4 != 0),
        1 => verify(&image),
        2 => edit(&image, action & 4 != 0),
        _ => copy(&image),
    };
});

fn objects(root: &Node) -> Vec<Node> {
    let (mut nodes, mut seen) = (vec![root.clone()], HashSet::from([root.address()]));
    for at in 0..MOST_OBJECTS {
        let Some(node) = nodes.get(at) else { break };
        let members = node.read(|group| {
            let names = group.object.listing(group.snapshot)?.names();
            Ok(names.filter_map(|name| group.get(name).ok()).collect::<Vec<_>>())
        });
        nodes.extend(members.into_iter().flatten().filter(|member| seen.insert(member.address())));
    }
    nodes.truncate(MOST_OBJECTS);
    nodes
}

/// A few elements at the start or the end of each axis.
fn corner(dataset: &Dataset, at_end: bool) -> Result<Selection> {
    let mut room = (MOST_BYTES / dataset.datatype.size as u64).min(64);
    Selection::new(dataset.shape().iter().map(|&extent| {
        let length = extent.min(room).min(8);
        room /= length.max(1);
        Axis::range(if at_end { extent - length..extent } else { 0..length })
    }))
}

fn is_modest(dataset: &Dataset) -> bool {
    let chunk_bytes = dataset.chunking().map_or(0, |chunking| chunking.chunk_bytes());
    dataset.datatype.size as u64 <= MOST_BYTES && chunk_bytes <= MOST_BYTES
}

fn is_small(dataset: &Dataset) -> bool {
    is_modest(dataset) && dataset.decoded_bytes() <= 16 * MOST_BYTES
}

fn read(image: &Arc<MemoryStorage>, live: bool) -> Result<()> {
    let root = open(image, Mode::Read, live)?.root()?;
    for node in objects(&root) {
        let _ = node.read(read_attributes);
        let _ = node.read(read_elements);
        let _ = node.read(|reader| reader.dereference(node.address())?.read_beside(reader, |it| it.path()));
    }
    let Some(history) = History::open(&root)? else { return Ok(()) };
    let _ = (history.by_position(1), history.by_time(b"2100", false));
    for name in history.names()?.iter().take(2) {
        objects(&history.by_name(name)?).iter().for_each(|node| drop(node.read(read_elements)));
    }
    Ok(())
}

fn read_attributes(reader: &Reader) -> Result<()> {
    for attribute in reader.object.attributes(reader.snapshot)?.list(reader.snapshot)? {
        reader.object.attribute(reader.snapshot, attribute.name())?.dataspace(reader.snapshot)?;
    }
    Ok(())
}

fn read_elements(reader: &Reader) -> Result<()> {
    let dataset = reader.dataset()?;
    let _ = (dataset.storage_size(reader.snapshot), dataset.chunk_table(reader.snapshot));
    if !is_modest(&dataset) {
        return Ok(());
    }
    let as_float =
        ieee_float(8, NATIVE).map(|float| Conversion::between(&dataset.datatype, &float, Loss::Allow));
    let conversion =
        as_float.and_then(|made| made.ok()).unwrap_or(Conversion::identity(dataset.datatype.size));
    for at_end in [false, true] {
        let selection = corner(&dataset, at_end)?;
        let mut buffer = vec![0; selection.count() * conversion.to_size()];
        let _ = dataset.read_into(reader, &selection, &conversion, &mut buffer);
    }
    if dataset.decoded_bytes() <= 1024 {
        dataset.statistics(reader)?;
    }
    Ok(())
}

/// Whether the file describes little enough data for a pass over all of it.
fn is_quick(root: &Node) -> bool {
    let nodes = objects(root);
    let is_large = |node: &Node| node.read(|it| Ok(!is_small(&*it.dataset()?))).unwrap_or(false);
    nodes.len() < MOST_OBJECTS && !nodes.iter().any(is_large)
}

fn verify(image: &Arc<MemoryStorage>) -> Result<()> {
    open(image, Mode::Read, false)?.root()?.read(|root| hyperslab_tools::verify(root, &|_| Ok(()))).map(drop)
}

fn copy(image: &Arc<MemoryStorage>) -> Result<()> {
    let root = open(image, Mode::Read, false)?.root()?;
    if !is_quick(&root) {
        return Ok(());
    }
    let target = open(&Arc::default(), Mode::CreateNew, false)?;
    target.root()?.copy(&root, b"copy", CopyOptions { expand_refs: true, ..CopyOptions::default() })?;
    target.close()
}

fn edit(image: &Arc<MemoryStorage>, removes: bool) -> Result<()> {
    let file = open(image, Mode::Edit, false)?;
    for node in objects(&file.root()?).iter().take(8).rev() {
        let _ = node.edit(|editor| edit_attributes(editor, removes));
        let _ = match node.kind() {
            ObjectKind::Group => node.edit(|editor| edit_links(editor, removes)),
            ObjectKind::Dataset => node.edit(|editor| edit_elements(editor, removes)),
            ObjectKind::Datatype => Ok(()),
        };
    }
    file.close()?;
    verify(image)
}

fn edit_attributes(editor: &mut Editor, removes: bool) -> Result<()> {
    if removes {
        let all = editor.reader()?.object.attributes(editor.snapshot)?.list(editor.snapshot)?;
        return all.iter().take(6).try_for_each(|attribute| editor.delete_attribute(attribute.name()));
    }
    let byte = integer(1, false, NATIVE).into();
    [(b"a", 1), (b"m", 200), (b"z", 5000)].into_iter().try_for_each(|(name, size)| {
        let space = Dataspace { shape: [size][..].into(), max_shape: [size][..].into(), null: false };
        editor.set_attribute(name, &byte, &space, None)
    })
}

fn edit_links(editor: &mut Editor, removes: bool) -> Result<()> {
    if removes {
        let reader = editor.reader()?;
        let names: Vec<_> = reader.object.listing(editor.snapshot)?.names().map(<[u8]>::to_vec).collect();
        return names.iter().take(12).try_for_each(|name| editor.unlink(name));
    }
    editor.place(Some(b"group"), |editor| editor.new_group(true))?;
    (0..5).try_for_each(|n| editor.link(&[b'a' + 5 * n; 20], &LinkTarget::Soft(b"group"[..].into())))?;
    editor.rename(b"group", b"moved")
}

fn edit_elements(editor: &mut Editor, removes: bool) -> Result<()> {
    let dataset = editor.reader()?.dataset()?;
    if !is_small(&dataset) {
        return Ok(());
    }
    let (selection, size) = (corner(&dataset, true)?, dataset.datatype.size);
    let bytes = vec![0; selection.count() * size];
    let _ = editor.write(&selection, Elements { conversion: &Conversion::identity(size), bytes: &bytes });
    let extents = dataset.shape().iter().zip(&dataset.space.max_shape);
    let resized =
        |(&now, &most): (&u64, &u64)| if removes { now / 2 } else { now.saturating_add(1).min(most) };
    editor.resize(&extents.map(resized).collect::<Vec<_>>())
}
