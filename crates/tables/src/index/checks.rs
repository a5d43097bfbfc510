//! What checks of a file without a seal have found, kept for the process while the file stays as it is.

use hyperslab_engine::runtime::{Guarded, Lru};
use hyperslab_engine::{Result, Revision, Snapshot};
use hyperslab_format::Address;

use super::RowSet;

const KEPT_BYTES: usize = 8 << 20;
/// About what an entry takes beside its ranges.
const ENTRY_BYTES: usize = 512;

/// The addresses of a table and of one of its indexes.
type Checked = (Address, Address);

static FOUND: Guarded<Lru<(Revision, Checked), RowSet>> = Guarded::new();

/// What [`run`] has found in the same bytes, through any snapshot.
pub(super) fn known(snapshot: &Snapshot, checked: Checked) -> Option<RowSet> {
    let key = (snapshot.revision()?.clone(), checked);
    FOUND.lock().get(&key).cloned()
}

/// Runs `check`, which finds the rows that an index does not describe, and keeps the answer.
pub(super) fn run(
    snapshot: &Snapshot,
    checked: Checked,
    check: impl FnOnce() -> Result<RowSet>,
) -> Result<RowSet> {
    let is_settled = snapshot.settle_revision();
    let rows = check()?;
    if let Some(revision) = snapshot.revision().filter(|_| is_settled) {
        let mut found = FOUND.lock();
        found.insert((revision.clone(), checked), rows.clone(), ENTRY_BYTES + size_of_val(rows.ranges()));
        found.trim(KEPT_BYTES);
    }
    Ok(rows)
}
