//! Virtual datasets: reads are routed to the datasets that they map.

mod adapter;
mod growth;
mod pattern;
mod route;

use std::cell::Cell;

use hyperslab_format::message::Dataspace;
use hyperslab_format::{Bytes, HeapId, StoredSelection, VirtualMapping};

use super::Consumer;
use crate::error::quoted;
use crate::file::Relation;
use crate::runtime::{host, pool};
use crate::{Dataset, Error, Node, Reader, Result, Selection};
use adapter::Adapter;
use pattern::Pattern;

/// How deep virtual datasets may map one another.
const MAX_DEPTH: u32 = 16;
/// Reading less than this from one source is not worth a second thread.
const PARALLEL_BYTES: usize = 512 << 10;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// One source and where it appears, with any unlimited selection cut to what exists.
struct Mapping {
    file: Bytes,
    dataset: Bytes,
    source: StoredSelection,
    /// The source's unlimited axis, if it has one, and how many coordinates are selected on it.
    source_len: Option<(usize, u64)>,
    target: Pattern,
}

pub(crate) struct Mappings {
    all: Vec<Mapping>,
    follows_sources: bool,
    /// Whether the mappings are boxes apart from one another in C order, so that they can be searched.
    ordered: bool,
}

/// Runs `work` one level deeper in virtual datasets.
pub(crate) fn nested<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    struct Level;
    impl Drop for Level {
        fn drop(&mut self) {
            DEPTH.set(DEPTH.get() - 1);
        }
    }
    if DEPTH.get() == MAX_DEPTH {
        return Err(Error::unsupported(format!(
            "virtual datasets map one another more than {MAX_DEPTH} deep, or in a loop"
        )));
    }
    DEPTH.set(DEPTH.get() + 1);
    let _level = Level;
    work()
}

fn open_source(reader: &Reader, relation: Relation, file: &[u8], dataset: &[u8]) -> Result<Node> {
    let root = if file == b"." { reader.get(b"/") } else { reader.related_root(relation, file) };
    root.and_then(|root| root.read_beside(reader, |root| root.get(dataset))).map_err(|error| {
        match error.is_absence() {
            true => {
                let source = format!("the virtual source {} in {}", quoted(dataset), quoted(file));
                Error::io(
                    std::io::ErrorKind::NotFound,
                    format!("{source} is missing; strict=False reads it as the fill value"),
                )
            }
            false => error,
        }
    })
}

impl Dataset {
    /// Fails unless each of a virtual dataset's sources is a dataset that opens.
    pub fn check_sources(&self, reader: &Reader) -> Result<()> {
        let all = self.mappings.as_ref().map_or(&[][..], |mappings| &mappings.all);
        all.chunk_by(|a, b| (&a.file, &a.dataset) == (&b.file, &b.dataset)).try_for_each(|same| {
            host::check_interrupt()?;
            let source = open_source(reader, Relation::VirtualSource, &same[0].file, &same[0].dataset)?;
            source.read_beside(reader, |source| nested(|| source.dataset()).map(drop))
        })
    }
}

impl Mappings {
    /// Reads the mappings, and gives `space` the extent of any sources that can grow.
    pub fn load(reader: &Reader, id: Option<HeapId>, space: &mut Dataspace) -> Result<Self> {
        let stored = id.map(|id| VirtualMapping::read_all(reader.view, id)).transpose()?.unwrap_or_default();
        let (all, follows_sources) = nested(|| growth::resolve(reader, stored, space))?;
        let precedes = |a: &Mapping, b: &Mapping| {
            let mut bounds =
                (0..space.shape.len()).map(|axis| (a.target.bounds(axis), b.target.bounds(axis)));
            bounds.find(|(a, b)| a != b).is_some_and(|(a, b)| a.end <= b.start)
        };
        let ordered = !space.shape.is_empty() && all.is_sorted_by(precedes);
        Ok(Self { all, follows_sources, ordered })
    }

    pub fn follows_sources(&self) -> bool {
        self.follows_sources
    }

    fn cross_files(&self) -> bool {
        self.all.iter().any(|mapping| *mapping.file != *b".")
    }

    /// The mappings whose bounds hold some of `selection`, in order.
    fn touching<'a>(&'a self, selection: &'a Selection) -> impl Iterator<Item = &'a Mapping> {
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
    pub(super) fn touch(&self, selection: &Selection) -> bool {
        self.touching(selection).next().is_some()
    }

    /// Whether every selected element is certainly mapped.
    fn cover(&self, selection: &Selection) -> bool {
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
    pub(super) fn sole_source(&self, reader: &Reader, selection: &Selection) -> Option<(Node, Selection)> {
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
        let mut sources = Sources { reader, relation: Relation::VirtualSource, last: None };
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
                        let mut read_part = |part: &Selection| described.read(source, part, consumer);
                        neighbours[number].route(selection, &described, strict, &mut read_part)
                    };
                    let bytes = selection.count() / touching.len() * neighbours.len() * dataset.datatype.size;
                    // Only this thread knows how deep it is in virtual datasets.
                    match self.ordered && described.mappings.is_none() && bytes >= PARALLEL_BYTES {
                        true => pool::for_each(neighbours.len(), read),
                        false => pool::for_each_here(neighbours.len(), read),
                    }
                })
            })?;
        }
        Ok(())
    }

    /// Each source, opened for writing, and the part of `selection` in it. All of it must be mapped.
    pub fn parts(&self, reader: &Reader, selection: &Selection) -> Result<Vec<(Node, Selection)>> {
        let mut sources = Sources { reader, relation: Relation::VirtualTarget, last: None };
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

impl Mapping {
    fn has_source_of(&self, other: &Self) -> bool {
        self.file == other.file && self.dataset == other.dataset
    }

    /// Elements that lie past the source's end are an error if `strict`, and otherwise left out.
    fn route(
        &self,
        selection: &Selection,
        source: &Dataset,
        strict: bool,
        visit: &mut dyn FnMut(&Selection) -> Result<()>,
    ) -> Result<()> {
        let mut pattern = Pattern::new(&self.source, source.shape())?;
        if let Some((axis, len)) = self.source_len {
            pattern = pattern.resized(axis, len);
        } else if self.source == StoredSelection::All && pattern.count() != self.target.count() {
            // The source has more or fewer rows than when it was mapped. Any other change would shear it.
            if let Some(rows) = pattern.rows_to_match(&self.target) {
                pattern = pattern.resized(0, rows);
            }
        }
        route::route(selection, &self.target, &pattern, &mut |part| {
            if part.check(source.shape()).is_ok() {
                return visit(part);
            }
            if !strict {
                return visit(&part.clipped(source.shape()));
            }
            let name = format!("{} in {}", quoted(&self.dataset), quoted(&self.file));
            Err(Error::damaged(format!(
                "the virtual source {name} has the shape {:?}, less than is mapped; \
                 strict=False reads the rest as the fill value",
                source.shape()
            )))
        })
    }
}

/// Opens sources, remembering the last because neighbouring mappings often share one.
struct Sources<'a> {
    reader: &'a Reader<'a>,
    relation: Relation,
    last: Option<(&'a Mapping, Node)>,
}

impl<'a> Sources<'a> {
    /// The source that `mappings` share, or `None` if it is missing and `selection` only passes between its elements.
    fn open(&mut self, mappings: &[&'a Mapping], selection: &Selection) -> Result<Option<&Node>> {
        host::check_interrupt()?;
        let mapping = mappings[0];
        if self.last.as_ref().is_none_or(|(last, _)| !last.has_source_of(mapping)) {
            match open_source(self.reader, self.relation, &mapping.file, &mapping.dataset) {
                Ok(node) => self.last = Some((mapping, node)),
                Err(error) => {
                    let mut needed = false;
                    for Mapping { target, .. } in mappings {
                        route::route(selection, target, target, &mut |part| {
                            needed |= part.count() > 0;
                            Ok(())
                        })?;
                    }
                    return if needed { Err(error) } else { Ok(None) };
                }
            }
        }
        Ok(self.last.as_ref().map(|(_, node)| node))
    }
}
