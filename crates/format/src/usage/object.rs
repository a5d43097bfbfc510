//! The space that one object owns.

use crate::message::{Dataspace, Datatype, ExternalFile, Layout};
use crate::{
    Attributes, ChunkIndex, Links, MessageKind, ObjectHeader, ObjectKind, Result, Source, VisitExtent,
};

/// Visits everything that deleting this object frees. Its objects in the global heap are not among it.
/// The structures are still being read meanwhile, so collect the extents before freeing any.
pub fn object_extents(source: &dyn Source, header: &ObjectHeader, visit: &mut VisitExtent) -> Result<()> {
    let visit: &mut VisitExtent = &mut |address, size| {
        source.check_range("object", address, size)?;
        if size == 0 { Ok(()) } else { visit(address, size) }
    };
    match header.kind()? {
        ObjectKind::Group => Links::open(source, header)?.for_each_extent(source, visit)?,
        ObjectKind::Dataset => data_extents(source, header, visit)?,
        ObjectKind::Datatype => {}
    }
    Attributes::open(source, header)?.for_each_extent(source, visit)?;
    header.for_each_extent(visit)
}

fn data_extents(source: &dyn Source, header: &ObjectHeader, visit: &mut VisitExtent) -> Result<()> {
    if let Some(message) = header.body(source, MessageKind::EXTERNAL_FILES)? {
        ExternalFile::for_each_extent(source, &message, visit)?;
    }
    let space = || Dataspace::parse(&header.required(source, MessageKind::DATASPACE)?, source.widths());
    match Layout::parse(&header.required(source, MessageKind::LAYOUT)?, source.widths())? {
        Layout::Contiguous { address: Some(address), size: Some(size) } => visit(address, size),
        Layout::Contiguous { address: Some(address), size: None } => {
            let datatype = Datatype::parse(&header.required(source, MessageKind::DATATYPE)?)?;
            visit(address, space()?.count().saturating_mul(datatype.size as u64))
        }
        Layout::Chunked(chunking) => {
            let index = ChunkIndex::open(source, &chunking, &space()?)?;
            index.for_each(source, &mut |_, chunk| visit(chunk.address, chunk.size))?;
            index.for_each_extent(source, visit)
        }
        Layout::Contiguous { address: None, .. } | Layout::Compact(_) | Layout::Virtual(_) => Ok(()),
    }
}
