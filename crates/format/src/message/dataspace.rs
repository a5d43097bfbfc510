//! The dataspace message (section IV.A.2.b).
//!
//! ```text
//! version 1: version(1) rank(1) flags(1) reserved(5) extents [maximum extents]
//! version 2: version(1) rank(1) flags(1) class(1)    extents [maximum extents]
//! ```

use crate::cursor::Cursor;
use crate::encoder::Encoder;
use crate::{Dims, Error, Result, Widths, limits};

const HAS_MAXIMUM: u8 = 0x01;
const SIMPLE_CLASS: u8 = 1;
const NULL_CLASS: u8 = 2;

/// The shape of a dataset or an attribute. A scalar has no axes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dataspace {
    /// True for the dataspace that has no elements and no shape.
    pub null: bool,
    pub shape: Dims,
    /// How far each axis may grow, or [`UNLIMITED`](crate::UNLIMITED).
    pub max_shape: Dims,
}

impl Dataspace {
    pub fn parse(bytes: &[u8], widths: Widths) -> Result<Self> {
        let mut cursor = Cursor::new("dataspace", bytes, widths);
        let (version, rank, flags) = (cursor.version(1..=2)?, cursor.count(1)?, cursor.u8()?);
        let class = if version == 1 { cursor.skip(5).map(|()| SIMPLE_CLASS)? } else { cursor.u8()? };
        if rank > limits::RANK || class > NULL_CLASS || (class != SIMPLE_CLASS && rank > 0) {
            return Err(cursor.damaged(format!("it has {rank} axes and the class {class}")));
        }
        let shape = cursor.dims(rank, widths.length)?;
        let max_shape: Dims = match flags & HAS_MAXIMUM {
            0 => shape.clone(),
            _ => {
                // An axis that has the largest length already cannot grow.
                let limit = |&extent: &u64| {
                    let max = cursor.extent(widths.length)?;
                    Ok(if extent == widths.largest_length() { max.min(extent) } else { max })
                };
                shape.iter().map(limit).collect::<Result<_>>()?
            }
        };
        if shape.iter().zip(&max_shape).any(|(extent, max)| extent > max || i64::try_from(*extent).is_err()) {
            return Err(cursor.damaged(format!("the shape {shape:?} passes its maximum {max_shape:?}")));
        }
        Ok(Self { null: class == NULL_CLASS, shape, max_shape })
    }

    /// Fails unless a file of these widths can hold the axes and their extents.
    pub fn check_fits(&self, widths: Widths) -> Result<()> {
        if self.shape.len() > limits::RANK {
            let cause = format!("it has {} axes, and HDF5 allows {}", self.shape.len(), limits::RANK);
            return Err(Error::Invalid(cause));
        }
        widths.check_lengths(self.shape.iter().chain(&self.max_shape).copied())
    }

    pub fn encode(&self, widths: Widths) -> Vec<u8> {
        let class = if self.null { NULL_CLASS } else { u8::from(!self.shape.is_empty()) };
        let flags = if self.shape.is_empty() { 0 } else { HAS_MAXIMUM };
        let mut encoder = Encoder::new(widths);
        encoder.bytes(&[2, self.shape.len() as u8, flags, class]);
        encoder.numbers(&self.shape, widths.length).numbers(&self.max_shape, widths.length);
        encoder.finish()
    }

    /// The number of elements, or `u64::MAX` if there are more.
    pub fn count(&self) -> u64 {
        self.shape.iter().fold(u64::from(!self.null), |count, &extent| count.saturating_mul(extent))
    }
}
