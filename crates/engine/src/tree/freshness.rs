//! Whether values that were read from a dataset are still what a new read would give.

use super::Node;
use crate::Result;
use crate::runtime::changes;

/// Make it before the read. Asking costs one load while no file changes.
pub struct Freshness {
    node: Node,
    changes: u64,
    /// That of the dataset's file, unless the values come from other files too.
    generation: Option<(u64, u64)>,
}

impl Freshness {
    pub fn of(node: &Node) -> Result<Self> {
        let changes = changes::count();
        let generation = node.read(|reader| {
            let dataset = reader.dataset()?;
            Ok((dataset.mappings.is_none() && dataset.external.is_empty()).then(|| reader.view.generation()))
        })?;
        Ok(Self { node: node.clone(), changes, generation })
    }

    #[inline]
    pub fn holds(&mut self) -> bool {
        let changes = changes::count();
        let is_same =
            |known| self.node.file().read(|view| Ok(view.generation())).is_ok_and(|now| now == known);
        let holds = changes == self.changes || self.generation.is_some_and(is_same);
        if holds {
            self.changes = changes;
        }
        holds
    }
}
