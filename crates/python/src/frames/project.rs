//! Each frame times a sparse matrix.

use internals::frames::{self, Columns, Corrections, Real};
use numpy::{Element, PyReadwriteArray2};

use super::source::{Frames, Screen, screens_of};
use crate::prelude::*;

#[pyclass(frozen, module = "hyperslab._native")]
pub struct Projection(Precision);

enum Precision {
    Single(frames::Projection<f32>),
    Double(frames::Projection<f64>),
}

#[pymethods]
impl Projection {
    #[new]
    fn new<'py>(
        bins: usize,
        starts: PyReadonlyArray1<'py, u64>,
        rows: PyReadonlyArray1<'py, u32>,
        weights: Any<'py>,
        corrections: Option<(Any<'py>, Option<Any<'py>>, f64)>,
    ) -> PyResult<Self> {
        let (starts, rows) = (starts.as_slice()?, rows.as_slice()?);
        Ok(Self(if weights.extract::<PyReadonlyArray1<f32>>().is_ok() {
            Precision::Single(build(bins, starts, rows, &weights, corrections)?)
        } else {
            Precision::Double(build(bins, starts, rows, &weights, corrections)?)
        }))
    }

    #[pyo3(signature = (frames, screens, out, sigma = None))]
    fn apply(&self, frames: Frames, screens: Vec<Screen>, out: Any, sigma: Option<Any>) -> PyResult<()> {
        match &self.0 {
            Precision::Single(projection) => apply(projection, &frames, &screens, &out, sigma),
            Precision::Double(projection) => apply(projection, &frames, &screens, &out, sigma),
        }
    }
}

fn build<R: Real + Element>(
    bins: usize,
    starts: &[u64],
    rows: &[u32],
    weights: &Any,
    corrections: Option<(Any, Option<Any>, f64)>,
) -> PyResult<frames::Projection<R>> {
    let copy = |image: Any| -> PyResult<_> {
        Ok(memory::copied(image.extract::<PyReadonlyArray1<R>>()?.as_slice()?)?)
    };
    let corrections = match corrections {
        Some((normalisation, dark, empty)) => Some(Corrections {
            normalisation: copy(normalisation)?,
            dark: dark.map(copy).transpose()?,
            empty: R::from_pixel(empty),
        }),
        None => None,
    };
    let weights = weights.extract::<PyReadonlyArray1<R>>()?;
    let matrix = Columns { bins, starts, rows, weights: weights.as_slice()? };
    host::detached(|| frames::Projection::new(&matrix, corrections)).raise()
}

fn apply<R: Real + Element>(
    projection: &frames::Projection<R>,
    frames: &Frames,
    screens: &[Screen],
    out: &Any,
    sigma: Option<Any>,
) -> PyResult<()> {
    let mut out = out.extract::<PyReadwriteArray2<R>>()?;
    let mut sigma = sigma.map(|sigma| sigma.extract::<PyReadwriteArray2<R>>()).transpose()?;
    let (out, mut sigma) =
        (out.as_slice_mut()?, sigma.as_mut().map(|sigma| sigma.as_slice_mut()).transpose()?);
    let screens = screens_of(screens)?;
    frames.with_stack(|stack| projection.apply(stack, &screens, out, sigma.as_deref_mut()))
}
