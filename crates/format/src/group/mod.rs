//! A group's links, however they are stored.

mod dense;
mod symbol_table;
mod symbol_table_edit;

use dense::DenseLinks;
use symbol_table::SymbolTable;

use crate::message::{DenseInfo, Link};
use crate::{MessageKind, ObjectHeader, Result, Source};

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
    Dense(Box<DenseLinks>),
}

impl Links {
    pub fn open(source: &dyn Source, header: &ObjectHeader) -> Result<Self> {
        let Some(info) = header.body(source, MessageKind::LINK_INFO)? else {
            let table = SymbolTable::open(source, &header.required(source, MessageKind::SYMBOL_TABLE)?)?;
            return Ok(Self { store: Store::SymbolTable(table), tracks_order: false });
        };
        let info = DenseInfo::parse_for_links(&info, source.widths())?;
        let store = match info.heap.zip(info.name_index) {
            Some((heap, index)) => Store::Dense(Box::new(DenseLinks::open(source, heap, index)?)),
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
            Store::Dense(dense) => dense.find(source, name),
        }
    }

    pub fn count(&self, source: &dyn Source) -> Result<u64> {
        match &self.store {
            Store::SymbolTable(table) => table.count(source),
            Store::Compact(links) => Ok(links.len() as u64),
            Store::Dense(dense) => Ok(dense.count()),
        }
    }

    /// Every link, sorted by name.
    pub fn list(&self, source: &dyn Source) -> Result<Vec<Link>> {
        let mut links = match &self.store {
            Store::SymbolTable(table) => table.list(source)?,
            Store::Compact(links) => links.clone(),
            Store::Dense(dense) => dense.list(source)?,
        };
        links.sort_unstable_by(|a, b| a.name[..].cmp(&b.name));
        Ok(links)
    }
}
