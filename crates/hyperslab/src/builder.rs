//! Describing and creating a dataset or a table.

use hyperslab_codecs::id::FLETCHER32;
use hyperslab_engine::{Editor, NewDataset, NewLayout};
use hyperslab_format::message::{Dataspace, Datatype, FillTime, FillValue};
use hyperslab_format::{Address, Dims, UNLIMITED};
use hyperslab_versions::is_in_history;
use ndarray::{AsArray, Dimension, aview0};

use crate::internals::{chunks, codecs, stored, table_layout};
use crate::transfer::{self, Encoded, dims};
use crate::{Dataset, Element, ElementType, Error, Group, Object, OwnedElement, Result, Shuffle, Table};

/// How a new dataset of `T` is stored. [`Group::new_dataset`] gives one.
///
/// A dataset that can grow or has a filter is stored in chunks, whose shape is chosen unless you give it.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let file = hyperslab::File::create(folder.path().join("file.h5"))?;
/// let frames = file
///     .new_dataset::<u16>("frames")
///     .shape([0, 512, 512])
///     .max_shape([None, Some(512), Some(512)])
///     .compression("bitshuffle:lz4")
///     .create()?;
/// assert_eq!(frames.chunks()?, Some(vec![2, 512, 512]));
/// # Ok::<(), hyperslab::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct DatasetBuilder<'a, T> {
    group: &'a Group,
    path: &'a str,
    shape: Option<Dims>,
    max_shape: Option<Dims>,
    chunks: Option<Dims>,
    expected_rows: Option<u64>,
    compression: Option<&'a str>,
    level: Option<i32>,
    shuffle: Option<Shuffle>,
    checksum: bool,
    fill_value: Option<T>,
    string_bytes: Option<usize>,
    is_table: bool,
}

impl<'a, T: Element> DatasetBuilder<'a, T> {
    pub(crate) fn new(group: &'a Group, path: &'a str) -> Self {
        Self {
            group,
            path,
            shape: None,
            max_shape: None,
            chunks: None,
            expected_rows: None,
            compression: None,
            level: None,
            shuffle: None,
            checksum: false,
            fill_value: None,
            string_bytes: None,
            is_table: false,
        }
    }

    /// The length of each axis. Without it, [`create`](Self::create) makes a dataset of one element and no axes.
    pub fn shape(self, shape: impl AsRef<[usize]>) -> Self {
        Self { shape: Some(dims(shape.as_ref())), ..self }
    }

    /// How far each axis can grow. `None` is without limit.
    pub fn max_shape(self, limits: impl AsRef<[Option<usize>]>) -> Self {
        let limits = limits.as_ref().iter().map(|limit| limit.map_or(UNLIMITED, |limit| limit as u64));
        Self { max_shape: Some(limits.collect()), ..self }
    }

    /// The shape of a chunk, which is the unit of compression and of reading.
    pub fn chunks(self, shape: impl AsRef<[usize]>) -> Self {
        Self { chunks: Some(dims(shape.as_ref())), ..self }
    }

    /// How long you expect it to grow, which guides the choice of chunks.
    pub fn expected_rows(self, rows: usize) -> Self {
        Self { expected_rows: Some(rows as u64), ..self }
    }

    /// The codec: `gzip`, `lzf`, `szip`, `zstd`, `lz4`, `bzip2`, `lzo`, `bitshuffle[:lz4|zstd]`, `blosc[:codec]` or
    /// `blosc2[:codec]`. Every reader of HDF5 has `gzip`; for most others, libhdf5 needs a plugin.
    pub fn compression(self, name: &'a str) -> Self {
        Self { compression: Some(name), ..self }
    }

    /// The codec's level, in place of its default.
    pub fn level(self, level: i32) -> Self {
        Self { level: Some(level), ..self }
    }

    /// By default, bytes are shuffled for Blosc and in a compressed table.
    pub fn shuffle(self, shuffle: Shuffle) -> Self {
        Self { shuffle: Some(shuffle), ..self }
    }

    /// Stores a Fletcher-32 checksum with each chunk.
    pub fn checksum(self) -> Self {
        Self { checksum: true, ..self }
    }

    /// What elements hold until they are written, in place of zero.
    pub fn fill_value(self, value: T) -> Self {
        Self { fill_value: Some(value), ..self }
    }

    /// Stores each string in this many bytes. Only such strings are compressed, and PyTables reads no others.
    pub fn string_bytes(self, bytes: usize) -> Self {
        Self { string_bytes: Some(bytes), ..self }
    }

    /// Creates the dataset, with the fill value everywhere.
    pub fn create(self) -> Result<Dataset> {
        self.place(None)
    }

    /// Creates the dataset with the shape and the elements of `values`.
    pub fn create_from<'v, D: Dimension>(self, values: impl AsArray<'v, T, D>) -> Result<Dataset>
    where
        T: 'v,
    {
        let values = Encoded::new(values.into())?;
        if let Some(shape) = self.shape.as_ref().filter(|&shape| *shape != values.shape) {
            return Err(Error::invalid(format!(
                "the shape {shape:?} is not that of the values, {:?}",
                values.shape
            )));
        }
        Self { shape: Some(values.shape.clone()), ..self }.place(Some(&values))
    }

    /// Creates a table, laid out as PyTables does its own. Unless you have said otherwise, it is empty and can grow.
    pub fn create_table(mut self) -> Result<Table<T>>
    where
        T: OwnedElement,
    {
        let rank = self.shape.get_or_insert_with(|| dims(&[0])).len();
        if rank != 1 || !matches!(ElementType::of(&T::datatype()), ElementType::Record(_)) {
            return Err(Error::wrong_type("a table has one axis, and its rows are records"));
        }
        self.max_shape.get_or_insert_with(|| [UNLIMITED][..].into());
        Table::of(Self { is_table: true, ..self }.place(None)?)
    }

    fn place(&self, values: Option<&Encoded>) -> Result<Dataset> {
        let node = self.group.node().place(Some(self.path.as_bytes()), |editor| self.make(editor, values))?;
        Ok(Dataset(Object(node)))
    }

    fn make(&self, editor: &mut Editor, values: Option<&Encoded>) -> Result<Address> {
        if self.string_bytes.is_some_and(|bytes| bytes == 0 || u32::try_from(bytes).is_err()) {
            return Err(Error::invalid("a string's size must be from 1 byte to 4 GiB"));
        }
        let datatype =
            transfer::stored_type(&T::datatype(), editor.snapshot.widths(), self.string_bytes, self.is_table);
        let mut space =
            stored::dataspace(Some(self.shape.clone().unwrap_or_default()), self.max_shape.clone());
        if is_in_history(self.group.node()) {
            space.max_shape = Dims::from_elem(UNLIMITED, space.shape.len());
        }
        let (layout, mut fill) =
            (self.layout(&datatype, &space)?, FillValue { value: None, time: FillTime::IfSet });
        if let Some(value) = &self.fill_value {
            fill.value =
                Some(Encoded::new(aview0(value))?.store(editor, &datatype, |_, it| stored::fill_bytes(it))?);
        }
        let new = NewDataset { stored: datatype.clone().into(), space, layout, fill, track_order: false };
        let address = match values {
            Some(values) => {
                values.store(editor, &datatype, |editor, it| editor.new_dataset(&new, Some(it)))?
            }
            None => editor.new_dataset(&new, None)?,
        };
        if self.is_table {
            editor
                .beside(&editor.reader()?.dereference(address)?, |table| table_layout::label(table, b""))?;
        }
        Ok(address)
    }

    fn layout(&self, datatype: &Datatype, space: &Dataspace) -> Result<NewLayout> {
        let (Dataspace { shape, max_shape, .. }, size) = (space, datatype.size as u64);
        if self.level.is_some() && self.compression.is_none() {
            return Err(Error::invalid("a level needs a codec"));
        }
        let shuffles = self.is_table && self.compression.is_some() && !datatype.holds_pointers();
        let shuffle = self.shuffle.or(shuffles.then_some(Shuffle::Bytes));
        let mut filters =
            codecs::pipeline(self.compression, self.level.map(|level| Ok(level.into())), shuffle)?;
        filters.extend(self.checksum.then(|| codecs::filter(FLETCHER32, &[])));
        let shape = match &self.chunks {
            // libhdf5 refuses to make such a dataset.
            Some(chunks)
                if chunks.iter().zip(max_shape).any(|(chunk, limit)| (1..*chunk).contains(limit)) =>
            {
                return Err(Error::invalid(format!(
                    "chunks of shape {chunks:?} pass the maximum shape {max_shape:?}"
                )));
            }
            Some(chunks) => chunks.clone(),
            None if filters.is_empty() && shape == max_shape => return Ok(NewLayout::Contiguous),
            None if self.is_table => {
                let rows = chunks::for_table(size, self.expected_rows.unwrap_or(chunks::ASSUMED_TABLE_ROWS));
                max_shape.iter().map(|&limit| limit.clamp(1, rows)).collect()
            }
            None if is_in_history(self.group.node()) => chunks::for_version(shape, size, size),
            None => chunks::for_array(shape, max_shape, size, self.expected_rows, !filters.is_empty()),
        };
        Ok(NewLayout::Chunked { shape, filters, complete: false })
    }
}
