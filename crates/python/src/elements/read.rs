//! Building arrays and scalars from stored elements.

use super::dtype::text_dtype;
use super::objects::Objects;
use super::target::Target;
use super::{Elements, raw};
use crate::prelude::*;

#[derive(Clone, Copy, Default)]
pub struct ReadOptions<'a, 'py> {
    /// Read as this dtype, not the type's own.
    pub dtype: Option<&'a Dtype<'py>>,
    /// Variable-length strings outside records and sequences become `str`, as in attributes.
    pub text_as_str: bool,
    /// A result without axes becomes a scalar.
    pub scalar: bool,
}

pub type Fill<'a> = &'a dyn Fn(&Conversion, &mut [u8]) -> Result<()>;

impl Elements {
    /// Reads elements of the given shape; the axes of an array type follow it in the result.
    ///
    /// `fill` is called once, and must apply the conversion to all the stored elements, writing the whole buffer.
    #[expect(unsafe_code)]
    pub fn read<'py>(
        &self,
        py: Python<'py>,
        shape: &[u64],
        options: ReadOptions<'_, 'py>,
        reader: &Reader,
        fill: Fill<'_>,
    ) -> Result<Any<'py>> {
        let target = match (options.dtype, &self.own) {
            (None, Some(own)) => own,
            (Some(dtype), _) if dtype.kind() == b'T' => {
                return self.read_strings(dtype, shape, options.scalar, reader, fill);
            }
            (Some(dtype), _) => &Target::new(dtype, &self.stored).lift()?,
            (None, None) => &Target::own(py, &self.stored).lift()?,
        };
        let (item, conversion) = (target.item.bind(py), &target.conversion);
        let is_scalar = options.scalar && shape.is_empty() && target.sub_shape.is_empty();
        let array = if conversion.slots().is_empty() {
            if is_scalar && raw::has_small_scalar(item) {
                return raw::scalar(item, |bytes| fill(conversion, bytes));
            }
            // SAFETY: `fill` applies the conversion, which never touches an object.
            unsafe {
                let mut array = target.allocate(py, &self.stored, shape).lift()?;
                fill(conversion, array.bytes_mut())?;
                array.finish()
            }
        } else {
            let is_object = item.kind() == b'O';
            let mut objects = Objects::new(py, reader);
            let as_str = options.text_as_str && is_object;
            let count = shape.iter().fold(1_u64, |count, &extent| count.saturating_mul(extent));
            let result = raw::with_scratch(py, count, self.stored.size, |stored| {
                fill(&Conversion::identity(self.stored.size), stored)?;
                if is_scalar && is_object {
                    return objects.object(&self.stored, target.sequences[0].as_ref(), stored, as_str);
                }
                objects.array(target, &self.stored, shape, stored, as_str)
            })?;
            if is_object {
                return Ok(result);
            }
            result
        };
        if is_scalar { array.get_item(()).lift() } else { Ok(array) }
    }

    /// Like [`read`](Self::read), for `stored` elements that are in memory.
    pub fn convert<'py>(
        &self,
        py: Python<'py>,
        shape: &[u64],
        options: ReadOptions<'_, 'py>,
        reader: &Reader,
        stored: &[u8],
    ) -> Result<Any<'py>> {
        self.read(py, shape, options, reader, &|conversion, out| {
            conversion.apply(stored, out);
            Ok(())
        })
    }

    /// Like [`read`](Self::read), into the caller's array. False unless that is plain memory for `count` elements.
    #[expect(unsafe_code)]
    pub fn read_into(&self, out: &Array<'_>, count: usize, fill: Fill<'_>) -> Result<bool> {
        let dtype = out.dtype();
        if dtype.has_object()
            || self.stored.holds_pointers()
            || matches!(self.stored.class, Class::Array { .. })
        {
            return Ok(false);
        }
        let target = match &self.own {
            Some(own) if own.has_item(&dtype) => own,
            _ => &Target::new(&dtype, &self.stored).lift()?,
        };
        if out.len() != count {
            return Ok(false);
        }
        // SAFETY: the user lent `out` for this read.
        let done = unsafe { raw::with_bytes_mut(out, |bytes| fill(&target.conversion, bytes)) };
        Ok(done.transpose()?.is_some())
    }

    /// Reads as NumPy's `StringDType`.
    fn read_strings<'py>(
        &self,
        dtype: &Dtype<'py>,
        shape: &[u64],
        scalar: bool,
        reader: &Reader,
        fill: Fill<'_>,
    ) -> Result<Any<'py>> {
        if !matches!(innermost(&self.stored).0.class, Class::Text { .. } | Class::String { .. }) {
            return Err(Error::wrong_type("only strings can be read as StringDType"));
        }
        let text = text_dtype(dtype.py()).lift()?;
        let options = ReadOptions { dtype: Some(&text), text_as_str: true, scalar: false };
        let strings =
            self.read(dtype.py(), shape, options, reader, fill)?.call_method1("astype", (dtype,)).lift()?;
        if scalar && shape.is_empty() { strings.get_item(()).lift() } else { Ok(strings) }
    }
}
