//! The opcodes that make up the bulk of a pickle: numbers, strings and the memo.
//!
//! `hyperslab._integrations.pandas.pickles` runs the others, on the same stack.

mod input;
mod texts;

use crate::elements::new_bytes;
use crate::prelude::*;
use input::*;

#[pyclass(module = "hyperslab._native")]
pub struct PickleReader {
    data: Py<PyBytes>,
    #[pyo3(get)]
    position: usize,
    #[pyo3(get)]
    stack: Py<PyList>,
    memo: Memo,
}

#[pymethods]
impl PickleReader {
    #[new]
    fn new(data: Bound<'_, PyBytes>) -> Self {
        let memo = Memo { slots: Vec::new(), filled: 0, last_slot: data.as_bytes().len() };
        Self { stack: PyList::empty(data.py()).unbind(), data: data.unbind(), position: 0, memo }
    }

    fn next_opcode(&mut self, py: Python<'_>) -> PyResult<u8> {
        let mut input = Input { data: self.data.as_bytes(py), position: &mut self.position };
        let (stack, memo) = (self.stack.bind(py), &mut self.memo);
        let top = || stack.get_item(stack.len().checked_sub(1).ok_or_else(|| bad("the stack is too short"))?);
        loop {
            match input.array::<1>()?[0] {
                MEMOIZE => memo.put(memo.filled, top()?),
                PUT => memo.put(input.decimal()?, top()?),
                BINPUT => memo.put(input.unsigned::<1>()?, top()?),
                LONG_BINPUT => memo.put(input.unsigned::<4>()?, top()?),
                GET => stack.append(memo.get(input.decimal()?)?),
                BINGET => stack.append(memo.get(input.unsigned::<1>()?)?),
                LONG_BINGET => stack.append(memo.get(input.unsigned::<4>()?)?),
                SHORT_BINUNICODE => stack.append(text(py, input.counted::<1>()?)?),
                BINUNICODE => stack.append(text(py, input.counted::<4>()?)?),
                BINUNICODE8 => stack.append(text(py, input.counted::<8>()?)?),
                BININT => stack.append(i32::from_le_bytes(input.array()?)),
                BININT1 => stack.append(input.unsigned::<1>()?),
                BININT2 => stack.append(input.unsigned::<2>()?),
                BINFLOAT => stack.append(f64::from_be_bytes(input.array()?)),
                NONE => stack.append(py.None()),
                other => return Ok(other),
            }?;
        }
    }

    fn last_texts<'py>(&mut self, py: Python<'py>) -> PyResult<Option<texts::Buffers<'py>>> {
        let (data, mut position) = (self.data.as_bytes(py), self.position);
        let Some(texts) = texts::read(&mut Input { data, position: &mut position }, self.memo.filled) else {
            return Ok(None);
        };
        self.position = position;
        texts::pack(py, &texts).map(Some)
    }

    fn take<'py>(&mut self, py: Python<'py>, count: u64) -> PyResult<Bound<'py, PyBytes>> {
        let mut input = Input { data: self.data.as_bytes(py), position: &mut self.position };
        new_bytes(py, input.take(usize::try_from(count).unwrap_or(usize::MAX))?)
    }

    fn line<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let mut input = Input { data: self.data.as_bytes(py), position: &mut self.position };
        new_bytes(py, input.line()?)
    }
}

/// Python's strings may hold lone surrogates, which Rust's may not.
fn text<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Any<'py>> {
    PyString::from_bytes(py, bytes)
        .map(Bound::into_any)
        .or_else(|_| new_bytes(py, bytes)?.call_method1("decode", ("utf-8", "surrogatepass")))
}

struct Memo {
    slots: Vec<Option<Py<PyAny>>>,
    filled: usize,
    /// No pickler numbers more slots than it writes bytes.
    last_slot: usize,
}

impl Memo {
    fn put(&mut self, slot: usize, value: Any<'_>) -> PyResult<()> {
        if slot > self.last_slot {
            return Err(bad("a memo slot is out of range"));
        }
        if slot >= self.slots.len() {
            let more = slot + 1 - self.slots.len();
            memory::reserve(&mut self.slots, more)?;
            self.slots.resize_with(slot + 1, || None);
        }
        self.filled += usize::from(self.slots[slot].replace(value.unbind()).is_none());
        Ok(())
    }

    fn get(&self, slot: usize) -> PyResult<&Py<PyAny>> {
        self.slots.get(slot).and_then(Option::as_ref).ok_or_else(|| bad("a memo slot is empty"))
    }
}
