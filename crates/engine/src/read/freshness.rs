//! Whether values that were read from a dataset are still what a new read would give.

use crate::runtime::changes;
use crate::{Node, Result};

/// Make it before the read. Asking costs one load while no file changes.
pub struct Freshness {
    node: Node,
    changes: u64,
    state: Option<(u64, u64)>,
}

/// The snapshot and the writes to the dataset, unless its values lie elsewhere, where any change may reach them.
fn state_of(node: &Node) -> Result<Option<(u64, u64)>> {
    node.read(|reader| {
        let (dataset, snapshot) = (reader.dataset()?, reader.snapshot.id());
        let is_here = dataset.mappings.is_none() && dataset.external.is_empty();
        Ok(is_here.then(|| (snapshot, changes::write_count(snapshot, dataset.address))))
    })
}

impl Freshness {
    pub fn of(node: &Node) -> Result<Self> {
        Ok(Self { changes: changes::count(), state: state_of(node)?, node: node.clone() })
    }

    #[inline]
    pub fn holds(&mut self) -> bool {
        let changes = changes::count();
        let holds = changes == self.changes
            || self.state.is_some() && state_of(&self.node).is_ok_and(|now| now == self.state);
        if holds {
            self.changes = changes;
        }
        holds
    }
}
