//! Routing a selection through a list of mappings.

use super::adapter::Adapter;
use super::mapping::Mapping;
use super::route;
use super::sources::{Sources, nested, open_source};
use crate::file::Relation;
use crate::runtime::{host, pool};
use crate::{Consumer, Dataset, Error, Node, Reader, Result, Selection};

/// Reading less than this from one source is not worth a second thread.
const PARALLEL_BYTES: usize = 512 << 10;

pub(super) struct MappingList {
    pub all: Vec<Mapping>,
    /// Whether the mappings are boxes apart from one another in C order, so that they can be searched.
    ordered: bool,
}

impl MappingList {
    pub fn new(all: Vec<Mapping>, rank: usize) -> Self {
        let precedes = |a: &Mapping, b: &Mapping| {
            let mut bounds = (0..rank).map(|axis| (a.target.bounds(axis), b.target.bounds(axis)));
            bounds.find(|(a, b)| a != b).is_some_and(|(a, b)| a.end <= b.start)
        };
        Self { ordered: rank > 0 && all.is_sorted_by(precedes), all }
    }

    pub fn is_ordered(&self) -> bool {
        self.ordered
    }

    /// Fails unless each source is a dataset that opens.
    pub fn check_sources(&self, reader: &Reader) -> Result<()> {
        self.all.chunk_by(Mapping::has_source_of).try_for_each(|same| {
            host::check_interrupt()?;
            let source = open_source(reader, Relation::VirtualSource, &same[0].file, &same[0].dataset)?;
            source.read_beside(reader, |source| nested(|| source.dataset()).map(drop))
        })
    }

    pub fn cross_files(&self) -> bool {
        self.all.iter().any(|mapping| *mapping.file != *b".")
    }

    /// The mappings whose bounds hold some of `selection`, in order.
    pub fn touching<'a>(&'a self, selection: &'a Selection) -> impl Iterator<Item = &'a Mapping> {
        let mut candidates = &self.all[..];
        if let (true, None, Some(axis)) = (self.ordered, &selection.points, selection.axes.first()) {
            let (first, last) = (axis.coordinates.get(0), axis.coordinates.get(axis.len - 1));
            candidates =
                &candidates[candidates.partition_point(|mapping| mapping.target.bounds(0).end <= first)..];
            candidates =
                &candidates[..candidates.partition_point(|mapping| mapping.target.bounds(0).start <= last)];
        }
        candidates.iter().filter(|mapping| route::overlap(selection, &mapping.target).is_some())
    }

    /// Whether any selected element may be mapped.
    pub fn touch(&self, selection: &Selection) -> bool {
        self.touching(selection).next().is_some()
    }

    /// Whether every selected element is certainly mapped.
    pub fn cover(&self, selection: &Selection) -> bool {
        let mapped = |mapping: &Mapping| {
            let lines = mapping.target.lines();
            let solid = lines.len() == selection.axes.len()
                && lines.iter().all(|line| line.unbroken_start().is_some());
            let indexes =
                route::overlap(selection, &mapping.target).filter(|_| solid && selection.points.is_none());
            indexes.map_or(0, |indexes| indexes.iter().map(ExactSizeIterator::len).product())
        };
        let counts = self.touching(selection).map(mapped);
        selection.count() == if self.ordered { counts.sum() } else { counts.max().unwrap_or(0) }
    }

    /// The source of `selection` and the elements there, if it has only one. A read reports any failure.
    pub fn sole_source(&self, reader: &Reader, selection: &Selection) -> Option<(Node, Selection)> {
        let mut touching = self.touching(selection);
        let mapping = touching.next().filter(|_| touching.next().is_none())?;
        let node = open_source(reader, Relation::VirtualSource, &mapping.file, &mapping.dataset).ok()?;
        let described = nested(|| node.read_beside(reader, |source| source.dataset())).ok()?;
        let mut whole = None;
        let mut visit = |part: &Selection| {
            whole = (part.count() == selection.count()).then(|| part.clone());
            Ok(())
        };
        mapping.route(selection, &described, true, &mut visit).ok()?;
        Some((node, whole?))
    }

    pub fn read(
        &self,
        reader: &Reader,
        dataset: &Dataset,
        selection: &Selection,
        consumer: &dyn Consumer,
    ) -> Result<()> {
        let strict = reader.node.file().options().strict;
        if !(strict && self.cover(selection)) {
            dataset.fill(selection, consumer)?;
        }
        let mut sources = Sources::new(reader, Relation::VirtualSource);
        let touching: Vec<&Mapping> = self.touching(selection).collect();
        for neighbours in touching.chunk_by(|a, b| a.has_source_of(b)) {
            let node = match sources.open(neighbours, selection) {
                Err(error) if error.is_absence() && !strict => continue,
                Ok(None) => continue,
                Ok(Some(node)) => node,
                Err(error) => return Err(error),
            };
            nested(|| {
                node.read_beside(reader, |source| {
                    let described = source.dataset()?;
                    let adapter = Adapter::new(source, &described, reader, dataset, consumer)?;
                    let consumer = adapter.as_ref().map_or(consumer, |adapter| adapter as &dyn Consumer);
                    let read = |number: usize| {
                        neighbours[number].read(source, &described, selection, strict, consumer)
                    };
                    let bytes = selection.count() / touching.len() * neighbours.len() * dataset.datatype.size;
                    // Only this thread knows how deep it is in virtual datasets.
                    match self.ordered && described.mappings.is_none() && bytes >= PARALLEL_BYTES {
                        true => pool::for_each_filling(neighbours.len(), bytes / neighbours.len(), read),
                        false => pool::for_each_here(neighbours.len(), read),
                    }
                })
            })?;
        }
        Ok(())
    }

    /// Each source, opened for writing, and the part of `selection` in it. All of it must be mapped.
    pub fn parts(&self, reader: &Reader, selection: &Selection) -> Result<Vec<(Node, Selection)>> {
        let mut sources = Sources::new(reader, Relation::VirtualTarget);
        let mut parts = Vec::new();
        for mapping in self.touching(selection) {
            let Some(node) = sources.open(&[mapping], selection)? else { continue };
            let described = nested(|| node.read_beside(reader, |source| source.dataset()))?;
            mapping.route(selection, &described, true, &mut |part| {
                parts.push((node.clone(), part.clone()));
                Ok(())
            })?;
        }
        if parts.iter().map(|(_, part)| part.count()).sum::<usize>() != selection.count() {
            return Err(Error::invalid(
                "only elements of a virtual dataset that have exactly one source can be written",
            ));
        }
        Ok(parts)
    }
}
