//! Copy on write: a dataset that shows another's chunks wherever it has none of its own.
//!
//! Loans are never stored. The borrower must be deleted or made virtual before the next commit, and the
//! lender must keep the lent chunks as they are until then.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use hyperslab_format::{Address, ChunkRecord, Dims};

use super::Editor;
use super::write_cache::Changed;
use crate::runtime::{buffer, lock};
use crate::{Dataset, Result, Snapshot};

/// For positions in the borrower's grid, the number of a chunk along the lender's first axis.
pub type Loans = BTreeMap<Dims, u64>;
type ListLoans = Box<dyn Fn(&Snapshot) -> Result<Loans> + Send + Sync>;

struct Account {
    lender: Address,
    list: ListLoans,
    /// `None` until a chunk is needed.
    loans: Mutex<Option<Loans>>,
}

#[derive(Default)]
pub(super) struct Borrowers {
    accounts: Mutex<HashMap<Address, Arc<Account>>>,
    /// Lets readers skip the lock.
    any: AtomicBool,
}

impl Borrowers {
    pub fn clear(&self) {
        lock(&self.accounts).clear();
        self.any.store(false, Relaxed);
    }

    pub fn close_account(&self, borrower: Address) {
        let mut accounts = lock(&self.accounts);
        accounts.remove(&borrower);
        self.any.store(!accounts.is_empty(), Relaxed);
    }
}

impl Account {
    fn with<T>(&self, snapshot: &Snapshot, work: impl FnOnce(&mut Loans) -> T) -> Result<T> {
        let mut loans = lock(&self.loans);
        let listed = loans.take().map_or_else(|| (self.list)(snapshot), Ok)?;
        Ok(work(loans.insert(listed)))
    }
}

impl Dataset {
    #[inline]
    fn account(&self, snapshot: &Snapshot) -> Option<Arc<Account>> {
        let borrowers =
            snapshot.writer().map(|writer| &writer.borrowers).filter(|all| all.any.load(Relaxed))?;
        lock(&borrowers.accounts).get(&self.address).cloned()
    }

    /// The lender and the loans, including those that a chunk of the dataset's own now hides.
    pub fn loans(&self, snapshot: &Snapshot) -> Result<Option<(Address, Loans)>> {
        let list = |account: Arc<Account>| account.with(snapshot, |loans| (account.lender, loans.clone()));
        self.account(snapshot).map(list).transpose()
    }

    pub(crate) fn locate_borrowed(
        &self,
        snapshot: &Snapshot,
        position: &[u64],
    ) -> Result<Option<ChunkRecord>> {
        let Some(account) = self.account(snapshot) else { return Ok(None) };
        let Some(number) = account.with(snapshot, |loans| loans.get(position).copied())? else {
            return Ok(None);
        };
        let mut lent = Dims::from_elem(0, position.len());
        lent[0] = number;
        snapshot.object(account.lender)?.plain_dataset(snapshot)?.locate(snapshot, &lent)
    }

    /// Whether a loaded chunk may hold anything but the fill value outside the shape.
    pub(super) fn borrows_edge(&self, snapshot: &Snapshot, position: &[u64]) -> Result<bool> {
        Ok(self.account(snapshot).is_some() && self.is_edge(self.chunking()?, position))
    }
}

impl Editor<'_> {
    /// Lends this dataset chunks of `lender`, which has the same type, chunk shape and filters, and no
    /// chunk waiting. `list` is called when the first is needed.
    pub fn borrow_chunks(
        &self,
        lender: Address,
        list: impl Fn(&Snapshot) -> Result<Loans> + Send + Sync + 'static,
    ) {
        let account = Account { lender, list: Box::new(list), loans: Mutex::new(None) };
        lock(&self.writer.borrowers.accounts).insert(self.address(), Arc::new(account));
        self.writer.borrowers.any.store(true, Relaxed);
    }

    /// Ends the loans of the chunks that `shape` would cut or extend, so that the rest keep their extent.
    pub(super) fn settle_loans(&self, dataset: &Dataset, shape: &[u64]) -> Result<()> {
        let Some(account) = dataset.account(self.snapshot) else { return Ok(()) };
        let (snapshot, chunking, old) = (self.snapshot, dataset.chunking()?, dataset.shape());
        let end = |position: &[u64], axis: usize| (position[axis] + 1) * chunking.shape[axis];
        let changes = |position: &&Dims| {
            (0..old.len()).any(|at| old[at].min(end(position, at)) != shape[at].min(end(position, at)))
        };
        // Appending rows must not visit every loan.
        let first = if shape[1..] == old[1..] { shape[0].min(old[0]) / chunking.shape[0] } else { 0 };
        let ending: Vec<Dims> = account.with(snapshot, |loans| {
            let positions = loans.range(Dims::from_elem(first, 1)..).map(|(position, _)| position);
            positions.filter(changes).cloned().collect()
        })?;
        let mut lost = Vec::new();
        for position in ending {
            let key = (dataset.address, position.clone());
            if (0..old.len()).any(|at| position[at] * chunking.shape[at] >= shape[at]) {
                lost.push(position);
                continue;
            }
            if self.writer.changed.get(&key).is_none() {
                let mut bytes = buffer::recycled(chunking.chunk_bytes() as usize)?;
                snapshot.load_chunk(&*self.reader()?.dataset()?, &position, &mut bytes)?;
                self.writer.changed.insert(key, Changed { bytes: Arc::new(bytes), missing: usize::MAX });
            }
            account.with(snapshot, |loans| loans.remove(&position))?;
            snapshot.store(self.writer.changed.due())?;
        }
        account.with(snapshot, |loans| {
            for position in &lost {
                loans.remove(position);
            }
        })
    }
}
