//! The versions of one open file.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hyperslab_engine::{Editor, Error, ErrorKind, Node, Reader, Result};

use crate::commit::Commit;
use crate::delete::Deletion;
use crate::layout::{self, DATA, DATA_VERSION, FIRST, TIMESTAMP, VERSIONS, join, quoted};
use crate::log::{self, Finder};
use crate::stage::{Stage, check_none_staged};
use crate::store::Store;
use crate::{attributes, rehash, rewrite, tags};

const FORMAT: &[u8] = b"data_version";

/// Timestamps are text that sorts by time, as in `2026-01-31 12:00:00.000000+0000`.
pub struct History {
    root: Node,
    finder: Finder,
    unfinished: AtomicUsize,
}

fn check_format(versions: &Reader) -> Result<()> {
    match attributes::integers(versions, FORMAT)?.first().copied().unwrap_or(1) {
        1 | DATA_VERSION => Ok(()),
        format @ (2 | 3) => Err(Error::invalid(format!(
            "its history has data_version {format}, which versioned-hdf5 classes as corrupt: the hash tables of \
             that layout can confuse different chunks, so its versions may hold wrong values. Make the file \
             again, or set that attribute of /_version_data/versions to {DATA_VERSION} and call rebuild_hashtables"
        ))),
        format => Err(Error::invalid(format!(
            "its history has data_version {format}, and this hyperslab knows none later than {DATA_VERSION}"
        ))),
    }
}

fn write_format(editor: &mut Editor) -> Result<()> {
    let versions = editor.reader()?.get(VERSIONS)?;
    editor.beside(&versions, |versions| attributes::set_integer(versions, FORMAT, DATA_VERSION))
}

fn open_version(reader: &Reader, name: &[u8]) -> Result<Node> {
    let missing = || Error::new(ErrorKind::NotFound, format!("there is no version {}", quoted(name)));
    let version = layout::find_version(reader, name)?.ok_or_else(missing)?;
    attributes::check_committed(reader, &version, name)?;
    Ok(version.read_only())
}

impl History {
    /// The history below the root group `root`, or `None` if the file has none.
    pub fn open(root: &Node) -> Result<Option<Self>> {
        let exists = root.read(|root| match layout::find(root, VERSIONS)? {
            Some(versions) => versions.read_beside(root, check_format).map(|()| true),
            None => Ok(false),
        })?;
        Ok(exists.then(|| Self::of(root)))
    }

    pub fn create(root: &Node, time: &[u8]) -> Result<Self> {
        root.edit(|editor| {
            editor.indivisibly(|editor| {
                layout::new_group(editor, DATA)?;
                let first = layout::new_group(editor, &join(VERSIONS, FIRST))?;
                editor.beside(&first, |first| attributes::set_text(first, TIMESTAMP, time))?;
                write_format(editor)?;
                log::rebuild(editor, FIRST)
            })
        })?;
        Ok(Self::of(root))
    }

    fn of(root: &Node) -> Self {
        Self { root: root.clone(), finder: Finder::default(), unfinished: AtomicUsize::new(0) }
    }

    pub fn names(&self) -> Result<Vec<Vec<u8>>> {
        self.root.read(layout::version_names)
    }

    pub fn contains(&self, name: &[u8]) -> Result<bool> {
        self.root.read(|root| Ok(name != FIRST && layout::find_version(root, name)?.is_some()))
    }

    pub fn current(&self) -> Result<Vec<u8>> {
        self.root.read(attributes::current_version)
    }

    pub fn by_name(&self, name: &[u8]) -> Result<Node> {
        self.root.read(|root| open_version(root, name))
    }

    /// The name of the version that has this tag.
    pub fn tagged(&self, tag: &[u8]) -> Result<Option<Vec<u8>>> {
        self.root.read(|root| tags::find(root, tag))
    }

    /// Each tag with the name of its version.
    pub fn tags(&self) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        self.root.read(tags::all)
    }

    pub fn tag(&self, tag: &[u8], version: &[u8]) -> Result<()> {
        self.root.edit(|editor| tags::add(editor, tag, version))
    }

    pub fn delete_tag(&self, tag: &[u8]) -> Result<()> {
        self.root.edit(|editor| tags::remove(editor, tag))
    }

    /// The number and the chunks of each store of the datasets at `path`, oldest first.
    pub fn stores(root: &Node, path: &[u8]) -> Result<Vec<(u64, Node)>> {
        let stores = root.read(|root| Store::all(root, path))?;
        Ok(stores.into_iter().map(|store| (store.number.unwrap_or(0), store.raw)).collect())
    }

    /// The version that is `steps` before the current one.
    pub fn by_position(&self, steps: u64) -> Result<Node> {
        if steps == 0 {
            return self.by_name(&self.current()?);
        }
        let too_few = || format!("the current version has fewer than {steps} before it");
        self.find(|root| {
            self.finder.ancestor(root, steps)?.ok_or_else(|| Error::new(ErrorKind::OutOfRange, too_few()))
        })
    }

    /// The latest version up to `time`, or with `exact` the one at `time`.
    pub fn by_time(&self, time: &[u8], exact: bool) -> Result<Node> {
        let none =
            || format!("there is no version {} {}", if exact { "at" } else { "as early as" }, quoted(time));
        self.find(|root| {
            self.finder.at_time(root, time, exact)?.ok_or_else(|| Error::new(ErrorKind::NotFound, none()))
        })
    }

    fn find(&self, search: impl Fn(&Reader) -> Result<Vec<u8>>) -> Result<Node> {
        let found = self.root.read(|root| open_version(root, &search(root)?));
        self.finder.keep_survey(&self.root);
        found
    }

    pub fn set_current(&self, name: &[u8]) -> Result<()> {
        self.root.edit(|editor| {
            layout::given_version(&editor.reader()?, name)?;
            editor.indivisibly(|editor| log::set_current(editor, name))
        })
    }

    /// How many changes have begun and not ended, staged versions included. A transaction in which this
    /// has risen must be rolled back. After any other failure the file is as if nothing had been asked.
    pub fn unfinished(&self) -> usize {
        self.unfinished.load(Relaxed)
    }

    /// Runs the `steps` that begin a change, which a failure leaves unfinished.
    fn begin<T>(&self, steps: impl FnOnce() -> Result<T>) -> Result<T> {
        self.unfinished.fetch_add(1, Relaxed);
        steps()
    }

    fn end(&self) {
        self.unfinished.fetch_sub(1, Relaxed);
    }

    fn whole(&self, steps: impl FnOnce() -> Result<()>) -> Result<()> {
        self.begin(steps).map(|()| self.end())
    }

    pub fn stage(&self, name: &[u8], previous: &[u8]) -> Result<Stage> {
        self.root.edit(|editor| {
            let members = Stage::check(&editor.reader()?, name, previous)?;
            self.begin(|| Stage::begin(editor, name, previous, members))
        })
    }

    /// Commits the version in `stage`. One that is refused stays there, to be discarded.
    pub fn commit(&self, stage: &mut Option<Stage>, time: &[u8], make_current: bool) -> Result<()> {
        self.root.edit(|editor| {
            let staged = stage.take().ok_or_else(|| Error::invalid("the version is no longer staged"))?;
            match editor.reader().and_then(|reader| Commit::check(&reader, &staged)) {
                Ok(commit) => commit.apply(editor, staged, time, make_current).map(|()| self.end()),
                Err(refusal) => {
                    *stage = Some(staged);
                    Err(refusal)
                }
            }
        })
    }

    pub fn discard(&self, stage: Stage) -> Result<()> {
        self.root.edit(|editor| stage.discard(editor)).map(|()| self.end())
    }

    fn reorganise(&self, work: impl FnOnce(&mut Editor) -> Result<()>) -> Result<()> {
        self.root.edit(|editor| check_none_staged(&editor.reader()?).and_then(|()| work(editor)))
    }

    pub fn delete(&self, names: &[Vec<u8>]) -> Result<()> {
        self.reorganise(|editor| {
            let deletion = Deletion::check(&editor.reader()?, names)?;
            self.whole(|| deletion.apply(editor))
        })
    }

    /// Stores what is in one store of `path` again, the way that the dataset `model` is stored.
    pub fn rewrite(&self, path: &[u8], store: u64, model: &Node) -> Result<()> {
        let model = model.read(|model| model.dataset())?;
        layout::check_dataset(&model)?;
        self.reorganise(|editor| {
            layout::check_no_other_links(&editor.reader()?, path, |_| true)?;
            let old = Store::numbered(&editor.reader()?, path, store)?;
            self.whole(|| rewrite::rewrite(editor, path, old, &model))
        })
    }

    /// Makes the hash tables again: all, or only those of variable-length values.
    pub fn rehash(&self, only_variable: bool) -> Result<()> {
        self.reorganise(|editor| {
            self.whole(|| rehash::rehash(editor, only_variable).and_then(|()| write_format(editor)))
        })
    }
}
