//! Reading and changing a dataset.

use std::ops::Deref;

use hyperslab_engine::{self as engine, Selection};
use hyperslab_format::{Dims, UNLIMITED};
use ndarray::{Array, AsArray, Dimension, Ix0, IxDyn, SliceArg};

use crate::internals::{codecs, scales, stored};
use crate::object::text;
use crate::transfer::{self, Encoded};
use crate::{Element, ElementType, Error, Object, OwnedElement, Result, slice};

/// An array in a file.
///
/// It can be read and written as any [`Element`] that its own type converts to. A value that would change by more
/// than the rounding of a float is an error, and then nothing is written.
///
/// ```
/// use hyperslab::ndarray::{Array1, array, s};
///
/// # let folder = tempfile::tempdir()?;
/// # let file = hyperslab::File::create(folder.path().join("file.h5"))?;
/// let grid = file.new_dataset::<u8>("grid").shape([2, 4]).create()?;
/// grid.write_slice(s![-1, ..;2], &[7, 9])?;
/// let row: Array1<f32> = grid.read_slice(s![1, ..])?;
/// assert_eq!(row, array![7.0, 0.0, 9.0, 0.0]);
/// assert!(grid.write_slice(s![0, ..1], &[256]).is_err());
/// # Ok::<(), hyperslab::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dataset(pub(crate) Object);

fn whole(shape: &[u64]) -> Result<(Selection, Dims)> {
    Ok((Selection::all(shape)?, shape.into()))
}

impl Dataset {
    fn describe<T>(&self, work: impl Fn(&engine::Dataset) -> T) -> Result<T> {
        self.node().read(|reader| Ok(work(&*reader.dataset()?)))
    }

    /// The length of each axis.
    pub fn shape(&self) -> Result<Vec<usize>> {
        self.describe(|dataset| dataset.shape().iter().map(|&length| length as usize).collect())
    }

    /// How far each axis can grow. `None` is without limit.
    pub fn max_shape(&self) -> Result<Vec<Option<usize>>> {
        let limit = |&limit: &u64| (limit != UNLIMITED).then_some(limit as usize);
        self.describe(|dataset| dataset.space.max_shape.iter().map(limit).collect())
    }

    /// The shape of a chunk, if it is stored in chunks.
    pub fn chunks(&self) -> Result<Option<Vec<usize>>> {
        self.describe(|it| Some(it.chunking().ok()?.shape.iter().map(|&length| length as usize).collect()))
    }

    /// A label for each of its filters, such as `"shuffle"` or `"gzip(4)"`.
    pub fn filters(&self) -> Result<Vec<String>> {
        self.describe(|dataset| dataset.filters.iter().map(codecs::describe).collect())
    }

    /// The type that it stores.
    pub fn element_type(&self) -> Result<ElementType> {
        self.describe(|dataset| ElementType::of(&dataset.datatype))
    }

    /// All elements. `D` must have the dataset's number of axes, or be `IxDyn`.
    pub fn read<T: OwnedElement, D: Dimension>(&self) -> Result<Array<T, D>> {
        self.read_selected(whole)
    }

    /// The element of a dataset that has no axes.
    pub fn read_scalar<T: OwnedElement>(&self) -> Result<T> {
        self.read::<T, Ix0>().map(Array::into_scalar)
    }

    /// The elements that [`s![..]`](ndarray::s) picks. Only the chunks that hold them are read.
    pub fn read_slice<T: OwnedElement, D: Dimension>(
        &self,
        slice: impl SliceArg<IxDyn, OutDim = D>,
    ) -> Result<Array<T, D>> {
        self.read_selected(|shape| slice::select(slice.as_ref(), shape))
    }

    pub(crate) fn read_selected<T: OwnedElement, D: Dimension>(
        &self,
        select: impl Fn(&[u64]) -> Result<(Selection, Dims)>,
    ) -> Result<Array<T, D>> {
        self.node().read(|reader| {
            let dataset = reader.dataset()?;
            // A damaged shape or type must not size the result.
            dataset.check_storage(reader.snapshot)?;
            let (selection, shape) = select(transfer::shape_of(&dataset.space)?)?;
            transfer::array(&shape, || transfer::read(reader, &dataset, &selection))
        })
    }

    /// Replaces all elements by an array of the same shape.
    pub fn write<'a, T: Element + 'a, D: Dimension>(&self, values: impl AsArray<'a, T, D>) -> Result<()> {
        self.write_selected(whole, &Encoded::new(values.into())?)
    }

    /// Replaces the elements that [`s![..]`](ndarray::s) picks by an array of their shape.
    pub fn write_slice<'a, T: Element + 'a, D: Dimension>(
        &self,
        slice: impl SliceArg<IxDyn>,
        values: impl AsArray<'a, T, D>,
    ) -> Result<()> {
        self.write_selected(|shape| slice::select(slice.as_ref(), shape), &Encoded::new(values.into())?)
    }

    fn write_selected(
        &self,
        select: impl Fn(&[u64]) -> Result<(Selection, Dims)>,
        values: &Encoded,
    ) -> Result<()> {
        self.node().edit_elements(|editor| {
            let reader = editor.reader()?;
            let (selection, shape) = select(reader.dataset()?.shape())?;
            if shape != values.shape {
                return Err(Error::invalid(format!(
                    "the shape {:?} cannot be written to {shape:?}",
                    values.shape
                )));
            }
            editor.keep_values_among(&selection)?;
            values.store(editor, &stored::element_type(&reader)?, |editor, elements| {
                editor.write(&selection, elements)
            })
        })
    }

    /// Adds `values` at the end of the first axis. On the other axes, they must be as long as the dataset.
    /// Without the first axis, they are one row.
    pub fn append<'a, T: Element + 'a, D: Dimension>(&self, values: impl AsArray<'a, T, D>) -> Result<()> {
        let values = Encoded::new(values.into())?;
        self.node().edit_elements(|editor| {
            let reader = editor.reader()?;
            let (dataset, mut given) = (reader.dataset()?, values.shape.clone());
            if given.len() + 1 == dataset.shape().len() {
                given.insert(0, 1);
            }
            let count = stored::appended_length(&given, dataset.shape(), 0)?;
            editor.keep_values_near(u64::MAX)?;
            values.store(editor, &stored::element_type(&reader)?, |editor, elements| {
                editor.append(0, count, elements)
            })
        })
    }

    /// Changes the shape, within the maximum. New elements have the fill value.
    pub fn resize(&self, shape: impl AsRef<[usize]>) -> Result<()> {
        self.node().edit_elements(|editor| editor.resize(&transfer::dims(shape.as_ref())))
    }

    /// Makes this dataset a dimension scale with a name. A scale holds the coordinates along an axis of others.
    pub fn make_scale(&self, name: &str) -> Result<()> {
        scales::make_scale(self.node(), name.as_bytes())
    }

    /// Its name as a dimension scale, which may be empty, or `None` if it is no scale.
    pub fn scale_name(&self) -> Result<Option<String>> {
        self.node().read(|it| scales::is_scale(it)?.then(|| Ok(text(&scales::name(it)?))).transpose())
    }

    /// Adds a scale to an axis. That dataset becomes a scale if it is not one yet.
    pub fn attach_scale(&self, axis: usize, scale: &Self) -> Result<()> {
        scales::attach(self.node(), axis, scale.node())
    }

    /// Takes a scale off an axis.
    pub fn detach_scale(&self, axis: usize, scale: &Self) -> Result<()> {
        scales::detach(self.node(), axis, scale.node())
    }

    /// The scales of an axis.
    pub fn scales(&self, axis: usize) -> Result<Vec<Self>> {
        self.node().read(|reader| {
            let open = |address| Ok(Self(Object(reader.dereference(address)?)));
            scales::of_axis(reader, axis)?.into_iter().map(open).collect()
        })
    }

    /// The name of an axis, which is empty until it is set.
    pub fn axis_label(&self, axis: usize) -> Result<String> {
        self.node().read(|reader| Ok(text(&scales::label(reader, axis)?)))
    }

    /// Names an axis.
    pub fn set_axis_label(&self, axis: usize, label: &str) -> Result<()> {
        scales::set_label(self.node(), axis, label.as_bytes())
    }
}

impl Deref for Dataset {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}
