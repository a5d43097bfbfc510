//! Frames and what to leave out of them, as the kernels take them.

use internals::frames::{self, Invalid, Numbers, ScalarType, Stack};
use pyo3::pybacked::PyBackedBytes;

use crate::elements::plain_type;
use crate::prelude::*;

#[derive(FromPyObject)]
pub enum Frames<'py> {
    /// The bytes, NumPy's code of their type, and the pixels in a frame.
    Memory(PyReadonlyArray1<'py, u8>, String, usize),
    /// A dataset, how many of its axes count frames, and the frames' first number, step and count.
    File(Bound<'py, Node>, usize, u64, u64, usize),
}

#[pyfunction]
pub fn can_fuse(node: &Node) -> PyResult<bool> {
    node.reading(|reader| Ok(ScalarType::of(&reader.dataset()?.datatype).is_some()))
}

impl Frames<'_> {
    /// A live reader repeats a read that a commit overlaps.
    pub fn may_repeat(&self) -> bool {
        matches!(self, Self::File(node, ..) if node.get().inner.file().options().live)
    }

    /// Runs `work` while other Python threads run.
    pub fn with_stack(&self, mut work: impl FnMut(&Stack) -> Result<()> + Send) -> PyResult<()> {
        match self {
            Self::Memory(bytes, code, pixels) => {
                let stack =
                    Stack::in_memory(bytes.as_slice()?, pixel_type(bytes.py(), code)?, *pixels).raise()?;
                host::detached(|| work(&stack)).raise()
            }
            &Self::File(ref node, scan_rank, first, step, count) => node.get().reading(|reader| {
                let stack = Stack::in_file(reader, scan_rank, Numbers { first, step, count })?;
                host::detached(|| work(&stack))
            }),
        }
    }
}

fn pixel_type(py: Python<'_>, code: &str) -> PyResult<ScalarType> {
    ScalarType::of(&plain_type(&PyArrayDescr::new(py, code)?)?)
        .ok_or_else(|| PyValueError::new_err(format!("there are no kernels for the type {code}")))
}

/// For each range of invalid values, the bytes of its least and its greatest pixel; and a mask.
pub type Screen<'py> = (Vec<PyBackedBytes>, Option<PyReadonlyArray1<'py, u8>>);

pub fn screens_of<'a>(screens: &'a [Screen]) -> PyResult<Vec<frames::Screen<'a>>> {
    let convert = |(ranges, mask): &'a Screen| {
        let invalid = ranges.iter().map(|bytes| invalid_range(bytes)).collect();
        Ok(frames::Screen { invalid, mask: mask.as_ref().map(|mask| mask.as_slice()).transpose()? })
    };
    screens.iter().map(convert).collect()
}

fn invalid_range(bytes: &[u8]) -> Invalid {
    let (low, high) = bytes.split_at(bytes.len() / 2);
    let padded = |bound: &[u8]| std::array::from_fn(|at| bound.get(at).copied().unwrap_or(0));
    Invalid { low: padded(low), high: padded(high) }
}
