//! Moving elements between datasets and arrays.

use engine::Elements as Buffer;
use internals::stored::appended_length;

use crate::elements::{Elements, ReadOptions};
use crate::index::Index;
use crate::prelude::*;

/// An array's shape in elements of this type, and the shape of each.
fn split_shape<'a>(array: &'a Array<'_>, datatype: &Datatype) -> (&'a [usize], &'a [usize]) {
    array.shape().split_at(array.ndim().saturating_sub(innermost(datatype).1.len()))
}

/// Runs `work` with `data`, if there is any, ready to be stored as `datatype`.
pub fn with_buffer<T>(
    editor: &mut Editor,
    datatype: &Datatype,
    data: Option<&Array<'_>>,
    work: impl FnOnce(&mut Editor, Option<Buffer>) -> Result<T>,
) -> Result<T> {
    let Some(data) = data else { return work(editor, None) };
    let elements = Elements::of(data.py(), datatype)?;
    elements.write(editor, data, Loss::Refuse, |editor, buffer| work(editor, Some(buffer)))
}

#[pymethods]
impl Node {
    #[pyo3(signature = (key, dtype=None))]
    fn read<'py>(&self, key: &Any<'py>, dtype: Option<&Dtype<'py>>) -> PyResult<Any<'py>> {
        let py = key.py();
        self.reading(|reader| {
            let dataset = reader.dataset()?;
            // A damaged shape or type must not size the result.
            dataset.check_storage(reader.snapshot)?;
            let Some(index) = Index::for_reading(key, &dataset)? else {
                return Ok(py.NotImplemented().into_bound(py));
            };
            let options = ReadOptions { dtype, text_as_str: false, scalar: index.scalar };
            self.elements(py, reader, &dataset)?.read(
                py,
                &index.shape,
                options,
                reader,
                &|conversion, out| dataset.read_into(reader, &index.selection, conversion, out),
            )
        })
    }

    fn read_into(&self, key: &Any<'_>, out: &Array<'_>) -> PyResult<bool> {
        self.reading(|reader| {
            let dataset = reader.dataset()?;
            let fits =
                |index: &Index| out.shape().iter().map(|&extent| extent as u64).eq(index.shape.clone());
            let Some(index) = Index::for_reading(key, &dataset)?.filter(fits) else { return Ok(false) };
            let (elements, selection) = (self.elements(key.py(), reader, &dataset)?, &index.selection);
            elements.read_into(out, selection.count(), &|conversion, out| {
                dataset.read_into(reader, selection, conversion, out)
            })
        })
    }

    #[pyo3(signature = (key, data, refuse_fractions=false))]
    fn write(&self, key: &Any<'_>, data: &Array<'_>, refuse_fractions: bool) -> PyResult<bool> {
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
            let elements = self.elements(key.py(), &reader, &dataset)?;
            editor.keep_values_among(&selection)?;
            elements.write(editor, data, loss, |editor, buffer| editor.write(&selection, buffer))?;
            Ok(true)
        })
    }

    fn append(&self, data: &Array<'_>, axis: usize) -> PyResult<()> {
        self.editing_elements(|editor| {
            let reader = editor.reader()?;
            let dataset = reader.dataset()?;
            let given: Dims =
                split_shape(data, &dataset.datatype).0.iter().map(|&length| length as u64).collect();
            let count = appended_length(&given, dataset.shape(), axis)?;
            let elements = self.elements(data.py(), &reader, &dataset)?;
            editor.keep_values_near(u64::MAX)?;
            elements.write(editor, data, Loss::RefuseFractions, |editor, buffer| {
                editor.append(axis, count, buffer)
            })
        })
    }

    fn resize(&self, shape: Vec<u64>) -> PyResult<()> {
        self.editing_elements(|editor| editor.resize(&shape))
    }
}
