//! What the targets that take whole files share.

mod allocator;
mod mutate;

use std::sync::Arc;

use hyperslab_engine::runtime::settings;
use hyperslab_engine::{File, FollowExternal, Mode, Options, Origin, Result};
use hyperslab_storage::MemoryStorage;
pub use mutate::mutate_in_place;

/// Opens an image on one thread, so that runs repeat, and lets nothing in it lead to another file.
pub fn open(image: &Arc<MemoryStorage>, mode: Mode, live: bool) -> Result<Arc<File>> {
    settings::set_threads(1);
    let options = Options { live, follow_external: FollowExternal::Never, ..Options::default() };
    File::open(Origin::Hosted(image.clone(), "input".into()), mode, options)
}
