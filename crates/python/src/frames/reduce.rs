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
    // A repeated read must not add its frames twice.
    let kept = outputs.iter().filter(|_| frames.may_repeat()).map(|(_, bytes)| memory::copied(bytes));
    let kept = kept.collect::<std::io::Result<Vec<_>>>()?;
    frames.with_stack(|stack| {
        outputs.iter_mut().zip(&kept).for_each(|((_, bytes), kept)| bytes.copy_from_slice(kept));
        reduce(
            stack,
            along,
            &screens,
            outputs.iter_mut().map(|(name, bytes)| (*name, &mut **bytes)).collect(),
        )
    })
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
