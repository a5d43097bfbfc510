//! A file's history.

use std::sync::{Mutex, PoisonError};

use hyperslab::internals::versions;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::errors::Raise;
use crate::names::{name, name_list, name_object};
use crate::node::Node;

type Name<'a, 'py> = &'a Bound<'py, PyAny>;
/// A chunk's first element and extent, and whether each of two versions stores it.
type Difference = (Vec<u64>, Vec<u64>, bool, bool);

#[pyclass(frozen, module = "hyperslab._native")]
pub struct History(versions::History);

#[pyclass(frozen, module = "hyperslab._native")]
pub struct Stage(Mutex<Option<versions::Stage>>);

impl Stage {
    fn replace(&self, stage: Option<versions::Stage>) -> Option<versions::Stage> {
        std::mem::replace(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner), stage)
    }
}

#[pymethods]
impl History {
    #[staticmethod]
    fn open(root: &Node) -> PyResult<Option<Self>> {
        Ok(versions::History::open(&root.inner).raise()?.map(Self))
    }

    #[staticmethod]
    fn create(root: &Node, time: &str) -> PyResult<Self> {
        versions::History::create(&root.inner, time.as_bytes()).raise().map(Self)
    }

    fn names<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        name_list(py, self.0.names().raise()?.iter().map(Vec::as_slice))
    }

    fn contains(&self, version: Name) -> PyResult<bool> {
        self.0.contains(&name(version)?).raise()
    }

    fn current<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        Ok(name_object(py, &self.0.current().raise()?))
    }

    fn set_current(&self, version: Name) -> PyResult<()> {
        self.0.set_current(&name(version)?).raise()
    }

    fn by_name(&self, version: Name) -> PyResult<Node> {
        self.0.by_name(&name(version)?).raise().map(Node::from)
    }

    fn by_position(&self, steps: u64) -> PyResult<Node> {
        self.0.by_position(steps).raise().map(Node::from)
    }

    fn by_time(&self, time: &str, exact: bool) -> PyResult<Node> {
        self.0.by_time(time.as_bytes(), exact).raise().map(Node::from)
    }

    fn stage(&self, version: Name, previous: Name) -> PyResult<(Stage, Node)> {
        let stage = self.0.stage(&name(version)?, &name(previous)?).raise()?;
        let group = stage.group.clone().into();
        Ok((Stage(Mutex::new(Some(stage))), group))
    }

    fn commit(&self, stage: &Stage, time: &str, make_current: bool) -> PyResult<()> {
        let mut staged = stage.replace(None);
        let result = self.0.commit(&mut staged, time.as_bytes(), make_current);
        stage.replace(staged);
        result.raise()
    }

    fn discard(&self, stage: &Stage) -> PyResult<()> {
        stage.replace(None).map_or(Ok(()), |staged| self.0.discard(staged)).raise()
    }

    fn unfinished(&self) -> usize {
        self.0.unfinished()
    }

    fn rehash(&self, only_variable: bool) -> PyResult<()> {
        self.0.rehash(only_variable).raise()
    }

    fn delete(&self, versions: Vec<Bound<'_, PyAny>>) -> PyResult<()> {
        let names = versions.iter().map(|version| Ok(name(version)?.into_owned()));
        self.0.delete(&names.collect::<PyResult<Vec<_>>>()?).raise()
    }

    fn rewrite(&self, path: Name, model: &Node) -> PyResult<()> {
        self.0.rewrite(&name(path)?, &model.inner).raise()
    }

    #[staticmethod]
    fn check_dataset(dataset: &Node) -> PyResult<()> {
        dataset.reading(|reader| versions::check_dataset(&*reader.dataset()?))
    }

    #[staticmethod]
    #[pyo3(signature = (old, new))]
    fn differences(old: Option<&Node>, new: Option<&Node>) -> PyResult<Vec<Difference>> {
        let found = versions::differences([old, new].map(|node| node.map(|node| &node.inner))).raise()?;
        Ok(found
            .iter()
            .map(|it| (it.start.to_vec(), it.extent.to_vec(), it.stored[0], it.stored[1]))
            .collect())
    }
}
