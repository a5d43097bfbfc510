//! What a dataset's header says, checked so that reading can rely on it.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use hyperslab_format::message::{
    Chunking, Dataspace, Datatype, ExternalFile, FillTime, FillValue, Filter, Layout,
};
use hyperslab_format::{Address, BTreeCursor, ChunkIndex, MessageKind, ObjectHeader, Source, limits};
use once_cell::race::OnceBox;

use super::{Mappings, Pipeline, StoredChunk};
use crate::select::Grid;
use crate::{Error, Result, Snapshot};

pub struct Dataset {
    pub address: Address,
    pub datatype: Datatype,
    /// For a virtual dataset that follows growing sources, the shape that they give it.
    pub space: Dataspace,
    pub layout: Layout,
    pub filters: Vec<Filter>,
    pub fill: FillValue,
    pub external: Vec<ExternalFile>,
    pub(crate) mappings: Option<Mappings>,
    pub(crate) index: OnceBox<ChunkIndex>,
    pub(crate) table: OnceBox<Vec<StoredChunk>>,
    /// Never waited for: a read that finds it taken does without.
    pub(crate) cursor: Mutex<BTreeCursor>,
    /// A hash of the position of the last read's first chunk.
    pub(crate) last_read: AtomicU64,
}

impl Dataset {
    /// Everything but a virtual dataset's mappings, which involve other objects.
    pub(crate) fn parse(source: &dyn Source, header: &ObjectHeader) -> Result<Self> {
        let filters = header.body(source, MessageKind::FILTERS)?.map(|bytes| Filter::parse_pipeline(&bytes));
        let external = header.body(source, MessageKind::EXTERNAL_FILES)?;
        Ok(Self {
            address: header.address,
            datatype: Datatype::parse(&header.required(source, MessageKind::DATATYPE)?)?,
            space: Dataspace::parse(&header.required(source, MessageKind::DATASPACE)?, source.widths())?,
            layout: Layout::parse(&header.required(source, MessageKind::LAYOUT)?, source.widths())?,
            filters: filters.transpose()?.unwrap_or_default(),
            fill: FillValue::read(source, header)?,
            external: external
                .map(|bytes| ExternalFile::parse_list(source, &bytes))
                .transpose()?
                .unwrap_or_default(),
            mappings: None,
            index: OnceBox::new(),
            table: OnceBox::new(),
            cursor: Mutex::default(),
            last_read: AtomicU64::new(0),
        })
    }

    pub fn shape(&self) -> &[u64] {
        &self.space.shape
    }

    /// The size of all elements as stored without filters, or `u64::MAX` if it is larger.
    pub fn decoded_bytes(&self) -> u64 {
        self.space.count().saturating_mul(self.datatype.size as u64)
    }

    /// The stored bytes of an unwritten element, or `None` if they are zeros.
    pub fn fill_bytes(&self) -> Result<Option<&[u8]>> {
        // Told never to fill, libhdf5 leaves h5py's zeros in place, except in a virtual dataset.
        let is_used = self.fill.time != FillTime::Never || matches!(self.layout, Layout::Virtual(_));
        Ok(self.declared_fill()?.filter(|_| is_used))
    }

    /// The stored bytes of the fill value, whether or not it is ever used.
    pub fn declared_fill(&self) -> Result<Option<&[u8]>> {
        match self.fill.value.as_deref() {
            Some(value) if value.len() != self.datatype.size => Err(Error::damaged(format!(
                "its fill value has {} bytes and its elements have {}",
                value.len(),
                self.datatype.size
            ))),
            value => Ok(value),
        }
    }

    pub fn chunking(&self) -> Result<&Chunking> {
        match &self.layout {
            Layout::Chunked(chunking) => Ok(chunking),
            _ => Err(Error::wrong_type("the dataset is not chunked")),
        }
    }

    /// Fails unless the stored elements can be as many and as large as the type and the shape say.
    pub fn check_storage(&self, snapshot: &Snapshot) -> Result<()> {
        let needed = self.decoded_bytes();
        let held = match &self.layout {
            Layout::Compact(bytes) => bytes.len() as u64,
            Layout::Contiguous { .. } if !self.external.is_empty() => {
                self.external.iter().fold(0, |total: u64, file| total.saturating_add(file.size))
            }
            Layout::Contiguous { address: Some(address), size } => {
                snapshot.source().check_range("dataset", *address, needed)?;
                size.unwrap_or(needed)
            }
            Layout::Contiguous { address: None, size } => size.unwrap_or(needed),
            Layout::Chunked(chunking) => return self.check_chunking(chunking),
            Layout::Virtual(_) => needed,
        };
        if held < needed {
            return Err(Error::damaged(format!(
                "its shape and type need {needed} bytes, and it holds {held}"
            )));
        }
        Ok(())
    }

    fn check_chunking(&self, chunking: &Chunking) -> Result<()> {
        if chunking.shape.len() != self.shape().len() || chunking.element_size != self.datatype.size as u64 {
            return Err(Error::damaged(format!(
                "its chunks of shape {:?} and {}-byte elements do not fit its shape {:?} and {}-byte elements",
                chunking.shape,
                chunking.element_size,
                self.shape(),
                self.datatype.size
            )));
        }
        if chunking.chunk_bytes() > limits::CHUNK_BYTES {
            let limit = limits::CHUNK_BYTES >> 30;
            return Err(Error::unsupported(format!(
                "chunks of shape {:?} pass the limit of {limit} GiB",
                chunking.shape
            )));
        }
        Ok(())
    }

    /// Whether it certainly gives back what is written to it.
    pub fn is_lossless(&self) -> bool {
        !matches!(self.layout, Layout::Chunked(_)) || self.pipeline().is_lossless()
    }

    /// Empty unless the dataset is chunked.
    #[inline]
    pub(crate) fn chunk_shape(&self) -> &[u64] {
        if let Layout::Chunked(chunking) = &self.layout { &chunking.shape } else { &[] }
    }

    /// The decoded size of a chunk, or zero unless the dataset is chunked.
    #[inline]
    pub(crate) fn chunk_bytes(&self) -> usize {
        if let Layout::Chunked(chunking) = &self.layout { chunking.chunk_bytes() as usize } else { 0 }
    }

    #[inline]
    pub(crate) fn pipeline(&self) -> Pipeline<'_> {
        Pipeline { filters: &self.filters, dataset: Some((&self.datatype, self.chunk_shape())) }
    }

    pub(crate) fn grid(&self) -> Grid {
        Grid::covering(self.shape(), self.chunk_shape())
    }
}
