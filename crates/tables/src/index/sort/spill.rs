//! A sort's bytes: in memory up to a bound, and past that in a temporary file without a name.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use hyperslab_engine::runtime::{lock, settings};
use hyperslab_engine::{Error, Result};
use hyperslab_memory as memory;

pub struct Spill {
    room: Mutex<usize>,
    file: Mutex<Option<Arc<Mutex<File>>>>,
}

pub enum Held {
    Memory(Vec<u8>),
    File(Arc<Mutex<File>>, u64),
}

fn failure(error: io::Error) -> Error {
    let directory = std::env::temp_dir();
    Error::io(error.kind(), format!("the sort's temporary file in {} failed: {error}", directory.display()))
}

impl Spill {
    pub fn new() -> Self {
        Self { room: Mutex::new(settings::cache_bytes() / 2), file: Mutex::default() }
    }

    pub fn hold(&self, bytes: Vec<u8>) -> Result<Held> {
        let mut room = lock(&self.room);
        if let Some(left) = room.checked_sub(bytes.len()) {
            *room = left;
            return Ok(Held::Memory(bytes));
        }
        drop(room);
        self.write(&bytes).map_err(failure)
    }

    fn write(&self, bytes: &[u8]) -> io::Result<Held> {
        let shared = match &mut *lock(&self.file) {
            Some(file) => file.clone(),
            none => none.insert(Arc::new(Mutex::new(tempfile::tempfile()?))).clone(),
        };
        let mut file = lock(&shared);
        let offset = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes).map(|()| Held::File(shared.clone(), offset))
    }
}

impl Held {
    /// The range lies within what was held.
    pub fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        match self {
            Self::Memory(bytes) => Ok(Cow::Borrowed(&bytes[range.start as usize..range.end as usize])),
            Self::File(file, offset) => {
                let (mut bytes, mut file) = (memory::zeroed((range.end - range.start) as usize)?, lock(file));
                file.seek(SeekFrom::Start(offset + range.start))
                    .and_then(|_| file.read_exact(&mut bytes))
                    .map_err(failure)?;
                Ok(Cow::Owned(bytes))
            }
        }
    }
}
