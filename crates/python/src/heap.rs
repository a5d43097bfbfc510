//! A file's global heap, as the element conversions need it.

use std::cell::RefCell;
use std::sync::Arc;

use hyperslab::internals::engine::{Editor, Error, Reader};
use hyperslab::internals::format;
use hyperslab::internals::format::{Address, Collection, HeapId, Widths};
use pyo3::prelude::*;

use crate::elements::Heap;
use crate::errors::{Pass, passing};

impl Heap for Reader<'_> {
    fn widths(&self) -> Widths {
        self.snapshot.widths()
    }

    fn collection(&self, address: Address) -> PyResult<Arc<Collection>> {
        Reader::collection(self, address).pass()
    }

    fn store(&self, _: &[u8]) -> PyResult<HeapId> {
        Err(Error::invalid("a read cannot store values")).pass()
    }

    fn damaged(&self, error: format::Error) -> PyErr {
        passing(error.into())
    }
}

impl Heap for RefCell<&mut Editor<'_>> {
    fn widths(&self) -> Widths {
        self.borrow().snapshot.widths()
    }

    fn collection(&self, address: Address) -> PyResult<Arc<Collection>> {
        self.borrow().reader().and_then(|reader| reader.collection(address)).pass()
    }

    fn store(&self, bytes: &[u8]) -> PyResult<HeapId> {
        self.borrow_mut().store_in_heap(bytes).pass()
    }

    fn damaged(&self, error: format::Error) -> PyErr {
        passing(error.into())
    }
}
