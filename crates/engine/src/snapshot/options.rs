//! How a file is opened.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Read,
    /// Change a file that exists.
    Edit,
    /// Make a new file, which takes an old one's place at its first commit.
    Replace,
    /// Make a new file, unless one exists.
    CreateNew,
    EditOrCreate,
}

/// How many nodes stay loaded after their last use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeCache {
    AtMost(usize),
    /// All of them, with a warning once there are more than this.
    WarnPast(usize),
}

/// Which other files a file's links, virtual sources and external storage may open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FollowExternal {
    Never,
    /// HDF5 files anywhere, but raw files only below the file's own folder or `HDF5_EXTFILE_PREFIX`.
    Confined,
    Anywhere,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub node_cache: NodeCache,
    pub metadata_cache_bytes: usize,
    /// Whether a missing virtual source and a write that loses a value are errors.
    pub strict: bool,
    /// Whether commits survive a power loss.
    pub sync: bool,
    /// Whether to follow a writer in another process, without a lock.
    pub live: bool,
    pub locking: bool,
    pub follow_external: FollowExternal,
    /// For new files: the bytes left free before the superblock, the root group's order, and the size of the pages
    /// that keep metadata and raw data apart.
    pub userblock_size: u64,
    pub track_order: bool,
    pub page_size: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            node_cache: NodeCache::AtMost(256),
            metadata_cache_bytes: 16 << 20,
            strict: true,
            sync: true,
            live: false,
            locking: true,
            follow_external: FollowExternal::Confined,
            userblock_size: 0,
            track_order: false,
            page_size: None,
        }
    }
}
