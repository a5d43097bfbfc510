//! An open file.

use std::sync::Arc;

use engine::{File, FollowExternal, Mode, NodeCache, Options, Origin};

use crate::file_object::FileObject;
use crate::prelude::*;
use crate::remote::{RangeSource, Remote};

/// The keyword `follow_external`.
#[derive(FromPyObject)]
enum Follow {
    Flag(bool),
    Word(String),
}

impl Follow {
    fn parse(self) -> PyResult<FollowExternal> {
        match self {
            Self::Flag(false) => Ok(FollowExternal::Never),
            Self::Flag(true) => Ok(FollowExternal::Confined),
            Self::Word(word) if word == "anywhere" => Ok(FollowExternal::Anywhere),
            Self::Word(word) => Err(PyValueError::new_err(format!(
                "follow_external must be True, False or \"anywhere\", not {word:?}"
            ))),
        }
    }
}

#[pyclass(frozen, module = "hyperslab._native")]
pub struct Handle(pub Arc<File>);

#[pymethods]
impl Handle {
    #[new]
    #[pyo3(signature = (
        source, mode, *, node_cache_slots=None, metadata_cache_bytes=None, strict=true, sync=true, live=false,
        locking=true, follow_external=Follow::Flag(true), userblock_size=0, track_order=false, page_size=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "these are the keywords of `File`")]
    fn new(
        source: &Any<'_>,
        mode: &str,
        node_cache_slots: Option<isize>,
        metadata_cache_bytes: Option<usize>,
        strict: bool,
        sync: bool,
        live: bool,
        locking: bool,
        follow_external: Follow,
        userblock_size: u64,
        track_order: bool,
        page_size: Option<u64>,
    ) -> PyResult<Self> {
        let mode = match mode {
            "r" => Mode::Read,
            "r+" => Mode::Edit,
            "w" => Mode::Replace,
            "x" => Mode::CreateNew,
            "a" => Mode::EditOrCreate,
            other => return Err(PyValueError::new_err(format!("{other:?} is not a mode"))),
        };
        let mut options = Options {
            strict,
            sync,
            live,
            locking,
            userblock_size,
            track_order,
            page_size,
            ..Options::default()
        };
        options.follow_external = follow_external.parse()?;
        options.metadata_cache_bytes = metadata_cache_bytes.unwrap_or(options.metadata_cache_bytes);
        options.node_cache = match node_cache_slots {
            None => options.node_cache,
            Some(slots @ 0..) => NodeCache::AtMost(slots.unsigned_abs()),
            Some(slots) => NodeCache::WarnPast(slots.unsigned_abs()),
        };
        let origin = match source.is_instance_of::<PyString>() {
            true => Origin::Path(source.extract()?),
            false if source.is_instance_of::<RangeSource>() => {
                Origin::Hosted(Arc::new(Remote(source.clone().unbind())), source.str()?.to_string())
            }
            false => Origin::Hosted(Arc::new(FileObject::new(source)?), source.repr()?.to_string()),
        };
        internals::open(origin, mode, options).map(Self).raise()
    }

    #[getter]
    fn filename(&self) -> &std::ffi::OsStr {
        self.0.given_name()
    }

    #[getter]
    fn path(&self) -> Option<&std::ffi::OsStr> {
        self.0.path().map(|path| path.as_os_str())
    }

    /// The `RemoteFile` that it is read through, if any.
    #[getter]
    fn remote(&self) -> Option<&Py<PyAny>> {
        self.0.remote()?.as_any()?.downcast_ref()
    }

    #[getter]
    fn page_size(&self) -> PyResult<Option<u64>> {
        self.0.read(|snapshot| Ok(format::page_size(snapshot.source())?)).raise()
    }

    #[getter]
    fn is_open(&self) -> bool {
        self.0.is_open()
    }

    #[getter]
    fn writable(&self) -> bool {
        self.0.is_writable()
    }

    #[getter]
    fn userblock_size(&self) -> PyResult<u64> {
        self.0.read(|snapshot| Ok(snapshot.base())).raise()
    }

    #[getter]
    fn superblock_version(&self) -> PyResult<u8> {
        self.0.read(|snapshot| Ok(snapshot.source().superblock().version)).raise()
    }

    #[getter]
    fn is_swmr(&self) -> PyResult<bool> {
        self.0.read(|snapshot| Ok(snapshot.is_swmr())).raise()
    }

    #[getter]
    fn options<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let Options { strict, sync, live, locking, follow_external, .. } = *self.0.options();
        let flags = [("strict", strict), ("sync", sync), ("live", live), ("locking", locking)];
        let options = flags.into_py_dict(py)?;
        match follow_external {
            FollowExternal::Anywhere => options.set_item("follow_external", "anywhere")?,
            other => options.set_item("follow_external", other == FollowExternal::Confined)?,
        }
        let slots = match self.0.options().node_cache {
            NodeCache::AtMost(slots) => slots as i128,
            NodeCache::WarnPast(slots) => -(slots as i128),
        };
        options.set_item("node_cache_slots", slots)?;
        options.set_item("metadata_cache_bytes", self.0.options().metadata_cache_bytes)?;
        Ok(options)
    }

    #[getter]
    fn generation(&self) -> PyResult<(u64, u64)> {
        self.0.read(|snapshot| Ok(snapshot.generation())).raise()
    }

    fn size(&self) -> PyResult<u64> {
        self.0.read(|snapshot| Ok(snapshot.source().end().plus(snapshot.base()).0)).raise()
    }

    fn root(&self) -> PyResult<Node> {
        self.0.root().map(Node::from).raise()
    }

    fn io_stats<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.0.stats().counts().into_py_dict(py)
    }

    fn refresh(&self) -> PyResult<()> {
        self.0.refresh().raise()
    }
}
