//! A `hyperslab._integrations.remote.RemoteFile` as storage. Any number of threads may wait in it at once.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use pyo3::exceptions::PyFileNotFoundError;
use storage::{Prefetched, Revision, Storage};

use crate::interpreter::call_python;
use crate::prelude::*;

/// The base class by which `Handle` knows a remote file.
#[pyclass(frozen, subclass, module = "hyperslab._native")]
pub struct RangeSource;

#[pymethods]
impl RangeSource {
    #[new]
    #[pyo3(signature = (*_arguments))]
    fn new(_arguments: &Any<'_>) -> Self {
        Self
    }
}

pub struct Remote(pub Py<PyAny>);

/// The function that gives up prefetched ranges.
struct Release(Py<PyAny>);

impl Drop for Release {
    fn drop(&mut self) {
        // It only fails on an interrupt or at exit, and the ranges then go with the function.
        drop(call_python(|py| self.0.call0(py).map(drop)));
    }
}

impl Remote {
    fn with<T: Send>(&self, work: impl FnOnce(&Any<'_>) -> PyResult<T> + Send) -> io::Result<T> {
        host::detached(|| call_python(|py| work(self.0.bind(py))).map_err(io::Error::other))
    }
}

impl Storage for Remote {
    fn size(&self) -> io::Result<u64> {
        self.with(|file| file.getattr(intern!(file.py(), "size"))?.extract())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.with(|file| {
            let mut done = 0;
            for piece in
                file.call_method1(intern!(file.py(), "pieces"), (offset, buffer.len()))?.try_iter()?
            {
                let (bytes, start, stop): (Bound<'_, PyBytes>, usize, usize) = piece?.extract()?;
                let misfit = || PyOSError::new_err("a piece of the remote file does not fit the read");
                let part = bytes.as_bytes().get(start..stop).ok_or_else(misfit)?;
                buffer.get_mut(done..done + part.len()).ok_or_else(misfit)?.copy_from_slice(part);
                done += part.len();
            }
            Ok(done)
        })
    }

    fn revision(&self) -> Option<Revision> {
        let tag: Option<String> =
            self.with(|file| file.getattr(intern!(file.py(), "tag"))?.extract()).ok()?;
        tag.map(Revision::Tagged)
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn prefetch(&self, ranges: &[Range<u64>]) -> io::Result<Prefetched> {
        let pairs: Vec<_> = ranges.iter().map(|range| (range.start, range.end)).collect();
        let release = self.with(|file| Ok(file.call_method1("prefetch", (pairs,))?.unbind()))?;
        Ok(Box::new(Release(release)))
    }

    fn prefetch_page(&self, offset: u64, page: Range<u64>) -> io::Result<()> {
        self.with(|file| file.call_method1("prefetch_page", (offset, page.start, page.end)).map(drop))
    }

    fn neighbour(&self, name: &[u8]) -> io::Result<(Arc<dyn Storage>, String)> {
        let found =
            self.with(|file| match file.call_method1("neighbour", (PyBytes::new(file.py(), name),)) {
                Err(error) if error.is_instance_of::<PyFileNotFoundError>(file.py()) => {
                    Ok(Err(error.value(file.py()).to_string()))
                }
                other => other.and_then(|other| Ok(Ok((other.str()?.to_string(), other.unbind())))),
            })?;
        let (name, other) = found.map_err(|message| io::Error::new(io::ErrorKind::NotFound, message))?;
        Ok((Arc::new(Self(other)), name))
    }

    fn as_any(&self) -> Option<&dyn std::any::Any> {
        Some(&self.0)
    }
}
