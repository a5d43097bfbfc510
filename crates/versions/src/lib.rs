//! A file's history, in the layout of versioned-hdf5.
//!
//! ```text
//! /_version_data/versions              attributes current_version and data_version (4)
//! /_version_data/versions/NAME         attributes prev_version, timestamp and committed
//! /_version_data/versions/NAME/PATH    a virtual dataset with a mapping for each stored chunk
//! /_version_data/PATH/raw_data         those chunks, stacked in slots along the first axis
//! /_version_data/PATH/hash_table       a row for each slot
//! /_version_data/__log__               our index of the versions
//! /_version_data/__staged__/NAME       a version that is being staged, which no commit holds
//! ```
//!
//! Every change here expects to be inside a transaction that is rolled back if it fails.

mod absorb;
mod attributes;
mod commit;
mod delete;
mod grid;
mod hashes;
mod history;
mod layout;
mod log;
mod rewrite;
mod rows;
mod stage;
mod store;

pub use grid::{Difference, differences};
pub use history::History;
pub use layout::check_dataset;
pub use stage::Stage;
