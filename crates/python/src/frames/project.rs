//! Each frame times a sparse matrix.

use internals::frames::{self, Columns, Corrections, Real};
use numpy::{Element, PyReadwriteArray3, PyUntypedArrayMethods};

use super::source::{Frames, Screen, screens_of};
use crate::prelude::*;

#[pyclass(frozen, module = "hyperslab._native")]
pub struct Projection(Precision);

/// Each pixel's normalisation and dark value, and the result for an empty bin.
pub type CorrectionArrays<'py> = (Any<'py>, Option<Any<'py>>, f64);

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
        corrections: Option<CorrectionArrays<'py>>,
    ) -> PyResult<Self> {
        let (starts, rows) = (starts.as_slice()?, rows.as_slice()?);
        Ok(Self(if weights.extract::<PyReadonlyArray1<f32>>().is_ok() {
            Precision::Single(build(bins, starts, rows, &weights, corrections)?)
        } else {
            Precision::Double(build(bins, starts, rows, &weights, corrections)?)
        }))
    }

    fn apply(&self, frames: Frames, screens: Vec<Screen>, out: Any) -> PyResult<()> {
        match &self.0 {
            Precision::Single(projection) => apply(projection, &frames, &screens, &out),
            Precision::Double(projection) => apply(projection, &frames, &screens, &out),
        }
    }
}

pub fn corrections_of<R: Real + Element>(arrays: CorrectionArrays) -> PyResult<Corrections<R>> {
    let copy = |image: Any| -> PyResult<_> {
        Ok(memory::copied(image.extract::<PyReadonlyArray1<R>>()?.as_slice()?)?)
    };
    let (normalisation, dark, empty) = arrays;
    Ok(Corrections {
        normalisation: copy(normalisation)?,
        dark: dark.map(copy).transpose()?,
        empty: R::from_pixel(empty),
    })
}

fn build<R: Real + Element>(
    bins: usize,
    starts: &[u64],
    rows: &[u32],
    weights: &Any,
    corrections: Option<CorrectionArrays>,
) -> PyResult<frames::Projection<R>> {
    let corrections = corrections.map(corrections_of).transpose()?;
    let weights = weights.extract::<PyReadonlyArray1<R>>()?;
    let matrix = Columns { bins, starts, rows, weights: weights.as_slice()? };
    host::detached(|| frames::Projection::new(&matrix, corrections)).raise()
}

fn apply<R: Real + Element>(
    projection: &frames::Projection<R>,
    frames: &Frames,
    screens: &[Screen],
    out: &Any,
) -> PyResult<()> {
    let mut out = out.extract::<PyReadwriteArray3<R>>()?;
    let (rows, out, screens) = (out.shape()[1], out.as_slice_mut()?, screens_of(screens)?);
    frames.with_stack(|stack| projection.apply(stack, &screens, rows, out))
}
