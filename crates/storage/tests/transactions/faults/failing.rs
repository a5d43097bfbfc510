use std::io;
use std::sync::Arc;

use hyperslab_storage::Storage;
use parking_lot::Mutex;

/// What goes wrong with one operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The process dies: neither this operation nor any later one happens.
    Kill,
    /// The process dies with half of this write done.
    Tear,
    /// `ENOSPC`, with half of this write done. Later operations work.
    NoSpace,
    /// `EIO`, though the operation took effect. Later operations work.
    Io,
}

impl Fault {
    pub const ALL: [Self; 4] = [Self::Kill, Self::Tear, Self::NoSpace, Self::Io];
}

/// Passes everything on to another storage, until the chosen write, resize or sync. Reads always work.
pub struct FailingStorage {
    inner: Arc<dyn Storage>,
    plan: Mutex<Plan>,
}

#[derive(Default)]
struct Plan {
    operations: u64,
    fault: Option<(u64, Fault)>,
}

impl FailingStorage {
    pub fn new(inner: Arc<dyn Storage>) -> Self {
        Self { inner, plan: Mutex::default() }
    }

    /// Lets `count` more operations succeed, and gives the next one the fault.
    pub fn fail_after(&self, count: u64, fault: Fault) {
        let mut plan = self.plan.lock();
        plan.fault = Some((plan.operations.saturating_add(count), fault));
    }

    /// The number of writes, resizes and syncs asked for so far.
    pub fn operations(&self) -> u64 {
        self.plan.lock().operations
    }

    fn run(
        &self,
        whole: impl FnOnce() -> io::Result<()>,
        half: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let killed = || Err(io::Error::other("the process was killed"));
        let mut plan = self.plan.lock();
        let number = plan.operations;
        plan.operations += 1;
        match plan.fault {
            Some((at, Fault::Tear)) if at == number => half().and_then(|()| killed()),
            Some((at, Fault::Kill | Fault::Tear)) if at <= number => killed(),
            Some((at, Fault::NoSpace)) if at == number => {
                half().and_then(|()| Err(io::ErrorKind::StorageFull.into()))
            }
            Some((at, Fault::Io)) if at == number => {
                whole().and_then(|()| Err(io::Error::other("the device failed")))
            }
            _ => whole(),
        }
    }
}

impl Storage for FailingStorage {
    fn size(&self) -> io::Result<u64> {
        self.inner.size()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read_at(offset, buffer)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.run(
            || self.inner.write_at(offset, bytes),
            || self.inner.write_at(offset, &bytes[..bytes.len() / 2]),
        )
    }

    fn set_size(&self, size: u64) -> io::Result<()> {
        self.run(|| self.inner.set_size(size), || Ok(()))
    }

    fn sync(&self) -> io::Result<()> {
        self.run(|| self.inner.sync(), || Ok(()))
    }
}
