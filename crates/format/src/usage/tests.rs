use super::{object_extents, unused_space};
use crate::message::{Class, Dataspace, Datatype, Layout, LinkTarget, ReferenceKind};
use crate::testing::MemorySink;
use crate::{
    Address, Attributes, HeaderOptions, Links, MessageKind, NewAttribute, NewMessage, ObjectHeader, Sequence,
    Sink, Source,
};

const OPTIONS: HeaderOptions = HeaderOptions { track_order: false, links: 1 };
const OPAQUE: Datatype = Datatype { size: 8, class: Class::Opaque { tag: Vec::new() } };
const REFERENCE: Datatype = Datatype { size: 8, class: Class::Reference(ReferenceKind::Object) };

fn dataset(sink: &MemorySink, datatype: &Datatype) -> ObjectHeader {
    let (widths, size) = (sink.superblock.widths, datatype.size as u64);
    let address = sink.allocate(size).unwrap();
    sink.write(address, &vec![0; datatype.size]).unwrap();
    let layout = Layout::Contiguous { address: Some(address), size: Some(size) }.encode(widths).unwrap();
    let bodies = [
        (MessageKind::DATASPACE, Dataspace::default().encode(widths)),
        (MessageKind::DATATYPE, datatype.encode().unwrap()),
        (MessageKind::LAYOUT, layout),
    ];
    let messages = bodies.each_ref().map(|(kind, body)| NewMessage { kind: *kind, flags: 0, body });
    ObjectHeader::create(sink, &messages, OPTIONS).unwrap()
}

fn extents(sink: &MemorySink, header: &ObjectHeader) -> Vec<(Address, u64)> {
    let mut extents = Vec::new();
    let mut keep = |address, size| {
        extents.push((address, size));
        Ok(())
    };
    object_extents(sink, header, &mut keep).unwrap();
    extents
}

/// A file with a root group and an unlinked dataset, which `edit` may change. Says whether that
/// dataset is found unused, or gives `None` if nothing is.
fn is_reclaimed(edit: impl FnOnce(&MemorySink, &mut ObjectHeader, &ObjectHeader)) -> Option<bool> {
    let mut sink = MemorySink::new();
    let (mut root, orphan) = (ObjectHeader::create_group(&sink, OPTIONS).unwrap(), dataset(&sink, &OPAQUE));
    edit(&sink, &mut root, &orphan);
    (sink.superblock.root, sink.superblock.end) = (root.address, sink.end());
    let (gaps, extents) = (unused_space(&sink).unwrap(), extents(&sink, &orphan));
    let overlaps =
        |&(at, size): &(Address, u64)| gaps.iter().any(|gap| gap.0 < at.plus(size) && at < gap.0.plus(gap.1));
    let reclaimed = extents.iter().filter(|extent| overlaps(extent)).count();
    assert!(reclaimed == 0 || reclaimed == extents.len());
    (!gaps.is_empty()).then_some(reclaimed > 0)
}

fn link(sink: &MemorySink, group: &mut ObjectHeader, target: Address) {
    assert!(Links::insert(sink, group, b"x", &LinkTarget::Hard(target)).unwrap());
}

fn attach(sink: &MemorySink, header: &mut ObjectHeader, datatype: &Datatype, value: &[u8]) {
    let (datatype, dataspace) = (&datatype.encode().unwrap(), &Dataspace::default());
    Attributes::set(
        sink,
        header,
        NewAttribute { name: b"a", datatype, shared_type: false, dataspace, value },
    )
    .unwrap();
}

#[test]
fn an_object_owns_its_header_and_its_data() {
    let sink = MemorySink::new();
    let mut header = dataset(&sink, &OPAQUE);
    attach(&sink, &mut header, &Datatype { size: 80_000, ..OPAQUE }, &[1; 80_000]);
    sink.assert_covered_by(|visit| object_extents(&sink, &header, visit));
}

#[test]
fn only_what_nothing_names_is_unused() {
    assert_eq!(is_reclaimed(|_, _, _| {}), Some(true));
    assert_eq!(is_reclaimed(|sink, root, orphan| link(sink, root, orphan.address)), Some(false));
    let kept =
        is_reclaimed(|sink, root, orphan| attach(sink, root, &REFERENCE, &orphan.address.0.to_le_bytes()));
    assert_eq!(kept, Some(false));
    let kept = is_reclaimed(|sink, root, orphan| {
        let id = crate::testing::store_in_heap(sink, &orphan.address.0.to_le_bytes()).unwrap();
        let mut value = [0; 16];
        Sequence { count: 1, id: Some(id) }.encode(sink.superblock.widths, &mut value);
        attach(sink, root, &Datatype { size: 16, class: Class::Sequence(REFERENCE.into()) }, &value);
    });
    assert_eq!(kept, Some(false));
}

#[test]
fn any_doubt_leaves_nothing_unused() {
    assert_eq!(is_reclaimed(|sink, root, _| link(sink, root, dataset(sink, &REFERENCE).address)), None);
    assert_eq!(is_reclaimed(|sink, root, _| link(sink, root, Address(100))), None);
    assert_eq!(is_reclaimed(|sink, root, _| root.replace(sink, MessageKind(0x70), &[0; 8]).unwrap()), None);
    let overlapping = is_reclaimed(|sink, root, _| {
        let layout = Layout::Contiguous { address: Some(root.address), size: Some(8) };
        let mut other = dataset(sink, &OPAQUE);
        other.replace(sink, MessageKind::LAYOUT, &layout.encode(sink.superblock.widths).unwrap()).unwrap();
        link(sink, root, other.address);
    });
    assert_eq!(overlapping, None);
}

#[test]
fn collections_are_kept_in_a_file_that_may_point_to_them() {
    let mut sink = MemorySink::new();
    let mut root = ObjectHeader::create_group(&sink, OPTIONS).unwrap();
    let lists = dataset(&sink, &Datatype { size: 16, class: Class::Sequence(OPAQUE.into()) });
    link(&sink, &mut root, lists.address);
    let before = sink.allocate(300_001).unwrap();
    crate::testing::store_in_heap(&sink, b"alive").unwrap();
    let after = sink.allocate(77).unwrap();
    (sink.superblock.root, sink.superblock.end) = (root.address, sink.end());
    assert!(unused_space(&sink).unwrap().ends_with(&[(before, 300_001), (after, 77)]));
}
