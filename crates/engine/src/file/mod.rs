//! An open file: its handles, its current view, and the caches that hang on that view.

mod disk;
mod follow;
mod gate;
mod handle;
mod lock;
mod metadata;
mod open;
mod options;
mod pins;
mod probe;
mod referrer;
mod registry;
mod related;
mod stats;
mod view;

pub(crate) use disk::{Backing, Disk};
pub(crate) use gate::Gate;
pub use handle::File;
pub use lock::FileLock;
pub use open::Origin;
pub use options::{FollowExternal, Mode, NodeCache, Options};
pub use pins::Pin;
pub use probe::{is_hdf5, recover};
pub use registry::close_all;
pub(crate) use related::{Relation, path_of, prefixes};
pub use stats::IoStats;
pub use view::View;
