//! Indexes of a table's columns. `docs/queries.md` has the layout, and argues that no row is missed.
//!
//! An index describes its column as it once was, and every write notes the rows changed since. Together
//! they give a superset of a query's rows, each of which is then tested like any other. Only a count may
//! take the unchanged rows from the index alone.

mod catalog;
mod checks;
mod column;
pub mod dirty_rows;
mod layout;
mod order;
mod plan;
mod registry;
mod row_set;
mod sort;
mod sorted_records;
mod stored;
mod upkeep;
mod verify;

pub use catalog::list_indexes;
pub use layout::Kind as IndexKind;
pub use order::{Order, Positions};
pub use plan::{Plan, Use};
pub(crate) use plan::{count, plan, usable_indexes};
pub use row_set::RowSet;
pub use sorted_records::SortedRecords;
pub(crate) use upkeep::{add_bounds, after_change, drop_indexes, renew_indexes};
pub use upkeep::{create_index, reindex, remove_index, update_indexes};
pub use verify::verify_indexes;

use hyperslab_engine::runtime::host::{self, Warning};
use hyperslab_engine::{Error, ErrorKind, Result};

/// Separates the faults of an index, which a table can do without, from those that must stop the caller.
fn or_fault<T>(result: Result<T>) -> Result<std::result::Result<T, Error>> {
    use ErrorKind::{Damaged, MissingFilter, NotFound, Unsupported, WrongType};
    match result {
        Err(error)
            if !matches!(error.kind(), Damaged | MissingFilter | NotFound | Unsupported | WrongType) =>
        {
            Err(error)
        }
        result => Ok(result),
    }
}

fn warn(column: &str, consequence: &str, cause: &dyn std::fmt::Display) -> Result<()> {
    host::warn(&format!("the index of {column:?} {consequence}: {cause}"), Warning::Performance)
}
