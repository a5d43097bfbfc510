//! A file's history.

use std::sync::Mutex;

use internals::versions;

use crate::names::{name_list, name_object};
use crate::prelude::*;

/// A chunk's first element and extent, and whether each of two versions stores it.
type Difference = (Vec<u64>, Vec<u64>, bool, bool);

#[pyclass(frozen, module = "hyperslab._native")]
pub struct History(versions::History);

#[pyclass(frozen, module = "hyperslab._native")]
pub struct Stage(Mutex<Option<versions::Stage>>);

impl Stage {
    fn replace(&self, stage: Option<versions::Stage>) -> Option<versions::Stage> {
        std::mem::replace(&mut *lock(&self.0), stage)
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
        self.0.contains(&version).raise()
    }

    fn current<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        Ok(name_object(py, &self.0.current().raise()?))
    }

    fn set_current(&self, version: Name) -> PyResult<()> {
        self.0.set_current(&version).raise()
    }

    fn by_name(&self, version: Name) -> PyResult<Node> {
        self.0.by_name(&version).raise().map(Node::from)
    }

    fn by_position(&self, steps: u64) -> PyResult<Node> {
        self.0.by_position(steps).raise().map(Node::from)
    }

    fn by_time(&self, time: &str, exact: bool) -> PyResult<Node> {
        self.0.by_time(time.as_bytes(), exact).raise().map(Node::from)
    }

    fn tagged<'py>(&self, py: Python<'py>, tag: Name) -> PyResult<Option<Any<'py>>> {
        Ok(self.0.tagged(&tag).raise()?.map(|name| name_object(py, &name)))
    }

    fn tags<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Any<'py>, Any<'py>)>> {
        let tags = self.0.tags().raise()?;
        Ok(tags.iter().map(|(tag, name)| (name_object(py, tag), name_object(py, name))).collect())
    }

    fn tag(&self, tag: Name, version: Name) -> PyResult<()> {
        self.0.tag(&tag, &version).raise()
    }

    fn delete_tag(&self, tag: Name) -> PyResult<()> {
        self.0.delete_tag(&tag).raise()
    }

    #[staticmethod]
    fn stores(root: &Node, path: Name) -> PyResult<Vec<(u64, Node)>> {
        let stores = versions::History::stores(&root.inner, &path).raise()?;
        Ok(stores.into_iter().map(|(number, raw)| (number, raw.into())).collect())
    }

    fn stage(&self, version: Name, previous: Name, message: Option<&str>) -> PyResult<(Stage, Node)> {
        let mut stage = self.0.stage(&version, &previous).raise()?;
        stage.message = message.map(Vec::from);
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

    fn delete(&self, versions: Vec<Any<'_>>) -> PyResult<()> {
        let names = versions.iter().map(|version| Ok(version.extract::<Name>()?.to_vec()));
        self.0.delete(&names.collect::<PyResult<Vec<_>>>()?).raise()
    }

    fn rewrite(&self, path: Name, store: u64, model: &Node) -> PyResult<()> {
        self.0.rewrite(&path, store, &model.inner).raise()
    }

    #[staticmethod]
    fn check_dataset(dataset: &Node) -> PyResult<()> {
        dataset.reading(|reader| versions::check_dataset(&*reader.dataset()?))
    }

    #[staticmethod]
    fn differences(old: Option<&Node>, new: Option<&Node>) -> PyResult<Vec<Difference>> {
        let found = versions::differences([old, new].map(|node| node.map(|node| &node.inner))).raise()?;
        Ok(found
            .iter()
            .map(|it| (it.start.to_vec(), it.extent.to_vec(), it.stored[0], it.stored[1]))
            .collect())
    }
}
