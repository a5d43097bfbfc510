//! A file's history, in the layout of versioned-hdf5.
//!
//! ```text
//! /_version_data/versions              attributes current_version and data_version (4)
//! /_version_data/versions/NAME         attributes prev_version, timestamp and committed
//! /_version_data/versions/NAME/PATH    a virtual dataset with a mapping for each stored chunk
//! /_version_data/PATH/raw_data         those chunks, stacked in slots along the first axis
//! /_version_data/PATH/hash_table       a row for each slot
//! /_version_data/PATH/__hash_index__   our index of a long hash table
//! /_version_data/PATH/__store_N__      the chunks and the table of a later type of that dataset
//! /_version_data/__tags__              an attribute for each tag
//! /_version_data/__log__               our index of the versions
//! /_version_data/__staged__/NAME       a version that is being staged, which no commit holds
//! ```
//!
//! Every change here belongs inside a transaction, which is rolled back if it stays [unfinished](History::unfinished).

mod attributes;
mod commit;
mod delete;
mod difference;
mod grid;
mod history;
mod hook;
mod interop_guards;
mod layout;
mod log;
mod references;
mod rehash;
mod rewrite;
mod rows;
mod stage;
mod store;
mod tags;
mod values;

pub use difference::{Difference, differences};
pub use history::History;
pub use hook::{VersionHook, is_history_path, is_in_history};
pub use layout::check_dataset;
pub use stage::Stage;
