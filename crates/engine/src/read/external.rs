//! Datasets whose bytes are in raw files of their own.

use std::ops::Range;

use hyperslab_format::message::ExternalFile;
use hyperslab_storage::{Access, FileStorage, Storage};

use super::{Consumer, flat};
use crate::file::Relation;
use crate::select::Nest;
use crate::{Dataset, Reader, Result};

/// For `len` of the dataset's bytes from `start`: each file, the offset in it, and which of the bytes it has.
pub(crate) fn stretches(
    files: &[ExternalFile],
    start: u64,
    len: usize,
) -> impl Iterator<Item = (&ExternalFile, u64, Range<usize>)> {
    let mut file_start = 0_u64;
    files.iter().filter_map(move |file| {
        let held = file_start..file_start.saturating_add(file.size);
        file_start = held.end;
        let shared = held.start.max(start)..held.end.min(start + len as u64);
        let offset = file.offset.saturating_add(shared.start - held.start);
        (!shared.is_empty())
            .then(|| (file, offset, (shared.start - start) as usize..(shared.end - start) as usize))
    })
}

pub(super) fn read(reader: &Reader, dataset: &Dataset, nest: &Nest, consumer: &dyn Consumer) -> Result<()> {
    let fetch = |start, bytes: &mut [u8]| {
        for (file, offset, part) in stretches(&dataset.external, start, bytes.len()) {
            let open = |path: &_| Ok(FileStorage::open(path, Access::Read)?);
            let storage = reader.node.file().search(Relation::RawData, &file.name, open)?;
            let count = storage.read_at(offset, &mut bytes[part.clone()])?;
            // The format says that what lies past a raw file's end is zero.
            bytes[part][count..].fill(0);
        }
        Ok(())
    };
    flat::read(&fetch, dataset.datatype.size, nest, consumer)
}
