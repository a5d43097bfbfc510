//! The external data files message (section IV.A.2.h).
//!
//! ```text
//! version(1) reserved(3) slots(2) used(2) local heap address, then for each: name offset, offset, size
//! ```

use super::Dataspace;
use crate::cursor::Cursor;
use crate::encoder::Encoder;
use crate::heap::LocalHeap;
use crate::source::WalkBudget;
use crate::{Error, Result, Sink, Source, UNLIMITED, VisitExtent};

const STRUCTURE: &str = "external file list";

/// A stretch of a raw file. A dataset's bytes are its stretches, one after another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ExternalFile {
    pub name: Vec<u8>,
    pub offset: u64,
    /// A count of bytes, or [`UNLIMITED`](crate::UNLIMITED).
    pub size: u64,
}

/// The number of files, the heap of their names, and a cursor at the first.
fn open<'a>(source: &dyn Source, bytes: &'a [u8]) -> Result<(u16, LocalHeap, Cursor<'a>)> {
    let mut cursor = Cursor::new(STRUCTURE, bytes, source.widths());
    cursor.version(1..=1)?;
    cursor.skip(5)?;
    Ok((cursor.u16()?, LocalHeap::read(source, cursor.address()?)?, cursor))
}

impl ExternalFile {
    pub(crate) fn for_each_extent(source: &dyn Source, bytes: &[u8], visit: &mut VisitExtent) -> Result<()> {
        open(source, bytes)?.1.for_each_extent(source, visit)
    }

    pub fn parse_list(source: &dyn Source, bytes: &[u8]) -> Result<Vec<Self>> {
        let (used, heap, mut cursor) = open(source, bytes)?;
        let mut budget = WalkBudget::new(STRUCTURE, source);
        let parse = |_| {
            let name = heap.string(source, cursor.length()?)?.to_vec();
            budget.spend(heap.address, name.len() as u64)?;
            Ok(Self { name, offset: cursor.length()?, size: cursor.extent(source.widths().length)? })
        };
        (0..used).map(parse).collect()
    }

    /// Fails unless libhdf5 would take these files for a new dataset with elements of `size` bytes.
    pub fn check_list(files: &[Self], space: &Dataspace, size: usize) -> Result<()> {
        let refuse = |cause: &str| Err(Error::Invalid(cause.into()));
        let is_endless = files.last().is_some_and(|file| file.size == UNLIMITED);
        let mut bounded = files[..files.len() - usize::from(is_endless)].iter();
        let held = bounded.try_fold(0_u64, |sum, file| sum.checked_add(file.size));
        let Some(held) = held.filter(|&held| held != UNLIMITED) else {
            return refuse("only the last external file can be unlimited, or bring their sizes to 2^64");
        };
        let needed = Dataspace { shape: space.max_shape.clone(), ..space.clone() }.count();
        let needed = needed.saturating_mul(size as u64);
        if files.iter().any(|file| i64::try_from(file.offset).is_err()) {
            refuse("an external file's offset must be below 2^63")
        } else if space.shape.get(1..) != space.max_shape.get(1..) {
            refuse("with external storage only the first axis can grow")
        } else if !is_endless && held < needed {
            refuse(&format!("the external files hold {held} bytes, less than the largest shape needs"))
        } else {
            Ok(())
        }
    }

    /// Stores the names in a new heap, and returns the message.
    pub fn write_list(sink: &dyn Sink, files: &[Self]) -> Result<Vec<u8>> {
        let count = u16::try_from(files.len()).ok().filter(|&count| count > 0);
        let count = count
            .ok_or_else(|| Error::Invalid(format!("a dataset cannot have {} external files", files.len())))?;
        let widths = sink.superblock().widths;
        widths.check_lengths(files.iter().flat_map(|file| [file.offset, file.size]))?;
        let (heap, names) = LocalHeap::create(sink, files.iter().map(|file| &file.name[..]))?;
        let mut encoder = Encoder::new(widths);
        encoder.u8(1).zeros(3).u16(count).u16(count).address(heap);
        for (file, name) in files.iter().zip(names) {
            encoder.length(name).length(file.offset).length(file.size);
        }
        Ok(encoder.finish())
    }
}
