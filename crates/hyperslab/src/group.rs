//! Finding, listing and making the members of a group.

use std::ops::Deref;

use hyperslab_format::ObjectKind;
use ndarray::{AsArray, Dimension};

use crate::internals::stored;
use crate::object::text;
use crate::{Dataset, DatasetBuilder, Element, Error, Object, OwnedElement, Result, Table};

/// A folder in a file.
///
/// A path starts at the group, or at the root if it begins with `/`. Soft and external links are followed. Creating
/// something also creates the missing groups on its path.
#[derive(Clone, Debug)]
pub struct Group(pub(crate) Object);

/// What a path leads to.
#[derive(Clone, Debug)]
pub enum Member {
    /// A group.
    Group(Group),
    /// A dataset, which may be a table.
    Dataset(Dataset),
    /// A type that is stored under a name.
    NamedType(Object),
}

impl Group {
    /// The names of its members: in the order of their creation if the group tracks that, else sorted.
    pub fn names(&self) -> Result<Vec<String>> {
        self.node().read(|reader| Ok(reader.object.listing(reader.snapshot)?.names().map(text).collect()))
    }

    /// Whether there is a link at `path`.
    pub fn contains(&self, path: &str) -> Result<bool> {
        self.node().read(|reader| stored::contains(reader, path.as_bytes()))
    }

    /// Whatever is at `path`.
    pub fn get(&self, path: &str) -> Result<Member> {
        let object = Object(self.node().read(|reader| reader.get(path.as_bytes()))?);
        Ok(match object.node().kind() {
            ObjectKind::Group => Member::Group(Self(object)),
            ObjectKind::Dataset => Member::Dataset(Dataset(object)),
            ObjectKind::Datatype => Member::NamedType(object),
        })
    }

    fn is_no(&self, kind: &str, path: &str) -> Error {
        self.node().explain(Error::wrong_type(format!("{path:?} is not a {kind}")))
    }

    /// The group at `path`.
    pub fn group(&self, path: &str) -> Result<Self> {
        let Member::Group(group) = self.get(path)? else { return Err(self.is_no("group", path)) };
        Ok(group)
    }

    /// The dataset at `path`.
    pub fn dataset(&self, path: &str) -> Result<Dataset> {
        let Member::Dataset(dataset) = self.get(path)? else { return Err(self.is_no("dataset", path)) };
        Ok(dataset)
    }

    /// The table at `path`. To read it, `T` needs only the columns that you want.
    pub fn table<T: OwnedElement>(&self, path: &str) -> Result<Table<T>> {
        Table::of(self.dataset(path)?)
    }

    /// Makes an empty group.
    pub fn create_group(&self, path: &str) -> Result<Self> {
        let node =
            self.node().edit(|editor| editor.place(Some(path.as_bytes()), |it| it.new_group(false)))?;
        Ok(Self(Object(node)))
    }

    /// Stores an array as a dataset of a fixed shape, without compression.
    pub fn create_dataset<'a, T: Element + 'a, D: Dimension>(
        &self,
        path: &str,
        values: impl AsArray<'a, T, D>,
    ) -> Result<Dataset> {
        self.new_dataset(path).create_from(values)
    }

    /// Makes an empty table, without compression.
    pub fn create_table<T: OwnedElement>(&self, path: &str) -> Result<Table<T>> {
        self.new_dataset(path).create_table()
    }

    /// Starts to describe a dataset or a table of `T`.
    pub fn new_dataset<'a, T: Element>(&'a self, path: &'a str) -> DatasetBuilder<'a, T> {
        DatasetBuilder::new(self, path)
    }

    /// Removes the link at `path`. An object goes with its last link, and its space is used again.
    pub fn remove(&self, path: &str) -> Result<()> {
        self.node().edit(|editor| editor.unlink(path.as_bytes()))
    }

    /// Moves a link to a path that is free.
    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.node().edit(|editor| editor.rename(from.as_bytes(), to.as_bytes()))
    }
}

impl Deref for Group {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}
