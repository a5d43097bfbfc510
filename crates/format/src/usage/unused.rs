//! The space that nothing in a file uses. Any doubt means that there is none.

use std::ops::Range;

use foldhash::HashSet;

use hyperslab_memory as memory;

use super::object_extents;
use super::references::ReferenceFinder;
use crate::message::{Datatype, Layout, LinkTarget};
use crate::source::WalkBudget;
use crate::{
    Address, Attributes, Collection, Error, Links, MessageKind, ObjectHeader, ObjectKind, Result, Source,
    Superblock, refusal_to_edit,
};

const STRUCTURE: &str = "file";
const SCAN_BYTES: u64 = 256 << 10;

/// The stretches below the superblock's end that are certainly unused, in order.
/// The superblock of `source` must have had [its extension applied](Superblock::apply_extension).
pub fn unused_space(source: &dyn Source) -> Result<Vec<(Address, u64)>> {
    match survey_unused_space(source) {
        Ok(gaps) => Ok(gaps.into_iter().map(|gap| (Address(gap.start), gap.end - gap.start)).collect()),
        Err(error @ Error::Io(_)) => Err(error),
        Err(_) => Ok(Vec::new()),
    }
}

fn doubt(what: &str) -> Error {
    Error::Unsupported(format!("reusing space in a file with {what}"))
}

/// Like [`unused_space`], but a doubt is an error.
fn survey_unused_space(source: &dyn Source) -> Result<Vec<Range<u64>>> {
    let superblock = source.superblock();
    if refusal_to_edit(source)?.is_some() || Superblock::apply_extension(source)? != *superblock {
        return Err(doubt("settings that are not followed"));
    }
    let mut walk = Walk {
        source,
        pending: vec![superblock.root],
        used: Used { extents: Vec::new(), budget: WalkBudget::new(STRUCTURE, source) },
        references: ReferenceFinder::new(source),
        has_heap: false,
    };
    walk.used.add(Address(0), superblock.size as u64)?;
    if let Some(extension) = superblock.extension {
        ObjectHeader::read(source, extension)?.for_each_extent(&mut |at, size| walk.used.add(at, size))?;
    }
    let mut seen = HashSet::default();
    while let Some(address) = walk.pending.pop() {
        if seen.insert(address) {
            walk.object(&ObjectHeader::read(source, address)?)?;
        }
    }
    let gaps = walk.used.gaps(superblock.end.0)?;
    if !walk.has_heap {
        return Ok(gaps);
    }
    let mut rest = Vec::new();
    gaps.into_iter().try_for_each(|gap| skip_collections(source, gap, &mut rest))?;
    Ok(rest)
}

struct Used {
    extents: Vec<Range<u64>>,
    budget: WalkBudget,
}

impl Used {
    fn add(&mut self, address: Address, size: u64) -> Result<()> {
        self.budget.spend(address, size)?;
        let end = address.plus(size).0;
        match self.extents.last_mut() {
            Some(last) if last.end == address.0 => last.end = end,
            _ => memory::push(&mut self.extents, address.0..end)?,
        }
        Ok(())
    }

    fn gaps(mut self, end: u64) -> Result<Vec<Range<u64>>> {
        self.extents.sort_unstable_by_key(|extent| extent.start);
        self.extents.push(end..end);
        if self.extents.windows(2).any(|pair| pair[0].end > pair[1].start) {
            return Err(doubt("parts that overlap or pass its end"));
        }
        Ok(self
            .extents
            .windows(2)
            .map(|pair| pair[0].end..pair[1].start)
            .filter(|gap| !gap.is_empty())
            .collect())
    }
}

struct Walk<'a> {
    source: &'a dyn Source,
    pending: Vec<Address>,
    used: Used,
    references: ReferenceFinder<'a>,
    /// Whether anything may point into the global heap.
    has_heap: bool,
}

impl Walk<'_> {
    fn object(&mut self, header: &ObjectHeader) -> Result<()> {
        for message in &header.messages {
            if !message.kind.is_known() {
                return Err(doubt("an unknown message"));
            }
            self.pending.extend(message.shared_owner(self.source.widths())?);
        }
        object_extents(self.source, header, &mut |address, size| self.used.add(address, size))?;
        self.attributes(header)?;
        let has = |kind| header.find(kind).is_some();
        let link_stores =
            usize::from(has(MessageKind::LINK_INFO)) + usize::from(has(MessageKind::SYMBOL_TABLE));
        match (header.kind()?, link_stores, has(MessageKind::LAYOUT)) {
            (ObjectKind::Group, 1, false) => self.links(header),
            (ObjectKind::Dataset, 0, true) => self.dataset(header),
            (ObjectKind::Datatype, 0, false) => Ok(()),
            _ => Err(doubt("an object of several kinds")),
        }
    }

    fn links(&mut self, header: &ObjectHeader) -> Result<()> {
        for link in Links::open(self.source, header)?.list(self.source)? {
            match link.target {
                LinkTarget::Hard(address) => self.pending.push(address),
                LinkTarget::UserDefined { .. } => return Err(doubt("a user-defined link")),
                LinkTarget::Soft(_) | LinkTarget::External { .. } => {}
            }
        }
        Ok(())
    }

    fn dataset(&mut self, header: &ObjectHeader) -> Result<()> {
        let source = self.source;
        let datatype = Datatype::parse(&header.required(source, MessageKind::DATATYPE)?)?;
        if datatype.holds_references() {
            // JLD2, for one, keeps objects that only such data names.
            return Err(doubt("a dataset of references"));
        }
        let layout = Layout::parse(&header.required(source, MessageKind::LAYOUT)?, source.widths())?;
        self.has_heap |= datatype.holds_pointers() || matches!(layout, Layout::Virtual(_));
        Ok(())
    }

    fn attributes(&mut self, header: &ObjectHeader) -> Result<()> {
        let source = self.source;
        for attribute in Attributes::open(source, header)?.list(source)? {
            self.pending.extend(attribute.shared_owner(source.widths())?);
            let datatype = Datatype::parse(&attribute.datatype(source)?)?;
            self.has_heap |= datatype.holds_pointers();
            if datatype.holds_references() {
                let size = attribute.dataspace(source)?.count().saturating_mul(datatype.size as u64);
                let mut targets = Vec::new();
                self.references.search(&datatype, &attribute.value(size)?, &mut targets)?;
                for target in targets {
                    // A dimension scale goes on naming a dataset that was deleted, whose header is zeroed.
                    if *source.read(STRUCTURE, target, 4)? != [0; 4] {
                        self.pending.push(target);
                    }
                }
            }
        }
        Ok(())
    }
}

/// Adds to `rest` the parts of `gap` that lie outside anything that looks like a global heap collection:
/// only the data says which of those are alive.
fn skip_collections(source: &dyn Source, gap: Range<u64>, rest: &mut Vec<Range<u64>>) -> Result<()> {
    let mut unclaimed = gap.start;
    // A dead collection's size may cover the start of a live one, so every byte is looked at.
    for start in gap.clone().step_by(SCAN_BYTES as usize) {
        let size = (SCAN_BYTES + Collection::SIGNATURE.len() as u64 - 1).min(gap.end - start);
        let bytes = source.read(STRUCTURE, Address(start), size)?;
        let places = (start..).zip(bytes.windows(Collection::SIGNATURE.len()));
        for (place, _) in places.filter(|(_, window)| window == Collection::SIGNATURE) {
            match Collection::stored_size(source, Address(place)) {
                Ok(size) => {
                    rest.extend((unclaimed < place).then_some(unclaimed..place));
                    unclaimed = unclaimed.max(place.saturating_add(size));
                }
                Err(Error::Damaged { .. }) => {}
                Err(error) => return Err(error),
            }
        }
    }
    rest.extend((unclaimed < gap.end).then_some(unclaimed..gap.end));
    Ok(())
}
