//! One of the datasets that a column is made of.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use hyperslab_convert::{Conversion, Loss, NATIVE, ieee_float, integer};
use hyperslab_engine::runtime::{host, lock, pool};
use hyperslab_engine::{
    Axis, Dataset, Editor, Elements, Error, NewDataset, NewLayout, Node, Reader, Result, Selection,
};
use hyperslab_format::message::{Class, Dataspace, Datatype, FillValue};
use hyperslab_format::{Dims, UNLIMITED};
use hyperslab_memory::{self as memory, Scratch};

use super::attributes;
use super::storage::{CHUNK_ROWS, Storage};
use crate::index::RowSet;

/// Fewer bytes say little about which filters suit.
const LEAST_SAMPLE_BYTES: usize = 2048;
/// The most that is decoded at once to pick some elements from it.
const SPAN_BYTES: u64 = 2 << 20;

#[derive(Clone)]
pub(super) struct Leaf {
    pub node: Node,
    parent: Node,
    link: String,
    /// The type in memory: the stored one, with numbers in this machine's order.
    pub datatype: Datatype,
    conversion: Arc<Conversion>,
    /// The fill value in that type, if one is declared.
    pub fill: Option<Vec<u8>>,
}

/// Where some ranges of one stretch of a dataset go.
struct Pick<'a> {
    span: Range<u64>,
    ranges: &'a [Range<u64>],
    out: &'a mut [u8],
}

impl Leaf {
    pub fn open(reader: &Reader, parent: &Node, link: &str, node: Node) -> Result<Self> {
        let dataset = node.read_beside(reader, |leaf| leaf.dataset())?;
        let (stored, size) = (&dataset.datatype, dataset.datatype.size);
        if dataset.shape().len() != 1 || size == 0 {
            return Err(Error::damaged(format!("{link:?} is not a dataset with one axis")));
        }
        let native = match &stored.class {
            Class::Integer(layout) if matches!(size, 1 | 2 | 4 | 8) => {
                Some(integer(size as u8, layout.signed, NATIVE))
            }
            Class::Float(_) => ieee_float(size, NATIVE),
            _ => None,
        };
        let (datatype, conversion) = match native.filter(|native| native != stored) {
            Some(native) => (native.clone(), Conversion::between(stored, &native, Loss::Allow)?),
            None => (stored.clone(), Conversion::identity(size)),
        };
        let fill = dataset.declared_fill()?.map(|stored| {
            let mut fill = stored.to_vec();
            conversion.apply(stored, &mut fill);
            fill
        });
        Ok(Self {
            node,
            parent: parent.clone(),
            link: link.into(),
            datatype,
            conversion: conversion.into(),
            fill,
        })
    }

    /// An empty dataset. `sample` has elements like those that it is going to have, `length` in all.
    fn new_node(&self, editor: &mut Editor, storage: &Storage, sample: &[u8], length: u64) -> Result<Node> {
        let chunk = storage.chunk_for(length, self.datatype.size, self.has_rows());
        new_dataset(editor, &self.datatype, self.fill.as_deref(), chunk, storage, sample)
    }

    pub fn create(
        editor: &mut Editor,
        (parent, link): (&Node, &str),
        datatype: &Datatype,
        fill: Option<&[u8]>,
        storage: &Storage,
        length: u64,
    ) -> Result<Self> {
        let chunk = storage.chunk_for(length, datatype.size, link != super::column::CHARS);
        let node = new_dataset(editor, datatype, fill, chunk, storage, &[])?;
        editor.beside(parent, |parent| parent.link_hard(link.as_bytes(), &node))?;
        editor.beside(&node, attributes::watch)?;
        Self::open(&editor.reader()?, parent, link, node)
    }

    fn has_rows(&self) -> bool {
        self.link != super::column::CHARS
    }

    pub fn size(&self) -> usize {
        self.datatype.size
    }

    pub fn dataset(&self, reader: &Reader) -> Result<Arc<Dataset>> {
        self.node.read_beside(reader, |leaf| leaf.dataset())
    }

    pub fn len(&self, reader: &Reader) -> Result<u64> {
        Ok(self.dataset(reader)?.shape()[0])
    }

    /// The elements of `ranges`, which ascend and do not overlap.
    pub fn read(&self, reader: &Reader, ranges: &[Range<u64>]) -> Result<Vec<u8>> {
        self.read_with(reader, ranges, |bytes| Ok(memory::zeroed(bytes)?))
    }

    /// Like [`read`](Self::read), into what `allocate` gives for so many bytes.
    pub fn read_with<B: std::ops::DerefMut<Target = [u8]>>(
        &self,
        reader: &Reader,
        ranges: &[Range<u64>],
        allocate: impl Fn(usize) -> Result<B>,
    ) -> Result<B> {
        self.node.read_beside(reader, |leaf| {
            let (dataset, size) = (leaf.dataset()?, self.size());
            dataset.check_storage(leaf.snapshot)?;
            let (length, end) = (dataset.shape()[0], ranges.last().map_or(0, |last| last.end));
            if end > length {
                return Err(Error::damaged(format!(
                    "{:?} has {length} elements, and needs {end}",
                    self.link
                )));
            }
            let count: u64 = ranges.iter().map(|range| range.end - range.start).sum();
            let mut bytes = allocate((count as usize).saturating_mul(size))?;
            let chunk = dataset.chunking().map_or(CHUNK_ROWS, |chunking| chunking.shape[0]);
            let picks = picks(ranges, chunk, size, &mut bytes);
            let read = |span: Range<u64>, out: &mut [u8]| {
                dataset.read_into(leaf, &Selection::new([Axis::range(span)])?, &self.conversion, out)
            };
            let (count, picks) = (picks.len(), Mutex::new(picks.into_iter()));
            let task = |_| {
                let Some(Pick { span, ranges, mut out }) = lock(&picks).next() else { return Ok(()) };
                let span_bytes = (span.end - span.start) as usize * size;
                if span_bytes == out.len() {
                    return read(span, out);
                }
                let mut all = Scratch::new(span_bytes)?;
                read(span.clone(), &mut all)?;
                for range in ranges {
                    let [start, end] = [range.start, range.end].map(|at| (at - span.start) as usize * size);
                    let (now, later) = out.split_at_mut(end - start);
                    now.copy_from_slice(&all[start..end]);
                    out = later;
                }
                Ok(())
            };
            host::detached(|| pool::for_each(count, task))?;
            drop(picks);
            Ok(bytes)
        })
    }

    /// Grows as needed. A dataset that gets its first elements, or fills its first long chunk, is stored anew to suit them.
    pub fn write(
        &mut self,
        editor: &mut Editor,
        rows: &RowSet,
        bytes: &[u8],
        storage: &Storage,
    ) -> Result<()> {
        let (Some(first), Some(last)) = (rows.ranges().first(), rows.ranges().last()) else { return Ok(()) };
        let (reader, size) = (editor.reader()?, self.size());
        let (length, full) = (self.len(&reader)?, storage.full_chunk(size, self.has_rows()));
        let is_first = length <= 1 && bytes.len() >= LEAST_SAMPLE_BYTES;
        if !storage.is_steady && first.start <= length && (is_first || (length < full && last.end >= full)) {
            let old = self.read(&reader, RowSet::from(0..length).ranges())?;
            let wanted = full as usize * size;
            let middle = bytes.len().saturating_sub(wanted) / size / 2 * size;
            let sample = [&old[..], &bytes[middle..bytes.len().min(middle + wanted)]].concat();
            let node =
                self.new_node(editor, storage, &sample[sample.len().saturating_sub(wanted)..], last.end)?;
            let object = self.node.read_beside(&reader, |old| Ok(old.object.clone()))?;
            editor.beside(&node, |new| {
                new.inherit_attributes(&object, &[])?;
                new.append(0, length, Elements { conversion: &Conversion::identity(size), bytes: &old })
            })?;
            editor.beside(&self.parent, |parent| {
                parent.indivisibly(|parent| {
                    parent.unlink(self.link.as_bytes())?;
                    parent.link_hard(self.link.as_bytes(), &node)
                })
            })?;
            *self = Self::open(&reader, &self.parent, &self.link, node)?;
        }
        let axis = rows.axis()?;
        let stored = &self.dataset(&reader)?.datatype;
        let conversion = match self.conversion.is_identity() {
            true => Conversion::identity(size),
            false => Conversion::between(&self.datatype, stored, Loss::Allow)?,
        };
        self.grow(editor, last.end)?;
        editor.beside(&self.node, |leaf| {
            leaf.write(&Selection::new([axis])?, Elements { conversion: &conversion, bytes })
        })
    }

    pub fn grow(&self, editor: &mut Editor, length: u64) -> Result<()> {
        self.resize(editor, length.max(self.len(&editor.reader()?)?))
    }

    pub fn resize(&self, editor: &mut Editor, length: u64) -> Result<()> {
        if length == self.len(&editor.reader()?)? {
            return Ok(());
        }
        editor.beside(&self.node, |leaf| leaf.resize(&[length]))
    }
}

fn new_dataset(
    editor: &mut Editor,
    datatype: &Datatype,
    fill: Option<&[u8]>,
    chunk: u64,
    storage: &Storage,
    sample: &[u8],
) -> Result<Node> {
    let (one, filters) =
        (|length| Dims::from_elem(length, 1), storage.pipeline_for(sample, datatype.size).to_vec());
    let new = NewDataset {
        stored: datatype.clone().into(),
        space: Dataspace { null: false, shape: one(0), max_shape: one(UNLIMITED) },
        layout: NewLayout::Chunked { shape: one(chunk), filters, complete: false },
        fill: FillValue { value: fill.map(|fill| fill.to_vec().into()), ..FillValue::default() },
        track_order: false,
    };
    editor.place(None, |editor| editor.new_dataset(&new, None))
}

/// Groups ranges so that a chunk which has none of them is not read, and one which has many is read once.
fn picks<'a>(mut ranges: &'a [Range<u64>], chunk: u64, size: usize, mut out: &'a mut [u8]) -> Vec<Pick<'a>> {
    let (mut picks, most) = (Vec::new(), (SPAN_BYTES / size as u64).max(chunk));
    while let [first, rest @ ..] = ranges {
        let (mut span, mut count) = (first.clone(), first.end - first.start);
        let joins = |next: &&Range<u64>| {
            let (gap, length) =
                (next.start / chunk - span.end.saturating_sub(1) / chunk, next.end - span.start);
            let joins = (gap <= 1 && length <= most) || (gap == 0 && length <= 2 * most);
            if joins {
                (span.end, count) = (next.end, count + (next.end - next.start));
            }
            joins
        };
        let taken = 1 + rest.iter().take_while(joins).count();
        let (now, later) = out.split_at_mut(count as usize * size);
        picks.push(Pick { span, ranges: &ranges[..taken], out: now });
        (ranges, out) = (&ranges[taken..], later);
    }
    picks
}
