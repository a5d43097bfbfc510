//! Dimension scales and the labels of axes, by the rules of libhdf5's H5DS.
//!
//! ```text
//! on a scale     CLASS              "DIMENSION_SCALE", NUL-terminated
//!                NAME               NUL-terminated, optional
//! on a dataset   DIMENSION_LABELS   for each axis, a variable-length string
//! ```
//! The engine reads and writes the two lists that tie a dataset to its scales.

use hyperslab_convert::read_string;
use hyperslab_engine::{
    AXIS_SCALES, Editor, Error, ErrorKind, Node, Reader, Result, SCALE_USERS, ScaleUse, ScaleUsers,
};
use hyperslab_format::Address;
use hyperslab_format::message::{Attribute, Charset, Class, Datatype, Padding};
use hyperslab_tables::TextReader;

use super::stored;

const SCALE: &[u8] = b"DIMENSION_SCALE";
const CLASSES_WITHOUT_SCALES: [&[u8]; 4] = [SCALE, b"IMAGE", b"PALETTE", b"TABLE"];
const LABELS: &[u8] = b"DIMENSION_LABELS";
/// Early versions of libhdf5 used this name.
const OLD_LABELS: &[u8] = b"DIMENSION_LABELLIST";

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Conflict, message)
}

fn find(reader: &Reader, name: &[u8]) -> Result<Option<Attribute>> {
    Ok(reader.object.attributes(reader.snapshot)?.find(reader.snapshot, name)?)
}

/// The strings of an attribute, if it exists and has any.
fn texts(reader: &Reader, name: &[u8]) -> Result<Vec<Vec<u8>>> {
    let Some(attribute) = find(reader, name)? else { return Ok(Vec::new()) };
    let ((datatype, _, bytes), mut heap) =
        (stored::attribute_value(reader, &attribute)?, TextReader::new(reader));
    if !matches!(datatype.class, Class::String { .. } | Class::Text { .. }) {
        return Ok(Vec::new());
    }
    bytes.chunks_exact(datatype.size).map(|it| stored::read_text(&mut heap, &datatype, it)).collect()
}

fn text(reader: &Reader, name: &[u8]) -> Result<Vec<u8>> {
    Ok(texts(reader, name)?.first().map_or(&[][..], |text| read_string(text, Padding::Terminated)).into())
}

fn set_text(editor: &mut Editor, name: &[u8], text: &[u8]) -> Result<()> {
    let class = Class::String { padding: Padding::Terminated, charset: Charset::Ascii };
    let bytes = [text, &[0]].concat();
    stored::set_attribute(editor, name, Datatype { size: bytes.len(), class }, Some(&[]), &bytes)
}

/// `items` cut or padded to one for each axis of a dataset, which must have `axis`.
fn per_axis<T: Clone + Default>(dataset: &Reader, axis: usize, mut items: Vec<T>) -> Result<Vec<T>> {
    let rank = dataset.dataset()?.shape().len();
    if axis >= rank {
        return Err(Error::new(ErrorKind::OutOfRange, format!("there is no axis {axis} among {rank}")));
    }
    items.resize(rank, T::default());
    Ok(items)
}

fn labels(dataset: &Reader, axis: usize) -> Result<Vec<Vec<u8>>> {
    let name = if find(dataset, LABELS)?.is_some() { LABELS } else { OLD_LABELS };
    per_axis(dataset, axis, texts(dataset, name)?)
}

pub fn label(dataset: &Reader, axis: usize) -> Result<Vec<u8>> {
    Ok(labels(dataset, axis)?.swap_remove(axis))
}

pub fn set_label(dataset: &Node, axis: usize, label: &[u8]) -> Result<()> {
    dataset.edit(|editor| {
        let mut labels = labels(&editor.reader()?, axis)?;
        labels[axis] = label.into();
        if labels.iter().any(|label| label.contains(&0)) {
            return Err(Error::invalid("VLEN strings do not support embedded NULLs")
                .during(stored::about_attribute(LABELS)));
        }
        let class = Class::Text { padding: Padding::Terminated, charset: Charset::Ascii };
        let datatype = Datatype { size: 8 + editor.snapshot.widths().offset, class };
        let mut bytes = vec![0; labels.len() * datatype.size];
        let (widths, mut pairs) =
            (editor.snapshot.widths(), labels.iter().zip(bytes.chunks_exact_mut(datatype.size)));
        editor.fill_heap(0, |heap| {
            pairs.try_for_each(|(label, element)| {
                stored::write_text((heap, widths), label, &datatype, element)
            })
        })?;
        stored::set_attribute(editor, LABELS, datatype, Some(&[labels.len() as u64]), &bytes)
    })
}

pub fn is_scale(dataset: &Reader) -> Result<bool> {
    Ok(text(dataset, b"CLASS")? == SCALE)
}

pub fn name(scale: &Reader) -> Result<Vec<u8>> {
    text(scale, b"NAME")
}

fn check_can_be_scale(dataset: &Node) -> Result<()> {
    match dataset.read(|dataset| find(dataset, AXIS_SCALES))? {
        Some(_) => Err(refusal("A dataset that has dimension scales cannot become one")),
        None => Ok(()),
    }
}

pub fn make_scale(dataset: &Node, name: &[u8]) -> Result<()> {
    let _alone = dataset.file().lock_exclusive()?;
    check_can_be_scale(dataset)?;
    dataset.edit(|editor| set_text(editor, b"CLASS", SCALE).and_then(|()| set_text(editor, b"NAME", name)))
}

fn of_all_axes(dataset: &Reader, axis: usize) -> Result<Vec<Vec<Address>>> {
    let Some(attribute) = find(dataset, AXIS_SCALES)? else { return per_axis(dataset, axis, Vec::new()) };
    let malformed = || refusal("The attribute DIMENSION_LIST does not hold sequences of references");
    per_axis(dataset, axis, dataset.snapshot.any_axis_scales(&attribute)?.ok_or_else(malformed)?)
}

pub fn of_axis(dataset: &Reader, axis: usize) -> Result<Vec<Address>> {
    Ok(of_all_axes(dataset, axis)?.swap_remove(axis))
}

fn uses(scale: &Reader) -> Result<Vec<ScaleUse>> {
    let Some(attribute) = find(scale, SCALE_USERS)? else { return Ok(Vec::new()) };
    let malformed = || refusal("The attribute REFERENCE_LIST does not hold references with their axes");
    ScaleUsers::parse_any(scale.snapshot, &attribute)?.ok_or_else(malformed)?.uses()
}

fn check_pair(dataset: &Node, scale: &Node) -> Result<()> {
    let is_same_file = scale.file().identity() == dataset.file().identity();
    if scale.kind() != dataset.kind() || is_same_file && scale.address() == dataset.address() {
        return Err(refusal("A dimension scale must be another dataset"));
    }
    if !is_same_file {
        return Err(refusal("A dimension scale must be in the same file as its dataset"));
    }
    Ok(())
}

pub fn attach(dataset: &Node, axis: usize, scale: &Node) -> Result<()> {
    check_pair(dataset, scale)?;
    let _alone = dataset.file().lock_exclusive()?;
    check_can_be_scale(scale)?;
    if CLASSES_WITHOUT_SCALES.contains(&&dataset.read(|dataset| text(dataset, b"CLASS"))?[..]) {
        return Err(refusal("A scale, an image, a palette or a table cannot have dimension scales"));
    }
    set_attached(dataset, axis, scale, true)?;
    if scale.read(is_scale)? { Ok(()) } else { scale.edit(|scale| set_text(scale, b"CLASS", SCALE)) }
}

pub fn detach(dataset: &Node, axis: usize, scale: &Node) -> Result<()> {
    check_pair(dataset, scale)?;
    let _alone = dataset.file().lock_exclusive()?;
    if !dataset.read(|dataset| of_axis(dataset, axis))?.contains(&scale.address()) {
        return Err(refusal(format!("The dataset is not a scale of axis {axis}")));
    }
    set_attached(dataset, axis, scale, false)
}

/// Changes the lists of both sides, or of neither.
fn set_attached(dataset: &Node, axis: usize, scale: &Node, is_attached: bool) -> Result<()> {
    let (before, mut uses) = (dataset.read(|dataset| of_all_axes(dataset, axis))?, scale.read(uses)?);
    let (mut after, this_use) = (before.clone(), (dataset.address(), axis as u32));
    after[axis].retain(|&listed| is_attached || listed != scale.address());
    uses.retain(|&listed| listed != this_use);
    if is_attached {
        after[axis].extend(Some(scale.address()).filter(|scale| !before[axis].contains(scale)));
        uses.push(this_use);
    }
    let set_scales = |axes| dataset.edit(|editor| editor.txn().set_axis_scales(dataset.address(), axes));
    set_scales(&after)?;
    let set_users = |editor: &mut Editor| {
        let mut users = ScaleUsers::new(editor.snapshot.widths());
        uses.iter().try_for_each(|&listed| users.push(listed))?;
        editor.txn().set_users(scale.address(), &users)
    };
    scale.edit(set_users).or_else(|error| set_scales(&before).and(Err(error)))
}
