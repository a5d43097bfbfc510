//! A table's indexes as readers see them, kept until the file changes.

use std::any::Any;
use std::sync::{Arc, LazyLock, OnceLock};

use hyperslab_engine::{Reader, Result};
use hyperslab_format::Address;

use super::dirty_rows::{self, can_be_tracked};
use super::layout::{Key, Kind};
use super::stored::{self, AnyIndex, Index};
use super::{RowSet, checks, or_fault, registry};

static ALL_ROWS: LazyLock<RowSet> = LazyLock::new(|| (0..u64::MAX).into());

pub(super) struct Listed {
    pub column: String,
    /// Or why it cannot be used.
    pub index: std::result::Result<Box<dyn AnyIndex>, String>,
    group: Address,
    changed: OnceLock<RowSet>,
}

impl Listed {
    pub fn of_column<K: Key>(&self, column: K::Column) -> Option<&Index<K>> {
        let index: &dyn Any = &**self.index.as_ref().ok()?;
        index.downcast_ref::<Index<K>>().filter(|index| index.column == column)
    }

    pub fn is_automatic(&self) -> bool {
        self.index.as_ref().is_ok_and(|index| index.kind() == Kind::Bounds)
    }

    /// Whether [`changed`](Self::changed) has yet to read the whole column.
    pub fn needs_check(&self) -> bool {
        self.changed.get().is_none()
    }

    /// The rows that the index may be wrong about.
    pub fn changed(&self, table: &Reader) -> Result<&RowSet> {
        let (Ok(index), false) = (&self.index, table.snapshot.is_overwritten()?) else {
            return Ok(&ALL_ROWS);
        };
        if let Some(changed) = self.changed.get() {
            return Ok(changed);
        }
        let changed =
            checks::run(table.snapshot, (table.object.address(), self.group), || index.check(table))?;
        Ok(self.changed.get_or_init(|| changed))
    }
}

/// Not for use within an edit.
pub(super) fn catalog(table: &Reader) -> Result<Arc<Vec<Listed>>> {
    table.memo(|| {
        // A live libhdf5 writer changes rows without any sign.
        let may_have = can_be_tracked(table)? && !table.snapshot.source().superblock().open_for_writing();
        let entry = if may_have { registry::find_entry(table)? } else { None };
        let Some(entry) = entry else { return Ok(Vec::new()) };
        let noted = if table.snapshot.is_sealed() {
            or_fault(dirty_rows::read(table.snapshot, entry))?.ok().flatten()
        } else {
            None
        };
        let list = |(column, group): (String, _)| {
            let index =
                or_fault(stored::open(table, &column, group, None))?.map_err(|fault| fault.to_string());
            let noted = noted.clone().filter(|_| !index.as_ref().is_ok_and(|index| index.is_outdated()));
            let known = noted.or_else(|| checks::known(table.snapshot, (table.object.address(), group)));
            Ok(Listed { column, index, group, changed: known.map_or_else(OnceLock::new, OnceLock::from) })
        };
        or_fault(registry::columns(table, entry))?.unwrap_or_default().into_iter().map(list).collect()
    })
}

/// Each indexed column, with the kind of its index unless that cannot be read.
pub fn list_indexes(table: &Reader) -> Result<Vec<(String, Option<Kind>)>> {
    let describe = |it: &Listed| (it.column.clone(), it.index.as_ref().ok().map(|index| index.kind()));
    Ok(catalog(table)?.iter().filter(|it| !it.is_automatic()).map(describe).collect())
}
