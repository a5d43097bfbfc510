//! A Python file object as storage.

use std::io;
use std::sync::{Mutex, PoisonError};

use hyperslab_engine::runtime::host;
use hyperslab_storage::Storage;
use pyo3::exceptions::PyOSError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};

use crate::host::{bytes_of, call_python};

/// The most bytes passed in one call, which bounds the copy that each call needs.
const STEP: usize = 16 << 20;

pub struct FileObject {
    object: Py<PyAny>,
    /// Keeps a seek and what follows it together. It is only ever waited for without Python's lock.
    turn: Mutex<()>,
}

impl FileObject {
    pub fn new(object: Py<PyAny>) -> Self {
        Self { object, turn: Mutex::new(()) }
    }

    fn with<T: Send>(&self, work: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T> + Send) -> io::Result<T> {
        host::detached(|| {
            let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
            call_python(|py| work(self.object.bind(py))).map_err(io::Error::other)
        })
    }
}

fn seek(file: &Bound<'_, PyAny>, offset: u64) -> PyResult<()> {
    file.call_method1(intern!(file.py(), "seek"), (offset,)).map(drop)
}

fn size(file: &Bound<'_, PyAny>) -> PyResult<u64> {
    file.call_method1(intern!(file.py(), "seek"), (0, 2))?;
    file.call_method0(intern!(file.py(), "tell"))?.extract()
}

/// One read, which may be short.
fn read(file: &Bound<'_, PyAny>, buffer: &mut [u8]) -> PyResult<usize> {
    let (py, wanted) = (file.py(), buffer.len().min(STEP));
    let bytes = match file.getattr_opt(intern!(py, "read"))? {
        Some(read) => bytes_of(&read.call1((wanted,))?)?,
        None => {
            let array = PyByteArray::new_with(py, wanted, |_| Ok(()))?;
            let count: usize = file.call_method1(intern!(py, "readinto"), (&array,))?.extract()?;
            array.resize(count.min(wanted))?;
            bytes_of(&array)?
        }
    };
    let target = buffer.get_mut(..bytes.as_bytes().len());
    target
        .ok_or_else(|| PyOSError::new_err("the file object read more than was asked"))?
        .copy_from_slice(bytes.as_bytes());
    Ok(bytes.as_bytes().len())
}

fn write(file: &Bound<'_, PyAny>, offset: u64, mut bytes: &[u8]) -> PyResult<()> {
    seek(file, offset)?;
    while !bytes.is_empty() {
        let part = &bytes[..bytes.len().min(STEP)];
        let count: Option<usize> =
            file.call_method1(intern!(file.py(), "write"), (PyBytes::new(file.py(), part),))?.extract()?;
        match count.unwrap_or(part.len()) {
            0 => return Err(PyOSError::new_err("the file object takes no more bytes")),
            count => bytes = &bytes[count.min(part.len())..],
        }
    }
    Ok(())
}

impl Storage for FileObject {
    fn size(&self) -> io::Result<u64> {
        self.with(size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        if i64::try_from(offset).is_err() {
            return Ok(0);
        }
        self.with(|file| {
            seek(file, offset)?;
            let mut done = 0;
            while done < buffer.len() {
                match read(file, &mut buffer[done..])? {
                    0 => break,
                    count => done += count,
                }
            }
            Ok(done)
        })
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        // A buffered object passes a write on at the next seek, and so keeps their order. This one passes the last.
        self.with(|file| write(file, offset, bytes).and_then(|()| size(file).map(drop)))
    }

    fn set_size(&self, new: u64) -> io::Result<()> {
        // `BytesIO.truncate` never extends.
        self.with(|file| match size(file)? < new {
            true => write(file, new - 1, &[0]),
            false => file.call_method1("truncate", (new,)).map(drop),
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.with(|file| {
            file.call_method0("flush")?;
            match file.call_method0("fileno") {
                Ok(descriptor) => file.py().import("os")?.call_method1("fsync", (descriptor,)).map(drop),
                Err(_) => Ok(()),
            }
        })
    }
}
