//! Changing an object header where it lies.
//!
//! An edit lays the messages out afresh and in order: as many as fit in the first block, the rest
//! in one continuation. So empty space never fragments.

use super::encode::first_block;
use super::read::{Block, STRUCTURE};
use super::{CONSTANT, Message, MessageKind, NewMessage, ObjectHeader, SHARED};
use crate::encoder::Encoder;
use crate::{Error, Result, Sink, Source, Widths};

const FAIL_IF_UNKNOWN_TO_WRITER: u8 = 0x08;
const MARK_IF_UNKNOWN: u8 = 0x10;
const WAS_UNKNOWN: u8 = 0x20;

impl ObjectHeader {
    /// Gives the first message of this kind a new body, or adds one. It is then neither shared nor constant.
    pub fn replace(&mut self, sink: &dyn Sink, kind: MessageKind, body: &[u8]) -> Result<()> {
        self.edit(sink, |header| header.put(kind, body))
    }

    /// Removes every message of this kind.
    pub fn remove(&mut self, sink: &dyn Sink, kind: MessageKind) -> Result<()> {
        if self.find(kind).is_none() {
            return Ok(());
        }
        self.edit(sink, |header| header.discard(kind))
    }

    pub fn set_link_count(&mut self, sink: &dyn Sink, links: u32) -> Result<()> {
        self.edit(sink, |header| header.links = links)
    }

    /// Applies `change` to the header in memory and stores the result. A refusal changes nothing.
    pub(crate) fn edit(&mut self, sink: &dyn Sink, change: impl FnOnce(&mut Self)) -> Result<()> {
        let mut changed = self.clone();
        change(&mut changed);
        changed.store(sink, self.version)?;
        *self = changed;
        Ok(())
    }

    /// [`replace`](Self::replace), within an [`edit`](Self::edit).
    pub(crate) fn put(&mut self, kind: MessageKind, body: &[u8]) {
        match self.messages.iter_mut().find(|message| message.kind == kind) {
            Some(message) => {
                (message.flags, message.stored) = (message.flags & !(SHARED | CONSTANT), body.into())
            }
            None => self.messages.push(Message::new(kind, body)),
        }
    }

    /// [`remove`](Self::remove), within an [`edit`](Self::edit).
    pub(crate) fn discard(&mut self, kind: MessageKind) {
        self.messages.retain(|message| message.kind != kind);
    }

    /// Makes this a version 2 header in the same bytes, within an [`edit`](Self::edit).
    pub(crate) fn upgrade(&mut self) {
        if self.version == 1 {
            let size = self.blocks[0].size;
            let (block, width_flags) = first_block(self.address, size as usize);
            (self.version, self.flags) = (2, width_flags);
            self.blocks[0].prefix = block.prefix;
        }
    }

    /// Fails if no edit can be stored, for callers that write other structures first.
    pub fn check_editable(&self, widths: Widths) -> Result<()> {
        for message in &self.messages {
            if !message.kind.is_known() && message.flags & FAIL_IF_UNKNOWN_TO_WRITER != 0 {
                let kind = message.kind.0;
                return Err(Error::Unsupported(format!(
                    "header message {kind}, which writers must understand,"
                )));
            }
            self.check_message(message.kind, &message.stored)?;
        }
        let room = self.room(self.blocks[0]);
        if room < self.continuation_size(widths) || (self.version == 1 && !room.is_multiple_of(8)) {
            return Err(Error::Unsupported(format!("changing an object header of {room} bytes")));
        }
        // Version 1 counts its messages, the empty ones too, in 16 bits.
        if self.version == 1 && self.messages.len() > 60_000 {
            return Err(Error::Unsupported("changing an object header with over 60,000 messages".into()));
        }
        Ok(())
    }

    fn continuation_size(&self, widths: Widths) -> usize {
        self.message_size(widths.offset + widths.length)
    }

    fn store(&mut self, sink: &dyn Sink, stored_version: u8) -> Result<()> {
        let source: &dyn Source = sink;
        let widths = source.widths();
        self.check_editable(widths)?;
        for message in &mut self.messages {
            if !message.kind.is_known() && message.flags & MARK_IF_UNKNOWN != 0 {
                message.flags |= WAS_UNKNOWN;
            }
        }
        let link_count = self.link_count_body(widths).map(|body| Message::new(MessageKind::LINK_COUNT, body));
        let messages: Vec<&Message> = self.messages.iter().chain(&link_count).collect();
        let (near, far) = messages.split_at(self.count_fitting(widths, &messages));
        let continuation = self.place_continuation(sink, self.total_size(far))?;

        let mut count = messages.len();
        if let Some(block) = continuation {
            let mut out = Encoder::new(widths);
            self.encode_messages(out.bytes(&b"OCHK"[..block.prefix]), far);
            count += 1 + self.finish_block(&mut out, block.size);
            sink.write(block.address, &out.finish())?;
        }
        let first = self.blocks[0];
        let mut out = Encoder::new(widths);
        if self.version == stored_version {
            out.bytes(&source.read(STRUCTURE, first.address, first.prefix as u64)?);
        } else {
            self.encode_prefix(&mut out);
        }
        self.encode_messages(&mut out, near);
        if let Some(block) = continuation {
            let body = &Encoder::new(widths).address(block.address).length(block.size).finish();
            self.encode_message(&mut out, NewMessage { kind: MessageKind::CONTINUATION, flags: 0, body }, 0);
        }
        count += self.finish_block(&mut out, first.size);
        let mut bytes = out.finish();
        if self.version == 1 {
            bytes[2..4].copy_from_slice(&(count as u16).to_le_bytes());
            bytes[4..8].copy_from_slice(&self.links.to_le_bytes());
        }
        sink.write(first.address, &bytes)?;
        self.blocks.truncate(1);
        self.blocks.extend(continuation);
        Ok(())
    }

    fn total_size(&self, messages: &[&Message]) -> usize {
        messages.iter().map(|message| self.message_size(message.stored.len())).sum()
    }

    /// How many of the leading messages go in the first block.
    fn count_fitting(&self, widths: Widths, messages: &[&Message]) -> usize {
        let room = self.room(self.blocks[0]);
        if self.total_size(messages) <= room {
            return messages.len();
        }
        let mut used = self.continuation_size(widths);
        let fitting = messages.iter().take_while(|message| {
            used += self.message_size(message.stored.len());
            used <= room
        });
        fitting.count()
    }

    /// A block for `needed` bytes of messages, if there are any. Frees the other continuations.
    fn place_continuation(&self, sink: &dyn Sink, needed: usize) -> Result<Option<Block>> {
        let prefix = if self.version == 1 { 0 } else { 4 };
        let least = (prefix + needed + self.trailer()) as u64;
        let mut kept = None;
        for block in &self.blocks[1..] {
            let suits = (least..=2 * least + 128).contains(&block.size) && block.size.is_multiple_of(8);
            if needed > 0 && suits && kept.is_none() {
                kept = Some(Block { prefix, ..*block });
            } else {
                sink.free(block.address, block.size)?;
            }
        }
        if needed == 0 || kept.is_some() {
            return Ok(kept);
        }
        let size = (least + (least / 4).min(256)).next_multiple_of(8);
        Ok(Some(Block { address: sink.allocate(size)?, size, prefix }))
    }

    fn encode_messages(&self, out: &mut Encoder, messages: &[&Message]) {
        for Message { kind, flags, creation_order, stored } in messages {
            self.encode_message(
                out,
                NewMessage { kind: *kind, flags: *flags, body: stored },
                *creation_order,
            );
        }
    }
}
