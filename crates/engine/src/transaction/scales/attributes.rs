//! Reading and writing the attributes of scales and their users.

use hyperslab_convert::{Conversion, Loss, integer};
use hyperslab_format::message::{Attribute, ByteOrder, Class, Dataspace, Datatype, Field, ReferenceKind};
use hyperslab_format::{Address, Attributes, NewAttribute, Sequence, Widths};

use crate::transaction::{WriteTxn, skip_damage};
use crate::{Error, Object, Result, Snapshot};

/// The attribute in which a dimension scale lists its users. It keeps none of them alive.
pub const SCALE_USERS: &[u8] = b"REFERENCE_LIST";
pub const SCALE_NUMBER: &[u8] = b"_Netcdf4Dimid";
pub const AXIS_SCALES: &[u8] = b"DIMENSION_LIST";
pub const AXIS_NUMBERS: &[u8] = b"_Netcdf4Coordinates";

const REFERENCE: Class = Class::Reference(ReferenceKind::Object);
const MOST_AXES: u64 = 32;

/// A dataset and one of its axes.
pub type Use = (Address, u32);

fn int32() -> Datatype {
    integer(4, true, ByteOrder::Little)
}

fn row(length: usize) -> Dataspace {
    let shape = [length as u64];
    Dataspace { null: false, shape: shape[..].into(), max_shape: shape[..].into() }
}

fn convert(from: &Datatype, to: &Datatype, elements: &[u8]) -> Result<Vec<u8>> {
    let mut converted = vec![0; elements.len() / from.size * to.size];
    Conversion::between(from, to, Loss::Allow)?.apply(elements, &mut converted);
    Ok(converted)
}

/// What a reference of the old kind or of HDF5 1.12's points to, if that is an object of this file.
fn target(class: &Class, reference: &[u8], widths: Widths) -> Result<Option<Address>> {
    match (class, reference) {
        (&REFERENCE, address) | (_, [2, 0, _, address @ ..]) => {
            Ok(Address::parse_reference(address, widths)?)
        }
        _ => Ok(None),
    }
}

/// Deleting and copying take lists of HDF5 1.12's references for ordinary attributes, and so keep their type.
fn is_any_reference(class: &Class) -> bool {
    matches!(class, Class::Reference(ReferenceKind::Object | ReferenceKind::Revised(_)))
}

/// A scale's list of users. It keeps its stored type, which libhdf5 reads without converting it.
pub struct Users {
    datatype: Datatype,
    dataset: Field,
    axis: Field,
    widths: Widths,
    pub entries: Vec<u8>,
}

impl Users {
    /// An empty list of libhdf5's type.
    pub fn new(widths: Widths) -> Self {
        let reference = Datatype { size: widths.offset, class: REFERENCE };
        let dataset = Field { name: b"dataset".into(), offset: 0, datatype: reference };
        let datatype = integer(4, false, ByteOrder::Little);
        let axis = Field { name: b"dimension".into(), offset: widths.offset, datatype };
        let datatype =
            Datatype { size: widths.offset + 8, class: Class::Compound(vec![dataset.clone(), axis.clone()]) };
        Self { datatype, dataset, axis, widths, entries: Vec::new() }
    }

    pub fn parse(snapshot: &Snapshot, attribute: &Attribute) -> Result<Option<Self>> {
        Ok(Self::parse_any(snapshot, attribute)?.filter(|users| users.dataset.datatype.class == REFERENCE))
    }

    /// Like [`parse`](Self::parse), with references of any kind. The list is only for reading its [`uses`](Self::uses).
    pub fn parse_any(snapshot: &Snapshot, attribute: &Attribute) -> Result<Option<Self>> {
        let (datatype, space, value) = snapshot.attribute_value(attribute)?;
        let Class::Compound(fields) = &datatype.class else { return Ok(None) };
        let ([dataset, axis], [_]) = (&fields[..], &space.shape[..]) else { return Ok(None) };
        if !is_any_reference(&dataset.datatype.class) || !matches!(axis.datatype.class, Class::Integer(_)) {
            return Ok(None);
        }
        let (dataset, axis) = (dataset.clone(), axis.clone());
        Ok(Some(Self { datatype, dataset, axis, widths: snapshot.widths(), entries: value.to_vec() }))
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len() / self.datatype.size
    }

    fn user(&self, entry: &[u8]) -> Option<Address> {
        let Field { offset, datatype, .. } = &self.dataset;
        target(&datatype.class, &entry[*offset..][..datatype.size], self.widths).ok().flatten()
    }

    pub fn uses(&self) -> Result<Vec<Use>> {
        let (Field { offset, datatype, .. }, mut uses) = (&self.axis, Vec::new());
        let conversion = Conversion::between(datatype, &int32(), Loss::Allow)?;
        for entry in self.entries.chunks_exact(self.datatype.size) {
            let mut axis = [0; 4];
            conversion.apply(&entry[*offset..][..datatype.size], &mut axis);
            uses.extend(self.user(entry).map(|user| (user, u32::from_le_bytes(axis))));
        }
        Ok(uses)
    }

    pub fn datasets(&self) -> impl Iterator<Item = Address> {
        self.entries.chunks_exact(self.datatype.size).filter_map(|entry| self.user(entry))
    }

    /// Keeps the uses by some datasets, and returns whether any other has gone.
    pub fn retain(&mut self, keep: impl Fn(Address) -> bool) -> bool {
        let entries = self.entries.chunks_exact(self.datatype.size);
        let kept: Vec<_> = entries.filter(|entry| self.user(entry).is_some_and(&keep)).collect();
        let has_shrunk = kept.len() < self.len();
        self.entries = kept.concat();
        has_shrunk
    }

    pub fn push(&mut self, (dataset, axis): Use) -> Result<()> {
        let mut entry = vec![0; self.datatype.size];
        dataset.encode_reference(&mut entry[self.dataset.offset..][..self.dataset.datatype.size]);
        let axis = convert(&int32(), &self.axis.datatype, &axis.to_le_bytes())?;
        entry[self.axis.offset..][..axis.len()].copy_from_slice(&axis);
        self.entries.extend(entry);
        Ok(())
    }

    pub fn space(&self) -> Dataspace {
        row(self.len())
    }
}

impl Snapshot {
    /// What `parse` makes of an object's attribute, unless that is absent or damaged.
    pub(crate) fn parsed<T>(
        &self,
        object: &Object,
        name: &[u8],
        parse: impl FnOnce(&Self, &Attribute) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let read = || object.find_attribute(self, name)?.map_or(Ok(None), |found| parse(self, &found));
        Ok(skip_damage(read())?.flatten())
    }

    pub(crate) fn is_scale(&self, object: &Object) -> Result<bool> {
        let says_so = |snapshot: &Self, class: &Attribute| {
            Ok(snapshot.attribute_value(class)?.2.starts_with(b"DIMENSION_SCALE").then_some(()))
        };
        Ok(self.parsed(object, b"CLASS", says_so)?.is_some())
    }

    /// The scales of each axis, without null references.
    pub(crate) fn axis_scales(&self, attribute: &Attribute) -> Result<Option<Vec<Vec<Address>>>> {
        self.listed_scales(attribute, |class| *class == REFERENCE)
    }

    /// The scales of each axis, from references of any kind.
    pub fn any_axis_scales(&self, attribute: &Attribute) -> Result<Option<Vec<Vec<Address>>>> {
        self.listed_scales(attribute, is_any_reference)
    }

    fn listed_scales(
        &self,
        attribute: &Attribute,
        accepts: fn(&Class) -> bool,
    ) -> Result<Option<Vec<Vec<Address>>>> {
        let (datatype, space, value) = self.attribute_value(attribute)?;
        let Class::Sequence(item) = &datatype.class else { return Ok(None) };
        if !accepts(&item.class) || !matches!(space.shape[..], [..=MOST_AXES]) {
            return Ok(None);
        }
        let scales = |element| {
            let Sequence { count, id: Some(id) } = Sequence::parse(element, self.widths())? else {
                return Ok(Vec::new());
            };
            let collection = self.own_collection(id.collection)?;
            let stored = collection.object(id.index)?.get(..(count as usize).saturating_mul(item.size));
            let references = stored.ok_or_else(|| Error::damaged("a list of scales is cut short"))?;
            let parse = |reference| target(&item.class, reference, self.widths()).transpose();
            references.chunks_exact(item.size).filter_map(parse).collect()
        };
        value.chunks_exact(datatype.size).map(scales).collect::<Result<_>>().map(Some)
    }

    pub(crate) fn dimension_numbers(&self, attribute: &Attribute) -> Result<Option<Vec<i32>>> {
        let (datatype, space, value) = self.attribute_value(attribute)?;
        if !matches!(datatype.class, Class::Integer(_)) || !(1..=MOST_AXES).contains(&space.count()) {
            return Ok(None);
        }
        let numbers = convert(&datatype, &int32(), &value)?;
        Ok(Some(numbers.as_chunks().0.iter().copied().map(i32::from_le_bytes).collect()))
    }
}

impl WriteTxn {
    /// Like libhdf5, this keeps no list that is empty.
    pub fn set_users(&mut self, scale: Address, users: &Users) -> Result<()> {
        match users.len() {
            0 => self.discard_attribute(scale, SCALE_USERS),
            _ => self.put_attribute(scale, SCALE_USERS, &users.datatype, &users.space(), &users.entries),
        }
    }

    pub fn set_axis_scales(&mut self, user: Address, axes: &[Vec<Address>]) -> Result<()> {
        if axes.iter().all(Vec::is_empty) {
            return self.discard_attribute(user, AXIS_SCALES);
        }
        let widths = self.snapshot().widths();
        let reference = Datatype { size: widths.offset, class: REFERENCE };
        let datatype = Datatype { size: widths.offset + 8, class: Class::Sequence(reference.into()) };
        let mut value = vec![0; axes.len() * datatype.size];
        for (scales, element) in axes.iter().zip(value.chunks_exact_mut(datatype.size)) {
            let mut references = vec![0; scales.len() * widths.offset];
            for (scale, reference) in scales.iter().zip(references.chunks_exact_mut(widths.offset)) {
                scale.encode_reference(reference);
            }
            let store = || self.indivisibly(|txn| txn.writer.store_in_heap(&references));
            let id = (!scales.is_empty()).then(store).transpose()?;
            Sequence { count: scales.len() as u32, id }.encode(widths, element);
        }
        self.put_attribute(user, AXIS_SCALES, &datatype, &row(axes.len()), &value)
    }

    pub(crate) fn set_scale_number(&mut self, scale: Address, number: i32) -> Result<()> {
        self.put_attribute(scale, SCALE_NUMBER, &int32(), &Dataspace::default(), &number.to_le_bytes())
    }

    pub(crate) fn set_axis_numbers(&mut self, user: Address, numbers: &[i32]) -> Result<()> {
        let value: Vec<u8> = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
        self.put_attribute(user, AXIS_NUMBERS, &int32(), &row(numbers.len()), &value)
    }

    fn put_attribute(
        &mut self,
        object: Address,
        name: &[u8],
        datatype: &Datatype,
        dataspace: &Dataspace,
        value: &[u8],
    ) -> Result<()> {
        let new = NewAttribute { name, datatype: &datatype.encode()?, shared_type: false, dataspace, value };
        let replaced = self.update(object, |writer, header| Ok(Attributes::set(writer, header, new)?))?;
        replaced.map_or(Ok(()), |replaced| self.release_attribute(&replaced))
    }

    pub(crate) fn discard_attribute(&mut self, object: Address, name: &[u8]) -> Result<()> {
        let removed = self.update(object, |writer, header| Ok(Attributes::remove(writer, header, name)?))?;
        removed.map_or(Ok(()), |removed| self.release_attribute(&removed))
    }
}
