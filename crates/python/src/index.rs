//! Python's indexes as the engine's selections.

use std::borrow::Cow;

use engine::Dataset;
use numpy::PyReadonlyArray2;
use smallvec::SmallVec;

use crate::prelude::*;

#[pyclass(frozen, name = "Selection", module = "hyperslab._native")]
pub struct PySelection(Selection);

fn axis_of(object: &Any<'_>) -> PyResult<Option<Axis>> {
    if object.is_none() {
        return Ok(None);
    }
    if let Ok(range) = object.cast::<PyRange>() {
        return Ok(Some(Axis::stepped(range.start()?.max(0) as u64, range.step()? as i64, object.len()?)));
    }
    let array: PyReadonlyArray1<u64> = object.extract()?;
    let axis = match array.as_slice() {
        Ok(coordinates) => Axis::listed(coordinates),
        Err(_) => Axis::listed(&memory::collect(array.as_array().iter().copied())?),
    };
    axis.map(Some).raise()
}

#[pymethods]
impl PySelection {
    #[new]
    #[pyo3(signature = (axes, points=None, points_at=0))]
    fn new(axes: Vec<Any<'_>>, points: Option<PyReadonlyArray2<u64>>, points_at: usize) -> PyResult<Self> {
        let axes = axes.iter().map(axis_of).collect::<PyResult<Vec<_>>>()?;
        let selection = match points {
            Some(points) => Selection::with_points(axes, points.as_slice()?, points_at),
            None => Selection::new(axes.into_iter().flatten()),
        };
        selection.map(Self).raise()
    }
}

/// What a key selects.
pub struct Index<'a> {
    pub selection: Cow<'a, Selection>,
    /// The shape of the result: that of the selection, less the axes that an integer picked.
    pub shape: Dims,
    /// Bit `i` is set if an integer picked axis `i`.
    picked: u64,
    /// Whether a result without axes is a scalar rather than an array.
    pub scalar: bool,
}

enum Item<'a, 'py> {
    Integer(i128),
    Slice(&'a Bound<'py, PySlice>),
    Ellipsis,
}

fn item_of<'a, 'py>(object: &'a Any<'py>) -> Option<Item<'a, 'py>> {
    if let Ok(slice) = object.cast::<PySlice>() {
        Some(Item::Slice(slice))
    } else if object.is_exact_instance_of::<PyInt>() {
        Some(Item::Integer(object.extract::<i64>().map_or(i128::MAX, i128::from)))
    } else if object.is(PyEllipsis::get(object.py())) {
        Some(Item::Ellipsis)
    } else if object.is_instance_of::<PyBool>() || object.cast::<PyUntypedArray>().is_ok() {
        None
    } else {
        // NumPy's booleans have no `__index__`.
        object.extract::<i64>().ok().map(|number| Item::Integer(number.into()))
    }
}

impl<'a> Index<'a> {
    /// `None` unless the key is a `Selection`, or only integers, slices and an ellipsis.
    #[inline]
    pub fn parse(key: &'a Any<'_>, shape: &[u64]) -> Result<Option<Self>> {
        if let Ok(selection) = key.cast_exact::<PySelection>() {
            let selection = &selection.get().0;
            let (shape, selection) = (selection.shape(), Cow::Borrowed(selection));
            return Ok(Some(Self { shape, selection, picked: 0, scalar: false }));
        }
        let objects: SmallVec<[_; 4]> = match key.cast::<PyTuple>() {
            Ok(tuple) => tuple.iter().collect(),
            Err(_) => [key.clone()].into_iter().collect(),
        };
        let items: Option<SmallVec<[_; 4]>> = objects.iter().map(item_of).collect();
        items.map(|items| Self::basic(&items, shape)).transpose()
    }

    /// Like [`parse`](Self::parse), and `None` too for a dataset without elements.
    #[inline]
    pub fn for_reading(key: &'a Any<'_>, dataset: &Dataset) -> Result<Option<Self>> {
        if dataset.space.null { Ok(None) } else { Self::parse(key, dataset.shape()) }
    }

    fn basic(items: &[Item], shape: &[u64]) -> Result<Self> {
        let ellipses = items.iter().filter(|item| matches!(item, Item::Ellipsis)).count();
        let given = items.len() - ellipses;
        if ellipses > 1 {
            return Err(Error::invalid("an index may have only one ellipsis"));
        }
        if given > shape.len() {
            return Err(Error::invalid(format!("{given} indexes were given for {} axes", shape.len())));
        }
        let (mut axes, mut picked) = (SmallVec::<[Axis; 4]>::new(), 0);
        let whole = |axes: &mut SmallVec<[Axis; 4]>, end: usize| {
            axes.extend(shape[axes.len()..end].iter().map(|&extent| Axis::range(0..extent)))
        };
        for item in items {
            let at = axes.len();
            match item {
                Item::Ellipsis => whole(&mut axes, at + shape.len() - given),
                Item::Slice(slice) => {
                    let range = slice.indices(shape[at] as isize).lift()?;
                    axes.push(Axis::stepped(range.start.max(0) as u64, range.step as i64, range.slicelength));
                }
                Item::Integer(given) => {
                    let extent = i128::from(shape[at]);
                    if !(-extent..extent).contains(given) {
                        let message = format!(
                            "index {given} is out of range for axis {at}, which has {extent} elements"
                        );
                        return Err(Error::new(ErrorKind::OutOfRange, message));
                    }
                    axes.push(Axis::stepped((given + if *given < 0 { extent } else { 0 }) as u64, 1, 1));
                    picked |= 1 << at;
                }
            }
        }
        whole(&mut axes, shape.len());
        let kept = axes.iter().enumerate().filter(|(at, _)| picked >> at & 1 == 0);
        let kept = kept.map(|(_, axis)| axis.len() as u64).collect();
        let scalar = !shape.is_empty() || ellipses == 0;
        Ok(Self { selection: Cow::Owned(Selection::new(axes)?), shape: kept, picked, scalar })
    }

    /// Fails unless data of shape `given` broadcasts to the result's. Returns `given` at the result's rank.
    pub fn fit(&self, given: &[usize]) -> Result<Dims> {
        let (extra, own) = given.split_at(given.len().saturating_sub(self.shape.len()));
        let fitted: Dims = std::iter::repeat_n(1, self.shape.len() - own.len())
            .chain(own.iter().map(|&extent| extent as u64))
            .collect();
        if extra.iter().any(|&extent| extent != 1)
            || fitted.iter().zip(&self.shape).any(|(&have, &need)| have != need && have != 1)
        {
            return Err(Error::wrong_type(format!(
                "cannot broadcast the shape {given:?} to {:?}",
                self.shape
            )));
        }
        Ok(fitted)
    }

    /// The selection, for a buffer whose shape has been [fitted](Self::fit).
    pub fn for_buffer(self, fitted: &[u64]) -> Result<Cow<'a, Selection>> {
        if *fitted == *self.shape {
            return Ok(self.selection);
        }
        let mut extents = fitted.iter().copied();
        let rank = fitted.len() + self.picked.count_ones() as usize;
        let shape: Dims = (0..rank)
            .map(|at| if self.picked >> at & 1 == 1 { 1 } else { extents.next().unwrap_or(1) })
            .collect();
        self.selection.into_owned().broadcast_from(&shape).map(Cow::Owned)
    }
}
