//! Turning a dataset's elements into a store's. Its fill value becomes the store's.

use hyperslab_convert::{Conversion, Loss};
use hyperslab_engine::{Dataset, Error, Result};
use hyperslab_memory as memory;

use super::fill_element;

pub struct Recast {
    conversion: Conversion,
    from_fill: Vec<u8>,
    pub fill: Vec<u8>,
}

impl Recast {
    pub fn new(from: &Dataset, to: &Dataset, loss: Loss) -> Result<Self> {
        let conversion = if from.datatype == to.datatype {
            Conversion::identity(to.datatype.size)
        } else if from.datatype.holds_pointers() || to.datatype.holds_pointers() {
            return Err(Error::wrong_type("variable-length values cannot change their type"));
        } else {
            Conversion::between(&from.datatype, &to.datatype, loss)?
        };
        Ok(Self { conversion, from_fill: fill_element(from)?, fill: fill_element(to)? })
    }

    pub fn apply(&self, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
        if self.conversion.is_identity() && self.from_fill == self.fill {
            return Ok(bytes);
        }
        // The new type need not be able to hold the old fill value.
        let is_fill = |element: &mut [u8]| (*element == self.from_fill).then(|| element.fill(0)).is_some();
        let fills = memory::collect(bytes.chunks_exact_mut(self.from_fill.len()).map(is_fill))?;
        self.conversion.check(&bytes)?;
        let mut converted = memory::zeroed(fills.len().saturating_mul(self.fill.len()))?;
        self.conversion.apply(&bytes, &mut converted);
        let filled = converted.chunks_exact_mut(self.fill.len()).zip(fills).filter(|(_, is_fill)| *is_fill);
        filled.for_each(|(element, _)| element.copy_from_slice(&self.fill));
        Ok(converted)
    }
}
