//! Writing a dataset that is stored as one array: contiguous, compact or in external files.

use std::fs::OpenOptions;
use std::io::ErrorKind as IoKind;
use std::path::PathBuf;
use std::sync::Mutex;

use foldhash::HashSet;
use hyperslab_format::message::Layout;
use hyperslab_format::{Address, MessageKind};
use hyperslab_memory::{self as memory, Scratch};
use hyperslab_storage::{Access, FileStorage, Storage};

use super::{Editor, Elements};
use crate::error::quoted;
use crate::file::raw_files::RawFiles;
use crate::read::{byte_ranges, stretches};
use crate::runtime::{host, lock, pool};
use crate::select::{Nest, Piece};
use crate::transaction::Writer;
use crate::{Dataset, Error, File, Result, Selection};

/// How much is converted or merged at a time.
const WINDOW_BYTES: usize = 1 << 20;

/// An array of bytes in some file.
trait Array {
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()>;
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()>;
}

struct Contiguous<'a>(&'a Writer, Address);

impl Array for Contiguous<'_> {
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.0.snapshot.disk.read_exact(self.1.plus(offset as u64), bytes)
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.0.write_raw(self.1.plus(offset as u64), bytes)
    }
}

/// Raw files, which are written at once. A commit only waits until they are on the disk.
struct External<'a>(RawFiles<'a>, &'a Dataset, Mutex<&'a mut HashSet<PathBuf>>);

impl<'a> External<'a> {
    /// Fails before anything is written if one of the files is out of bounds.
    fn new(file: &'a File, dataset: &'a Dataset, written: &'a mut HashSet<PathBuf>) -> Result<Self> {
        let files = RawFiles::new(file, dataset);
        (0..dataset.external.len()).try_for_each(|number| files.path(number).map(drop))?;
        Ok(Self(files, dataset, Mutex::new(written)))
    }

    fn open(&self, number: usize) -> Result<FileStorage> {
        let path = self.0.path(number)?;
        let opened = match OpenOptions::new().write(true).create_new(true).open(path) {
            Err(error) if error.kind() != IoKind::AlreadyExists => Err(error),
            _ => FileStorage::open(path, Access::Write),
        };
        let name = &self.1.external[number].name;
        opened.map_err(|error| Error::from(error).during(format_args!("the file {}", quoted(name))))
    }
}

impl Array for External<'_> {
    fn read(&self, start: usize, bytes: &mut [u8]) -> Result<()> {
        bytes.fill(0);
        stretches(&self.1.external, start as u64, bytes.len()).try_for_each(|(number, offset, part)| {
            Ok(self.open(number)?.read_at(offset, &mut bytes[part]).map(drop)?)
        })
    }

    fn write(&self, start: usize, bytes: &[u8]) -> Result<()> {
        stretches(&self.1.external, start as u64, bytes.len()).try_for_each(|(number, offset, part)| {
            self.open(number)?.write_at(offset, &bytes[part])?;
            lock(&self.2).insert(self.0.path(number)?.into());
            Ok(())
        })
    }
}

fn write(array: &dyn Array, nest: &Nest, elements: Elements) -> Result<()> {
    let (size, span) = (elements.conversion.to_size(), nest.span());
    if let Some(bytes) = elements.borrow(&nest.runs()) {
        return array.write(span.start * size, bytes);
    }
    let unit = (WINDOW_BYTES / size).max(1);
    let windows = nest.touched(unit);
    pool::for_each_here(windows.len(), |task| {
        let window = (windows[task] * unit).max(span.start)..((windows[task] + 1) * unit).min(span.end);
        let (runs, start) = (nest.within(window.clone()), window.start * size);
        let mut scratch = Scratch::new(window.len() * size)?;
        let ranges = byte_ranges(&runs, size);
        if runs.as_contiguous().is_none() || elements.conversion.keeps_target() {
            ranges
                .iter()
                .try_for_each(|range| array.read(start + range.start, &mut scratch[range.clone()]))?;
        }
        elements.put(&runs, &mut scratch);
        ranges.into_iter().try_for_each(|range| array.write(start + range.start, &scratch[range]))
    })
}

impl Writer {
    fn write_fill(&self, dataset: &Dataset, address: Address) -> Result<()> {
        let (size, total) = (dataset.datatype.size, dataset.decoded_bytes() as usize);
        if dataset.fill_bytes()?.is_none_or(|value| value.iter().all(|&byte| byte == 0)) {
            return self.write_zeros(address, total as u64);
        }
        let step = (WINDOW_BYTES / size).max(1) * size;
        pool::for_each_here(total.div_ceil(step), |number| {
            let mut scratch = Scratch::new(step.min(total - number * step))?;
            self.fill(dataset, &mut scratch)?;
            self.write_raw(address.plus((number * step) as u64), &scratch)
        })
    }
}

impl Editor<'_> {
    /// Stores whole elements in new space.
    pub(super) fn store_array(&mut self, elements: Elements) -> Result<Address> {
        let (writer, count) = (self.writer, elements.bytes.len() / elements.conversion.from_size());
        let size = (count * elements.conversion.to_size()) as u64;
        self.txn.find_space(size)?;
        let nest = Nest::contiguous(0, count);
        let store =
            || writer.with_new_space(size, |address| write(&Contiguous(writer, address), &nest, elements));
        if elements.bytes.len() < WINDOW_BYTES / 16 {
            store()
        } else {
            host::detached(|| self.unlocked(store))
        }
    }

    pub(super) fn write_flat(
        &mut self,
        dataset: &Dataset,
        selection: &Selection,
        elements: Elements,
    ) -> Result<()> {
        let (writer, whole) = (self.writer, Piece::whole(selection));
        let nest = whole.nest_in(dataset.shape())?;
        let covers = whole.covers(&vec![0; dataset.shape().len()], dataset.shape(), dataset.shape());
        let layout = match &dataset.layout {
            Layout::Compact(bytes) => {
                let mut bytes = bytes.to_vec();
                elements.put(&nest.runs(), &mut bytes);
                Layout::Compact(bytes.into())
            }
            _ if !dataset.external.is_empty() => {
                let files = External::new(self.node.file(), dataset, &mut self.txn.raw_files)?;
                return host::uninterrupted(|| write(&files, &nest, elements));
            }
            Layout::Contiguous { address: Some(address), .. } => {
                // One element can be larger than a window, and stopping halfway would block all commits.
                memory::ensure(dataset.datatype.size.saturating_mul(2))?;
                return self.txn.indivisibly(|_| {
                    writer.note_step();
                    write(&Contiguous(writer, *address), &nest, elements)
                });
            }
            Layout::Contiguous { address: None, .. } => {
                let size = dataset.decoded_bytes();
                self.txn.find_space(size)?;
                let address = writer.with_new_space(size, |address| {
                    if !covers || elements.conversion.keeps_target() {
                        writer.write_fill(dataset, address)?;
                    }
                    write(&Contiguous(writer, address), &nest, elements)
                })?;
                Layout::Contiguous { address: Some(address), size: Some(size) }
            }
            _ => return Err(Error::wrong_type("the dataset is not stored as one array")),
        };
        let layout = layout.encode(self.snapshot.widths())?;
        self.txn.update(dataset.address, |writer, header| {
            Ok(header.replace(writer, MessageKind::LAYOUT, &layout)?)
        })
    }
}
