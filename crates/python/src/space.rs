//! How a file's space is used.

use hyperslab_format::{Error as FormatError, survey_unused_space};
use pyo3::prelude::*;

use crate::errors::Raise;
use crate::handle::Handle;

#[pymethods]
impl Handle {
    fn size(&self) -> PyResult<u64> {
        self.0.read(|view| Ok(view.source().end().plus(view.base()).0)).raise()
    }

    fn space(&self) -> PyResult<(u64, Option<u64>)> {
        let survey = |view: &hyperslab_engine::View| {
            let unused = match survey_unused_space(view.source()) {
                Ok(gaps) => Some(gaps.iter().map(|gap| gap.end - gap.start).sum()),
                Err(error @ FormatError::Io(_)) => return Err(error.into()),
                Err(_) => None,
            };
            Ok((view.source().end().plus(view.base()).0, unused))
        };
        hyperslab_engine::runtime::host::detached(|| self.0.read(survey)).raise()
    }
}
