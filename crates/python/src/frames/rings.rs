//! The averages that need a whole bin at once.

use internals::frames::{self, Average, Columns, ErrorModel, Pick};
use numpy::PyReadwriteArray1;

use super::project::{CorrectionArrays, corrections_of};
use super::source::{Frames, Screen, screens_of};
use crate::prelude::*;

type Array<'py, T> = Bound<'py, PyArray1<T>>;
/// Each frame's count, and the pixels and values of all.
type Peaks<'py> = (Array<'py, u64>, Array<'py, u32>, Array<'py, f32>);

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
    ) -> PyResult<Peaks<'py>> {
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
