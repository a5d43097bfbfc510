//! Which rows of a table have changed, for the indexes above. `docs/indexes.md` has the whole layout.
//!
//! A table is watched if the [`REGISTRY`] has a group named by its address. Every write notes its rows
//! there, so no caller can forget to. The attribute `changed` of that group is an array of `uint64`:
//!
//! ```text
//! 0       version: 1
//! 1, 2..  the start and the end of each range of changed rows
//! ```
//!
//! The notes count only while they are *vouched for*. That lasts from [`Editor::vouch`] until something
//! happens that they cannot follow, and from one opening to the next through the file's seal.

mod checks;
mod row_set;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hyperslab_convert::{Conversion, integer};
use hyperslab_format::message::{ByteOrder, Class, Dataspace, Layout, LinkTarget};
use hyperslab_format::{Address, Links};

pub(crate) use checks::Opened;
pub use row_set::RowSet;

use crate::select::Numbers;
use crate::{Dataset, Editor, Elements, Result, Selection, Snapshot};

/// A group in the root. PyTables hides names that start like this.
pub const REGISTRY: &[u8] = b"_p_hyperslab_indexes";
const CHANGED: &[u8] = b"changed";
const VERSION: u64 = 1;
/// Past this, neighbouring ranges are joined.
const MOST_RANGES: usize = 1 << 16;

/// The name of a watched table's group in the registry.
pub fn entry_name(table: Address) -> Vec<u8> {
    table.0.to_string().into_bytes()
}

/// Whether the notes are complete: now, and as of the last commit.
#[derive(Default)]
pub(crate) struct Vouched {
    now: AtomicBool,
    committed: AtomicBool,
}

impl Vouched {
    pub fn start(&self, is_sealed: bool) {
        self.now.store(is_sealed, Relaxed);
        self.commit();
    }

    pub fn commit(&self) {
        self.committed.store(self.now.load(Relaxed), Relaxed);
    }

    pub fn rollback(&self) {
        self.now.store(self.committed.load(Relaxed), Relaxed);
    }
}

impl Dataset {
    /// Whether it certainly gives back what is written to it.
    pub fn is_lossless(&self) -> bool {
        self.chunking().ok().is_none_or(|chunking| self.pipeline(chunking).is_lossless())
    }

    /// Whether its elements change only by writes to it, and then only those written.
    pub fn can_be_watched(&self) -> bool {
        is_like_a_table(self)
            && match &self.layout {
                Layout::Virtual(_) => false,
                Layout::Chunked(_) => self.is_lossless(),
                _ => self.external.is_empty(),
            }
    }
}

fn is_like_a_table(dataset: &Dataset) -> bool {
    dataset.shape().len() == 1 && matches!(dataset.datatype.class, Class::Compound(_))
}

impl Snapshot {
    pub fn is_vouched_for(&self) -> bool {
        self.vouched.now.load(Relaxed)
    }

    fn stop_vouching_if(&self, has_cause: impl FnOnce() -> Result<bool>) {
        if self.is_vouched_for() && has_cause().unwrap_or(true) {
            self.vouched.now.store(false, Relaxed);
        }
    }

    fn child(&self, group: Address, name: &[u8]) -> Result<Option<Address>> {
        Ok(match self.object(group)?.link(self, name)? {
            Some(LinkTarget::Hard(address)) => Some(address),
            _ => None,
        })
    }

    pub fn registry(&self) -> Result<Option<Address>> {
        self.child(self.superblock.root, REGISTRY)
    }

    /// A watched table's group. There is none unless the notes are vouched for.
    pub fn entry_of(&self, table: Address) -> Result<Option<Address>> {
        let registry = if self.is_vouched_for() { self.registry()? } else { None };
        registry.map_or(Ok(None), |registry| self.child(registry, &entry_name(table)))
    }

    /// What is noted in a table's group, unless that is in a form which we do not know.
    pub fn changed_rows(&self, entry: Address) -> Result<Option<RowSet>> {
        let Some(attribute) = self.object(entry)?.attributes(self)?.find(self, CHANGED)? else {
            return Ok(None);
        };
        let Ok(bytes) = attribute.value(attribute.dataspace(self)?.count().saturating_mul(8)) else {
            return Ok(None);
        };
        let words: Vec<u64> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        Ok(match &words[..] {
            [VERSION, edges @ ..] => {
                Some(edges.as_chunks().0.iter().map(|&[start, end]| start..end).collect())
            }
            _ => None,
        })
    }

    pub(crate) fn should_seal(&self) -> bool {
        self.is_vouched_for() && self.registry().is_ok_and(|registry| registry.is_some())
    }

    /// A new object may lie where a watched table did that was lost without being deleted.
    pub(crate) fn notice_object(&self, address: Address) {
        self.stop_vouching_if(|| Ok(self.entry_of(address)?.is_some()));
    }

    /// What is copied or moved into the registry describes some other table, or an earlier state of one.
    pub(crate) fn notice_link(&self, group: Address, name: &[u8]) {
        self.stop_vouching_if(|| {
            Ok(name == REGISTRY || self.registry()? == Some(group) || self.changed_rows(group)?.is_some())
        });
    }

    /// Takes a table that is being deleted out of the registry, and returns the objects that lose a link.
    pub(crate) fn unwatch(&self, table: Address) -> Result<Vec<Address>> {
        let Some(entry) = self.entry_of(table)? else { return Ok(Vec::new()) };
        let Some(registry) = self.registry()? else { return Ok(Vec::new()) };
        let remove = |group, name: &[u8]| self.update(group, |header| Ok(Links::remove(self, header, name)?));
        if self.object(registry)?.link_count(self)? == 1 {
            return remove(self.superblock.root, REGISTRY).map(|_| vec![registry]);
        }
        remove(registry, &entry_name(table)).map(|_| vec![entry])
    }
}

impl Editor<'_> {
    /// Declares that every group in the registry has its table's name and notes all its changed rows.
    pub fn vouch(&self) {
        self.snapshot.vouched.now.store(true, Relaxed);
    }

    /// Replaces the notes in this object, which is a table's group.
    pub fn set_changed_rows(&self, rows: &RowSet) -> Result<()> {
        let (mut rows, mut gap) = (rows.clone(), 1);
        while rows.ranges().len() > MOST_RANGES {
            (rows, gap) = (rows.bridged(gap), gap.saturating_mul(2));
        }
        let edges = rows.ranges().iter().flat_map(|range| [range.start, range.end]);
        let bytes: Vec<u8> = std::iter::once(VERSION).chain(edges).flat_map(u64::to_le_bytes).collect();
        let shape = [bytes.len() as u64 / 8];
        let space = Dataspace { shape: shape[..].into(), max_shape: shape[..].into(), null: false };
        let elements = Elements { conversion: &Conversion::identity(8), bytes: &bytes };
        self.set_attribute(CHANGED, &integer(8, false, ByteOrder::Little).into(), &space, Some(elements))
    }

    /// Comes before the change, as noting a row without need does no harm.
    pub(crate) fn note_rows(&self, dataset: &Dataset, rows: impl FnOnce() -> RowSet) -> Result<()> {
        crate::runtime::changes::note_write(self.snapshot.id(), dataset.address);
        if !self.snapshot.is_vouched_for() || !is_like_a_table(dataset) {
            return Ok(());
        }
        let noted = match self.snapshot.entry_of(dataset.address) {
            Ok(None) => return Ok(()),
            Ok(Some(entry)) => self.snapshot.changed_rows(entry).ok().flatten().map(|noted| (entry, noted)),
            Err(_) => None,
        };
        // Damage in the registry is no reason to refuse the write.
        self.snapshot.stop_vouching_if(|| Ok(noted.is_none()));
        let Some((entry, noted)) = noted else { return Ok(()) };
        let all = noted.union(&rows());
        if all == noted {
            return Ok(());
        }
        self.beside(&self.reader()?.dereference(entry)?, |entry| entry.set_changed_rows(&all))
    }
}

impl Selection {
    /// A superset of the rows that a selection of one dimension, which is not empty, picks.
    pub(crate) fn rows(&self) -> RowSet {
        let (axis, one) = (&self.axes[0], |row| row..row + 1);
        match (&self.points, &axis.coordinates) {
            (Some(points), _) => (0..self.count()).map(|at| one(points.get(at)[0])).collect(),
            (None, numbers)
                if axis.len > 16 * MOST_RANGES || matches!(numbers, Numbers::Stepped { step: 1, .. }) =>
            {
                (numbers.get(0)..numbers.get(axis.len - 1) + 1).into()
            }
            (None, numbers) => (0..axis.len).map(|at| one(numbers.get(at))).collect(),
        }
    }
}
