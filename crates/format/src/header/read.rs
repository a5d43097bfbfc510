//! Parsing an object header and its continuation blocks (section IV.A.1).
//!
//! ```text
//! version 1: version(1) reserved(1) message count(2) link count(4) size(4) padding(4) messages
//!   message: kind(2) size(2) flags(1) reserved(3) body
//! version 2: "OHDR" version(1) flags(1) [times(16)] [attribute thresholds(4)] size(1 to 8)
//!            messages gap checksum(4); a continuation is "OCHK" messages gap checksum(4)
//!   message: kind(1) size(2) flags(1) [creation order(2)] body
//! link count message, for version 2 if the count is not one: version(1) count(4)
//! ```

use smallvec::SmallVec;

use super::{MessageKind, ObjectKind, SHARED, owner, resolve};
use crate::cursor::Cursor;
use crate::source::WalkBudget;
use crate::{Address, Bytes, Error, Result, Source, VisitExtent, Widths, checksum};

pub(super) const STRUCTURE: &str = "object header";
const LONGEST_PREFIX: u64 = 34;

pub(super) const TRACKS_ATTRIBUTE_ORDER: u8 = 0x04;
pub(super) const INDEXES_ATTRIBUTE_ORDER: u8 = 0x08;
const HAS_THRESHOLDS: u8 = 0x10;
const HAS_TIMES: u8 = 0x20;
const KNOWN_FLAGS: u8 = 0x3f;
const DEFAULT_MAX_COMPACT: u16 = 8;

/// The flag of a message that never changes.
pub const CONSTANT: u8 = 0x01;
const FAIL_IF_UNKNOWN: u8 = 0x80;

/// One message, as stored.
#[derive(Clone, Debug)]
pub struct Message {
    pub kind: MessageKind,
    pub flags: u8,
    pub creation_order: u16,
    /// The message, or a pointer to it if it is shared.
    pub stored: Bytes,
}

impl Message {
    pub(crate) fn new(kind: MessageKind, stored: impl Into<Bytes>) -> Self {
        Self { kind, flags: 0, creation_order: 0, stored: stored.into() }
    }

    /// The object, such as a named type, that holds the body of this message if it is shared.
    pub fn shared_owner(&self, widths: Widths) -> Result<Option<Address>> {
        if self.flags & SHARED == 0 { Ok(None) } else { owner(widths, &self.stored) }
    }

    /// The message itself, fetched from elsewhere if it is shared.
    pub fn body(&self, source: &dyn Source) -> Result<Bytes> {
        if self.flags & SHARED == 0 {
            Ok(self.stored.clone())
        } else {
            resolve(source, self.kind, &self.stored)
        }
    }
}

/// The messages of one object, without the empty ones, the continuations and the link count.
#[derive(Clone, Debug)]
pub struct ObjectHeader {
    pub address: Address,
    pub version: u8,
    pub messages: Vec<Message>,
    pub(super) flags: u8,
    pub(super) links: u32,
    /// The most attributes that stay in the header.
    pub(crate) max_compact: u16,
    /// The block at `address`, then the continuations.
    pub(super) blocks: SmallVec<[Block; 2]>,
}

/// A run of messages and what surrounds it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub address: Address,
    pub size: u64,
    pub prefix: usize,
}

impl ObjectHeader {
    pub(super) fn empty(address: Address, version: u8, flags: u8) -> Self {
        let (messages, blocks) = (Vec::with_capacity(12), SmallVec::new());
        Self { address, version, messages, flags, links: 1, max_compact: DEFAULT_MAX_COMPACT, blocks }
    }

    pub fn read(source: &dyn Source, address: Address) -> Result<Self> {
        let mut header = Self::read_prefix(source, address)?;
        let mut budget = WalkBudget::new(STRUCTURE, source);
        let mut next = 0;
        while let Some(&Block { address, size, prefix }) = header.blocks.get(next) {
            let bytes = match header.version {
                1 => source.read(STRUCTURE, address, size)?,
                _ => source.read_checked(STRUCTURE, address, size)?,
            };
            budget.spend(address, size)?;
            let mut cursor =
                source.cursor(STRUCTURE, address, &bytes[..bytes.len().saturating_sub(header.trailer())]);
            if header.version == 2 && next > 0 {
                cursor.signature(b"OCHK")?
            } else {
                cursor.skip(prefix)?
            }
            while cursor.remaining() >= header.message_prefix() {
                if let Some(block) = header.read_message(source, &mut cursor, &bytes)? {
                    header.blocks.push(block);
                    // Checking at each doubling keeps a long chain quick, and ends a loop within one more turn.
                    if header.blocks.len().is_power_of_two() {
                        header.check_blocks()?;
                    }
                }
            }
            next += 1;
        }
        header.check_blocks().map(|()| header)
    }

    /// Blocks that overlap repeat their messages, and would spoil each other in an edit.
    fn check_blocks(&self) -> Result<()> {
        if self.blocks.len() == 1 {
            return Ok(());
        }
        let mut blocks = self.blocks.clone();
        blocks.sort_unstable_by_key(|block| block.address);
        if blocks.is_sorted_by(|a, b| a.address.plus(a.size.max(1)) <= b.address) {
            return Ok(());
        }
        Err(Error::damaged(STRUCTURE, self.address, "it continues in itself"))
    }

    fn read_prefix(source: &dyn Source, address: Address) -> Result<Self> {
        let bytes = source.read_up_to(STRUCTURE, address, LONGEST_PREFIX)?;
        let mut cursor = source.cursor(STRUCTURE, address, &bytes);
        let (mut header, size);
        if bytes.starts_with(b"OHDR") {
            cursor.skip(4)?;
            header = Self::empty(address, cursor.version(2..=2)?, cursor.flags(KNOWN_FLAGS)?);
            cursor.skip(if header.flags & HAS_TIMES == 0 { 0 } else { 16 })?;
            if header.flags & HAS_THRESHOLDS != 0 {
                header.max_compact = cursor.u16()?;
                cursor.skip(2)?;
            }
            size = cursor.uint(1 << (header.flags & 3))?.saturating_add(checksum::SIZE as u64);
        } else {
            header = Self::empty(address, cursor.version(1..=1)?, 0);
            cursor.skip(3)?;
            (header.links, size) = (cursor.u32()?, cursor.uint(4)?);
            cursor.skip(4)?;
        }
        let prefix = cursor.position();
        header.blocks.push(Block { address, size: size.saturating_add(prefix as u64), prefix });
        Ok(header)
    }

    pub(super) fn message_prefix(&self) -> usize {
        match self.version {
            1 => 8,
            _ if self.tracks_attribute_order() => 6,
            _ => 4,
        }
    }

    /// Keeps the next message, or returns the block that it points to.
    fn read_message(
        &mut self,
        source: &dyn Source,
        cursor: &mut Cursor,
        bytes: &Bytes,
    ) -> Result<Option<Block>> {
        let kind = MessageKind(if self.version == 1 { cursor.u16()? } else { cursor.u8()?.into() });
        let (size, flags) = (cursor.count(2)?, cursor.u8()?);
        cursor.skip(if self.version == 1 { 3 } else { 0 })?;
        let creation_order = if self.tracks_attribute_order() { cursor.u16()? } else { 0 };
        match kind {
            MessageKind::NIL => cursor.skip(size)?,
            MessageKind::CONTINUATION => {
                let mut body = source.cursor(STRUCTURE, self.address, cursor.take(size)?);
                return Ok(Some(Block { address: body.address()?, size: body.length()?, prefix: 0 }));
            }
            MessageKind::LINK_COUNT => {
                let mut body = source.cursor(STRUCTURE, self.address, cursor.take(size)?);
                body.version(0..=0)?;
                self.links = body.u32()?;
            }
            _ if !kind.is_known() && flags & FAIL_IF_UNKNOWN != 0 => {
                return Err(Error::Unsupported(format!(
                    "header message {}, which readers must understand,",
                    kind.0
                )));
            }
            _ => self.messages.push(Message {
                kind,
                flags,
                creation_order,
                stored: cursor.share(bytes, size)?,
            }),
        }
        Ok(None)
    }

    pub fn tracks_attribute_order(&self) -> bool {
        self.flags & TRACKS_ATTRIBUTE_ORDER != 0
    }

    pub(crate) fn indexes_attribute_order(&self) -> bool {
        self.flags & INDEXES_ATTRIBUTE_ORDER != 0
    }

    /// The number of hard links to this object, and of objects that share it as a type.
    pub fn link_count(&self) -> u32 {
        self.links
    }

    /// Visits the header's own blocks.
    pub fn for_each_extent(&self, visit: &mut VisitExtent) -> Result<()> {
        self.blocks.iter().try_for_each(|block| visit(block.address, block.size))
    }

    pub fn all(&self, kind: MessageKind) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(move |message| message.kind == kind)
    }

    pub fn find(&self, kind: MessageKind) -> Option<&Message> {
        self.all(kind).next()
    }

    /// The body of the first message of this kind.
    pub fn body(&self, source: &dyn Source, kind: MessageKind) -> Result<Option<Bytes>> {
        self.find(kind).map(|message| message.body(source)).transpose()
    }

    /// The body of a message that this object must have.
    pub fn required(&self, source: &dyn Source, kind: MessageKind) -> Result<Bytes> {
        self.body(source, kind)?.ok_or_else(|| {
            Error::damaged(STRUCTURE, self.address, format!("it has no message of type {}", kind.0))
        })
    }

    pub fn kind(&self) -> Result<ObjectKind> {
        let has = |kind| self.find(kind).is_some();
        // In libhdf5's order, which matters for a header that has the messages of several kinds.
        if has(MessageKind::SYMBOL_TABLE) || has(MessageKind::LINK_INFO) {
            Ok(ObjectKind::Group)
        } else if has(MessageKind::DATATYPE) {
            Ok(if has(MessageKind::DATASPACE) { ObjectKind::Dataset } else { ObjectKind::Datatype })
        } else {
            Err(Error::damaged(STRUCTURE, self.address, "it describes no group, dataset or type"))
        }
    }
}
