//! The corners of pixels, and their shares of the bins.

use internals::frames::{self, Corners, Grid, Radius, Splitting};
use numpy::{PyReadonlyArray2, PyReadonlyArrayDyn, PyUntypedArrayMethods};

use crate::prelude::*;

type Array<'py, T> = Bound<'py, PyArray1<T>>;
type Matrix<'py> = (Array<'py, u64>, Array<'py, u32>, Array<'py, f32>);

#[pyfunction]
pub fn grid_corners<'py>(
    rows: PyReadonlyArray2<'py, f64>,
    columns: PyReadonlyArray2<'py, f64>,
    origin: [f64; 3],
    space: &str,
    wavelength: Option<f64>,
) -> PyResult<Array<'py, f32>> {
    let radius = match (space, wavelength) {
        ("r", _) => Radius::Distance,
        ("2th", _) => Radius::TwoTheta,
        ("q", Some(wavelength)) => Radius::Q { wavelength },
        _ => return Err(PyValueError::new_err(format!("the radius {space} cannot be computed"))),
    };
    let (py, rows, columns) = (rows.py(), rows.as_slice()?.as_chunks().0, columns.as_slice()?.as_chunks().0);
    let points = host::detached(|| Grid { rows, columns, origin }.points(radius)).raise()?;
    Ok(points.into_flattened().into_pyarray(py))
}

#[pyfunction]
pub fn split_pixels<'py>(
    corners: PyReadonlyArrayDyn<'py, f32>,
    mask: PyReadonlyArray1<'py, u8>,
    bins: usize,
    radial_range: Option<[f64; 2]>,
    azimuth_range: Option<[f64; 2]>,
    is_positive: bool,
    is_mirrored: bool,
) -> PyResult<(Matrix<'py>, [f64; 2])> {
    let (py, mask, points) = (corners.py(), mask.as_slice()?, corners.as_slice()?.as_chunks().0);
    let corners = match *corners.shape() {
        [_, _, 4, 2] => Corners::Own(points.as_chunks().0),
        [_, width, 2] if width > 0 => Corners::Shared { points, columns: width - 1 },
        _ => return Err(PyValueError::new_err("full splitting needs pixels with four corners")),
    };
    let splitting = Splitting { corners, mask, bins, radial_range, azimuth_range, is_positive, is_mirrored };
    let frames::Split { starts, rows, weights, edges } = host::detached(|| splitting.run()).raise()?;
    Ok(((starts.into_pyarray(py), rows.into_pyarray(py), weights.into_pyarray(py)), edges))
}
