//! Datasets whose bytes are in raw files of their own.

use std::io::ErrorKind as IoKind;
use std::ops::Range;

use hyperslab_format::message::ExternalFile;
use hyperslab_storage::{Access, FileStorage, Storage};

use super::{Consumer, flat};
use crate::error::quoted;
use crate::file::raw_files::RawFiles;
use crate::select::Nest;
use crate::{Dataset, Error, Reader, Result};

/// For `len` of the dataset's bytes from `start`: each file's number, the offset in it, and which of the bytes it has.
pub(crate) fn stretches(
    files: &[ExternalFile],
    start: u64,
    len: usize,
) -> impl Iterator<Item = (usize, u64, Range<usize>)> {
    let mut file_start = 0_u64;
    files.iter().enumerate().filter_map(move |(number, file)| {
        let held = file_start..file_start.saturating_add(file.size);
        file_start = held.end;
        let shared = held.start.max(start)..held.end.min(start + len as u64);
        let offset = file.offset.saturating_add(shared.start - held.start);
        (!shared.is_empty())
            .then(|| (number, offset, (shared.start - start) as usize..(shared.end - start) as usize))
    })
}

pub(super) fn read(reader: &Reader, dataset: &Dataset, nest: &Nest, consumer: &dyn Consumer) -> Result<()> {
    let files = RawFiles::new(reader.node.file(), dataset);
    let fetch = |start, bytes: &mut [u8]| {
        for (number, offset, part) in stretches(&dataset.external, start, bytes.len()) {
            let storage = match FileStorage::open(files.path(number)?, Access::Read) {
                Err(error) if error.kind() == IoKind::NotFound => {
                    let name = quoted(&dataset.external[number].name);
                    return Err(Error::io(IoKind::NotFound, format!("the file {name} is missing")));
                }
                storage => storage?,
            };
            let count = storage.read_at(offset, &mut bytes[part.clone()])?;
            // The format says that what lies past a raw file's end is zero.
            bytes[part][count..].fill(0);
        }
        Ok(())
    };
    flat::read(&fetch, None, dataset.datatype.size, nest, consumer)
}
