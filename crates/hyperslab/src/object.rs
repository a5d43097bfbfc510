//! What groups and datasets have in common.

use std::fmt;

use hyperslab_engine::Node;
use ndarray::{Array, AsArray, Dimension, Ix0, aview0};

use crate::internals::stored;
use crate::transfer::{self, Encoded};
use crate::{Element, OwnedElement, Result};

/// Anything in a file: it has a path and attributes. [`Group`](crate::Group), [`Dataset`](crate::Dataset) and
/// [`Table`](crate::Table) have these methods too.
#[derive(Clone)]
pub struct Object(pub(crate) Node);

pub(crate) fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into()
}

impl Object {
    pub(crate) fn node(&self) -> &Node {
        &self.0
    }

    /// Its absolute path, or `None` once its last link has been removed.
    pub fn path(&self) -> Result<Option<String>> {
        self.0.read(|reader| Ok(reader.path()?.as_deref().map(text)))
    }

    /// The names of its attributes.
    pub fn attr_names(&self) -> Result<Vec<String>> {
        self.0.read(|reader| {
            let attributes = reader.object.attributes(reader.snapshot)?.list(reader.snapshot)?;
            Ok(attributes.iter().map(|attribute| text(attribute.name())).collect())
        })
    }

    /// An attribute that is a single value.
    pub fn attr<T: OwnedElement>(&self, name: &str) -> Result<T> {
        self.attr_array::<T, Ix0>(name).map(Array::into_scalar)
    }

    /// An attribute that is an array.
    pub fn attr_array<T: OwnedElement, D: Dimension>(&self, name: &str) -> Result<Array<T, D>> {
        self.0.read(|reader| {
            let attribute = reader.object.attribute(reader.snapshot, name.as_bytes())?;
            let read = || {
                let (datatype, space, bytes) = stored::attribute_value(reader, &attribute)?;
                transfer::array(transfer::shape_of(&space)?, || transfer::decode(reader, &datatype, &bytes))
            };
            read().map_err(|error| error.during(stored::about_attribute(name.as_bytes())))
        })
    }

    /// Creates or replaces an attribute that is a single value.
    pub fn set_attr(&self, name: &str, value: impl Element) -> Result<()> {
        self.set_attr_array(name, aview0(&value))
    }

    /// Creates or replaces an attribute that is an array.
    pub fn set_attr_array<'a, T: Element + 'a, D: Dimension>(
        &self,
        name: &str,
        values: impl AsArray<'a, T, D>,
    ) -> Result<()> {
        let values = Encoded::new(values.into())?;
        let space = stored::dataspace(Some(values.shape.clone()), None);
        self.0.edit(|editor| {
            let datatype = transfer::stored_type(&T::datatype(), editor.snapshot.widths(), None, false);
            values.store(editor, &datatype, |editor, elements| {
                editor.set_attribute(name.as_bytes(), &datatype.clone().into(), &space, Some(elements))
            })
        })
    }

    /// Removes an attribute.
    pub fn remove_attr(&self, name: &str) -> Result<()> {
        self.0.edit(|editor| editor.delete_attribute(name.as_bytes()))
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.0.file().name(), text(self.0.known_path().unwrap_or_default()))
    }
}
