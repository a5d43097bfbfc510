//! Copying an object and all below it.

use hyperslab::internals::engine::CopyOptions;
use pyo3::prelude::*;

use super::Node;
use crate::errors::Raise;
use crate::names::name;

#[pymethods]
impl Node {
    #[pyo3(signature = (source, path, *, shallow, expand_soft, expand_external, expand_refs, without_attrs))]
    #[expect(clippy::too_many_arguments, reason = "these are the keywords of `Group.copy`")]
    fn copy(
        &self,
        source: &Self,
        path: &Bound<'_, PyAny>,
        shallow: bool,
        expand_soft: bool,
        expand_external: bool,
        expand_refs: bool,
        without_attrs: bool,
    ) -> PyResult<()> {
        let options = CopyOptions { shallow, expand_soft, expand_external, expand_refs, without_attrs };
        self.inner.copy(&source.inner, &name(path)?, options).raise()
    }
}
