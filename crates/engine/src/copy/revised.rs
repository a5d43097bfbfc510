//! The general references of HDF5 1.12.
//!
//! ```text
//! to an object of this file: kind(1) flags(1) token
//! any other:                 kind(1) flags(1) size(4) heap ID; the heap object starts with a token
//! token:                     size(1) address
//! ```
//! Kind 0 is null. With the external flag, the address is in another file.

use hyperslab_format::{Address, HeapId};
use hyperslab_memory as memory;

use super::copier::Copier;
use crate::{Error, Reader, Result};

const OBJECT: u8 = 2;
const EXTERNAL: u8 = 0x01;
const HEAP_ID_START: usize = 6;

impl Copier<'_> {
    /// Translates one reference into `out`, which is zeros.
    pub(super) fn translate_revised(
        &mut self,
        source: &Reader,
        element: &[u8],
        out: &mut [u8],
    ) -> Result<()> {
        let widths = source.snapshot.widths();
        let &[kind @ 1..=u8::MAX, flags, ..] = element else { return Ok(()) };
        if widths != self.editor.snapshot.widths() {
            return Err(Error::unsupported(
                "HDF5 1.12's references cannot move to addresses of another width",
            ));
        }
        let (mut copy, is_external) = (element.to_vec(), flags & EXTERNAL != 0);
        if kind == OBJECT && !is_external {
            if !self.translate_token(source, &mut copy[2..])? {
                return Ok(());
            }
        } else {
            let place = copy.get_mut(HEAP_ID_START..).unwrap_or_default();
            let Some(id) = HeapId::parse(place, widths)? else { return Ok(()) };
            let mut value = memory::copied(self.heap_object(source, id)?)?;
            if !is_external && !self.translate_token(source, &mut value)? {
                return Ok(());
            }
            self.editor.store_in_heap(&value)?.encode(widths, place);
        }
        out.copy_from_slice(&copy);
        Ok(())
    }

    /// Rewrites the token at the start of `bytes`. Returns false if the reference becomes null.
    fn translate_token(&mut self, source: &Reader, bytes: &mut [u8]) -> Result<bool> {
        let (widths, token) = (source.snapshot.widths(), bytes.get_mut(1..).unwrap_or_default());
        let old = Address::parse_reference(token, widths)?;
        let new = old.map(|old| self.referenced(source, old)).transpose()?.flatten();
        Ok(new.map(|new| new.encode_reference(&mut token[..widths.offset])).is_some())
    }
}
