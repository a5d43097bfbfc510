//! String views for coded text. Arrow would check each row's string again, which takes longer than reading it.
#![allow(unsafe_code)]

use arrow_buffer::NullBuffer;
use arrow_data::ArrayData;
use arrow_schema::DataType;
use hyperslab_engine::{Error, Result};
use hyperslab_memory as memory;

/// The label of each code. One that is out of range gives an empty string.
pub fn expanded(labels: &ArrayData, codes: &[u32], nulls: Option<NullBuffer>) -> Result<ArrayData> {
    if !matches!(labels.data_type(), DataType::Utf8View | DataType::BinaryView)
        || labels.null_count() > 0
        || nulls.as_ref().is_some_and(|nulls| nulls.len() != codes.len())
    {
        return Err(Error::damaged("its labels are not as its type has them"));
    }
    let known = &labels.buffer::<u128>(0)[..labels.len()];
    let views = memory::collect(codes.iter().map(|&code| known.get(code as usize).copied().unwrap_or(0)))?;
    let array = ArrayData::builder(labels.data_type().clone()).len(codes.len()).nulls(nulls);
    let array = array.add_buffer(views.into()).add_buffers(labels.buffers()[1..].iter().cloned());
    // SAFETY: there is a view and a place among the nulls for each row. Each view is the empty one, or a valid one
    // of `labels`, whose type and data buffers the array has too.
    Ok(unsafe { array.build_unchecked() })
}
