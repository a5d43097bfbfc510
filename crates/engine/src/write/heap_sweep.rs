//! Freeing the heap objects of many elements at once.

use hyperslab_format::{Collection, HeapId};

use super::Editor;
use crate::Result;
use crate::runtime::lock;

impl Editor<'_> {
    /// Frees heap objects that nothing will point to once the change under way is complete.
    pub fn free_heap_objects(&self, mut objects: Vec<HeapId>) -> Result<()> {
        objects.sort_unstable_by_key(|id| (id.collection, id.index));
        objects.dedup();
        self.indivisibly(|| {
            objects.chunk_by(|a, b| a.collection == b.collection).try_for_each(|same| {
                let [others @ .., last] = same else { return Ok(()) };
                let indexes: Vec<u32> = others.iter().map(|id| id.index).collect();
                Collection::remove_objects(self.snapshot, last.collection, &indexes)?;
                // This frees an empty collection, and notes the room in the one that is being filled.
                self.snapshot.free_heap_object(*last)
            })
        })?;
        // Collections grow with all that has been stored. Now a few lasting values would keep a large one.
        if objects.first().map(|id| id.collection) != objects.last().map(|id| id.collection) {
            lock(&self.writer.heap).restart();
        }
        Ok(())
    }
}
