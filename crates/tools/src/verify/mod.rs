//! Reading every structure and element of a file, and naming what fails.

mod elements;
mod pointers;
mod structures;

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Display;
use std::ops::Range;

use foldhash::HashMap;
use hyperslab_engine::runtime::host;
use hyperslab_engine::{Error, ErrorKind, Finding, LinkedSpace, Reader, Result};
use hyperslab_format::{Address, ObjectHeader, ObjectKind, Source, object_extents};

#[derive(Debug, Default)]
pub struct Report {
    pub objects: u64,
    pub chunks: u64,
    /// Of elements, decoded.
    pub bytes: u64,
    pub damage: Vec<Finding>,
    /// What is allowed but suspect, or could not be checked.
    pub warnings: Vec<Finding>,
    /// How many of the warnings are about what could not be checked.
    pub unchecked: u64,
}

/// Told of the bytes of elements that are done.
pub type Progress<'a> = &'a (dyn Fn(u64) -> Result<()> + Sync);

/// How much of each object is read.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    Everything,
    /// Only what leads to more of this file.
    Pointers,
}

/// An object that has been reached.
struct Reached {
    path: Vec<u8>,
    /// The hard links and the uses as a type: as found, and as its header counts them.
    links: u32,
    counted: Option<u32>,
}

struct Verifier<'a> {
    root: &'a Reader<'a>,
    progress: Progress<'a>,
    depth: Depth,
    reached: HashMap<Address, Reached>,
    pending: VecDeque<Address>,
    /// Named by references. They wait for the others, as a link may yet give them a path.
    referenced: BTreeSet<Address>,
    /// The object being checked.
    path: Vec<u8>,
    /// The space in use, and by which object.
    extents: Vec<(Range<u64>, Address)>,
    /// What the values in the global heap take, which `extents` lacks.
    heap_bytes: u64,
    lacks_filter: bool,
    report: Report,
}

/// Checks all that links and references lead to from `root`.
pub fn verify(root: &Reader, progress: Progress) -> Result<Report> {
    let mut verifier = Verifier::after_walk(root, progress, Depth::Everything)?;
    verifier.link_counts();
    verifier.overlaps();
    Ok(verifier.report)
}

/// The bytes of all that links and references lead to from `root`, unless damage or a filter hides some.
pub fn used_bytes(root: &Reader) -> Result<Option<u64>> {
    let verifier = Verifier::after_walk(root, &|_| Ok(()), Depth::Pointers)?;
    let superblock = root.snapshot.superblock();
    let mut used = verifier.heap_bytes.saturating_add(superblock.size as u64);
    if let Some(extension) = superblock.extension {
        ObjectHeader::read(root.snapshot, extension)?.for_each_extent(&mut |_, size| {
            used = used.saturating_add(size);
            Ok(())
        })?;
    }
    let used =
        verifier.extents.iter().fold(used, |sum, (range, _)| sum.saturating_add(range.end - range.start));
    Ok((verifier.report.damage.is_empty() && !verifier.lacks_filter).then_some(used))
}

fn finding(path: &[u8], part: impl Display, cause: &str) -> Finding {
    Finding { path: path.into(), part: part.to_string(), cause: cause.into() }
}

impl<'a> Verifier<'a> {
    fn after_walk(root: &'a Reader<'a>, progress: Progress<'a>, depth: Depth) -> Result<Self> {
        let mut verifier = Self {
            root,
            progress,
            depth,
            reached: HashMap::default(),
            pending: VecDeque::new(),
            referenced: BTreeSet::new(),
            path: Vec::new(),
            extents: Vec::new(),
            heap_bytes: 0,
            lacks_filter: false,
            report: Report::default(),
        };
        verifier.reach(root.object.address(), 1, || "/".into());
        verifier.check_pending()?;
        verifier.check_unlinked()?;
        Ok(verifier)
    }

    fn check_pending(&mut self) -> Result<()> {
        while let Some(address) = self.pending.pop_front() {
            host::check_interrupt()?;
            self.path.clone_from(&self.reached[&address].path);
            self.check("its header", |verifier| verifier.object(address))?;
        }
        Ok(())
    }

    /// Goes on to the objects that only references name.
    fn check_unlinked(&mut self) -> Result<()> {
        self.referenced.retain(|address| !self.reached.contains_key(address));
        if self.referenced.is_empty() {
            return Ok(());
        }
        let snapshot = self.root.snapshot;
        let (linked, mut deleted) =
            (LinkedSpace::of(snapshot, self.reached.keys().copied())?, BTreeSet::new());
        while let Some(address) = self.referenced.pop_first() {
            if self.reached.contains_key(&address) || deleted.contains(&address) {
                continue;
            }
            if linked.has_displaced(snapshot, address)? {
                deleted.insert(address);
            } else {
                self.reach_unnamed(address, 0);
                self.check_pending()?;
            }
        }
        let cause = "it has no link and is not intact, so it counts as deleted; references to it dangle";
        self.report
            .warnings
            .extend(deleted.iter().map(|&at| finding(&Finding::unnamed(at), "its storage", cause)));
        Ok(())
    }

    fn reach(&mut self, address: Address, links: u32, path: impl FnOnce() -> Vec<u8>) {
        let reached = self.reached.entry(address).or_insert_with(|| {
            self.pending.push_back(address);
            Reached { path: path(), links: 0, counted: None }
        });
        reached.links = reached.links.saturating_add(links);
    }

    fn reach_unnamed(&mut self, address: Address, links: u32) {
        self.reach(address, links, || Finding::unnamed(address));
    }

    /// Runs `work`, and notes its failure as a finding about `part`, unless that is not the file's fault.
    fn check(&mut self, part: impl Display, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        work(self).or_else(|error| self.note(part, error))
    }

    fn note(&mut self, part: impl Display, error: Error) -> Result<()> {
        let list = match error.kind() {
            ErrorKind::NotFound => &mut self.report.warnings,
            kind @ (ErrorKind::Unsupported | ErrorKind::MissingFilter) => {
                self.lacks_filter |= matches!(kind, ErrorKind::MissingFilter);
                self.report.unchecked += 1;
                &mut self.report.warnings
            }
            ErrorKind::Io(cause) if cause.kind() == std::io::ErrorKind::PermissionDenied => {
                self.report.unchecked += 1;
                &mut self.report.warnings
            }
            ErrorKind::Host(_) | ErrorKind::Changed | ErrorKind::OutOfMemory => return Err(error),
            _ => &mut self.report.damage,
        };
        list.push(finding(&self.path, part, error.cause()));
        Ok(())
    }

    fn object(&mut self, address: Address) -> Result<()> {
        let node = self.root.dereference(address)?;
        node.read_beside(self.root, |reader| {
            let (header, findings) = (&reader.object.header, self.report.damage.len());
            self.report.objects += 1;
            self.reached.entry(address).and_modify(|reached| reached.counted = Some(header.link_count()));
            for message in &header.messages {
                if let Some(owner) = message.shared_owner(reader.snapshot.widths())? {
                    self.reach_unnamed(owner, 1);
                }
            }
            self.check("its attributes", |verifier| verifier.attributes(reader))?;
            match reader.object.kind {
                ObjectKind::Group => self.check("its members", |verifier| verifier.links(reader)),
                ObjectKind::Dataset => self.check("its elements", |verifier| verifier.elements(reader)),
                ObjectKind::Datatype => {
                    self.check("its type", |_| reader.object.datatype(reader.snapshot).map(drop))
                }
            }?;
            let walked = object_extents(reader.snapshot, header, &mut |start, size| {
                match self.extents.last_mut() {
                    Some((last, owner)) if (last.end, *owner) == (start.0, address) => {
                        last.end = start.plus(size).0
                    }
                    _ => self.extents.push((start.0..start.plus(size).0, address)),
                }
                Ok(())
            });
            // Damage that has been named already stops this walk too.
            match walked {
                Err(error) if self.report.damage.len() == findings => self.note("its storage", error.into()),
                _ => Ok(()),
            }
        })
    }

    /// An object with more links than it counts is freed while some are left.
    fn link_counts(&mut self) {
        let mut wrong: Vec<_> =
            self.reached.values().filter(|it| it.counted.is_some_and(|n| n < it.links)).collect();
        wrong.sort_by_key(|reached| &reached.path);
        for Reached { path, links, .. } in wrong {
            let cause = format!("it counts fewer than its {links} links, so deleting one may delete it");
            self.report.warnings.push(finding(path, "its header", &cause));
        }
    }

    fn overlaps(&mut self) {
        self.extents.sort_unstable_by_key(|(range, owner)| (range.start, *owner));
        let mut furthest = (self.root.snapshot.superblock().size as u64, None);
        for (range, owner) in &self.extents {
            if range.start < furthest.0 {
                let name = |other| String::from_utf8_lossy(&self.reached[other].path);
                let other = furthest.1.map_or("the superblock".into(), name);
                let cause = format!("the bytes at {} also belong to {other}", Address(range.start));
                self.report.damage.push(finding(&self.reached[owner].path, "its storage", &cause));
            }
            furthest = furthest.max((range.end, Some(owner)));
        }
    }
}
