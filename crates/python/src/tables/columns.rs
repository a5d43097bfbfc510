//! Whole rows or some columns of them, and how they look in NumPy.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use internals::tables::{Projection, has_nuls_inside, natural_type, with_whole_strings};

use crate::elements::{Elements, Fill, ReadOptions};
use crate::prelude::*;

const REMEMBERED: usize = 64;

/// Planning a wide record's conversion takes far longer than a small read. Never locked across a call into Python.
static RECENT: Mutex<VecDeque<Arc<Columns>>> = Mutex::new(VecDeque::new());

pub struct Columns {
    pub stored: Datatype,
    whole_strings: bool,
    /// What the stored type means.
    pub row: Datatype,
    paths: Option<Vec<String>>,
    pub projection: Projection,
    pub elements: Elements,
}

impl Columns {
    pub fn of(py: Python<'_>, table: &Reader, paths: Option<&[String]>) -> Result<Arc<Self>> {
        let (dataset, whole_strings) = (table.dataset()?, has_nuls_inside(table)?);
        let is_wanted = |known: &&Arc<Self>| {
            known.paths.as_deref() == paths
                && known.whole_strings == whole_strings
                && known.stored == dataset.datatype
        };
        if let Some(known) = lock(&RECENT).iter().find(is_wanted) {
            return Ok(known.clone());
        }
        let columns = Arc::new(Self::new(py, &dataset.datatype, whole_strings, paths)?);
        let mut recent = lock(&RECENT);
        recent.push_front(columns.clone());
        let forgotten = (recent.len() > REMEMBERED).then(|| recent.pop_back());
        drop((recent, forgotten));
        Ok(columns)
    }

    fn new(py: Python<'_>, stored: &Datatype, whole_strings: bool, paths: Option<&[String]>) -> Result<Self> {
        let row = if whole_strings { with_whole_strings(stored) } else { stored.clone() };
        let projection = match paths {
            None => Projection::whole(&row),
            Some([]) => return Err(Error::invalid("no column is named")),
            Some(paths) => Projection::of(&row, paths)
                .map_err(|error| Error::new(ErrorKind::NotFound, error.to_string()))?,
        };
        let elements = Elements::read_as(py, &projection.datatype, &natural_type(&projection.datatype))?;
        let (stored, paths) = (stored.clone(), paths.map(<[_]>::to_vec));
        Ok(Self { stored, whole_strings, row, paths, projection, elements })
    }

    /// Fails unless the table still has the type that these were planned for.
    pub fn check(&self, table: &Reader) -> Result<()> {
        match table.dataset()?.datatype == self.stored {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Changed, "the writer has replaced the table")),
        }
    }

    /// `count` records, which `fill` converts from their stored type.
    pub fn read<'py>(&self, py: Python<'py>, table: &Reader, count: u64, fill: Fill) -> Result<Any<'py>> {
        self.elements.read(py, &[count], ReadOptions::default(), table, fill)
    }
}
