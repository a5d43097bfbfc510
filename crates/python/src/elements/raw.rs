//! Direct use of NumPy's C API and of arrays' memory.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::{ptr, slice};

use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NpyTypes, PY_ARRAY_API, get_type_object, npy_intp};
use pyo3::ffi;
use smallvec::SmallVec;

use crate::prelude::*;

/// The most bytes kept on the stack in place of an array.
pub const SMALL: usize = 128;

const POINTER: usize = size_of::<usize>();

#[repr(align(16))]
struct Aligned([u8; SMALL]);

/// An array that Python has not seen yet, and its memory.
pub struct NewArray<'py>(Array<'py>, (*mut u8, usize));

impl<'py> NewArray<'py> {
    /// # Safety
    /// Unless `zeroed`, the caller writes every byte outside the objects before anything reads it.
    #[inline]
    pub unsafe fn new(dtype: Dtype<'py>, shape: impl Iterator<Item = u64>, zeroed: bool) -> PyResult<Self> {
        let py = dtype.py();
        let mut dims = SmallVec::<[npy_intp; 8]>::new();
        for extent in shape {
            let too_long = |_| PyValueError::new_err(format!("an array cannot have an axis of {extent}"));
            dims.push(extent.try_into().map_err(too_long)?);
        }
        let (rank, dims, dtype) = (dims.len() as c_int, dims.as_mut_ptr(), dtype.into_dtype_ptr());
        // SAFETY: `dims` holds `rank` extents. Both calls take over the dtype's reference, check the rank and the
        // size, and return a new array or null with an exception set.
        unsafe {
            let array = if zeroed {
                PY_ARRAY_API.PyArray_Zeros(py, rank, dims, dtype, 0)
            } else {
                let class = get_type_object(py, NpyTypes::PyArray_Type);
                let (strides, data, parent) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
                PY_ARRAY_API.PyArray_NewFromDescr(py, class, dtype, rank, dims, strides, data, 0, parent)
            };
            let array: Array = Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked();
            let memory = memory(&array);
            Ok(Self(array, memory))
        }
    }

    /// The array's memory.
    ///
    /// # Safety
    /// The caller leaves the bytes of its objects alone.
    #[inline]
    pub unsafe fn bytes_mut(&mut self) -> &mut [u8] {
        let (data, size) = self.1;
        // SAFETY: the array owns these bytes, and nothing else refers to it.
        unsafe { slice::from_raw_parts_mut(data, size) }
    }

    /// # Safety
    /// The array's dtype has an object at `offset`.
    #[inline]
    pub unsafe fn put_object(&mut self, offset: usize, object: Any<'py>) {
        // SAFETY: the place holds null or a reference that the array owns, and gets another such reference.
        unsafe {
            let place = self.bytes_mut()[offset..][..POINTER].as_mut_ptr().cast::<*mut ffi::PyObject>();
            let old = place.read_unaligned();
            place.write_unaligned(object.into_ptr());
            ffi::Py_XDECREF(old);
        }
    }

    pub fn finish(self) -> Any<'py> {
        self.0.into_any()
    }
}

/// Each axis' extent and its stride in items, if the items fill one run of bytes, in any order of the axes.
pub fn dense_axes(array: &Array<'_>) -> Option<Vec<(usize, usize)>> {
    let (shape, strides, size) = (array.shape(), array.strides(), array.dtype().itemsize());
    let mut order: Vec<usize> = (0..shape.len()).collect();
    order.sort_by_key(|&axis| strides[axis]);
    let (mut axes, mut stride) = (vec![(0, 0); shape.len()], 1);
    for axis in order {
        if shape[axis] != 1 && usize::try_from(strides[axis]) != Ok(stride * size) {
            return None;
        }
        axes[axis] = (shape[axis], stride);
        stride *= shape[axis];
    }
    Some(axes)
}

/// The start and the size of a [dense](dense_axes) array's memory. NumPy gives empty arrays a start too.
#[inline]
fn memory(array: &Array<'_>) -> (*mut u8, usize) {
    assert!(array.is_c_contiguous() || dense_axes(array).is_some(), "only a dense array is one run of bytes");
    // SAFETY: the pointer is to a live array.
    let data = unsafe { (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data };
    (data.cast(), array.len() * array.dtype().itemsize())
}

/// The memory of a [dense](dense_axes) array.
///
/// # Safety
/// Nothing writes to the array or resizes it while the slice lives. For a user's array that is the user's duty, as
/// in NumPy's own loops.
pub unsafe fn bytes<'a>(array: &'a Array<'_>) -> &'a [u8] {
    match memory(array) {
        (_, 0) => &[],
        // SAFETY: these bytes are the array's, which keeps them while we refer to it.
        (data, size) => unsafe { slice::from_raw_parts(data, size) },
    }
}

/// Lends the memory of an array without objects, if it is writable and C-contiguous.
///
/// # Safety
/// Nothing else uses the array during `work`. For a user's array that is the user's duty, as with NumPy's `out`.
pub unsafe fn with_bytes_mut<R>(array: &Array<'_>, work: impl FnOnce(&mut [u8]) -> R) -> Option<R> {
    let is_writable = array.getattr("flags").and_then(|flags| flags.getattr("writeable")?.is_truthy());
    if !array.is_c_contiguous() || array.dtype().has_object() || !is_writable.unwrap_or(false) {
        return None;
    }
    Some(match memory(array) {
        (_, 0) => work(&mut []),
        // SAFETY: the array keeps its memory while we refer to it, and any bytes are valid items.
        (data, size) => work(unsafe { slice::from_raw_parts_mut(data, size) }),
    })
}

/// # Safety
/// `memory` is an array's [`bytes`], whose dtype has an object at `offset`.
#[inline]
pub unsafe fn object_at<'py>(py: Python<'py>, memory: &[u8], offset: usize) -> Any<'py> {
    // SAFETY: the place holds null, which NumPy takes for `None`, or a reference that the array owns.
    unsafe {
        let place = memory[offset..][..POINTER].as_ptr().cast::<*mut ffi::PyObject>();
        Bound::from_borrowed_ptr_or_opt(py, place.read_unaligned())
            .unwrap_or_else(|| py.None().into_bound(py))
    }
}

/// Whether [`scalar`] takes this dtype.
pub fn has_small_scalar(dtype: &Dtype<'_>) -> bool {
    b"biufcSMm".contains(&dtype.kind()) && dtype.itemsize() <= SMALL
}

/// The NumPy scalar whose bytes `fill` writes.
#[inline]
pub fn scalar<'py>(dtype: &Dtype<'py>, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Any<'py>> {
    assert!(has_small_scalar(dtype), "a scalar of this dtype needs an array");
    let (py, mut item) = (dtype.py(), Aligned([0; SMALL]));
    fill(&mut item.0[..dtype.itemsize()])?;
    // SAFETY: the buffer holds one aligned item, which the call copies; scalars of these kinds need no parent.
    unsafe {
        let (data, parent) = (item.0.as_mut_ptr().cast(), ptr::null_mut());
        let scalar = PY_ARRAY_API.PyArray_Scalar(py, data, dtype.as_dtype_ptr(), parent);
        Bound::from_owned_ptr_or_err(py, scalar).lift()
    }
}

/// A copy that shares the dtypes of its fields.
pub fn shallow_copy<'py>(dtype: &Dtype<'py>) -> PyResult<Dtype<'py>> {
    let py = dtype.py();
    // SAFETY: the call borrows a live dtype, and returns a new one or null with an exception set.
    unsafe {
        let copy = PY_ARRAY_API.PyArray_DescrNew(py, dtype.as_dtype_ptr());
        Ok(Bound::from_owned_ptr_or_err(py, copy.cast())?.cast_into_unchecked())
    }
}

/// A copy of bytes whose size comes from data. `PyBytes::new` panics if there is no memory for them.
#[inline]
pub fn new_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    // SAFETY: the call copies the slice, and returns a new `bytes` or null with an exception set.
    unsafe {
        let object = ffi::PyBytes_FromStringAndSize(bytes.as_ptr().cast(), bytes.len().cast_signed());
        Ok(Bound::from_owned_ptr_or_err(py, object)?.cast_into_unchecked())
    }
}

/// Lends `count` zeroed items of `size` bytes. Too many raise an exception, where a `Vec` would abort.
#[inline]
pub fn with_scratch<R>(
    py: Python<'_>,
    count: u64,
    size: usize,
    work: impl FnOnce(&mut [u8]) -> Result<R>,
) -> Result<R> {
    match count.saturating_mul(size as u64) {
        bytes if bytes <= SMALL as u64 => work(&mut [0; SMALL][..bytes as usize]),
        // SAFETY: the array is zeroed and has no objects.
        bytes => unsafe {
            work(NewArray::new(numpy::dtype::<u8>(py), [bytes].into_iter(), true).lift()?.bytes_mut())
        },
    }
}
