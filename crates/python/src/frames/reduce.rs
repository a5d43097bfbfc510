//! Statistics over frames or of each frame.

use internals::frames::{Along, Statistic, reduce};
use numpy::PyReadwriteArray1;

use super::source::{Frames, Screen, screens_of};
use crate::prelude::*;

#[pyfunction]
pub fn reduce_frames(
    frames: Frames,
    per_frame: bool,
    screens: Vec<Screen>,
    mut states: Vec<(String, PyReadwriteArray1<u8>)>,
) -> PyResult<()> {
    let along = if per_frame { Along::Pixels } else { Along::Frames };
    let outputs = states.iter_mut().map(|(name, bytes)| Ok((statistic(name)?, bytes.as_slice_mut()?)));
    let mut outputs = outputs.collect::<PyResult<Vec<_>>>()?;
    let screens = screens_of(&screens)?;
    frames.with_stack(|stack| reduce(stack, along, &screens, std::mem::take(&mut outputs)))
}

fn statistic(name: &str) -> PyResult<Statistic> {
    Ok(match name {
        "count" => Statistic::Count,
        "sum" => Statistic::Sum,
        "min" => Statistic::Min,
        "max" => Statistic::Max,
        "moments" => Statistic::Moments,
        _ => return Err(PyValueError::new_err(format!("there is no statistic {name}"))),
    })
}
