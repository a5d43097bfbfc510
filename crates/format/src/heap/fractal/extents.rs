//! The space that a fractal heap occupies.

use super::{FractalHeap, STRUCTURE};
use crate::source::WalkBudget;
use crate::{Result, Source, VisitExtent};

impl FractalHeap {
    /// Visits the header, the blocks, the free-space manager and the huge objects with their index.
    pub fn for_each_extent(&self, source: &dyn Source, visit: &mut VisitExtent) -> Result<()> {
        visit(self.address, self.header_size)?;
        let mut budget = WalkBudget::new(STRUCTURE, source);
        let mut pending = Vec::from_iter(self.root.map(|root| (root, self.root_rows, self.table.start_size)));
        while let Some((block, rows, direct_size)) = pending.pop() {
            let size = match rows {
                0 if self.is_filtered() => block.size,
                0 => direct_size,
                _ => self.table_size(rows),
            };
            source.check_range(STRUCTURE, block.address, size)?;
            budget.spend(block.address, size)?;
            if rows > 0 {
                let table = self.read_table(source, block.address, rows)?;
                for row in 0..rows {
                    for column in 0..self.table.width {
                        let child = self.child(source, &table, row, column)?;
                        pending
                            .extend(child.map(|child| {
                                (child, self.table.child_rows(row), self.table.block_size(row))
                            }));
                    }
                }
            }
            visit(block.address, size)?;
        }
        self.for_each_free_space_extent(source, visit)?;
        self.for_each_huge_extent(source, visit)
    }
}
