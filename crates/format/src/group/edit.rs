//! Adding and removing links. The link counts of their targets are the caller's business.

use super::{Links, SymbolTable, link, open_table, read_info};
use crate::dense::{Contents, Dense, Entry, orders_are_sound};
use crate::message::{DenseInfo, GroupInfo, Link, LinkTarget};
use crate::sink::free_all;
use crate::{Error, Message, MessageKind, ObjectHeader, Result, Sink, Source, Widths};

fn write_info(sink: &dyn Sink, header: &mut ObjectHeader, old: DenseInfo, new: DenseInfo) -> Result<()> {
    if old == new {
        return Ok(());
    }
    header.replace(sink, MessageKind::LINK_INFO, &new.encode_for_links(sink.superblock().widths))
}

/// A link in the header itself, and its index among the messages.
fn find_compact(source: &dyn Source, header: &ObjectHeader, name: &[u8]) -> Result<Option<(usize, Link)>> {
    for (index, message) in
        header.messages.iter().enumerate().filter(|(_, message)| message.kind == MessageKind::LINK)
    {
        let link = Link::parse(&message.stored, source.widths())?;
        if *link.name == *name {
            return Ok(Some((index, link)));
        }
    }
    Ok(None)
}

/// Makes `entries` the links of a group that has no dense storage, in the new style.
fn store_all(
    sink: &dyn Sink,
    header: &mut ObjectHeader,
    mut info: DenseInfo,
    mut entries: Vec<Entry>,
) -> Result<()> {
    let group_info = header.body(sink, MessageKind::GROUP_INFO)?;
    let max_compact = GroupInfo::parse(group_info.as_deref().unwrap_or(GroupInfo::DEFAULT))?.max_compact;
    if entries.len() > max_compact || !entries.iter().all(|entry| ObjectHeader::can_hold(&entry.message)) {
        info = Dense::create(sink, Contents::Links, info.order_indexed, &entries)?.describe(info);
        entries.clear();
    }
    header.edit(sink, |header| {
        header.discard(MessageKind::SYMBOL_TABLE);
        header.discard(MessageKind::LINK);
        header.put(MessageKind::LINK_INFO, &info.encode_for_links(sink.superblock().widths));
        if group_info.is_none() {
            header.put(MessageKind::GROUP_INFO, GroupInfo::DEFAULT);
        }
        header
            .messages
            .extend(entries.into_iter().map(|entry| Message::new(MessageKind::LINK, entry.message)));
    })
}

/// Numbers the links in `entries` afresh if their creation orders are unsound, keeping the last one last.
fn mend_orders(widths: Widths, info: &mut DenseInfo, entries: &mut [Entry]) -> Result<()> {
    let Some(next) = &mut info.next_order else { return Ok(()) };
    let mut links =
        entries.iter().map(|entry| Link::parse(&entry.message, widths)).collect::<Result<Vec<_>>>()?;
    if orders_are_sound(links.iter().map(|link| link.creation_order.unwrap_or(u64::MAX)), *next) {
        return Ok(());
    }
    links[..entries.len().saturating_sub(1)].sort_by_key(|link| link.creation_order);
    for ((entry, link), order) in entries.iter_mut().zip(&links).zip(0..) {
        entry.message = Link::encode(widths, &link.name, &link.target, Some(order))?.into();
    }
    *next = links.len() as u64;
    Ok(())
}

/// Gives an old-style group one more link, of a kind that only the new style can hold.
fn convert(sink: &dyn Sink, header: &mut ObjectHeader, table: &SymbolTable, added: Vec<u8>) -> Result<()> {
    let widths = sink.superblock().widths;
    let links = table.list(sink)?;
    let messages =
        links.iter().map(|link| Link::encode(widths, &link.name, &link.target, None)).chain([Ok(added)]);
    let entries =
        messages.map(|message| Ok(Entry { message: message?.into(), order: 0 })).collect::<Result<_>>()?;
    free_all(sink, |visit| table.for_each_extent(sink, visit))?;
    store_all(sink, header, DenseInfo::default(), entries)
}

impl Links {
    /// Adds a link to the group with this header. If the name is taken, returns false and writes nothing.
    pub fn insert(
        sink: &dyn Sink,
        header: &mut ObjectHeader,
        name: &[u8],
        target: &LinkTarget,
    ) -> Result<bool> {
        if name.is_empty() || name.iter().any(|byte| matches!(byte, 0 | b'/')) {
            return Err(Error::Invalid("a link's name must not be empty or contain a slash or NUL".into()));
        }
        let widths = sink.superblock().widths;
        header.check_editable(widths)?;
        let info = read_info(sink, header)?;
        let order = info.and_then(|info| info.next_order);
        let message = Link::encode(widths, name, target, order)?;
        let Some(info) = info else {
            let mut table = open_table(sink, header)?;
            return match target {
                LinkTarget::Hard(_) | LinkTarget::Soft(_) => table.insert(sink, name, target),
                _ if table.find(sink, name)?.is_some() => Ok(false),
                _ => convert(sink, header, &table, message).map(|()| true),
            };
        };
        let mut next = DenseInfo { next_order: order.map(|order| order.saturating_add(1)), ..info };
        if let Some(mut dense) = Dense::open(sink, Contents::Links, &info)? {
            if !dense.insert(sink, name, &message, order.unwrap_or(0))? {
                return Ok(false);
            }
            return write_info(sink, header, info, dense.describe(next)).map(|()| true);
        }
        if find_compact(sink, header, name)?.is_some() {
            return Ok(false);
        }
        let messages = header.all(MessageKind::LINK).map(|link| link.stored.clone()).chain([message.into()]);
        let mut entries: Vec<_> = messages.map(|message| Entry { message, order: 0 }).collect();
        mend_orders(widths, &mut next, &mut entries)?;
        store_all(sink, header, next, entries).map(|()| true)
    }

    /// Removes a link from the group with this header, and returns it.
    pub fn remove(sink: &dyn Sink, header: &mut ObjectHeader, name: &[u8]) -> Result<Option<Link>> {
        header.check_editable(sink.superblock().widths)?;
        let Some(info) = read_info(sink, header)? else {
            return open_table(sink, header)?.remove(sink, name);
        };
        if let Some(mut dense) = Dense::open(sink, Contents::Links, &info)? {
            let Some(entry) = dense.remove(sink, name)? else { return Ok(None) };
            write_info(sink, header, info, dense.close(sink, info)?)?;
            return link(sink, &entry).map(Some);
        }
        let Some((index, link)) = find_compact(sink, header, name)? else { return Ok(None) };
        header.edit(sink, |header| drop(header.messages.remove(index))).map(|()| Some(link))
    }
}
