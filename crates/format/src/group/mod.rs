//! A group's links, however they are stored.

mod edit;
mod symbol_table;
mod symbol_table_edit;

use symbol_table::SymbolTable;

use hyperslab_memory as memory;

use crate::dense::{Contents, Dense, Entry};
use crate::message::{DenseInfo, Link};
use crate::{MessageKind, ObjectHeader, Result, Source, VisitExtent};

/// The links of one group. Opening reads only the roots of its structures.
#[derive(Debug)]
pub struct Links {
    store: Store,
    tracks_order: bool,
}

#[derive(Debug)]
enum Store {
    SymbolTable(SymbolTable),
    Compact(Vec<Link>),
    Dense(Box<Dense>),
}

fn link(source: &dyn Source, entry: &Entry) -> Result<Link> {
    Link::parse(&entry.message, source.widths())
}

/// There is none in an old-style group.
fn read_info(source: &dyn Source, header: &ObjectHeader) -> Result<Option<DenseInfo>> {
    let body = header.body(source, MessageKind::LINK_INFO)?;
    body.map(|body| DenseInfo::parse_for_links(&body, source.widths())).transpose()
}

fn open_table(source: &dyn Source, header: &ObjectHeader) -> Result<SymbolTable> {
    SymbolTable::open(source, &header.required(source, MessageKind::SYMBOL_TABLE)?)
}

impl Links {
    pub fn open(source: &dyn Source, header: &ObjectHeader) -> Result<Self> {
        let Some(info) = read_info(source, header)? else {
            return Ok(Self { store: Store::SymbolTable(open_table(source, header)?), tracks_order: false });
        };
        let store = match Dense::open(source, Contents::Links, &info)? {
            Some(dense) => Store::Dense(Box::new(dense)),
            None => {
                let links = header
                    .all(MessageKind::LINK)
                    .map(|message| Link::parse(&message.stored, source.widths()));
                Store::Compact(links.collect::<Result<_>>()?)
            }
        };
        Ok(Self { store, tracks_order: info.next_order.is_some() })
    }

    /// Whether every link has a creation order.
    pub fn tracks_order(&self) -> bool {
        self.tracks_order
    }

    pub fn find(&self, source: &dyn Source, name: &[u8]) -> Result<Option<Link>> {
        match &self.store {
            Store::SymbolTable(table) => table.find(source, name),
            Store::Compact(links) => Ok(links.iter().find(|link| *link.name == *name).cloned()),
            Store::Dense(dense) => dense.find(source, name)?.map(|entry| link(source, &entry)).transpose(),
        }
    }

    pub fn count(&self, source: &dyn Source) -> Result<u64> {
        match &self.store {
            Store::SymbolTable(table) => table.count(source),
            Store::Compact(links) => Ok(links.len() as u64),
            Store::Dense(dense) => Ok(dense.count()),
        }
    }

    /// Visits the storage outside the group's header.
    pub fn for_each_extent(&self, source: &dyn Source, visit: &mut VisitExtent) -> Result<()> {
        match &self.store {
            Store::SymbolTable(table) => table.for_each_extent(source, visit),
            Store::Compact(_) => Ok(()),
            Store::Dense(dense) => dense.for_each_extent(source, visit),
        }
    }

    /// Every link, sorted by name.
    pub fn list(&self, source: &dyn Source) -> Result<Vec<Link>> {
        let mut links = match &self.store {
            Store::SymbolTable(table) => table.list(source)?,
            Store::Compact(links) => links.clone(),
            Store::Dense(dense) => {
                memory::try_collect(dense.list(source)?.iter().map(|entry| link(source, entry)))?
            }
        };
        links.sort_unstable_by(|a, b| a.name[..].cmp(&b.name));
        Ok(links)
    }
}
