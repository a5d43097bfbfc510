//! Storage in memory.

use std::io;

use parking_lot::RwLock;

use crate::Storage;

/// A file image in memory.
#[derive(Debug, Default)]
pub struct MemoryStorage {
    bytes: RwLock<Vec<u8>>,
}

impl MemoryStorage {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes: RwLock::new(bytes) }
    }

    /// A copy of the contents.
    pub fn to_vec(&self) -> Vec<u8> {
        self.bytes.read().clone()
    }
}

/// Resizes, with an error rather than an abort when memory is short.
fn resize(bytes: &mut Vec<u8>, size: u64) -> io::Result<()> {
    let size = usize::try_from(size).map_err(|_| io::ErrorKind::OutOfMemory)?;
    bytes.try_reserve(size.saturating_sub(bytes.len()))?;
    bytes.resize(size, 0);
    Ok(())
}

impl Storage for MemoryStorage {
    fn size(&self) -> io::Result<u64> {
        Ok(self.bytes.read().len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.bytes.read();
        let rest = &bytes[offset.min(bytes.len() as u64) as usize..];
        let count = rest.len().min(buffer.len());
        buffer[..count].copy_from_slice(&rest[..count]);
        Ok(count)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let mut stored = self.bytes.write();
        let end = offset.saturating_add(bytes.len() as u64);
        if end > stored.len() as u64 {
            resize(&mut stored, end)?;
        }
        stored[offset as usize..end as usize].copy_from_slice(bytes);
        Ok(())
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        resize(&mut self.bytes.write(), size)
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}
