//! The filter function of one of libhdf5's plugins, called without libhdf5.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::path::PathBuf;

use libloading::Library;

use crate::elements::new_bytes;
use crate::prelude::*;

const FILTER_PLUGIN: c_int = 0;
const CLASS_VERSION: c_int = 1;
const REVERSE: c_uint = 0x100;
/// Plugins read the parameters that they expect before they look at the count.
const SPARE_PARAMS: usize = 32;

/// Takes flags, the parameters' count and values, the data's size, and the size and address of its buffer, which it
/// may replace. Returns the size of its output, or 0.
type FilterFunction =
    unsafe extern "C-unwind" fn(c_uint, usize, *const c_uint, usize, *mut usize, *mut *mut c_void) -> usize;

/// `H5Z_class2_t`.
#[repr(C)]
struct FilterClass {
    version: c_int,
    id: c_int,
    can_encode: c_uint,
    can_decode: c_uint,
    name: *const c_char,
    can_apply: *const c_void,
    set_local: *const c_void,
    filter: Option<FilterFunction>,
}

/// Memory from C's allocator, which is the one that plugins use.
struct Buffer(*mut c_void);

// SAFETY: it has one owner, and any thread may free it.
unsafe impl Send for Buffer {}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the pointer is null or from `malloc`, and is freed only here.
        unsafe { libc::free(self.0) }
    }
}

#[pyclass(frozen, module = "hyperslab._native")]
pub struct Plugin {
    filter: FilterFunction,
    _library: Library,
}

#[pymethods]
impl Plugin {
    #[staticmethod]
    fn load(path: PathBuf, id: c_int) -> Option<Self> {
        // SAFETY: the library lies where the user keeps plugins, so it is trusted as libhdf5 trusts it. The signatures
        // are those of `H5PLextern.h`, and a filter's class starts with its version, as no older one is a plugin's.
        unsafe {
            let library = Library::new(&path).ok()?;
            let kind = library.get::<unsafe extern "C" fn() -> c_int>("H5PLget_plugin_type").ok()?();
            let info =
                library.get::<unsafe extern "C" fn() -> *const FilterClass>("H5PLget_plugin_info").ok()?;
            let class = (kind == FILTER_PLUGIN).then(|| info())?.as_ref()?;
            let filter = class.filter.filter(|_| class.version == CLASS_VERSION && class.id == id)?;
            Some(Self { filter, _library: library })
        }
    }

    fn run<'py>(
        &self,
        py: Python<'py>,
        data: &[u8],
        mut params: Vec<c_uint>,
        decode: bool,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let (flags, count, mut size) = (if decode { REVERSE } else { 0 }, params.len(), data.len());
        params.extend([0; SPARE_PARAMS]);
        // SAFETY: the buffer has room for the data. The filter leaves a buffer from `malloc` in its place, which starts
        // with as many bytes as it returns. The caller runs one filter at a time, as libhdf5 does.
        unsafe {
            let buffer = &mut Buffer(libc::malloc(size.max(1)));
            if buffer.0.is_null() {
                return Err(PyMemoryError::new_err(()));
            }
            buffer.0.cast::<u8>().copy_from_nonoverlapping(data.as_ptr(), size);
            let run = |buffer: &mut Buffer, size| {
                (self.filter)(flags, count, params.as_ptr(), data.len(), size, &mut buffer.0)
            };
            let length = py.detach(|| run(buffer, &mut size));
            let is_output = length > 0 && !buffer.0.is_null();
            new_bytes(py, if is_output { std::slice::from_raw_parts(buffer.0.cast(), length) } else { &[] })
        }
    }
}
