//! Making datasets and named types.

use hyperslab_codecs::{ChunkContext, Number, NumberKind, id};
use hyperslab_format::message::{
    ByteOrder, Chunking, Class, Dataspace, Datatype, ExternalFile, FillValue, Filter, IndexKind, Layout,
};
use hyperslab_format::{
    Address, CONSTANT, Dims, HeaderOptions, MessageKind, NewMessage, ObjectHeader, ObjectKind, SHARED,
    UNSHARABLE, VirtualMapping, shared_pointer,
};
use smallvec::SmallVec;

use super::editor::Role;
use super::{Editor, Elements};
use crate::file::raw_files;
use crate::transaction::Writer;
use crate::{Error, Reader, Result, Selection, Snapshot};

/// The type of a new dataset or attribute.
#[derive(Clone, Debug)]
pub struct StoredType {
    pub datatype: Datatype,
    /// The named type of the same file that it is, if any.
    pub(super) named: Option<Address>,
}

impl From<Datatype> for StoredType {
    fn from(datatype: Datatype) -> Self {
        Self { datatype, named: None }
    }
}

impl StoredType {
    /// The type of `source`, which is shared rather than copied if it is a named type in `editor`'s file.
    pub fn of(source: &Reader, editor: &Editor) -> Result<Self> {
        let is_shared =
            source.object.kind == ObjectKind::Datatype && source.node.shares_file_with(editor.node);
        Ok(Self {
            datatype: source.object.datatype(source.snapshot)?,
            named: is_shared.then(|| source.object.address()),
        })
    }

    /// The type that an attribute has now.
    pub fn of_attribute(reader: &Reader, name: &[u8]) -> Result<Self> {
        let attribute = reader.object.attribute(reader.snapshot, name)?;
        let datatype = Datatype::parse(&attribute.datatype(reader.snapshot)?)?;
        Ok(Self { datatype, named: attribute.shared_owner(reader.snapshot.widths())? })
    }

    pub(super) fn message(&self, snapshot: &Snapshot) -> Result<Vec<u8>> {
        Ok(self
            .named
            .map_or_else(|| self.datatype.encode(), |named| Ok(shared_pointer(snapshot.widths(), named)))?)
    }
}

#[derive(Clone, Debug)]
pub enum NewLayout {
    Contiguous,
    External(Vec<ExternalFile>),
    /// The filters have the user's options as parameters, or are `complete` as another dataset stores them.
    Chunked {
        shape: Dims,
        filters: Vec<Filter>,
        complete: bool,
    },
    Virtual(Vec<VirtualMapping>),
}

#[derive(Clone, Debug)]
pub struct NewDataset {
    pub stored: StoredType,
    pub space: Dataspace,
    pub layout: NewLayout,
    pub fill: FillValue,
    pub track_order: bool,
}

impl NewDataset {
    fn check(&self) -> Result<()> {
        let Dataspace { shape, max_shape, .. } = &self.space;
        let fits = |(extent, max): (&u64, &u64)| extent <= max && i64::try_from(*extent).is_ok();
        if shape.len() != max_shape.len() || !shape.iter().zip(max_shape).all(fits) {
            return Err(Error::invalid(format!(
                "the shape {shape:?} does not fit the maximum shape {max_shape:?}"
            )));
        }
        match &self.layout {
            NewLayout::Chunked { shape: chunk, .. } => check_chunk_shape(chunk, shape),
            NewLayout::Contiguous if shape != max_shape => {
                Err(Error::invalid("only a chunked dataset can grow"))
            }
            NewLayout::Contiguous | NewLayout::External(_) if i64::try_from(self.bytes()).is_err() => {
                Err(Error::invalid(format!("no file can hold an array of shape {shape:?} without chunks")))
            }
            NewLayout::External(files) => {
                Ok(ExternalFile::check_list(files, &self.space, self.stored.datatype.size)?)
            }
            _ => Ok(()),
        }
    }

    fn bytes(&self) -> u64 {
        self.space.count().saturating_mul(self.stored.datatype.size as u64)
    }

    /// Its header, given the message of its type, whether that points to a named one, and its complete filters.
    pub(crate) fn write_header(
        &self,
        writer: &Writer,
        (datatype, is_named): (&[u8], bool),
        layout: &Layout,
        filters: &[Filter],
    ) -> Result<ObjectHeader> {
        let external = match &self.layout {
            NewLayout::External(files) => Some(ExternalFile::write_list(writer, files)?),
            _ => None,
        };
        let filters = (!filters.is_empty()).then(|| Filter::encode_pipeline(filters));
        let space = self.space.encode(writer.snapshot.widths());
        let fill = self.fill.for_type(&self.stored.datatype).encode(layout);
        let layout = layout.encode(writer.snapshot.widths())?;
        let message = |kind, flags, body| NewMessage { kind, flags, body };
        let mut messages = SmallVec::<[NewMessage; 6]>::from_iter([
            message(MessageKind::DATASPACE, 0, &space[..]),
            message(MessageKind::DATATYPE, CONSTANT | if is_named { SHARED } else { 0 }, datatype),
            message(MessageKind::FILL_VALUE, CONSTANT, &fill),
            message(MessageKind::LAYOUT, 0, &layout),
        ]);
        messages.extend(filters.as_ref().map(|body| message(MessageKind::FILTERS, CONSTANT, body)));
        messages.extend(external.as_ref().map(|body| message(MessageKind::EXTERNAL_FILES, CONSTANT, body)));
        Ok(ObjectHeader::create(
            writer,
            &messages,
            HeaderOptions { track_order: self.track_order, links: 1 },
        )?)
    }

    /// The filters with the parameters that libhdf5 and the standard plugins would store.
    pub(crate) fn complete(&self, chunk_shape: &[u64], filters: &[Filter]) -> Result<Vec<Filter>> {
        let datatype = &self.stored.datatype;
        let context = ChunkContext {
            chunk_shape,
            element_size: datatype.size,
            base_size: if let Class::Array { base, .. } = &datatype.class {
                base.size
            } else {
                datatype.size
            },
            number: number(datatype),
            fill_value: self.fill.value.as_deref(),
        };
        let complete = |filter: &Filter| {
            let params = match filter.id {
                // libhdf5 refuses to write through a required filter on such a type.
                id::FLETCHER32
                    if datatype.holds_pointers()
                        && !matches!(datatype.class, Class::Compound(_) | Class::Array { .. })
                        && !filter.optional =>
                {
                    return Err(Error::invalid(
                        "fletcher32 would not cover variable-length values, which lie outside the chunks",
                    ));
                }
                id if hyperslab_codecs::handles(id) => {
                    hyperslab_codecs::complete_params(id, &filter.params, &context)?
                }
                _ => filter.params.clone(),
            };
            Ok(Filter { params, ..filter.clone() })
        };
        filters.iter().map(complete).collect()
    }
}

pub(crate) fn check_chunk_shape(chunk: &[u64], shape: &[u64]) -> Result<()> {
    if chunk.len() != shape.len() || chunk.is_empty() || chunk.contains(&0) {
        return Err(Error::invalid(format!("chunks of shape {chunk:?} do not fit the shape {shape:?}")));
    }
    Ok(())
}

/// The layout of a new chunked dataset, with the one kind of index that we write.
pub(crate) fn empty_chunks(shape: &[u64], element_size: usize) -> Layout {
    Layout::Chunked(Chunking {
        shape: shape.into(),
        element_size: element_size as u64,
        index: IndexKind::BTree1,
        address: None,
        unfiltered_edges: false,
    })
}

fn number(datatype: &Datatype) -> Option<Number> {
    let (kind, order, bit_offset, precision) = match &datatype.class {
        Class::Integer(it) => (
            if it.signed { NumberKind::Signed } else { NumberKind::Unsigned },
            it.order,
            it.offset,
            it.precision,
        ),
        Class::Float(it) => (NumberKind::Float, it.order, it.offset, it.precision),
        _ => return None,
    };
    Some(Number { kind, big_endian: order == ByteOrder::Big, bit_offset, precision })
}

impl Writer {
    /// The header of a named type with this datatype message.
    pub(crate) fn write_type_header(&self, body: &[u8], track_order: bool) -> Result<ObjectHeader> {
        let message = NewMessage { kind: MessageKind::DATATYPE, flags: CONSTANT | UNSHARABLE, body };
        Ok(ObjectHeader::create(self, &[message], HeaderOptions { track_order, links: 1 })?)
    }
}

impl Editor<'_> {
    /// A named type with a link count of one, for [`place`](Self::place).
    pub fn new_type(&mut self, datatype: &Datatype) -> Result<Address> {
        self.txn.adopt(self.writer.write_type_header(&datatype.encode()?, false)?)
    }

    /// A dataset with a link count of one, for [`place`](Self::place). `elements` are all of its own.
    pub fn new_dataset(&mut self, new: &NewDataset, elements: Option<Elements>) -> Result<Address> {
        new.check()?;
        if new.stored.named.is_some() && self.role == Role::Unlocking {
            // Another thread could delete the type before it counts this user.
            self.role = Role::Outermost;
        }
        new.space.check_fits(self.snapshot.widths())?;
        let elements = elements.filter(|_| new.space.count() > 0);
        elements.map_or(Ok(()), |elements| {
            elements.check(new.space.count() as usize, new.stored.datatype.size)
        })?;
        let datatype = new.stored.message(self.snapshot)?;
        let (mut unwritten, mut pipeline) = (elements, Vec::new());
        let layout = match &new.layout {
            NewLayout::Contiguous => {
                let whole = unwritten.take_if(|elements| !elements.conversion.keeps_target());
                let address = whole.map(|elements| self.store_array(elements)).transpose()?;
                Layout::Contiguous { address, size: Some(new.bytes()) }
            }
            NewLayout::External(_) => Layout::Contiguous { address: None, size: Some(new.bytes()) },
            NewLayout::Chunked { shape, filters, complete } => {
                pipeline = if *complete { filters.clone() } else { new.complete(shape, filters)? };
                if !*complete {
                    self.txn.note_proven(&pipeline);
                }
                empty_chunks(shape, new.stored.datatype.size)
            }
            NewLayout::Virtual(mappings) => self.writer.virtual_layout(mappings)?,
        };
        let array = if let Layout::Contiguous { address, .. } = layout { address } else { None };
        let header = new
            .write_header(self.writer, (&datatype, new.stored.named.is_some()), &layout, &pipeline)
            .inspect_err(|_| drop(array.map(|address| self.writer.release(address, new.bytes()))))?;
        let address = self.txn.adopt(header)?;
        if let NewLayout::External(files) = &new.layout {
            raw_files::trust(self.node.file(), address, files);
        }
        new.stored.named.map_or(Ok(()), |named| self.txn.add_link_to(named))?;
        if let Some(elements) = unwritten {
            let node = self.reader()?.dereference(address)?;
            let written = self.with(&node, self.role).fill_new(elements);
            drop(node);
            if let Err(error) = written {
                // After a failed disk this fails too, and the first error is the one to tell.
                drop(self.txn.drop_link_to(address));
                return Err(error);
            }
        }
        Ok(address)
    }

    /// Writes all elements of a dataset that nobody else can reach yet, so that no hook has to follow.
    fn fill_new(&mut self, elements: Elements) -> Result<()> {
        let dataset = self.reader()?.dataset()?;
        let selection = Selection::all(dataset.shape())?;
        dataset.check_storage(self.snapshot)?;
        let ahead = self.place_ahead(&dataset, dataset.shape(), &selection, elements)?;
        self.nested().write_checked(&selection, elements, ahead)?;
        self.store_due()
    }
}
