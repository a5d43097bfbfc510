//! What the encoders write, the parsers read back.

use super::*;
use crate::testing::{MemorySink, Random};
use crate::{
    Address, Bytes, Dims, Error, HeaderOptions, HeapId, MessageKind, NewMessage, ObjectHeader, Region,
    Sequence, Slab, StoredSelection, Superblock, UNLIMITED, VirtualMapping, Widths,
};

const WIDTHS: [Widths; 2] = [Widths { offset: 8, length: 8 }, Widths { offset: 4, length: 2 }];

fn random_type(random: &mut Random, depth: u64) -> Datatype {
    let order = [ByteOrder::Little, ByteOrder::Big][random.below(2) as usize];
    let integer = Integer { order, signed: false, offset: 1, precision: 9 };
    let (padding, charset) = (Padding::Spaces, Charset::Utf8);
    let (size, class) = match random.below(if depth == 0 { 8 } else { 12 }) {
        0 => (2, Class::Integer(Integer { signed: true, ..integer })),
        1 => (2, Class::Bitfield(integer)),
        2 => (4, Class::Time(order)),
        3 => (1 + random.below(300) as usize, Class::String { padding, charset }),
        4 => (3, Class::Opaque { tag: vec![b't'; random.below(20) as usize] }),
        5 => (12, Class::Reference(ReferenceKind::Region)),
        6 => (16, Class::Text { padding, charset }),
        7 => {
            let members = vec![EnumMember { name: b"one".into(), value: vec![1, 0] }];
            (2, Class::Enum { base: Datatype { size: 2, class: Class::Integer(integer) }.into(), members })
        }
        8 => (16, Class::Sequence(random_type(random, depth - 1).into())),
        9 => {
            let base = random_type(random, depth - 1);
            (base.size * 6, Class::Array { base: base.into(), shape: vec![2, 3] })
        }
        _ => {
            let (first, second) = (random_type(random, depth - 1), random_type(random, depth - 1));
            let (offset, size) = (first.size + 1, first.size + 1 + second.size);
            let field = |name: &[u8], offset, datatype| Field { name: name.into(), offset, datatype };
            (size, Class::Compound(vec![field(b"a", 0, first), field(b"b", offset, second)]))
        }
    };
    Datatype { size, class }
}

#[test]
fn random_types_round_trip() {
    let mut random = Random(1);
    for _ in 0..500 {
        let datatype = random_type(&mut random, 4);
        assert_eq!(Datatype::parse(&datatype.encode().unwrap()).unwrap(), datatype);
    }
}

#[test]
fn impossible_types_are_refused() {
    let byte = Datatype { size: 1, class: Class::Opaque { tag: Vec::new() } };
    let record = |name: &[u8], offset| {
        Class::Compound(vec![Field { name: name.into(), offset, datatype: byte.clone() }])
    };
    let array = Class::Array { base: byte.clone().into(), shape: vec![(1 << 32) + 1] };
    for class in [Class::Compound(Vec::new()), record(b"a\0b", 0), record(b"a", 256), array] {
        assert!(matches!(Datatype { size: 1, class }.encode(), Err(Error::Invalid(_))));
    }
}

#[test]
fn dataset_messages_round_trip() {
    let shape = Dims::from_slice(&[3, 4]);
    let id = Some(HeapId { collection: Address(4096), index: 7 });
    for widths in WIDTHS {
        let growing =
            Dataspace { null: false, shape: shape.clone(), max_shape: Dims::from_slice(&[UNLIMITED, 4]) };
        for space in [Dataspace::default(), Dataspace { null: true, ..Dataspace::default() }, growing] {
            assert_eq!(Dataspace::parse(&space.encode(widths), widths).unwrap(), space);
        }
        let (shape, index) = (shape.clone(), IndexKind::BTree1);
        for layout in [
            Layout::Compact(vec![1, 2, 3].into()),
            Layout::Contiguous { address: Some(Address(99)), size: Some(12) },
            Layout::Chunked(Chunking {
                shape,
                element_size: 2,
                index,
                address: None,
                unfiltered_edges: false,
            }),
            Layout::Virtual(id),
        ] {
            assert_eq!(Layout::parse(&layout.encode(widths).unwrap().into(), widths).unwrap(), layout);
        }
        for sequence in [Sequence { count: 5, id }, Sequence { count: 0, id: None }] {
            let mut bytes = [0xaa; 16];
            sequence.encode(widths, &mut bytes);
            assert_eq!(Sequence::parse(&bytes, widths).unwrap(), sequence);
        }
        let sink = MemorySink::with_widths(widths);
        let files = [ExternalFile { name: b"raw.bin".into(), offset: 5, size: UNLIMITED }];
        let message = ExternalFile::write_list(&sink, &files).unwrap();
        assert_eq!(ExternalFile::parse_list(&sink, &message).unwrap(), files);
        sink.assert_covered_by(|visit| ExternalFile::for_each_extent(&sink, &message, visit));
    }
    let filter = |id, name: &[u8]| Filter { id, optional: id > 2, name: name.into(), params: vec![4, 5, 6] };
    let filters = [filter(2, b""), filter(32001, b"blosc"), filter(32008, b"")];
    assert_eq!(Filter::parse_pipeline(&Filter::encode_pipeline(&filters)).unwrap(), filters);
}

#[test]
fn a_region_lists_its_blocks_if_they_are_few() {
    let widths = Widths::default();
    let slab = |start, stride, count, block| Slab { start, stride, count, block };
    let stored = |slabs: &[Slab]| {
        let region = Region::new(Address(96), StoredSelection::Regular(slabs.to_vec()));
        let parsed = Region::parse(&region.encode(widths), widths).unwrap();
        assert_eq!(parsed, region);
        parsed.selection
    };
    assert_eq!(
        stored(&[slab(1, 1, 5000, 1), slab(2, 4, 2, 3)]),
        StoredSelection::Blocks { rank: 2, corners: vec![1, 2, 5000, 4, 1, 6, 5000, 8] }
    );
    for kept in [slab(0, 2, 5000, 1), slab(1 << 32, 2, 2, 1), slab(0, 1, 1, UNLIMITED)] {
        assert_eq!(stored(&[kept]), StoredSelection::Regular(vec![kept]));
    }
}

#[test]
fn selections_round_trip_at_every_width() {
    let (sink, widths) = (MemorySink::new(), Widths::default());
    let mut selections = vec![StoredSelection::None, StoredSelection::All];
    for far in [9, 1 << 40] {
        selections.push(StoredSelection::Points { rank: 2, coordinates: vec![far, 1, 2, 3] });
        selections.push(StoredSelection::Blocks { rank: 1, corners: vec![0, 1, 5, far] });
        selections.push(StoredSelection::Regular(vec![Slab {
            start: far,
            stride: 3,
            count: UNLIMITED,
            block: 2,
        }]));
    }
    for selection in selections {
        let region = Region { dataset: Address(96), selection: selection.clone() };
        assert_eq!(Region::parse(&region.encode(widths), widths).unwrap(), region);
        let (file, dataset) = (b"a.h5"[..].into(), b"/x"[..].into());
        let mappings = [VirtualMapping { file, dataset, source: StoredSelection::All, target: selection }];
        let bytes = VirtualMapping::encode_all(widths, &mappings).unwrap();
        let id = crate::testing::store_in_heap(&sink, &bytes).unwrap();
        assert_eq!(VirtualMapping::read_all(&sink, id).unwrap(), mappings);
    }
}

#[test]
fn a_new_superblock_round_trips_behind_a_user_block() {
    let superblock = Superblock { root: Address(48), end: Address(999), ..Superblock::new() };
    assert_eq!(Superblock::parse(&superblock.encode(None, 512)).unwrap(), superblock);
}

#[test]
fn addresses_may_be_wider_than_8_bytes_but_lengths_may_not() {
    let parse = |offset, length| {
        let superblock = Superblock { widths: Widths { offset, length }, ..Superblock::new() };
        Superblock::parse(&superblock.encode(None, 0))
    };
    assert!(parse(16, 8).is_ok());
    assert!(matches!(parse(8, 16), Err(Error::Unsupported(_))));
}

/// Checks that `sound` is parsed, and is taken for damage with any one of `changes`, each a place and a byte.
fn assert_refuses<T>(sound: &[u8], changes: &[(usize, u8)], parse: impl Fn(&Bytes) -> crate::Result<T>) {
    assert!(parse(&sound.into()).is_ok());
    for &(at, byte) in changes {
        let mut bytes = sound.to_vec();
        bytes[at] = byte;
        assert!(matches!(parse(&bytes.into()), Err(Error::Damaged { .. })), "{byte:#x} at {at} of {sound:?}");
    }
}

#[test]
fn unknown_flags_and_classes_are_damage() {
    let widths = Widths { offset: 2, length: 2 };
    assert_refuses(&[2, 1, 0, 1, 5, 0], &[(3, 0), (3, 2), (3, 3)], |bytes| Dataspace::parse(bytes, widths));
    assert_refuses(&[1, 0, 1, b'a', 9, 0], &[(1, 0x20), (2, 0)], |bytes| Link::parse(bytes, widths));
    assert_refuses(&[0, 0, 255, 255, 255, 255], &[(1, 4)], |bytes| DenseInfo::parse_for_links(bytes, widths));
    assert_refuses(&[0, 0], &[(1, 4)], |bytes| GroupInfo::parse(bytes));
    assert_refuses(&[2, 0, 1, 0, 0, 0, 0, 0, 0], &[(1, 4)], |bytes| Attribute::parse(bytes.clone(), 0));
    assert_refuses(&[4, 2, 0, 2, 1, 5, 4, 2, 9, 0], &[(2, 4), (4, 9)], |bytes| Layout::parse(bytes, widths));
    let slab = [&[9, 0, 2, 0, 0, 0, 3, 0, 0, 0, 1, 2, 1, 0, 0, 0][..], &[1, 0].repeat(4)].concat();
    assert_refuses(&slab, &[(10, 3)], |bytes| Region::parse(bytes, widths));
    let all = [&[3, 0, 0, 0, 1][..], &[0; 11]].concat();
    assert_refuses(&[&[1, 1, 0, 4, b'x', 0][..], &all, &all].concat(), &[(3, 0x0c)], |body| {
        let sink = MemorySink::with_widths(widths);
        let bytes = crate::encoder::Encoder::new(widths).bytes(body).checksum().finish();
        VirtualMapping::read_all(&sink, crate::testing::store_in_heap(&sink, &bytes)?)
    });
    assert_refuses(&[3, 0x20, 1, 0, 0, 0, 7], &[(1, 0x60), (1, 0x30)], |body| {
        let (sink, messages) =
            (MemorySink::new(), [NewMessage { kind: MessageKind::FILL_VALUE, flags: 0, body }]);
        let options = HeaderOptions { track_order: false, links: 1 };
        FillValue::read(&sink, &ObjectHeader::create(&sink, &messages, options)?)
    });
}

#[test]
fn types_that_libhdf5_refuses_are_damage() {
    let (parse, text) = (|bytes: &Bytes| Datatype::parse(bytes), [0x13, 0, 0, 0, 1, 0, 0, 0]);
    assert_refuses(&[0x17, 0, 0, 0, 8, 0, 0, 0], &[(1, 5)], parse);
    assert_refuses(&[[0x19, 0, 0, 0, 16, 0, 0, 0], text].concat(), &[(1, 2)], parse);
    let vax = [0x31, 0x61, 31, 0, 4, 0, 0, 0, 0, 0, 32, 0, 23, 8, 0, 23, 129, 0, 0, 0];
    assert_refuses(&vax, &[(1, 0x60)], parse);
    let pair = [&[0x36, 2, 0, 0, 2, 0, 0, 0][..], b"a\0\0", &text, b"b\0\x01", &text].concat();
    assert_refuses(&pair, &[(1, 0), (19, b'a'), (21, 0)], parse);
    let shape = [1, 0, 0, 0].repeat(4);
    let early = [&[0x16, 1, 0, 0, 1, 0, 0, 0, b'a'][..], &[0; 23], &shape, &text].concat();
    assert_refuses(&early, &[(20, 5)], parse);
}

#[test]
fn lengths_that_the_file_cannot_hold_are_refused() {
    let (widths, sink) = (WIDTHS[1], MemorySink::with_widths(WIDTHS[1]));
    for (length, fits) in [(0xfffe, true), (0xffff, false), (0x1_0005, false)] {
        let space = Dataspace { null: false, shape: [1][..].into(), max_shape: [length][..].into() };
        assert_eq!(space.check_fits(widths).is_ok(), fits);
        assert_eq!(Layout::Contiguous { address: None, size: Some(length) }.encode(widths).is_ok(), fits);
        let file = ExternalFile { name: b"raw".into(), offset: length, size: UNLIMITED };
        assert_eq!(ExternalFile::write_list(&sink, &[file]).is_ok(), fits);
    }
}

#[test]
fn external_files_cannot_all_share_one_long_name() {
    let sink = MemorySink::new();
    let file = |name: Vec<u8>| ExternalFile { name, offset: 0, size: 1 };
    let files = [file(vec![b'n'; 5000]), file(b"a".into()), file(b"b".into())];
    let mut message = ExternalFile::write_list(&sink, &files).unwrap();
    assert_eq!(ExternalFile::parse_list(&sink, &message).unwrap(), files);
    message.copy_within(16..40, 40);
    assert!(matches!(ExternalFile::parse_list(&sink, &message), Err(Error::Damaged { .. })));
}
