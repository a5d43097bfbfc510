//! One state of an object, for as long as one operation takes.

use std::sync::Arc;

use hyperslab_format::message::{Attribute, Layout};
use hyperslab_format::{Address, ObjectKind};

use super::Node;
use crate::snapshot::Mappings;
use crate::{Dataset, Error, Object, Result, Snapshot};

pub struct Reader<'a> {
    pub node: &'a Node,
    pub snapshot: &'a Snapshot,
    pub object: Arc<Object>,
}

impl Reader<'_> {
    #[inline]
    pub fn dataset(&self) -> Result<Arc<Dataset>> {
        match self.object.dataset.get() {
            Some(dataset) => Ok(dataset.clone()),
            None => self.load_dataset(),
        }
    }

    fn load_dataset(&self) -> Result<Arc<Dataset>> {
        if self.object.kind != ObjectKind::Dataset {
            return Err(Error::wrong_type("it is not a dataset"));
        }
        let mut dataset = Dataset::parse(self.snapshot, &self.object.header)?;
        let mut can_keep = true;
        if let Layout::Virtual(id) = dataset.layout {
            let mappings = Mappings::load(self, id, &mut dataset.space)?;
            // Its sources may grow without any change to its own header.
            can_keep = !mappings.may_grow;
            dataset.mappings = Some(mappings);
        }
        let dataset = Arc::new(dataset);
        Ok(if can_keep { self.object.dataset.get_or_init(|| Box::new(dataset)).clone() } else { dataset })
    }

    pub fn find_attribute(&self, name: &[u8]) -> Result<Option<Attribute>> {
        self.object.find_attribute(self.snapshot, name)
    }

    /// What `make` gives, kept with the object until the file changes. Not for use within an edit.
    pub fn memo<T: Send + Sync + 'static>(&self, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        let generation = self.snapshot.generation();
        let kept = self.object.memo.load_full().filter(|memo| memo.0 == generation);
        if let Some(value) = kept.and_then(|memo| memo.1.clone().downcast().ok()) {
            return Ok(value);
        }
        let value = Arc::new(make()?);
        self.object.memo.store(Some(Arc::new((generation, value.clone()))));
        Ok(value)
    }

    /// The object at `address` in the same file, without a path.
    pub fn dereference(&self, address: Address) -> Result<Node> {
        Ok(self.node_at(self.snapshot.object(address)?, None))
    }

    pub(crate) fn node_at(&self, object: Arc<Object>, path: Option<Vec<u8>>) -> Node {
        let mut node = Node::new(self.node.file(), self.snapshot, Some(object), path);
        node.read_only = self.node.is_read_only();
        node
    }
}
