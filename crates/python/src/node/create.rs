//! Making groups, named types and datasets.

use engine::{NewDataset, NewLayout, StoredType};
use format::VirtualMapping;
use internals::stored::{dataspace, fill_bytes};
use message::{ExternalFile, FillTime, FillValue};

use super::transfer::with_buffer;
use crate::chunking::{FilterTuple, max_shape, pipeline};
use crate::elements::stored_type;
use crate::prelude::*;
use crate::stored_selection::{SelectionTuple, from_tuple};

type MappingTuple = (Vec<u8>, Vec<u8>, SelectionTuple, SelectionTuple);

#[derive(FromPyObject)]
pub enum TypeArgument<'py> {
    Dtype(Dtype<'py>),
    /// A named type, or a dataset whose exact type is wanted.
    Node(Bound<'py, Node>),
}

impl TypeArgument<'_> {
    pub fn stored(&self, editor: &Editor) -> Result<StoredType> {
        match self {
            Self::Dtype(dtype) => stored_type(dtype, editor.snapshot.widths()).map(StoredType::from).lift(),
            Self::Node(node) => {
                node.get().inner.read_beside(&editor.reader()?, |source| StoredType::of(source, editor))
            }
        }
    }
}

fn mapping((file, dataset, source, target): MappingTuple) -> PyResult<VirtualMapping> {
    let (source, target) = (from_tuple(source)?, from_tuple(target)?);
    Ok(VirtualMapping { file: file.into(), dataset: dataset.into(), source, target })
}

#[pymethods]
impl Node {
    fn create_group(&self, path: Option<Name>, track_order: bool) -> PyResult<Self> {
        self.editing(|editor| editor.place(path.as_deref(), |editor| editor.new_group(track_order)))
            .map(Self::from)
    }

    fn create_type(&self, path: Name, dtype: &Dtype<'_>) -> PyResult<Self> {
        let make =
            |editor: &mut Editor| editor.new_type(&stored_type(dtype, editor.snapshot.widths()).lift()?);
        self.editing(|editor| editor.place(Some(&path), make)).map(Self::from)
    }

    #[pyo3(signature = (
        path, dtype, shape, data, *, maxshape=None, chunks=None, filters=Vec::new(), fill_value=None, fill_time=None,
        track_order=false, external=Vec::new(), mappings=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "these are the keywords of `create_dataset`")]
    fn create_dataset(
        &self,
        path: Option<Name>,
        dtype: TypeArgument<'_>,
        shape: Option<Vec<u64>>,
        data: Option<&Array<'_>>,
        maxshape: Option<Vec<Option<u64>>>,
        chunks: Option<Vec<u64>>,
        filters: Vec<FilterTuple>,
        fill_value: Option<&Array<'_>>,
        fill_time: Option<&str>,
        track_order: bool,
        external: Vec<(Vec<u8>, u64, u64)>,
        mappings: Option<Vec<MappingTuple>>,
    ) -> PyResult<Self> {
        let space = dataspace(shape.map(Dims::from), maxshape.as_deref().map(max_shape));
        let external_file = |(name, offset, size)| ExternalFile { name, offset, size };
        let layout = match (mappings, chunks) {
            (Some(mappings), _) => {
                NewLayout::Virtual(mappings.into_iter().map(mapping).collect::<PyResult<_>>()?)
            }
            (_, Some(shape)) => {
                NewLayout::Chunked { shape: shape.into(), filters: pipeline(filters), complete: false }
            }
            _ if external.is_empty() => NewLayout::Contiguous,
            _ => NewLayout::External(external.into_iter().map(external_file).collect()),
        };
        let time = match fill_time {
            Some("alloc") => FillTime::OnAllocation,
            Some("never") => FillTime::Never,
            _ => FillTime::IfSet,
        };
        let make = |editor: &mut Editor| {
            let stored = dtype.stored(editor)?;
            if time == FillTime::Never && stored.datatype.holds_variable_length() {
                return Err(Error::invalid("variable-length values cannot have fill_time=\"never\""));
            }
            let value =
                with_buffer(editor, &stored.datatype, fill_value, |_, it| it.map(fill_bytes).transpose())?;
            let new = NewDataset { stored, space, layout, fill: FillValue { value, time }, track_order };
            with_buffer(editor, &new.stored.datatype, data, |editor, buffer| editor.new_dataset(&new, buffer))
        };
        self.inner.place(path.as_deref(), make).raise().map(Self::from)
    }
}
