//! Loops over packed numbers of the machine's own types and byte order.

use hyperslab_format::message::Integer;

use super::layout::{Layout, Number};
use crate::types::ieee_layout;
use crate::{NATIVE, half};

pub(super) type Test = fn(&[u8]) -> bool;

#[derive(Clone, Copy, Debug)]
pub(super) struct Kernel {
    pub convert: fn(&[u8], &mut [u8]),
    /// Whether the target type holds every number.
    pub holds: Test,
    /// Whether no number has a fraction.
    pub are_whole: Test,
}

/// A number widened without loss. Inlining removes the detour.
#[derive(Clone, Copy)]
enum Wide {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

trait Machine {
    const SIZE: usize;
    fn load(bytes: &[u8]) -> Wide;
    fn store(wide: Wide, bytes: &mut [u8]);
    fn holds(wide: Wide) -> bool;
}

macro_rules! integers {
    ($($int:ty: $variant:ident),*) => {$(
        impl Machine for $int {
            const SIZE: usize = size_of::<Self>();

            #[inline(always)]
            fn load(bytes: &[u8]) -> Wide {
                Wide::$variant(Self::from_ne_bytes(bytes.as_chunks().0[0]).into())
            }

            #[inline(always)]
            fn store(wide: Wide, bytes: &mut [u8]) {
                let number = match wide {
                    Wide::Signed(n) => n.max(Self::MIN as i64).min(Self::MAX.try_into().unwrap_or(i64::MAX)) as Self,
                    Wide::Unsigned(n) => n.min(Self::MAX as u64) as Self,
                    Wide::Float(x) => x as Self,
                };
                bytes.copy_from_slice(&number.to_ne_bytes());
            }

            #[inline(always)]
            fn holds(wide: Wide) -> bool {
                match wide {
                    Wide::Signed(n) => Self::try_from(n).is_ok(),
                    Wide::Unsigned(n) => Self::try_from(n).is_ok(),
                    // Subtracting keeps the lower bound exact, where `MIN - 1.0` would round.
                    Wide::Float(x) => (x - Self::MIN as f64 > -1.0) & (x < Self::MAX as f64 + 1.0),
                }
            }
        }
    )*};
}

integers!(i8: Signed, i16: Signed, i32: Signed, i64: Signed, u8: Unsigned, u16: Unsigned, u32: Unsigned, u64: Unsigned);

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Machine for $float {
            const SIZE: usize = size_of::<Self>();

            #[inline(always)]
            fn load(bytes: &[u8]) -> Wide {
                Wide::Float(Self::from_ne_bytes(bytes.as_chunks().0[0]).into())
            }

            #[inline(always)]
            fn store(wide: Wide, bytes: &mut [u8]) {
                let number = match wide {
                    Wide::Signed(n) => n as Self,
                    Wide::Unsigned(n) => n as Self,
                    Wide::Float(x) => x as Self,
                };
                bytes.copy_from_slice(&number.to_ne_bytes());
            }

            #[inline(always)]
            fn holds(wide: Wide) -> bool {
                !matches!(wide, Wide::Float(x) if x.is_finite() & (x as Self).is_infinite())
            }
        }
    )*};
}

floats!(f32, f64);

struct Half;

impl Half {
    /// Integers that a double would round overflow a half anyway.
    #[inline(always)]
    fn double(wide: Wide) -> f64 {
        match wide {
            Wide::Signed(n) => n as f64,
            Wide::Unsigned(n) => n as f64,
            Wide::Float(x) => x,
        }
    }
}

impl Machine for Half {
    const SIZE: usize = 2;

    #[inline(always)]
    fn load(bytes: &[u8]) -> Wide {
        Wide::Float(half::to_f32(u16::from_ne_bytes(bytes.as_chunks().0[0])).into())
    }

    #[inline(always)]
    fn store(wide: Wide, bytes: &mut [u8]) {
        bytes.copy_from_slice(&half::from_f64(Self::double(wide)).to_ne_bytes());
    }

    #[inline(always)]
    fn holds(wide: Wide) -> bool {
        !(half::OVERFLOW..f64::INFINITY).contains(&Self::double(wide).abs())
    }
}

/// NumPy's boolean.
impl Machine for bool {
    const SIZE: usize = 1;

    #[inline(always)]
    fn load(bytes: &[u8]) -> Wide {
        u8::load(bytes)
    }

    #[inline(always)]
    fn store(wide: Wide, bytes: &mut [u8]) {
        bytes[0] = match wide {
            Wide::Signed(n) => n != 0,
            Wide::Unsigned(n) => n != 0,
            Wide::Float(x) => x != 0.0,
        }
        .into();
    }

    #[inline(always)]
    fn holds(wide: Wide) -> bool {
        matches!(wide, Wide::Signed(0 | 1) | Wide::Unsigned(0 | 1) | Wide::Float(0.0 | 1.0))
    }
}

/// Calls `$generic::<$known.., T>($argument..)` with the machine type `T` of a number, in either byte order.
macro_rules! dispatch {
    ($number:expr, $generic:ident[$($known:ty),*]($($argument:expr),*)) => {{
        let Number { size, layout } = $number.with_order(NATIVE);
        let is_full = |int: Integer| int.offset == 0 && usize::from(int.precision) == size * 8;
        match (layout, size) {
            (Layout::Integer(int), _) if is_full(int) => match (int.signed, size) {
                (true, 1) => $generic::<$($known,)* i8>($($argument),*),
                (true, 2) => $generic::<$($known,)* i16>($($argument),*),
                (true, 4) => $generic::<$($known,)* i32>($($argument),*),
                (true, 8) => $generic::<$($known,)* i64>($($argument),*),
                (false, 1) => $generic::<$($known,)* u8>($($argument),*),
                (false, 2) => $generic::<$($known,)* u16>($($argument),*),
                (false, 4) => $generic::<$($known,)* u32>($($argument),*),
                (false, 8) => $generic::<$($known,)* u64>($($argument),*),
                _ => None,
            },
            (Layout::Boolean(int), 1) if is_full(int) => $generic::<$($known,)* bool>($($argument),*),
            (Layout::Float(float), _) if Some(float) != ieee_layout(size, NATIVE) => None,
            (Layout::Float(_), 2) => $generic::<$($known,)* Half>($($argument),*),
            (Layout::Float(_), 4) => $generic::<$($known,)* f32>($($argument),*),
            (Layout::Float(_), 8) => $generic::<$($known,)* f64>($($argument),*),
            _ => None,
        }
    }};
}

impl Kernel {
    /// The loops for two numbers once they are in native order, if both are machine types.
    pub fn between(from: Number, to: Number) -> Option<Self> {
        dispatch!(from, with_source[](to))
    }
}

fn with_source<S: Machine>(to: Number) -> Option<Kernel> {
    dispatch!(to, with_both[S]())
}

fn with_both<S: Machine, T: Machine>() -> Option<Kernel> {
    Some(Kernel {
        convert: |source, target| {
            for (from, to) in source.chunks_exact(S::SIZE).zip(target.chunks_exact_mut(T::SIZE)) {
                T::store(S::load(from), to);
            }
        },
        holds: |source| source.chunks_exact(S::SIZE).fold(true, |all, from| all & T::holds(S::load(from))),
        are_whole: are_whole::<S>,
    })
}

fn are_whole<S: Machine>(source: &[u8]) -> bool {
    // Adding this rounds to a whole number, which unlike `trunc` needs no call on any processor.
    const LEAST_WITHOUT_FRACTION: f64 = (1u64 << 52) as f64;
    let is_whole =
        |x: f64| (x >= LEAST_WITHOUT_FRACTION) | (x + LEAST_WITHOUT_FRACTION - LEAST_WITHOUT_FRACTION == x);
    source
        .chunks_exact(S::SIZE)
        .fold(true, |all, from| all & !matches!(S::load(from), Wide::Float(x) if !is_whole(x.abs())))
}
