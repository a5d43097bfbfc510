//! Frames and invalid values, as the kernels take them.

use hyperslab_engine::Result;
use hyperslab_engine::runtime::host;
use hyperslab_frames::{Invalid, Numbers, PixelType, Stack};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::errors::Raise;
use crate::node::Node;

#[derive(FromPyObject)]
pub enum Frames<'py> {
    /// The bytes, NumPy's code of their type, and the pixels in a frame.
    Memory(PyReadonlyArray1<'py, u8>, String, usize),
    /// A dataset, how many of its axes count frames, and the frames' first number, step and count.
    File(Bound<'py, Node>, usize, u64, u64, usize),
}

/// A live reader repeats a read that a commit overlaps, and that would add frames to a sum twice.
#[pyfunction]
pub fn can_fuse(node: &Node) -> PyResult<bool> {
    let is_plain = node.reading(|reader| Ok(PixelType::of(&reader.dataset()?.datatype).is_some()))?;
    Ok(is_plain && !node.inner.file().options().live)
}

/// The start and the end of each run of frames.
type Runs = Vec<(u64, u64)>;

#[pyfunction]
pub fn missing_frames(node: &Node, scan_rank: usize) -> PyResult<(Vec<Vec<u8>>, Runs)> {
    let missing =
        node.reading(|reader| host::detached(|| hyperslab_frames::missing_frames(reader, scan_rank)))?;
    Ok((missing.names, missing.frames.ranges().iter().map(|run| (run.start, run.end)).collect()))
}

impl Frames<'_> {
    /// Runs `work` once, while other Python threads run.
    pub fn with_stack(&self, mut work: impl FnMut(&Stack) -> Result<()> + Send) -> PyResult<()> {
        match self {
            Self::Memory(bytes, code, pixels) => {
                let stack = Stack::in_memory(bytes.as_slice()?, pixel_type(code)?, *pixels).raise()?;
                host::detached(|| work(&stack)).raise()
            }
            &Self::File(ref node, scan_rank, first, step, count) if can_fuse(node.get())? => {
                node.get().reading(|reader| {
                    let stack = Stack::in_file(reader, scan_rank, Numbers { first, step, count })?;
                    host::detached(|| work(&stack))
                })
            }
            Self::File(..) => Err(PyValueError::new_err("these frames must be read into memory first")),
        }
    }
}

fn pixel_type(code: &str) -> PyResult<PixelType> {
    Ok(match code {
        "u1" => PixelType::U8,
        "u2" => PixelType::U16,
        "u4" => PixelType::U32,
        "u8" => PixelType::U64,
        "i1" => PixelType::I8,
        "i2" => PixelType::I16,
        "i4" => PixelType::I32,
        "i8" => PixelType::I64,
        "f4" => PixelType::F32,
        "f8" => PixelType::F64,
        _ => return Err(PyValueError::new_err(format!("there are no kernels for the type {code}"))),
    })
}

/// From the bytes of two pixels: the least invalid value and the greatest.
pub fn invalid_range(bytes: Option<&[u8]>) -> Option<Invalid> {
    let (low, high) = bytes.map(|bytes| bytes.split_at(bytes.len() / 2))?;
    let padded = |bound: &[u8]| std::array::from_fn(|at| bound.get(at).copied().unwrap_or(0));
    Some(Invalid { low: padded(low), high: padded(high) })
}
