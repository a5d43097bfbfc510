//! Splitting pixels among bins, and the averages that need a whole bin at once.

use internals::frames::{self, Average, Columns, ErrorModel, Pick, Splitting};
use numpy::PyReadwriteArray1;

use super::project::{CorrectionArrays, corrections_of};
use super::source::{Frames, Screen, screens_of};
use crate::prelude::*;

type Array<'py, T> = Bound<'py, PyArray1<T>>;
type Matrix<'py> = (Array<'py, u64>, Array<'py, u32>, Array<'py, f32>);

#[pyfunction]
pub fn split_pixels<'py>(
    corners: PyReadonlyArray1<'py, f32>,
    mask: PyReadonlyArray1<'py, u8>,
    bins: usize,
    radial_range: Option<[f64; 2]>,
    azimuth_range: Option<[f64; 2]>,
    is_positive: bool,
    is_mirrored: bool,
) -> PyResult<(Matrix<'py>, [f64; 2])> {
    let (py, mask) = (corners.py(), mask.as_slice()?);
    let corners = corners.as_slice()?.as_chunks().0.as_chunks().0;
    let splitting = Splitting { corners, mask, bins, radial_range, azimuth_range, is_positive, is_mirrored };
    let frames::Split { starts, rows, weights, edges } = host::detached(|| splitting.run()).raise()?;
    Ok(((starts.into_pyarray(py), rows.into_pyarray(py), weights.into_pyarray(py)), edges))
}

#[pyclass(frozen, module = "hyperslab._native")]
pub struct Rings(frames::Rings);

#[derive(FromPyObject)]
enum Model<'py> {
    Named(String),
    Variance(PyReadonlyArray1<'py, f32>),
}

#[pymethods]
impl Rings {
    #[new]
    fn new<'py>(
        bins: usize,
        starts: PyReadonlyArray1<'py, u64>,
        rows: PyReadonlyArray1<'py, u32>,
        weights: PyReadonlyArray1<'py, f32>,
        corrections: CorrectionArrays<'py>,
    ) -> PyResult<Self> {
        let (starts, rows, weights) = (starts.as_slice()?, rows.as_slice()?, weights.as_slice()?);
        let (matrix, corrections) = (Columns { bins, starts, rows, weights }, corrections_of(corrections)?);
        host::detached(|| frames::Rings::new(&matrix, corrections)).raise().map(Self)
    }

    #[pyo3(signature = (frames, screens, model, out, clip = None, pick = None, quantiles = None))]
    #[expect(clippy::too_many_arguments)]
    fn apply<'py>(
        &self,
        frames: Frames,
        screens: Vec<Screen>,
        model: Model,
        mut out: PyReadwriteArray1<'py, f32>,
        clip: Option<(f64, usize)>,
        pick: Option<(f64, f64)>,
        quantiles: Option<[f64; 2]>,
    ) -> PyResult<Matrix<'py>> {
        let pick = pick.map(|(cutoff, noise)| Pick { cutoff, noise });
        let clipped = clip.map(|(threshold, rounds)| Average::Clipped { threshold, rounds, pick });
        let average = clipped.or(quantiles.map(Average::Quantiles)).unwrap_or(Average::Mean);
        let model = match &model {
            Model::Variance(images) => ErrorModel::Variance(images.as_slice()?),
            Model::Named(name) => match name.as_str() {
                "no" => ErrorModel::None,
                "poisson" => ErrorModel::Poisson,
                "azimuthal" => ErrorModel::Azimuthal,
                "hybrid" => ErrorModel::Hybrid,
                _ => return Err(PyValueError::new_err(format!("there is no error model {name}"))),
            },
        };
        let (py, screens, mut peaks) = (out.py(), screens_of(&screens)?, Vec::new());
        let out = out.as_slice_mut()?;
        frames
            .with_stack(|stack| self.0.apply(stack, &screens, average, model, out).map(|all| peaks = all))?;
        let counts = memory::collect(peaks.iter().map(|frame| frame.len() as u64))?;
        let peaks = memory::concat(&peaks)?;
        let pixels = memory::collect(peaks.iter().map(|peak| peak.0))?;
        let values = memory::collect(peaks.iter().map(|peak| peak.1))?;
        Ok((counts.into_pyarray(py), pixels.into_pyarray(py), values.into_pyarray(py)))
    }
}
