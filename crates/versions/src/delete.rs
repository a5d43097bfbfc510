//! Deleting versions. Their chunks leave free slots, so the versions that stay are not rewritten.

use std::collections::{BTreeMap, BTreeSet};

use hyperslab_engine::runtime::host;
use hyperslab_engine::{Editor, Error, Reader, Result};
use hyperslab_format::ObjectKind;

use crate::layout::{self, FIRST, PREVIOUS, VERSIONS, join, quoted};
use crate::store::Store;
use crate::{attributes, log, tags};

/// Versions that can be deleted, and the parent of each.
pub struct Deletion<'a>(BTreeMap<&'a [u8], Vec<u8>>);

impl<'a> Deletion<'a> {
    pub fn check(reader: &Reader, names: &'a [Vec<u8>]) -> Result<Self> {
        let with_parent = |name: &'a Vec<u8>| {
            if name == FIRST {
                return Err(Error::invalid("the empty first version cannot be deleted"));
            }
            let version = layout::given_version(reader, name)?;
            Ok((&name[..], attributes::text(reader, &version, PREVIOUS)?))
        };
        let parents: BTreeMap<_, _> = names.iter().map(with_parent).collect::<Result<_>>()?;
        if let Some((tag, name)) = tags::all(reader)?.iter().find(|(_, name)| parents.contains_key(&name[..]))
        {
            let (name, tag) = (quoted(name), quoted(tag));
            return Err(Error::invalid(format!(
                "the version {name} has the tag {tag}; delete that tag first"
            )));
        }
        let mut shared = BTreeSet::new();
        for name in parents.keys() {
            host::check_interrupt()?;
            for (path, node) in layout::members(reader, &layout::given_version(reader, name)?)? {
                shared.extend((!layout::is_unshared(reader, &node)?).then_some(path));
            }
        }
        for path in shared {
            layout::check_no_other_links(reader, &path, |name| parents.contains_key(name))?;
        }
        Ok(Self(parents))
    }

    /// The version itself if it stays, or else its nearest ancestor that does.
    fn survivor<'n>(&'n self, name: &'n [u8]) -> &'n [u8] {
        let line = std::iter::successors(Some(name), |name| self.0.get(name).map(Vec::as_slice));
        // The bound ends a loop in a damaged file.
        line.take(self.0.len() + 1).find(|name| !self.0.contains_key(name)).unwrap_or(FIRST)
    }

    pub fn apply(&self, editor: &mut Editor) -> Result<()> {
        let (reader, mut paths) = (editor.reader()?, BTreeSet::new());
        for name in self.0.keys() {
            host::check_interrupt()?;
            let version = layout::given_version(&reader, name)?;
            for (path, node) in layout::members(&reader, &version)?.into_iter().rev() {
                layout::retire(editor, &version, &path, &node)?;
                paths.extend((node.kind() == ObjectKind::Dataset).then_some(path));
            }
            layout::retire(editor, editor.node, &join(VERSIONS, name), &version)?;
        }
        let kept = layout::versions(&reader)?;
        for version in &kept {
            let previous = attributes::text(&reader, version, PREVIOUS)?;
            if self.0.contains_key(&previous[..]) {
                editor.beside(version, |it| attributes::set_text(it, PREVIOUS, self.survivor(&previous)))?;
            }
        }
        for path in paths {
            for store in Store::all(&reader, &path)? {
                match store.usage(&reader, &path, &kept)? {
                    Some(usage) => store.prune(editor, &usage)?,
                    None => store.remove(editor)?,
                }
            }
            Store::release(editor, &path)?;
        }
        log::rebuild(editor, self.survivor(&attributes::current_version(&reader)?))
    }
}
