//! Opening the datasets that a virtual dataset maps.

use std::cell::Cell;

use super::mapping::Mapping;
use crate::error::quoted;
use crate::file::Relation;
use crate::runtime::host;
use crate::{Error, Node, Reader, Result, Selection};

/// How deep virtual datasets may map one another.
const MAX_DEPTH: u32 = 16;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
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

pub(super) fn open_source(reader: &Reader, relation: Relation, file: &[u8], dataset: &[u8]) -> Result<Node> {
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

/// Opens sources, remembering the last because neighbouring mappings often share one.
pub(super) struct Sources<'a> {
    reader: &'a Reader<'a>,
    relation: Relation,
    last: Option<(&'a Mapping, Node)>,
}

impl<'a> Sources<'a> {
    pub fn new(reader: &'a Reader<'a>, relation: Relation) -> Self {
        Self { reader, relation, last: None }
    }

    /// The source that `mappings` share, or `None` if it is missing and `selection` only passes between its elements.
    pub fn open(&mut self, mappings: &[&'a Mapping], selection: &Selection) -> Result<Option<&Node>> {
        host::check_interrupt()?;
        let mapping = mappings[0];
        if self.last.as_ref().is_none_or(|(last, _)| !last.has_source_of(mapping)) {
            match open_source(self.reader, self.relation, &mapping.file, &mapping.dataset) {
                Ok(node) => self.last = Some((mapping, node)),
                Err(error) => {
                    for mapping in mappings {
                        if mapping.supplies(selection)? {
                            return Err(error);
                        }
                    }
                    return Ok(None);
                }
            }
        }
        Ok(self.last.as_ref().map(|(_, node)| node))
    }
}
