//! The bytes of header blocks, in the layouts that [`read`](super::read) describes.

use super::read::Block;
use super::{MessageKind, NewMessage, ObjectHeader};
use crate::address::width_for;
use crate::encoder::Encoder;
use crate::{Address, Error, Result, Widths, checksum};

/// The longest body that either version can hold.
const MAX_BODY: usize = 0xfff8;

/// The first block of a version 2 header with `room` bytes for messages, and the flags that give its size field's width.
pub(super) fn first_block(address: Address, room: usize) -> (Block, u8) {
    let width = width_for(room as u64).next_power_of_two();
    (
        Block { address, size: (6 + width + room + checksum::SIZE) as u64, prefix: 6 + width },
        width.ilog2() as u8,
    )
}

impl ObjectHeader {
    /// Whether a message of this size can lie in a header.
    pub(crate) fn can_hold(body: &[u8]) -> bool {
        body.len() <= MAX_BODY
    }

    pub(super) fn check_message(&self, kind: MessageKind, body: &[u8]) -> Result<()> {
        if self.body_size(body.len()) > usize::from(u16::MAX) {
            return Err(Error::Unsupported(format!(
                "a header message of {} bytes, over 64 KiB,",
                body.len()
            )));
        }
        if self.version > 1 && kind.0 > u8::MAX.into() {
            return Err(Error::Unsupported(format!("message {} in a version 2 header", kind.0)));
        }
        Ok(())
    }

    fn body_size(&self, size: usize) -> usize {
        if self.version == 1 { size.next_multiple_of(8) } else { size }
    }

    /// The room that a message with a body of `size` bytes takes.
    pub(super) fn message_size(&self, size: usize) -> usize {
        self.message_prefix() + self.body_size(size)
    }

    pub(super) fn trailer(&self) -> usize {
        if self.version == 1 { 0 } else { checksum::SIZE }
    }

    /// The bytes that `block` has for messages.
    pub(super) fn room(&self, block: Block) -> usize {
        (block.size as usize).saturating_sub(block.prefix + self.trailer())
    }

    /// The start of a version 2 header without times or thresholds.
    pub(super) fn encode_prefix(&self, out: &mut Encoder) {
        out.bytes(b"OHDR").u8(2).u8(self.flags).uint(self.room(self.blocks[0]) as u64, 1 << (self.flags & 3));
    }

    fn encode_message_prefix(
        &self,
        out: &mut Encoder,
        kind: MessageKind,
        size: usize,
        flags: u8,
        order: u16,
    ) {
        if self.version == 1 {
            out.u16(kind.0).u16(size as u16).u8(flags).zeros(3);
        } else {
            out.u8(kind.0 as u8).u16(size as u16).u8(flags);
            if self.tracks_attribute_order() {
                out.u16(order);
            }
        }
    }

    pub(super) fn encode_message(&self, out: &mut Encoder, message: NewMessage, order: u16) {
        let size = self.body_size(message.body.len());
        self.encode_message_prefix(out, message.kind, size, message.flags, order);
        out.bytes(message.body).zeros(size - message.body.len());
    }

    /// Fills the rest of a block of `size` bytes, and returns the number of empty messages that took.
    pub(super) fn finish_block(&self, out: &mut Encoder, size: u64) -> usize {
        let (end, prefix) = (size as usize - self.trailer(), self.message_prefix());
        let mut count = 0;
        while let Some(rest) = (end - out.position()).checked_sub(prefix) {
            // libhdf5 refuses a block with both an empty message and a gap too small for one.
            let size = if rest <= MAX_BODY { rest } else { MAX_BODY - 8 };
            self.encode_message_prefix(out, MessageKind::NIL, size, 0, 0);
            out.zeros(size);
            count += 1;
        }
        out.zeros(end - out.position());
        if self.version > 1 {
            out.checksum();
        }
        count
    }

    /// The body of the link count message, if this header needs one.
    pub(super) fn link_count_body(&self, widths: Widths) -> Option<Vec<u8>> {
        (self.version > 1 && self.links != 1).then(|| Encoder::new(widths).u8(0).u32(self.links).finish())
    }
}
