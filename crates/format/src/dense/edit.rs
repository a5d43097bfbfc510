//! Changing dense storage. It can move, so callers [`describe`](Dense::describe) it afterwards.

use super::{Contents, Dense, Entry, RecordLayout};
use crate::btree::{BTree2, Position};
use crate::checksum::lookup3;
use crate::cursor::little_endian;
use crate::encoder::put_number;
use crate::heap::FractalHeap;
use crate::message::DenseInfo;
use crate::{Result, Sink, Source};

const LONGEST_RECORD: usize = 17;

impl RecordLayout {
    fn encode(&self, id: &[u8], hash: u32, order: u64) -> [u8; LONGEST_RECORD] {
        let mut record = [0; LONGEST_RECORD];
        record[self.id.clone()].iter_mut().zip(id).for_each(|(place, byte)| *place = *byte);
        put_number(&mut record[self.hash.clone()], hash.into());
        put_number(&mut record[self.order.clone()], order);
        record
    }
}

impl Dense {
    /// New storage for `entries`, whose names differ.
    pub fn create(
        sink: &dyn Sink,
        contents: Contents,
        order_indexed: bool,
        entries: &[Entry],
    ) -> Result<Self> {
        let keys = entries.iter().map(|entry| contents.identify(sink, entry)).collect::<Result<Vec<_>>>()?;
        let new_index = |layout: RecordLayout| BTree2::create(sink, layout.kind, layout.size);
        let start_size = if contents == Contents::Links { 512 } else { 1024 };
        let mut dense = Self {
            contents,
            heap: FractalHeap::create(sink, contents.by_name().id.len(), start_size)?,
            names: new_index(contents.by_name())?,
            order_index: order_indexed
                .then(|| new_index(contents.by_order()))
                .transpose()?
                .map(|index| index.address),
        };
        for (entry, (name, order)) in entries.iter().zip(keys) {
            let (position, _) = dense.seek(sink, &name)?;
            dense.insert_at(sink, position, &name, &entry.message, order)?;
        }
        Ok(dense)
    }

    /// `info`, pointing to this storage.
    pub fn describe(&self, info: DenseInfo) -> DenseInfo {
        DenseInfo {
            heap: Some(self.heap.address),
            name_index: Some(self.names.address),
            order_index: self.order_index,
            ..info
        }
    }

    /// Frees the storage if it is empty, and returns `info` pointing to what is left.
    pub fn close(self, sink: &dyn Sink, info: DenseInfo) -> Result<DenseInfo> {
        if self.count() > 0 {
            return Ok(self.describe(info));
        }
        self.free(sink)?;
        Ok(DenseInfo::new(info.next_order.is_some(), info.order_indexed))
    }

    fn free(&self, sink: &dyn Sink) -> Result<()> {
        crate::sink::free_all(sink, |visit| self.for_each_extent(sink, visit))
    }

    /// Moves to new storage that holds `entries`.
    pub fn refill(&mut self, sink: &dyn Sink, entries: &[Entry]) -> Result<()> {
        let new = Self::create(sink, self.contents, self.order_index.is_some(), entries)?;
        std::mem::replace(self, new).free(sink)
    }

    fn rebuild(&mut self, sink: &dyn Sink) -> Result<()> {
        self.refill(sink, &self.list(sink)?)
    }

    fn is_editable(&self) -> bool {
        let layout = self.contents.by_name();
        !self.heap.is_filtered()
            && self.heap.id_size == layout.id.len()
            && self.names.record_size == layout.size
    }

    fn seek(&self, source: &dyn Source, name: &[u8]) -> Result<(Position, Option<Entry>)> {
        let mut seen = None;
        let position = self.names.seek(source, &mut self.compare(source, name, &mut seen))?;
        let entry = self.names.record(&position).and(seen);
        Ok((position, entry))
    }

    /// The index by creation order, if any, and where `order` is or belongs in it.
    fn seek_order(&self, source: &dyn Source, order: u64) -> Result<Option<(BTree2, Position)>> {
        let Some(index) = self.open_order_index(source)? else { return Ok(None) };
        let field = self.contents.by_order().order;
        let position =
            index.seek(source, &mut |record| Ok(little_endian(&record[field.clone()]).cmp(&order)))?;
        Ok(Some((index, position)))
    }

    /// Adds a message, unless its name is taken.
    pub fn insert(&mut self, sink: &dyn Sink, name: &[u8], message: &[u8], order: u64) -> Result<bool> {
        let (position, None) = self.seek(sink, name)? else { return Ok(false) };
        if !self.is_editable() {
            self.rebuild(sink)?;
            return self.insert(sink, name, message, order);
        }
        self.insert_at(sink, position, name, message, order).map(|()| true)
    }

    fn insert_at(
        &mut self,
        sink: &dyn Sink,
        position: Position,
        name: &[u8],
        message: &[u8],
        order: u64,
    ) -> Result<()> {
        let by_order = self.seek_order(sink, order)?;
        let (id, hash) = (self.heap.insert(sink, message)?, lookup3(name));
        let add = |index: &mut BTree2, position, layout: RecordLayout| {
            index.insert(sink, position, &layout.encode(&id, hash, order)[..layout.size])
        };
        add(&mut self.names, position, self.contents.by_name())?;
        by_order.map_or(Ok(()), |(mut index, position)| add(&mut index, position, self.contents.by_order()))
    }

    pub fn remove(&mut self, sink: &dyn Sink, name: &[u8]) -> Result<Option<Entry>> {
        let (position, entry) = self.seek(sink, name)?;
        let Some((record, entry)) = self.names.record(&position).zip(entry) else { return Ok(None) };
        if !self.is_editable() {
            self.rebuild(sink)?;
            return self.remove(sink, name);
        }
        if let Some((mut index, position)) = self.seek_order(sink, self.contents.identify(sink, &entry)?.1)? {
            index.remove(sink, position)?;
        }
        if !self.is_shared(record) {
            self.heap.remove(sink, &record[self.contents.by_name().id])?;
        }
        self.names.remove(sink, position)?;
        if self.heap.is_wasteful() {
            self.rebuild(sink)?;
        }
        Ok(Some(entry))
    }
}
