//! Opening the datasets that a virtual dataset maps.

use std::io::ErrorKind as IoKind;

use super::Relation;
use crate::error::quoted;
use crate::runtime::{caller, host};
use crate::snapshot::{Mapping, Mappings};
use crate::{Dataset, Error, Node, Reader, Result, Selection};

/// How deep virtual datasets may map one another.
const MAX_DEPTH: u32 = 16;

/// Runs `work` one level deeper in virtual datasets.
pub(crate) fn in_source<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    if caller::depth() == MAX_DEPTH {
        return Err(Error::unsupported(format!(
            "virtual datasets map one another more than {MAX_DEPTH} deep, or in a loop"
        )));
    }
    caller::deeper(work)
}

impl Node {
    /// Reads a source of the virtual dataset that `reader` is reading.
    pub(crate) fn read_as_source<T>(
        &self,
        reader: &Reader,
        work: impl FnMut(&Reader) -> Result<T>,
    ) -> Result<T> {
        in_source(|| self.read_beside(reader, work))
    }
}

fn open_source(reader: &Reader, relation: Relation, file: &[u8], dataset: &[u8]) -> Result<Node> {
    let root = if file == b"." { reader.get(b"/") } else { reader.related_root(relation, file) };
    root.and_then(|root| root.read_beside(reader, |root| root.get(dataset))).map_err(|error| {
        if !error.is_absence() {
            return error;
        }
        let source = format!("the virtual source {} in {}", quoted(dataset), quoted(file));
        Error::io(IoKind::NotFound, format!("{source} is missing; strict=False reads it as the fill value"))
    })
}

/// A source to read from, or `None` if its file or its dataset is missing.
pub(crate) fn find_source(reader: &Reader, file: &[u8], dataset: &[u8]) -> Result<Option<Node>> {
    host::check_interrupt()?;
    match open_source(reader, Relation::VirtualSource, file, dataset) {
        Err(error) if error.is_absence() => Ok(None),
        opened => opened.map(Some),
    }
}

/// The source that `mappings` share, or `None` if it is missing and `selection` only passes between its elements.
pub(crate) fn open_needed_source(
    reader: &Reader,
    relation: Relation,
    mappings: &[&Mapping],
    selection: &Selection,
) -> Result<Option<Node>> {
    host::check_interrupt()?;
    open_source(reader, relation, &mappings[0].file, &mappings[0].dataset).map(Some).or_else(|error| {
        let is_needed =
            mappings.iter().try_fold(false, |any, it| Result::Ok(any || it.count_in(selection)? > 0))?;
        if is_needed { Err(error) } else { Ok(None) }
    })
}

impl Dataset {
    /// Fails unless each of a virtual dataset's sources is a dataset that opens.
    pub fn check_sources(&self, reader: &Reader) -> Result<()> {
        let Some(mappings) = &self.mappings else { return Ok(()) };
        mappings.list(reader)?.all.chunk_by(Mapping::has_source_of).try_for_each(|same| {
            host::check_interrupt()?;
            let source = open_source(reader, Relation::VirtualSource, &same[0].file, &same[0].dataset)?;
            source.read_beside(reader, |source| in_source(|| source.dataset()).map(drop))
        })
    }
}

impl Mappings {
    /// The source of `selection` and the elements there, if it has only one. A read reports any failure.
    pub fn sole_source(&self, reader: &Reader, selection: &Selection) -> Option<(Node, Selection)> {
        let mut found = None;
        self.with_list(reader, selection, |list| {
            let mut touching = list.touching(selection);
            let Some(mapping) = touching.next().filter(|_| touching.next().is_none()) else { return Ok(()) };
            let node = open_source(reader, Relation::VirtualSource, &mapping.file, &mapping.dataset)?;
            let described = in_source(|| node.dataset_beside(reader))?;
            mapping.translate(selection, &described, true, &mut |part| {
                found = (part.count() == selection.count()).then(|| (node.clone(), part.clone()));
                Ok(())
            })
        })
        .ok()?;
        found
    }

    /// Each source, opened for writing, and the part of `selection` in it. All of it must be mapped.
    pub fn parts(&self, reader: &Reader, selection: &Selection) -> Result<Vec<(Node, Selection)>> {
        let touching: Vec<&Mapping> = self.list(reader)?.touching(selection).collect();
        let mut parts = Vec::new();
        for same in touching.chunk_by(|a, b| a.has_source_of(b)) {
            let Some(node) = open_needed_source(reader, Relation::VirtualTarget, same, selection)? else {
                continue;
            };
            let described = in_source(|| node.dataset_beside(reader))?;
            for mapping in same {
                mapping.translate(selection, &described, true, &mut |part| {
                    parts.push((node.clone(), part.clone()));
                    Ok(())
                })?;
            }
        }
        if parts.iter().map(|(_, part)| part.count()).sum::<usize>() != selection.count() {
            return Err(Error::invalid(
                "only elements of a virtual dataset that have exactly one source can be written",
            ));
        }
        Ok(parts)
    }
}
