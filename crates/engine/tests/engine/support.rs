//! Files of one-dimensional `u32` datasets.

use std::ops::Range;
use std::sync::Arc;

use hyperslab_convert::{Conversion, NATIVE, integer};
use hyperslab_engine::{
    Axis, Editor, Elements, File, Mode, NewDataset, NewLayout, Node, Options, Origin, Result, Selection,
};
use hyperslab_format::UNLIMITED;
use hyperslab_format::message::{Dataspace, FillValue, Filter};
use tempfile::TempDir;

/// Large enough for a write of one chunk to let go of the lock.
pub const CHUNK: u64 = 8192;

pub struct Fixture {
    pub file: Arc<File>,
    pub root: Node,
    folder: TempDir,
}

fn open(folder: &TempDir, mode: Mode) -> Arc<File> {
    hyperslab_engine::hook::register(&[&crate::hooks::Recorder]);
    let options = Options { sync: false, ..Options::default() };
    File::open(Origin::Path(folder.path().join("test.h5")), mode, options).unwrap()
}

impl Fixture {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = open(&folder, Mode::CreateNew);
        Self { root: file.root().unwrap(), file, folder }
    }

    pub fn reopened(self) -> Self {
        self.file.close().unwrap();
        let file = open(&self.folder, Mode::Edit);
        Self { root: file.root().unwrap(), file, folder: self.folder }
    }

    pub fn size(&self) -> u64 {
        self.file.path().unwrap().metadata().unwrap().len()
    }

    pub fn get(&self, name: &str) -> Result<Node> {
        self.root.read(|root| root.get(name.as_bytes()))
    }

    pub fn create(&self, name: &str, filter: &Filter, len: u64, values: Option<&[u32]>) -> Result<Node> {
        let new = NewDataset {
            stored: integer(4, false, NATIVE).into(),
            space: Dataspace { null: false, shape: [len][..].into(), max_shape: [UNLIMITED][..].into() },
            layout: NewLayout::Chunked {
                shape: [CHUNK][..].into(),
                filters: vec![filter.clone()],
                complete: false,
            },
            fill: FillValue::default(),
            track_order: false,
        };
        let conversion = &Conversion::identity(4);
        let elements = values.map(|values| Elements { conversion, bytes: bytemuck::cast_slice(values) });
        self.root.place(Some(name.as_bytes()), |editor| editor.new_dataset(&new, elements))
    }
}

pub fn filter(id: u16, parameter: u32) -> Filter {
    Filter { id, optional: false, name: Vec::new(), params: vec![parameter] }
}

pub fn gzip() -> Filter {
    filter(1, 1)
}

pub fn numbers(range: Range<u64>) -> Vec<u32> {
    range.map(|number| number as u32).collect()
}

pub fn write_in(editor: &mut Editor, start: u64, values: &[u32]) -> Result<()> {
    let elements = Elements { conversion: &Conversion::identity(4), bytes: bytemuck::cast_slice(values) };
    editor.write(&Selection::new([Axis::range(start..start + values.len() as u64)])?, elements)
}

pub fn write(dataset: &Node, start: u64, values: &[u32]) -> Result<()> {
    dataset.edit_elements(|editor| write_in(editor, start, values))
}

pub fn append(dataset: &Node, values: &[u32]) -> Result<()> {
    let elements = Elements { conversion: &Conversion::identity(4), bytes: bytemuck::cast_slice(values) };
    dataset.edit_elements(|editor| editor.append(0, values.len() as u64, elements))
}

pub fn read(dataset: &Node) -> Vec<u32> {
    let read = dataset.read(|reader| {
        let dataset = reader.dataset()?;
        let (all, mut values) = (Selection::all(dataset.shape())?, vec![0; dataset.shape()[0] as usize]);
        dataset.read_into(reader, &all, &Conversion::identity(4), bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    });
    read.unwrap()
}
