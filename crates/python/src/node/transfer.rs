//! Moving elements between datasets and arrays.

use std::cell::RefCell;

use hyperslab::internals::convert::{Conversion, Loss, innermost};
use hyperslab::internals::engine::{Editor, Elements as Buffer, Result};
use hyperslab::internals::format::Dims;
use hyperslab::internals::format::message::Datatype;
use hyperslab::internals::stored::appended_length;
use numpy::{PyArrayDescr, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use super::Node;
use crate::elements::{Elements, ReadOptions};
use crate::errors::{Lift, Pass};
use crate::index::Index;

type Array<'py> = Bound<'py, PyUntypedArray>;

/// An array's shape in elements of this type, and the shape of each.
fn split_shape<'a>(array: &'a Array<'_>, datatype: &Datatype) -> (&'a [usize], &'a [usize]) {
    array.shape().split_at(array.ndim().saturating_sub(innermost(datatype).1.len()))
}

/// `loss` applies if the file is strict.
fn write_with<T>(
    editor: &mut Editor,
    elements: &Elements,
    data: &Array<'_>,
    loss: Loss,
    work: impl FnOnce(&mut Editor, Buffer) -> Result<T>,
) -> Result<T> {
    let loss = if editor.node.file().options().strict { loss } else { Loss::Allow };
    let editor = RefCell::new(editor);
    let write =
        |conversion: &_, bytes: &_| work(&mut editor.borrow_mut(), Buffer { conversion, bytes }).pass();
    elements.write(data, loss, &editor, write).lift()
}

/// Runs `work` with `data`, if there is any, ready to be stored as `datatype`.
pub fn with_buffer<T>(
    editor: &mut Editor,
    datatype: &Datatype,
    data: Option<&Array<'_>>,
    work: impl FnOnce(&mut Editor, Option<Buffer>) -> Result<T>,
) -> Result<T> {
    let Some(data) = data else { return work(editor, None) };
    write_with(editor, &*Elements::of(data.py(), datatype).lift()?, data, Loss::Refuse, |editor, buffer| {
        work(editor, Some(buffer))
    })
}

#[pymethods]
impl Node {
    #[pyo3(signature = (key, dtype=None))]
    fn read<'py>(
        &self,
        key: &Bound<'py, PyAny>,
        dtype: Option<&Bound<'py, PyArrayDescr>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = key.py();
        self.reading(|reader| {
            let dataset = reader.dataset()?;
            // A damaged shape or type must not size the result.
            dataset.check_storage(reader.snapshot)?;
            let Some(index) = Index::for_reading(key, &dataset)? else {
                return Ok(py.NotImplemented().into_bound(py));
            };
            let options = ReadOptions { dtype, text_as_str: false, scalar: index.scalar };
            let mut fill = |conversion: &Conversion, buffer: &mut [u8]| {
                dataset.read_into(reader, &index.selection, conversion, buffer).pass()
            };
            self.elements(py, reader, &dataset)?.read(py, &index.shape, options, reader, &mut fill).lift()
        })
    }

    fn read_into(&self, key: &Bound<'_, PyAny>, out: &Array<'_>) -> PyResult<bool> {
        self.reading(|reader| {
            let dataset = reader.dataset()?;
            let fits =
                |index: &Index| out.shape().iter().map(|&extent| extent as u64).eq(index.shape.clone());
            let Some(index) = Index::for_reading(key, &dataset)?.filter(fits) else { return Ok(false) };
            let mut fill = |conversion: &Conversion, buffer: &mut [u8]| {
                dataset.read_into(reader, &index.selection, conversion, buffer).pass()
            };
            self.elements(key.py(), reader, &dataset)?
                .read_into(out, index.selection.count(), &mut fill)
                .lift()
        })
    }

    #[pyo3(signature = (key, data, refuse_fractions=false))]
    fn write(&self, key: &Bound<'_, PyAny>, data: &Array<'_>, refuse_fractions: bool) -> PyResult<bool> {
        let loss = if refuse_fractions { Loss::RefuseFractions } else { Loss::Refuse };
        self.editing_elements(|editor| {
            let reader = editor.reader()?;
            let dataset = reader.dataset()?;
            let Some(index) = Index::parse(key, dataset.shape())? else { return Ok(false) };
            let fitted = index.fit(split_shape(data, &dataset.datatype).0)?;
            // Each variable-length element needs a heap object of its own, so the caller repeats them.
            if fitted != index.shape && dataset.datatype.holds_pointers() {
                return Ok(false);
            }
            let selection = index.for_buffer(&fitted)?;
            write_with(editor, &*self.elements(key.py(), &reader, &dataset)?, data, loss, |editor, buffer| {
                editor.write(&selection, buffer)
            })
            .map(|()| true)
        })
    }

    fn append(&self, data: &Array<'_>, axis: usize) -> PyResult<()> {
        self.editing_elements(|editor| {
            let reader = editor.reader()?;
            let dataset = reader.dataset()?;
            let given: Dims =
                split_shape(data, &dataset.datatype).0.iter().map(|&length| length as u64).collect();
            let count = appended_length(&given, dataset.shape(), axis)?;
            write_with(
                editor,
                &*self.elements(data.py(), &reader, &dataset)?,
                data,
                Loss::RefuseFractions,
                |editor, buffer| editor.append(axis, count, buffer),
            )
        })
    }

    fn resize(&self, shape: Vec<u64>) -> PyResult<()> {
        self.editing(|editor| editor.resize(&shape))
    }
}
