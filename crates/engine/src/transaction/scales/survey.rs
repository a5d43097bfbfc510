//! What only a walk of the tree can tell about scales. A writer remembers it, so that many edits share one walk.

use std::collections::VecDeque;
use std::ops::ControlFlow::{self, Break, Continue};

use foldhash::HashSet;
use hyperslab_format::{Address, ObjectKind};

use super::{AXIS_NUMBERS, SCALE_NUMBER};
use crate::transaction::{WriteTxn, skip_damage};
use crate::{Error, Object, Result, Snapshot};

#[derive(Default)]
pub struct Survey {
    /// Objects that have been seen with a link. If we have deleted one since, its header is erased.
    linked: HashSet<Address>,
    /// No dimension has this number or a higher one.
    pub free_number: Option<i32>,
}

impl Snapshot {
    /// Visits each object that has a link, nearest the root first, and puts the links' targets in `seen`.
    fn walk_tree(
        &self,
        seen: &mut HashSet<Address>,
        mut visit: impl FnMut(&Object, &HashSet<Address>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut pending = VecDeque::from([self.superblock.root]);
        while let Some(address) = pending.pop_front() {
            let Some(object) = skip_damage(self.object(address))? else { continue };
            if object.kind == ObjectKind::Group
                && let Some(listing) = skip_damage(object.listing(self))?
            {
                pending.extend(listing.by_name().filter_map(|(_, to)| to).filter(|&to| seen.insert(to)));
            }
            if visit(&object, seen)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    fn dimension_numbers_in_use(&self) -> Result<i32> {
        let (mut highest, mut unnumbered) = (-1, 0_i32);
        self.walk_tree(&mut HashSet::default(), |object, _| {
            if object.kind == ObjectKind::Dataset {
                let own = self.parsed(object, SCALE_NUMBER, Self::dimension_numbers)?;
                // netCDF numbers such scales as it meets them.
                unnumbered = unnumbered.saturating_add((own.is_none() && self.is_scale(object)?).into());
                let axes = self.parsed(object, AXIS_NUMBERS, Self::dimension_numbers)?;
                highest = own.into_iter().chain(axes).flatten().fold(highest, i32::max);
            }
            Ok(Continue(()))
        })?;
        Ok(highest.saturating_add(1).saturating_add(unnumbered))
    }
}

impl WriteTxn {
    /// Those of the addresses that hold a dataset which we can change.
    ///
    /// libhdf5 leaves a deleted dataset's header as it was, and the references to it too. A write to such
    /// a header would land in space that other objects use.
    pub(crate) fn living_datasets(&mut self, mut addresses: Vec<Address>) -> Result<Vec<Address>> {
        let snapshot = &*self.writer.snapshot;
        addresses.sort_unstable();
        addresses.dedup();
        let mut living = Vec::new();
        for address in addresses {
            let object = skip_damage(snapshot.object(address))?.filter(|it| it.kind == ObjectKind::Dataset);
            if object.is_some_and(|object| object.header.check_editable(snapshot.widths()).is_ok()) {
                living.push(address);
            }
        }
        let is_ours =
            |at| self.first_superblock.is_none() || self.created.contains(&at) || self.orphans.contains(&at);
        let mut doubted: Vec<_> = living.iter().copied().filter(|&at| !is_ours(at)).collect();
        doubted.retain(|address| !self.scales.linked.contains(address));
        let is_first = self.scales.linked.is_empty();
        if !doubted.is_empty() {
            let mut seen = HashSet::default();
            // One edit of a large file stops early. Further ones share a whole walk.
            snapshot.walk_tree(&mut seen, |object, seen| {
                if object.kind == ObjectKind::Group {
                    while doubted.pop_if(|address| seen.contains(address)).is_some() {}
                }
                Ok(if is_first && doubted.is_empty() { Break(()) } else { Continue(()) })
            })?;
            doubted.retain(|address| !seen.contains(address));
            living.retain(|address| doubted.binary_search(address).is_err());
            self.scales.linked.extend(seen);
        }
        Ok(living)
    }

    /// The first of `count` numbers that no dimension of the file has.
    pub(crate) fn reserve_dimension_numbers(&mut self, count: usize) -> Result<i32> {
        let first = self.scales.free_number.map_or_else(|| self.snapshot().dimension_numbers_in_use(), Ok)?;
        let next = i32::try_from(count).ok().and_then(|count| first.checked_add(count));
        self.scales.free_number = Some(next.ok_or_else(|| Error::invalid("no dimension number is left"))?);
        Ok(first)
    }
}
