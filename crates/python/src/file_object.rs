//! A Python file object as storage.

use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use internals::reentrant_lock::ReentrantLock;
use storage::{Medium, Process, Revision, Storage};

use crate::elements::new_bytes;
use crate::interpreter::{bytes_of, call_python};
use crate::prelude::*;

/// The most bytes passed in one call, which bounds the copy that each call needs.
const STEP: usize = 16 << 20;

pub struct FileObject {
    object: Py<PyAny>,
    /// Keeps a seek and what follows it together.
    lock: ReentrantLock,
    /// The module `os`, for a plain file. Forked processes share its position, so reads go by its descriptor.
    os: Option<Py<PyModule>>,
    medium: Medium,
    /// The process that may use it, if it reads through a position that forked children share.
    owner: Option<Process>,
}

impl FileObject {
    pub fn new(object: &Any<'_>) -> PyResult<Self> {
        let os = is_plain(object)?.then(|| object.py().import("os")).transpose()?;
        if os.is_some() {
            object.call_method0("flush")?;
        }
        let in_memory = object.get_type().is(object.py().import("io")?.getattr("BytesIO")?);
        let medium = match os {
            Some(_) => Medium::Disk,
            None if in_memory => Medium::Memory,
            None => Medium::Unknown,
        };
        let owner = (medium == Medium::Unknown && wraps_a_descriptor(object)?).then(Process::current);
        let (object, os) = (object.clone().unbind(), os.map(Bound::unbind));
        Ok(Self { object, lock: ReentrantLock::default(), os, medium, owner })
    }

    fn with<T>(&self, work: impl FnOnce(&Any<'_>) -> PyResult<T>) -> io::Result<T> {
        let locked = |py: Python<'_>| {
            if self.owner.is_some_and(|owner| !owner.is_current()) {
                let message =
                    "a forked process shares this file object's position with its parent; open it there";
                return Err(PyOSError::new_err(message));
            }
            if self.lock.is_mine() {
                return Err(PyValueError::new_err("the file cannot be used from inside its file object"));
            }
            self.lock.acquire(|| Ok(true)).raise()?;
            let result = work(self.object.bind(py));
            self.lock.release();
            result
        };
        call_python(locked).map_err(io::Error::other)
    }

    fn with_descriptor<T>(
        &self,
        os: &Py<PyModule>,
        work: impl FnOnce(&Bound<'_, PyModule>, i32) -> PyResult<T>,
    ) -> io::Result<T> {
        // Asking each time notices a file that has been closed.
        call_python(|py| work(os.bind(py), self.object.call_method0(py, intern!(py, "fileno"))?.extract(py)?))
            .map_err(io::Error::other)
    }

    /// Those fields of `os.fstat`, if it is a plain file.
    fn stat<const N: usize>(&self, fields: [&str; N]) -> Option<[i128; N]> {
        let read = |os: &Bound<'_, PyModule>, file| {
            let found = os.call_method1("fstat", (file,))?;
            fields.iter().map(|&name| found.getattr(name)?.extract()).collect::<PyResult<Vec<_>>>()
        };
        self.with_descriptor(self.os.as_ref()?, read).ok()?.try_into().ok()
    }
}

/// Whether it is what `open` or `NamedTemporaryFile` gives for an ordinary file that can be read.
fn is_plain(object: &Any<'_>) -> PyResult<bool> {
    let py = object.py();
    if object.get_type().name()? == "_TemporaryFileWrapper" {
        return is_plain(&object.getattr("file")?);
    }
    let (io, class) = (py.import(intern!(py, "io"))?, object.get_type());
    let is_buffered = class.is(io.getattr("BufferedReader")?) || class.is(io.getattr("BufferedRandom")?);
    let raw = if is_buffered { object.getattr("raw")? } else { object.clone() };
    Ok(cfg!(unix)
        && raw.get_type().is(io.getattr("FileIO")?)
        && raw.call_method0("readable")?.is_truthy()?
        && py.import("os.path")?.call_method1("isfile", (raw.call_method0("fileno")?,))?.is_truthy()?)
}

/// Whether it reads from an open file of the system's, as `gzip.open` and the members of archives do.
fn wraps_a_descriptor(object: &Any<'_>) -> PyResult<bool> {
    let is_member = ["zipfile", "tarfile"].contains(&&*object.get_type().module()?.to_cow()?);
    Ok(is_member || object.call_method0("fileno").is_ok())
}

fn seek(file: &Any<'_>, offset: u64) -> PyResult<()> {
    file.call_method1(intern!(file.py(), "seek"), (offset,)).map(drop)
}

fn size(file: &Any<'_>) -> PyResult<u64> {
    file.call_method1(intern!(file.py(), "seek"), (0, 2))?;
    file.call_method0(intern!(file.py(), "tell"))?.extract()
}

/// One read, which may be short.
fn read<'py>(file: &Any<'py>, wanted: usize) -> PyResult<Any<'py>> {
    let py = file.py();
    if let Some(read) = file.getattr_opt(intern!(py, "read"))? {
        return read.call1((wanted,));
    }
    let array = PyByteArray::new_with(py, wanted, |_| Ok(()))?;
    let count: usize = file.call_method1(intern!(py, "readinto"), (&array,))?.extract()?;
    array.resize(count.min(wanted))?;
    Ok(array.into_any())
}

/// Fills `buffer` until `read`, which is told the bytes done and those wanted, gives none.
fn fill<'py>(buffer: &mut [u8], read: impl Fn(usize, usize) -> PyResult<Any<'py>>) -> PyResult<usize> {
    let mut done = 0;
    while done < buffer.len() {
        let bytes = bytes_of(&read(done, (buffer.len() - done).min(STEP))?)?;
        let bytes = bytes.as_bytes();
        if bytes.is_empty() {
            break;
        }
        let target = buffer.get_mut(done..done + bytes.len());
        target
            .ok_or_else(|| PyOSError::new_err("the file object read more than was asked"))?
            .copy_from_slice(bytes);
        done += bytes.len();
    }
    Ok(done)
}

fn write(file: &Any<'_>, offset: u64, mut bytes: &[u8]) -> PyResult<()> {
    seek(file, offset)?;
    while !bytes.is_empty() {
        let part = &bytes[..bytes.len().min(STEP)];
        let count: Option<usize> =
            file.call_method1(intern!(file.py(), "write"), (new_bytes(file.py(), part)?,))?.extract()?;
        match count.unwrap_or(part.len()) {
            0 => return Err(PyOSError::new_err("the file object takes no more bytes")),
            count => bytes = &bytes[count.min(part.len())..],
        }
    }
    Ok(())
}

impl Storage for FileObject {
    fn size(&self) -> io::Result<u64> {
        let Some(os) = &self.os else { return self.with(size) };
        self.with_descriptor(os, |os, file| os.call_method1("fstat", (file,))?.getattr("st_size")?.extract())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        if i64::try_from(offset.saturating_add(buffer.len() as u64)).is_err() {
            return Ok(0);
        }
        let Some(os) = &self.os else {
            return self
                .with(|file| seek(file, offset).and_then(|()| fill(buffer, |_, wanted| read(file, wanted))));
        };
        self.with_descriptor(os, |os, file| {
            let pread = os.getattr(intern!(os.py(), "pread"))?;
            fill(buffer, |done, wanted| pread.call1((file, wanted, offset + done as u64)))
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

    fn medium(&self) -> Medium {
        self.medium
    }

    fn revision(&self) -> Option<Revision> {
        let [device, inode, size, modified, changed] =
            self.stat(["st_dev", "st_ino", "st_size", "st_mtime_ns", "st_ctime_ns"])?;
        Some(Revision::File {
            identity: (device as u128) << 64 | inode as u128,
            size: size as u64,
            modified,
            changed,
        })
    }

    fn modified(&self) -> Option<SystemTime> {
        let [modified] = self.stat(["st_mtime_ns"])?;
        Some(UNIX_EPOCH + Duration::from_nanos(modified.try_into().ok()?))
    }

    fn set_modified(&self, time: SystemTime) {
        let (Some(os), Ok(time)) = (&self.os, time.duration_since(UNIX_EPOCH)) else { return };
        // Only the owner may. For others the file is left unsealed, which costs time and nothing else.
        drop(self.with_descriptor(os, |os, file| {
            let times = [("ns", (time.as_nanos(), time.as_nanos()))].into_py_dict(os.py())?;
            os.call_method("utime", (file,), Some(&times)).map(drop)
        }));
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
