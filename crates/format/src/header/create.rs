//! New object headers, always of version 2.

use super::encode::first_block;
use super::read::{INDEXES_ATTRIBUTE_ORDER, TRACKS_ATTRIBUTE_ORDER};
use super::{CONSTANT, Message, MessageKind, ObjectHeader};
use crate::encoder::Encoder;
use crate::message::{DenseInfo, GroupInfo};
use crate::{Address, Bytes, Result, Sink};

/// Room for a small attribute or a few links before a continuation is needed.
const SPARE: usize = 80;

/// A message for a new header.
#[derive(Clone, Copy, Debug)]
pub struct NewMessage<'a> {
    pub kind: MessageKind,
    pub flags: u8,
    pub body: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
pub struct HeaderOptions {
    /// Whether attributes, and a group's links, keep their creation order.
    pub track_order: bool,
    /// The initial [link count](ObjectHeader::link_count).
    pub links: u32,
}

impl ObjectHeader {
    pub fn create(sink: &dyn Sink, messages: &[NewMessage], options: HeaderOptions) -> Result<Self> {
        let widths = sink.superblock().widths;
        let flags = if options.track_order { TRACKS_ATTRIBUTE_ORDER | INDEXES_ATTRIBUTE_ORDER } else { 0 };
        let mut header = Self::empty(Address::default(), 2, flags);
        header.links = options.links;
        let mut room = SPARE;
        for message in messages {
            header.check_message(message.kind, message.body)?;
            room += header.message_size(message.body.len());
        }
        let (mut block, width_flags) = first_block(header.address, room);
        block.address = sink.allocate(block.size)?;
        (header.address, header.flags) = (block.address, flags | width_flags);
        header.blocks.push(block);

        let mut out = Encoder::new(widths);
        header.encode_prefix(&mut out);
        messages.iter().for_each(|message| header.encode_message(&mut out, *message, 0));
        if let Some(body) = &header.link_count_body(widths) {
            header.encode_message(&mut out, NewMessage { kind: MessageKind::LINK_COUNT, flags: 0, body }, 0);
        }
        header.finish_block(&mut out, block.size);
        let bytes = Bytes::from(out.finish());
        sink.write(block.address, &bytes)?;

        let mut end = block.prefix;
        for &NewMessage { kind, flags, body } in messages {
            end += header.message_size(body.len());
            header.messages.push(Message {
                kind,
                flags,
                creation_order: 0,
                stored: bytes.slice(end - body.len()..end),
            });
        }
        Ok(header)
    }

    /// A group without links.
    pub fn create_group(sink: &dyn Sink, options: HeaderOptions) -> Result<Self> {
        let info = DenseInfo::new(options.track_order, true).encode_for_links(sink.superblock().widths);
        let messages = [
            NewMessage { kind: MessageKind::LINK_INFO, flags: 0, body: &info },
            NewMessage { kind: MessageKind::GROUP_INFO, flags: CONSTANT, body: GroupInfo::DEFAULT },
        ];
        Self::create(sink, &messages, options)
    }
}
