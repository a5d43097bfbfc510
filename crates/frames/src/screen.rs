//! Which pixels of a frame count.

use std::ops::Range;

use hyperslab_engine::{Error, Result};
use hyperslab_memory::Instructions;
use hyperslab_reduce::{Invalid, Rejected, Scalar, ScalarType, values, with_scalar};

use crate::TILE;

/// What to leave out of one frame.
#[derive(Clone, Default)]
pub struct Screen<'a> {
    pub invalid: Vec<Invalid>,
    /// A byte for each pixel, which is not zero where it is left out.
    pub mask: Option<&'a [u8]>,
}

/// The screens that the frames of a stack take in turn. Often there is only one.
#[derive(Clone, Copy)]
pub(crate) struct Screens<'a>(&'a [Screen<'a>]);

pub(crate) type Flags = [u8; TILE];

impl<'a> Screens<'a> {
    pub fn new(screens: &'a [Screen<'a>], pixels: usize) -> Result<Self> {
        if screens.is_empty()
            || screens.iter().filter_map(|screen| screen.mask).any(|mask| mask.len() != pixels)
        {
            return Err(Error::invalid(format!("the masks are not for frames of {pixels} pixels")));
        }
        Ok(Self(screens))
    }

    pub fn of(self, frame: usize) -> &'a Screen<'a> {
        &self.0[frame % self.0.len()]
    }

    pub fn test_values(self) -> bool {
        self.0.iter().any(|screen| !screen.invalid.is_empty())
    }
}

impl Screen<'_> {
    /// Judges the `bytes` of the pixels in `tile`.
    #[inline]
    pub(crate) fn apply<'a>(
        &'a self,
        pixel: ScalarType,
        tile: Range<usize>,
        bytes: &[u8],
        flags: &'a mut Flags,
    ) -> Rejected<'a> {
        let flags = &mut flags[..tile.len()];
        let masks_any = |mask: &&[u8]| mask.iter().fold(0, |any, byte| any | byte) != 0;
        match (&self.invalid[..], self.mask.map(|mask| &mask[tile]).filter(masks_any)) {
            ([], None) => Rejected::None,
            ([], Some(mask)) => Rejected::Flagged(mask),
            (&[invalid], None) => Rejected::Values(invalid),
            (ranges, mask) => {
                match mask {
                    Some(mask) => flags.copy_from_slice(mask),
                    None => flags.fill(0),
                }
                for &invalid in ranges {
                    with_scalar!(pixel, T => flag::<T>(invalid, bytes, flags));
                }
                Rejected::Flagged(flags)
            }
        }
    }
}

fn flag<T: Scalar>(invalid: Invalid, bytes: &[u8], flags: &mut [u8]) {
    Instructions::Best.run(
        #[inline(always)]
        || {
            let keeps = invalid.keeps::<T>();
            flags
                .iter_mut()
                .zip(values::<T>(bytes))
                .for_each(|(flag, value)| *flag |= u8::from(!keeps(value)));
        },
    );
}
