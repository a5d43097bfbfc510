//! Arrow's stream out of its capsule.
#![allow(unsafe_code)]

use internals::tables::arrow::{Batches, FFI_ArrowArrayStream};

use crate::prelude::*;

/// All the batches of an object that has `__arrow_c_stream__`.
pub fn batches(source: &Any<'_>) -> PyResult<Batches> {
    let capsule =
        source.call_method0(intern!(source.py(), "__arrow_c_stream__"))?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by Arrow's PyCapsule interface, a capsule of this name holds such a stream, which the consumer may move
    // out. That leaves a released one for the capsule's destructor.
    Batches::new(unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) }).raise()
}
