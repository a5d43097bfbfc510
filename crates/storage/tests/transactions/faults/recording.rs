use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hyperslab_storage::{MemoryStorage, Storage};
use parking_lot::Mutex;
use twox_hash::XxHash64;

const SECTOR_SIZE: u64 = 512;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operation {
    Write { offset: u64, bytes: Vec<u8> },
    SetSize(u64),
    Sync,
}

impl Operation {
    fn apply(&self, storage: &MemoryStorage) -> io::Result<()> {
        match self {
            Self::Write { offset, bytes } => storage.write_at(*offset, bytes),
            Self::SetSize(size) => storage.set_size(*size),
            Self::Sync => Ok(()),
        }
    }

    /// The parts that a disk may keep or lose independently.
    fn sectors(&self) -> Vec<Self> {
        let Self::Write { offset, bytes } = self else { return vec![self.clone()] };
        let (first, rest) = bytes.split_at(bytes.len().min((SECTOR_SIZE - offset % SECTOR_SIZE) as usize));
        let mut next = *offset;
        let parts = std::iter::once(first).chain(rest.chunks(SECTOR_SIZE as usize)).map(|part| {
            next += part.len() as u64;
            Self::Write { offset: next - part.len() as u64, bytes: part.to_vec() }
        });
        parts.collect()
    }
}

/// Storage in memory that logs every change, so that one run shows what any crash would have left.
pub struct RecordingStorage {
    initial: Vec<u8>,
    current: MemoryStorage,
    log: Mutex<Vec<Operation>>,
    queries: AtomicU64,
}

impl RecordingStorage {
    pub fn new(initial: Vec<u8>) -> Self {
        Self {
            current: MemoryStorage::new(initial.clone()),
            initial,
            log: Mutex::default(),
            queries: 0.into(),
        }
    }

    pub fn log(&self) -> Vec<Operation> {
        self.log.lock().clone()
    }

    /// The length of the log.
    pub fn operations(&self) -> usize {
        self.log.lock().len()
    }

    /// The number of reads and of requests for the size.
    pub fn queries(&self) -> u64 {
        self.queries.load(Relaxed)
    }

    /// Another disk that has been through the first `count` operations.
    pub fn up_to(&self, count: usize) -> io::Result<Self> {
        let disk = Self::new(self.initial.clone());
        self.log.lock().iter().take(count).try_for_each(|operation| disk.record(operation.clone()))?;
        Ok(disk)
    }

    /// What a kill after `count` operations leaves.
    pub fn after_kill(&self, count: usize) -> io::Result<MemoryStorage> {
        let storage = MemoryStorage::new(self.initial.clone());
        self.log.lock().iter().take(count).try_for_each(|operation| operation.apply(&storage))?;
        Ok(storage)
    }

    /// The same, with the first `length` bytes of the next operation if that is a write.
    pub fn after_tear(&self, count: usize, length: usize) -> io::Result<MemoryStorage> {
        let storage = self.after_kill(count)?;
        if let Some(Operation::Write { offset, bytes }) = self.log.lock().get(count) {
            storage.write_at(*offset, &bytes[..length.min(bytes.len())])?;
        }
        Ok(storage)
    }

    /// What a power loss after `count` operations may leave: all up to the last sync, then some of the
    /// later sectors and resizes, in any order. `seed` chooses.
    pub fn after_power_loss(&self, count: usize, seed: u64) -> io::Result<MemoryStorage> {
        let (synced, unsynced) = {
            let log = self.log.lock();
            let done = &log[..count.min(log.len())];
            let synced = done.iter().rposition(|operation| *operation == Operation::Sync).unwrap_or(0);
            (synced, done[synced..].iter().flat_map(Operation::sectors).collect::<Vec<_>>())
        };
        let draw = |at: usize| XxHash64::oneshot(seed, &(at as u64).to_le_bytes());
        // Losing nearly nothing, or nearly everything, finds faults that losing half does not.
        let lost_of_16 = [8, 1, 15, 0][(seed % 4) as usize];
        let mut kept: Vec<usize> = (0..unsynced.len()).filter(|&at| draw(at) % 16 >= lost_of_16).collect();
        kept.sort_by_key(|&at| draw(at));
        let storage = self.after_kill(synced)?;
        kept.into_iter().try_for_each(|at| unsynced[at].apply(&storage))?;
        Ok(storage)
    }

    fn record(&self, operation: Operation) -> io::Result<()> {
        let mut log = self.log.lock();
        operation.apply(&self.current)?;
        log.push(operation);
        Ok(())
    }
}

impl Storage for RecordingStorage {
    fn size(&self) -> io::Result<u64> {
        self.queries.fetch_add(1, Relaxed);
        self.current.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.queries.fetch_add(1, Relaxed);
        self.current.read_at(offset, buffer)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.record(Operation::Write { offset, bytes: bytes.to_vec() })
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.record(Operation::SetSize(size))
    }

    fn sync(&self) -> io::Result<()> {
        self.record(Operation::Sync)
    }
}
