//! Variable-length strings.

use std::sync::Arc;

use hyperslab_convert::read_string;
use hyperslab_engine::{Error, Reader, Result};
use hyperslab_format::message::Padding;
use hyperslab_format::{Address, Collection, Sequence};
use hyperslab_memory as memory;

/// Follows strings into the global heap, and remembers the first failure.
pub struct TextReader<'a> {
    reader: &'a Reader<'a>,
    /// Neighbouring rows mostly point into one collection.
    last: Option<(Address, Arc<Collection>)>,
    outcome: Result<()>,
}

impl<'a> TextReader<'a> {
    pub fn new(reader: &'a Reader<'a>) -> Self {
        Self { reader, last: None, outcome: Ok(()) }
    }

    /// Replaces a stored element by its string.
    pub fn resolve(&mut self, bytes: &mut Vec<u8>) {
        if self.outcome.is_ok() {
            self.outcome = self.try_resolve(bytes);
        }
    }

    pub fn finish(self) -> Result<()> {
        self.outcome
    }

    pub fn try_resolve(&mut self, bytes: &mut Vec<u8>) -> Result<()> {
        let Sequence { count, id } = Sequence::parse(bytes, self.reader.snapshot.widths())?;
        bytes.clear();
        let Some(id) = id.filter(|_| count > 0) else { return Ok(()) };
        let (_, collection) = match &mut self.last {
            Some(last) if last.0 == id.collection => last,
            other => other.insert((id.collection, self.reader.collection(id.collection)?)),
        };
        let short = || Error::damaged(format!("a string of {count} bytes is longer than its heap object"));
        let text = collection.object(id.index)?.get(..count as usize).ok_or_else(short)?;
        Ok(memory::extend(bytes, read_string(text, Padding::Terminated))?)
    }
}
