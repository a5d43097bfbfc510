//! What a virtual dataset's sources hold and lack, found without reading any element.

use std::collections::BTreeSet;

use hyperslab_format::message::Datatype;
use hyperslab_memory as memory;

use crate::file::find_source;
use crate::read::Coverage;
use crate::runtime::host;
use crate::select::{Line, volume};
use crate::snapshot::{Mapping, Mappings};
use crate::{Dataset, Reader, Result, Selection};

impl Mappings {
    pub(in crate::read) fn coverage(
        &self,
        reader: &Reader,
        selection: &Selection,
        absent: &mut BTreeSet<Vec<u8>>,
    ) -> Result<Coverage> {
        let list = self.list(reader)?;
        let touching: Vec<&Mapping> = list.touching(selection).collect();
        let mut total =
            Coverage { may_overlap: touching.len() > 1 && !list.is_ordered, ..Coverage::default() };
        for same in touching.chunk_by(|a, b| a.has_source_of(b)) {
            let mapped = same.iter().map(|mapping| mapping.count_in(selection)).sum::<Result<usize>>()?;
            total.mapped += mapped;
            if mapped == 0 {
                continue;
            }
            let Some(node) = find_source(reader, &same[0].file, &same[0].dataset)? else {
                absent.insert(if *same[0].file == *b"." { &same[0].dataset } else { &same[0].file }.to_vec());
                continue;
            };
            let count = |source: &Reader| {
                let (described, mut written, mut may_overlap) = (source.dataset()?, 0, false);
                for mapping in same {
                    mapping.translate(selection, &described, false, &mut |part| {
                        let found = described.coverage(source, part, absent)?;
                        let lacks_some = found.written < found.mapped;
                        written += found.written.min(part.count() - usize::from(lacks_some));
                        may_overlap |= found.may_overlap;
                        Ok(())
                    })?;
                }
                Ok((written, may_overlap))
            };
            let (written, may_overlap) = node.read_as_source(reader, count)?;
            total.written += written;
            total.may_overlap |= may_overlap;
        }
        Ok(total)
    }
}

impl Dataset {
    /// The types in which the elements are stored: for a virtual dataset, those of the sources that are there.
    pub fn stored_types(&self, reader: &Reader) -> Result<Vec<Datatype>> {
        let Some(mappings) = &self.mappings else { return Ok(vec![self.datatype.clone()]) };
        let mut types = Vec::new();
        for same in mappings.list(reader)?.all.chunk_by(Mapping::has_source_of) {
            let Some(node) = find_source(reader, &same[0].file, &same[0].dataset)? else { continue };
            for stored in node.read_as_source(reader, |source| source.dataset()?.stored_types(source))? {
                if !types.contains(&stored) {
                    types.push(stored);
                }
            }
        }
        Ok(types)
    }

    /// Whether `test` holds for the dataset that stores the elements, or for each source that is there.
    pub fn is_stored_so(&self, reader: &Reader, test: fn(&Self) -> bool) -> Result<bool> {
        let Some(mappings) = &self.mappings else { return Ok(test(self)) };
        for same in mappings.list(reader)?.all.chunk_by(Mapping::has_source_of) {
            let Some(node) = find_source(reader, &same[0].file, &same[0].dataset)? else { continue };
            if !node.read_as_source(reader, |source| source.dataset()?.is_stored_so(source, test))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A byte for each place on the axes from `first_axis` on, which is 1 where no mapping reaches it.
    /// `None` if every place is mapped, or none is.
    pub fn unmapped_pixels(&self, reader: &Reader, first_axis: usize) -> Result<Option<Vec<u8>>> {
        let (Some(mappings), Some(frame)) = (&self.mappings, self.shape().get(first_axis..)) else {
            return Ok(None);
        };
        if self.omits_filled_chunks(reader)? {
            return Ok(None);
        }
        let mut footprints = BTreeSet::new();
        for Mapping { target, .. } in mappings.list(reader)?.all.iter().filter(|it| it.target.count() > 0) {
            // A mapping that is not a product of lines is taken to reach everywhere.
            let lines = target.lines().get(first_axis..).unwrap_or_default();
            if lines
                .iter()
                .zip(frame)
                .all(|(line, &extent)| line.count_below(extent).min(line.len()) == extent)
            {
                return Ok(None);
            }
            footprints.insert(lines);
        }
        if footprints.is_empty() {
            return Ok(None);
        }
        let mut unmapped = memory::zeroed(volume(frame) as usize)?;
        unmapped.fill(1);
        for lines in footprints {
            host::check_interrupt()?;
            clear(&mut unmapped, lines, frame);
        }
        Ok(unmapped.contains(&1).then_some(unmapped))
    }
}

/// Zeroes the product of `lines` in an array of `shape`.
fn clear(flags: &mut [u8], lines: &[Line], shape: &[u64]) {
    let (Some(line), Some(&extent)) = (lines.first(), shape.first()) else { return flags.fill(0) };
    let (count, size) = (line.count_below(extent).min(line.len()), flags.len() / extent.max(1) as usize);
    match line.unbroken_start() {
        Some(start) if lines.len() == 1 && count > 0 => flags[start as usize..][..count as usize].fill(0),
        _ => (0..count).for_each(|number| {
            clear(&mut flags[line.coordinate(number) as usize * size..][..size], &lines[1..], &shape[1..]);
        }),
    }
}
