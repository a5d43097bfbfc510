//! Writing a dataset that is stored as one array: contiguous, compact or in external files.

use std::fs::OpenOptions;
use std::io::ErrorKind as IoKind;

use hyperslab_format::message::Layout;
use hyperslab_format::{Address, MessageKind};
use hyperslab_memory as memory;
use hyperslab_storage::{Access, FileStorage, Storage};

use super::{Editor, Elements, Writer};
use crate::error::quoted;
use crate::file::raw_files::RawFiles;
use crate::read::{byte_ranges, stretches};
use crate::runtime::buffer::Scratch;
use crate::runtime::{host, lock, pool};
use crate::select::{Nest, Piece};
use crate::{Dataset, Error, File, Result, Selection, Snapshot};

/// How much is converted or merged at a time.
const WINDOW_BYTES: usize = 1 << 20;

/// An array of bytes in some file.
trait Array {
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()>;
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()>;
}

struct Contiguous<'a>(&'a Snapshot, Address);

impl Array for Contiguous<'_> {
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.0.disk.read_exact(self.1.plus(offset as u64), bytes)
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.0.write_raw(self.1.plus(offset as u64), bytes)
    }
}

/// Raw files, which are written at once. A commit only waits until they are on the disk.
struct External<'a>(RawFiles<'a>, &'a Dataset, &'a Writer);

impl<'a> External<'a> {
    /// Fails before anything is written if one of the files is out of bounds.
    fn new(file: &'a File, dataset: &'a Dataset, writer: &'a Writer) -> Result<Self> {
        let files = RawFiles::new(file, dataset);
        (0..dataset.external.len()).try_for_each(|number| files.path(number).map(drop))?;
        Ok(Self(files, dataset, writer))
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
            lock(&self.2.raw_files).insert(self.0.path(number)?.into());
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

impl Snapshot {
    /// Runs `write` on `size` bytes of new space, which goes back if that fails.
    pub(crate) fn with_new_space(
        &self,
        size: u64,
        write: impl FnOnce(Address) -> Result<()>,
    ) -> Result<Address> {
        self.find_space(size)?;
        let address = self.reserve(size)?;
        write(address).map(|()| address).inspect_err(|_| drop(self.release(address, size)))
    }

    /// Stores whole elements in new space.
    pub(super) fn store_array(&self, elements: Elements) -> Result<Address> {
        let count = elements.bytes.len() / elements.conversion.from_size();
        let store = || {
            let size = (count * elements.conversion.to_size()) as u64;
            self.with_new_space(size, |address| {
                write(&Contiguous(self, address), &Nest::contiguous(0, count), elements)
            })
        };
        if elements.bytes.len() < WINDOW_BYTES / 16 { store() } else { host::detached(store) }
    }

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
    pub(super) fn write_flat(
        &self,
        dataset: &Dataset,
        selection: &Selection,
        elements: Elements,
    ) -> Result<()> {
        let (snapshot, whole) = (self.snapshot, Piece::whole(selection));
        let nest = whole.nest_in(dataset.shape())?;
        let covers = whole.covers(&vec![0; dataset.shape().len()], dataset.shape(), dataset.shape());
        let layout = match &dataset.layout {
            Layout::Compact(bytes) => {
                let mut bytes = bytes.to_vec();
                elements.put(&nest.runs(), &mut bytes);
                Layout::Compact(bytes.into())
            }
            _ if !dataset.external.is_empty() => {
                let files = External::new(self.node.file(), dataset, self.writer)?;
                return host::uninterrupted(|| write(&files, &nest, elements));
            }
            Layout::Contiguous { address: Some(address), .. } => {
                // One element can be larger than a window, and stopping halfway would block all commits.
                memory::ensure(dataset.datatype.size.saturating_mul(2))?;
                return self.indivisibly(|| {
                    self.writer.note_step();
                    write(&Contiguous(snapshot, *address), &nest, elements)
                });
            }
            Layout::Contiguous { address: None, .. } => {
                let size = dataset.decoded_bytes();
                let address = snapshot.with_new_space(size, |address| {
                    if !covers || elements.conversion.keeps_target() {
                        snapshot.write_fill(dataset, address)?;
                    }
                    write(&Contiguous(snapshot, address), &nest, elements)
                })?;
                Layout::Contiguous { address: Some(address), size: Some(size) }
            }
            _ => return Err(Error::wrong_type("the dataset is not stored as one array")),
        };
        snapshot.update(self.address(), |header| {
            Ok(header.replace(snapshot, MessageKind::LAYOUT, &layout.encode(snapshot.widths())?)?)
        })
    }
}
