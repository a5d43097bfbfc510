//! The Rust types that a file can hold.
//!
//! Each has a packed layout in bytes, described as a datatype, so the conversions that serve NumPy serve it too.
//! In that layout a string is a number: its place in a list beside the bytes.

use hyperslab_convert::{NATIVE, boolean, ieee_float, innermost, integer};
use hyperslab_format::message::{Charset, Class, Datatype, Field, Padding};
use hyperslab_memory as memory;

use crate::Result;

/// A type that can be written: a number, `bool`, `String`, `&str`, an array of elements, or a [`record!`](crate::record).
pub trait Element: Sized {
    #[doc(hidden)]
    fn datatype() -> Datatype;

    #[doc(hidden)]
    fn encode<'a>(&'a self, encoder: &mut Encoder<'a>);

    /// The layout of `elements`, if they are in it already.
    #[doc(hidden)]
    fn as_layout(_elements: &[Self]) -> Option<&[u8]> {
        None
    }
}

/// An [`Element`] that can be read too. All are but `&str`.
pub trait OwnedElement: Element {
    #[doc(hidden)]
    fn decode(decoder: &mut Decoder<'_>) -> Self;

    /// Elements whose bytes `fill` writes in place, if any bytes are valid.
    #[doc(hidden)]
    fn filled(_count: usize, _fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Option<Vec<Self>>> {
        Ok(None)
    }
}

/// The layout of the elements so far.
pub struct Encoder<'a> {
    pub(crate) bytes: Vec<u8>,
    pub(crate) texts: Vec<&'a str>,
}

/// The layout of the elements still to come.
pub struct Decoder<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) texts: Vec<String>,
}

macro_rules! numbers {
    ($($number:ty: $datatype:expr),*) => {$(
        impl Element for $number {
            fn datatype() -> Datatype {
                $datatype
            }

            #[inline]
            fn encode(&self, encoder: &mut Encoder<'_>) {
                encoder.bytes.extend_from_slice(&self.to_ne_bytes());
            }

            fn as_layout(elements: &[Self]) -> Option<&[u8]> {
                Some(bytemuck::cast_slice(elements))
            }
        }

        impl OwnedElement for $number {
            #[inline]
            fn decode(decoder: &mut Decoder<'_>) -> Self {
                let bytes;
                (bytes, decoder.bytes) = decoder.bytes.split_at(size_of::<Self>());
                bytemuck::pod_read_unaligned(bytes)
            }

            fn filled(count: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Option<Vec<Self>>> {
                let mut elements = memory::zeroed(count)?;
                fill(bytemuck::cast_slice_mut(&mut elements)).map(|()| Some(elements))
            }
        }
    )*};
}

numbers! {
    i8: integer(1, true, NATIVE), i16: integer(2, true, NATIVE),
    i32: integer(4, true, NATIVE), i64: integer(8, true, NATIVE),
    u8: integer(1, false, NATIVE), u16: integer(2, false, NATIVE),
    u32: integer(4, false, NATIVE), u64: integer(8, false, NATIVE),
    f32: float(4), f64: float(8)
}

fn float(size: usize) -> Datatype {
    ieee_float(size, NATIVE).unwrap_or_else(|| unreachable!("Rust's floats are IEEE's"))
}

impl Element for bool {
    fn datatype() -> Datatype {
        boolean()
    }

    fn encode(&self, encoder: &mut Encoder<'_>) {
        encoder.bytes.push((*self).into());
    }
}

impl OwnedElement for bool {
    fn decode(decoder: &mut Decoder<'_>) -> Self {
        u8::decode(decoder) != 0
    }
}

impl<'a> Encoder<'a> {
    fn push_text(&mut self, text: &'a str) {
        self.bytes.extend((self.texts.len() as u64).to_ne_bytes());
        self.texts.push(text);
    }
}

impl Element for &str {
    fn datatype() -> Datatype {
        let class = Class::Text { padding: Padding::Terminated, charset: Charset::Utf8 };
        Datatype { size: size_of::<u64>(), class }
    }

    fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) {
        encoder.push_text(self);
    }
}

impl Element for String {
    fn datatype() -> Datatype {
        <&str>::datatype()
    }

    fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) {
        encoder.push_text(self);
    }
}

impl OwnedElement for String {
    fn decode(decoder: &mut Decoder<'_>) -> Self {
        let place = u64::decode(decoder) as usize;
        std::mem::take(&mut decoder.texts[place])
    }
}

impl<T: Element, const N: usize> Element for [T; N] {
    fn datatype() -> Datatype {
        const { assert!(N > 0, "HDF5 has no empty array type") };
        let item = T::datatype();
        // Nested arrays are one array of several axes, as in NumPy.
        let (base, inner) = innermost(&item);
        let shape = [&[N as u64], &inner[..]].concat();
        Datatype { size: N * item.size, class: Class::Array { base: Box::new(base.clone()), shape } }
    }

    fn encode<'a>(&'a self, encoder: &mut Encoder<'a>) {
        self.iter().for_each(|item| item.encode(encoder));
    }
}

impl<T: OwnedElement, const N: usize> OwnedElement for [T; N] {
    fn decode(decoder: &mut Decoder<'_>) -> Self {
        std::array::from_fn(|_| T::decode(decoder))
    }
}

/// A record of these fields, with nothing between them.
pub fn packed<N: AsRef<[u8]>>(fields: impl IntoIterator<Item = (N, Datatype)>) -> Datatype {
    let mut size = 0;
    let place = |(name, datatype): (N, Datatype)| {
        size += datatype.size;
        Field { name: name.as_ref().into(), offset: size - datatype.size, datatype }
    };
    let class = Class::Compound(fields.into_iter().map(place).collect());
    Datatype { size, class }
}

/// Defines a struct that is an [`Element`], such as the row of a [`Table`](crate::Table).
///
/// Its fields are elements too, and are matched with a file's by name.
///
/// ```
/// hyperslab::record! {
///     #[derive(Debug, PartialEq)]
///     pub struct Event {
///         pub id: u64,
///         pub position: [f32; 3],
///         pub detector: String,
///     }
/// }
/// ```
#[macro_export]
macro_rules! record {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
        }
    ) => {
        $(#[$attribute])*
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type),+
        }

        impl $crate::Element for $name {
            fn datatype() -> $crate::internals::format::message::Datatype {
                $crate::internals::packed([
                    $((stringify!($field).trim_start_matches("r#"), <$type as $crate::Element>::datatype())),+
                ])
            }

            fn encode<'a>(&'a self, encoder: &mut $crate::internals::Encoder<'a>) {
                $($crate::Element::encode(&self.$field, encoder);)+
            }
        }

        impl $crate::OwnedElement for $name {
            fn decode(decoder: &mut $crate::internals::Decoder<'_>) -> Self {
                Self { $($field: $crate::OwnedElement::decode(decoder)),+ }
            }
        }
    };
}
