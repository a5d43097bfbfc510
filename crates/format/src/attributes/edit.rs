//! Setting and removing attributes. The link counts of their named types are the caller's business.

use super::{Attributes, attribute, compact_entries, read_info};
use crate::dense::{Contents, Dense, Entry, orders_are_sound};
use crate::message::{Attribute, DenseInfo, NewAttribute};
use crate::{Bytes, Error, Message, MessageKind, ObjectHeader, Result, Sink, Source};

/// The creation order that is never given out. Dense storage records it where order is not tracked.
const NO_ORDER: u64 = u16::MAX as u64;
/// A version 1 header has no dense storage. It is upgraded past this many attributes, to keep edits quick.
const MAX_IN_VERSION_1: usize = 64;

/// The index of the entry called `name`.
fn position(entries: &[Entry], name: &[u8]) -> Result<Option<usize>> {
    for (index, entry) in entries.iter().enumerate() {
        if attribute(entry.clone())?.name() == name {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Closes the gaps in the creation order of `entries`, and returns the next one.
fn renumber(entries: &mut [Entry]) -> Result<u64> {
    if entries.len() as u64 >= NO_ORDER {
        return Err(Error::Unsupported(format!("tracking the order of over {NO_ORDER} attributes")));
    }
    entries.sort_by_key(|entry| entry.order);
    entries.iter_mut().zip(0..).for_each(|(entry, order)| entry.order = order);
    Ok(entries.len() as u64)
}

fn take_order(info: &mut DenseInfo) -> u64 {
    info.next_order.as_mut().map_or(NO_ORDER, |next| std::mem::replace(next, *next + 1))
}

/// Stores `info`, and makes `entries` the attributes in the header itself.
fn store(sink: &dyn Sink, header: &mut ObjectHeader, info: DenseInfo, entries: Vec<Entry>) -> Result<()> {
    header.edit(sink, |header| {
        if info.heap.is_some() {
            header.upgrade();
        }
        header.discard(MessageKind::ATTRIBUTE);
        // libhdf5 counts the attributes of a version 2 header only if it has this message.
        if header.version > 1 && (info.heap.is_some() || !entries.is_empty()) {
            header.put(MessageKind::ATTRIBUTE_INFO, &info.encode_for_attributes(sink.superblock().widths));
        } else {
            header.discard(MessageKind::ATTRIBUTE_INFO);
        }
        header.messages.extend(entries.into_iter().map(|entry| Message {
            creation_order: entry.order as u16,
            ..Message::new(MessageKind::ATTRIBUTE, entry.message)
        }));
    })
}

fn list_compact(source: &dyn Source, header: &ObjectHeader) -> Result<Vec<Entry>> {
    compact_entries(source, header).collect()
}

fn set_compact(
    sink: &dyn Sink,
    header: &mut ObjectHeader,
    mut info: DenseInfo,
    name: &[u8],
    message: Bytes,
) -> Result<Option<Entry>> {
    let mut entries = list_compact(sink, header)?;
    let orders = entries.iter().map(|entry| entry.order);
    if info.next_order.is_some_and(|next| next == NO_ORDER || !orders_are_sound(orders, next)) {
        info.next_order = Some(renumber(&mut entries)?);
    }
    let mut replaced = None;
    if let Some(index) = position(&entries, name)? {
        replaced = Some(entries[index].clone());
        entries[index].message = message;
    } else {
        entries.push(Entry { message, order: take_order(&mut info) });
    }
    let most = if header.version == 1 { MAX_IN_VERSION_1 } else { header.max_compact.into() };
    if entries.len() > most || !entries.iter().all(|entry| ObjectHeader::can_hold(&entry.message)) {
        let mut upgraded = header.clone();
        upgraded.upgrade();
        upgraded.check_editable(sink.superblock().widths)?;
        info = Dense::create(sink, Contents::Attributes, info.order_indexed, &entries)?.describe(info);
        entries.clear();
    }
    store(sink, header, info, entries).map(|()| replaced)
}

impl Attributes {
    /// Stores an attribute of any size. Returns the one that it replaces, whose creation order it keeps.
    pub fn set(sink: &dyn Sink, header: &mut ObjectHeader, new: NewAttribute) -> Result<Option<Attribute>> {
        let widths = sink.superblock().widths;
        header.check_editable(widths)?;
        let (message, stored_info) = (new.encode(widths)?, read_info(sink, header)?);
        let Some(mut dense) = Dense::open(sink, Contents::Attributes, &stored_info)? else {
            return set_compact(sink, header, stored_info, new.name, message.into())?
                .map(attribute)
                .transpose();
        };
        let (mut info, replaced) = (stored_info, dense.remove(sink, new.name)?);
        if replaced.is_none() && info.next_order == Some(NO_ORDER) {
            let mut entries = dense.list(sink)?;
            info.next_order = Some(renumber(&mut entries)?);
            dense.refill(sink, &entries)?;
        }
        let order = replaced.as_ref().map_or_else(|| take_order(&mut info), |entry| entry.order);
        if !dense.insert(sink, new.name, &message, order)? {
            return Err(Error::damaged("attribute", header.address, "two have the same name"));
        }
        info = dense.describe(info);
        if info != stored_info {
            store(sink, header, info, Vec::new())?;
        }
        replaced.map(attribute).transpose()
    }

    /// Removes an attribute and returns it.
    pub fn remove(sink: &dyn Sink, header: &mut ObjectHeader, name: &[u8]) -> Result<Option<Attribute>> {
        header.check_editable(sink.superblock().widths)?;
        let info = read_info(sink, header)?;
        if let Some(mut dense) = Dense::open(sink, Contents::Attributes, &info)? {
            let Some(removed) = dense.remove(sink, name)? else { return Ok(None) };
            let left = dense.close(sink, info)?;
            if left != info {
                store(sink, header, left, Vec::new())?;
            }
            return attribute(removed).map(Some);
        }
        let mut entries = list_compact(sink, header)?;
        let Some(index) = position(&entries, name)? else { return Ok(None) };
        let removed = entries.remove(index);
        store(sink, header, info, entries)?;
        attribute(removed).map(Some)
    }
}
