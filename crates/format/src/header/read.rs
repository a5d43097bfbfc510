//! Parsing an object header and its continuation blocks (section IV.A.1).
//!
//! ```text
//! version 1: version(1) reserved(1) message count(2) link count(4) size(4) padding(4) messages
//!   message: kind(2) size(2) flags(1) reserved(3) body
//! version 2: "OHDR" version(1) flags(1) [times(16)] [attribute thresholds(4)] size(1 to 8)
//!            messages gap checksum(4); a continuation is "OCHK" messages gap checksum(4)
//!   message: kind(1) size(2) flags(1) [creation order(2)] body
//! ```

use super::{MessageKind, ObjectKind, SHARED, resolve};
use crate::cursor::Cursor;
use crate::source::WalkBudget;
use crate::{Address, Bytes, Error, Result, Source, checksum};

pub(super) const STRUCTURE: &str = "object header";
const LONGEST_PREFIX: u64 = 34;

const TRACKS_ATTRIBUTE_ORDER: u8 = 0x04;
const HAS_THRESHOLDS: u8 = 0x10;
const HAS_TIMES: u8 = 0x20;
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
    /// The message itself, fetched from elsewhere if it is shared.
    pub fn body(&self, source: &dyn Source) -> Result<Bytes> {
        if self.flags & SHARED == 0 {
            Ok(self.stored.clone())
        } else {
            resolve(source, self.kind, &self.stored)
        }
    }
}

/// The messages of one object, without the empty ones and the continuations.
#[derive(Clone, Debug)]
pub struct ObjectHeader {
    pub address: Address,
    pub version: u8,
    flags: u8,
    pub messages: Vec<Message>,
}

/// A run of messages and what surrounds it.
struct Block {
    address: Address,
    size: u64,
    prefix: usize,
}

impl ObjectHeader {
    pub fn read(source: &dyn Source, address: Address) -> Result<Self> {
        let (mut header, first) = Self::read_prefix(source, address)?;
        let mut budget = WalkBudget::new(STRUCTURE, source);
        let mut blocks = smallvec::SmallVec::<[Block; 4]>::new();
        blocks.push(first);
        let mut next = 0;
        while let Some(&Block { address, size, prefix }) = blocks.get(next) {
            let bytes = match header.version {
                1 => source.read(STRUCTURE, address, size)?,
                _ => source.read_checked(STRUCTURE, address, size)?,
            };
            budget.spend(address, size)?;
            let trailer = if header.version == 1 { 0 } else { checksum::SIZE };
            let mut cursor = source.cursor(STRUCTURE, address, &bytes[..bytes.len() - trailer]);
            if header.version == 2 && next > 0 {
                cursor.signature(b"OCHK")?
            } else {
                cursor.skip(prefix)?
            }
            while cursor.remaining() >= header.message_prefix() {
                if let Some(block) = header.read_message(source, &mut cursor, &bytes)? {
                    if block.address == address {
                        return Err(cursor.damaged("it continues in itself"));
                    }
                    blocks.push(block);
                }
            }
            next += 1;
        }
        Ok(header)
    }

    fn read_prefix(source: &dyn Source, address: Address) -> Result<(Self, Block)> {
        let bytes = source.read_up_to(STRUCTURE, address, LONGEST_PREFIX)?;
        let mut cursor = source.cursor(STRUCTURE, address, &bytes);
        let (version, flags, size);
        if bytes.starts_with(b"OHDR") {
            cursor.skip(4)?;
            (version, flags) = (cursor.version(2..=2)?, cursor.u8()?);
            cursor.skip(if flags & HAS_TIMES == 0 { 0 } else { 16 })?;
            cursor.skip(if flags & HAS_THRESHOLDS == 0 { 0 } else { 4 })?;
            size = cursor.uint(1 << (flags & 3))?.saturating_add(checksum::SIZE as u64);
        } else {
            (version, flags) = (cursor.version(1..=1)?, 0);
            cursor.skip(7)?;
            size = cursor.uint(4)?;
            cursor.skip(4)?;
        }
        let prefix = cursor.position();
        let header = Self { address, version, flags, messages: Vec::with_capacity(12) };
        Ok((header, Block { address, size: size.saturating_add(prefix as u64), prefix }))
    }

    fn message_prefix(&self) -> usize {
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
        if has(MessageKind::DATATYPE) {
            Ok(if has(MessageKind::DATASPACE) { ObjectKind::Dataset } else { ObjectKind::Datatype })
        } else if has(MessageKind::SYMBOL_TABLE) || has(MessageKind::LINK_INFO) {
            Ok(ObjectKind::Group)
        } else {
            Err(Error::damaged(STRUCTURE, self.address, "it describes no group, dataset or type"))
        }
    }
}
