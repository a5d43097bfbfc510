//! Writing a dataset that is stored as one array: contiguous, compact or in external files.

use std::cell::RefCell;
use std::fs::OpenOptions;
use std::io::ErrorKind as IoKind;
use std::ops::Range;

use hyperslab_format::message::Layout;
use hyperslab_format::{Address, MessageKind};
use hyperslab_memory::{self as memory, Scratch};
use hyperslab_storage::{Access, FileStorage, Storage};

use super::{Editor, Elements};
use crate::error::quoted;
use crate::file::raw_files::RawFiles;
use crate::read::{byte_ranges, stretches};
use crate::runtime::{host, pool};
use crate::select::{Nest, Piece, repeat_first};
use crate::transaction::Writer;
use crate::{Dataset, Error, Result, Selection};

/// How much is converted or merged at a time.
const WINDOW_BYTES: usize = 1 << 20;
/// How much of one repeated value is written at a time.
const REPEATED_BYTES: usize = 8 << 20;
/// From this size on, an array that is replaced whole moves to new space. In place, it would be written twice.
const SMALLEST_MOVED: u64 = 1 << 20;

/// Puts elements into an array of bytes, which `read` and `write` reach by offset.
fn put_in_array(
    nest: &Nest,
    elements: Elements,
    read: impl Fn(u64, &mut [u8]) -> Result<()>,
    write: impl Fn(u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let size = elements.conversion.to_size();
    if let Some(bytes) = elements.borrow(&nest.runs()) {
        return write((nest.span().start * size) as u64, bytes);
    }
    if elements.bytes.len() == elements.conversion.from_size()
        && nest.count() == nest.span().len()
        && nest.runs().is_one_run()
        && !elements.conversion.keeps_target()
    {
        // One value everywhere: every window has the same bytes.
        let windows = nest.windows((REPEATED_BYTES / size).max(1));
        let mut scratch = Scratch::new(windows.iter().map(Range::len).max().unwrap_or(1) * size)?;
        elements.conversion.apply(elements.bytes, &mut scratch[..size]);
        repeat_first(size, &mut scratch);
        return pool::for_each_here(windows.len(), |task| {
            write((windows[task].start * size) as u64, &scratch[..windows[task].len() * size])
        });
    }
    let windows = nest.windows((WINDOW_BYTES / size).max(1));
    pool::for_each_here(windows.len(), |task| {
        let (window, runs) = (&windows[task], nest.within(windows[task].clone()));
        let (mut scratch, ranges) = (Scratch::new(window.len() * size)?, byte_ranges(&runs, size));
        let start = |range: &Range<usize>| (window.start * size + range.start) as u64;
        if runs.as_contiguous().is_none() || elements.conversion.keeps_target() {
            ranges.iter().try_for_each(|range| read(start(range), &mut scratch[range.clone()]))?;
        }
        elements.put(&runs, &mut scratch);
        ranges.into_iter().try_for_each(|range| write(start(&range), &scratch[range]))
    })
}

impl Writer {
    fn write_array(&self, address: Address, nest: &Nest, elements: Elements) -> Result<()> {
        let read = |offset, bytes: &mut [u8]| self.snapshot.disk.read_exact(address.plus(offset), bytes);
        put_in_array(nest, elements, read, |offset, bytes| self.write_raw(address.plus(offset), bytes))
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
    /// Stores whole elements in new space.
    pub(super) fn store_array(&mut self, elements: Elements) -> Result<Address> {
        let (writer, count) = (self.writer, elements.bytes.len() / elements.conversion.from_size());
        let size = (count * elements.conversion.to_size()) as u64;
        self.txn.find_space(size)?;
        let nest = Nest::contiguous(0, count);
        let store = || writer.with_new_space(size, |address| writer.write_array(address, &nest, elements));
        if elements.bytes.len() < WINDOW_BYTES / 16 {
            store()
        } else {
            host::detached(|| self.unlocked(store))
        }
    }

    /// Raw files are written at once. A commit only waits until they are on the disk.
    fn write_external(&mut self, dataset: &Dataset, nest: &Nest, elements: Elements) -> Result<()> {
        let (files, written) =
            (RawFiles::new(self.node.file(), dataset), RefCell::new(&mut self.txn.raw_files));
        // If one of the files is out of bounds, nothing is written.
        let paths: Vec<_> =
            (0..dataset.external.len()).map(|number| files.path(number)).collect::<Result<_>>()?;
        let open = |number: usize| {
            let opened = match OpenOptions::new().write(true).create_new(true).open(paths[number]) {
                Err(error) if error.kind() != IoKind::AlreadyExists => Err(error),
                _ => FileStorage::open(paths[number], Access::Write),
            };
            let name = &dataset.external[number].name;
            opened.map_err(|error| Error::from(error).during(format_args!("the file {}", quoted(name))))
        };
        let read = |start, bytes: &mut [u8]| {
            bytes.fill(0);
            stretches(&dataset.external, start, bytes.len()).try_for_each(|(number, offset, part)| {
                Ok(open(number)?.read_at(offset, &mut bytes[part]).map(drop)?)
            })
        };
        let write = |start, bytes: &[u8]| {
            stretches(&dataset.external, start, bytes.len()).try_for_each(|(number, offset, part)| {
                open(number)?.write_at(offset, &bytes[part])?;
                written.borrow_mut().insert(paths[number].into());
                Ok(())
            })
        };
        host::uninterrupted(|| put_in_array(nest, elements, read, write))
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
        let (replaces, size) = (covers && !elements.conversion.keeps_target(), dataset.decoded_bytes());
        let mut replaced = None;
        let layout = match &dataset.layout {
            Layout::Compact(bytes) => {
                let mut bytes = bytes.to_vec();
                elements.put(&nest.runs(), &mut bytes);
                Layout::Compact(bytes.into())
            }
            _ if !dataset.external.is_empty() => return self.write_external(dataset, &nest, elements),
            Layout::Contiguous { address: Some(old), size: stored_size }
                if replaces
                    && size >= SMALLEST_MOVED
                    && stored_size.is_none_or(|stored| stored == size)
                    && writer.is_committed(*old)
                    && !self.snapshot.is_swmr() =>
            {
                replaced = Some(*old);
                self.write_to_new_space(dataset, &nest, elements, replaces)?
            }
            Layout::Contiguous { address: Some(address), .. } => {
                // One element can be larger than a window, and stopping halfway would block all commits.
                memory::ensure(dataset.datatype.size.saturating_mul(2))?;
                return self.txn.indivisibly(|_| {
                    writer.steps.add(1);
                    writer.write_array(*address, &nest, elements)
                });
            }
            Layout::Contiguous { address: None, .. } => {
                self.write_to_new_space(dataset, &nest, elements, replaces)?
            }
            _ => return Err(Error::wrong_type("the dataset is not stored as one array")),
        };
        let layout = layout.encode(self.snapshot.widths())?;
        self.txn.update(dataset.address, |writer, header| {
            header.replace(writer, MessageKind::LAYOUT, &layout)?;
            replaced.map_or(Ok(()), |old| writer.release(old, size))
        })
    }

    fn write_to_new_space(
        &mut self,
        dataset: &Dataset,
        nest: &Nest,
        elements: Elements,
        is_whole: bool,
    ) -> Result<Layout> {
        let (writer, size) = (self.writer, dataset.decoded_bytes());
        self.txn.find_space(size)?;
        let address = writer.with_new_space(size, |address| {
            if !is_whole {
                writer.write_fill(dataset, address)?;
            }
            writer.write_array(address, nest, elements)
        })?;
        Ok(Layout::Contiguous { address: Some(address), size: Some(size) })
    }
}
