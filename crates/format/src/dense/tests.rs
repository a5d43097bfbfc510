//! Random edits of links and attributes, against maps.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::{Contents, Dense};
use crate::message::{Dataspace, DenseInfo, Link, LinkTarget};
use crate::testing::{MemorySink, Random};
use crate::{
    Address, Attributes, Error, HeaderOptions, Links, Message, MessageKind, NewAttribute, ObjectHeader, Sink,
    Widths,
};

const WIDTHS: [Widths; 3] =
    [Widths { offset: 8, length: 8 }, Widths { offset: 4, length: 4 }, Widths { offset: 4, length: 8 }];

fn new_group(sink: &MemorySink, track_order: bool) -> ObjectHeader {
    ObjectHeader::create_group(sink, HeaderOptions { track_order, links: 1 }).unwrap()
}

/// A version 1 header with three links to it and the least room that libhdf5 gives.
fn old_header(sink: &MemorySink) -> ObjectHeader {
    let mut bytes = [0; 40];
    (bytes[0], bytes[2], bytes[4], bytes[8], bytes[18]) = (1, 1, 3, 24, 16);
    let address = sink.allocate(40).unwrap();
    sink.write(address, &bytes).unwrap();
    ObjectHeader::read(sink, address).unwrap()
}

fn set(sink: &MemorySink, header: &mut ObjectHeader, name: &[u8], value: &[u8]) -> crate::Result<bool> {
    let dataspace = &Dataspace::default();
    let new = NewAttribute { name, datatype: b"type", shared_type: false, dataspace, value };
    Attributes::set(sink, header, new).map(|replaced| replaced.is_some())
}

/// The header as stored, once it is known to account for all the space in use.
fn reread(sink: &MemorySink, header: &ObjectHeader) -> ObjectHeader {
    let header = ObjectHeader::read(sink, header.address).unwrap();
    sink.assert_covered_by(|visit| {
        header.for_each_extent(visit)?;
        if header.kind().is_ok() {
            Links::open(sink, &header)?.for_each_extent(sink, visit)?;
        }
        Attributes::open(sink, &header)?.for_each_extent(sink, visit)
    });
    header
}

#[test]
fn links_follow_a_map() {
    for (seed, names) in [5, 14, 200, 6000, 3000, 1500].into_iter().enumerate() {
        let (sink, tracked) = (MemorySink::with_widths(WIDTHS[seed % 3]), seed % 2 == 1);
        let (mut header, mut random, mut model) =
            (new_group(&sink, tracked), Random(seed as u64), BTreeMap::new());
        let mut clock = 0;
        for insertions in [9, 5, 1, 0, 8] {
            for _ in 0..names.max(60) {
                let key = random.below(names);
                let name = format!(
                    "é{key}{}",
                    "x".repeat([70_000, 600, 300].get(key as usize % 400).map_or(0, |n| *n))
                )
                .into_bytes();
                if random.below(10) >= insertions {
                    let removed = Links::remove(&sink, &mut header, &name).unwrap();
                    assert_eq!(
                        removed.map(|link| link.target),
                        model.remove(&name).map(|(target, _)| target)
                    );
                    continue;
                }
                let target = match random.below(3) {
                    0 => LinkTarget::Hard(Address(clock)),
                    1 => LinkTarget::Soft(vec![b's'; 1 + random.below(60) as usize]),
                    _ => LinkTarget::External { file: b"file"[..].into(), path: b"/path"[..].into() },
                };
                assert_eq!(
                    Links::insert(&sink, &mut header, &name, &target).unwrap(),
                    !model.contains_key(&name)
                );
                model.entry(name).or_insert((target, clock));
                clock += 1;
            }
            let links = Links::open(&sink, &reread(&sink, &header)).unwrap();
            let mut listed = links.list(&sink).unwrap();
            assert_eq!(links.count(&sink).unwrap(), model.len() as u64);
            assert!(
                listed
                    .iter()
                    .map(|link| (&link.name[..], &link.target))
                    .eq(model.iter().map(|(name, (target, _))| (&name[..], target)))
            );
            listed.sort_by_key(|link| link.creation_order);
            assert!(!tracked || listed.is_sorted_by_key(|link| model[&link.name[..]].1));
            for link in listed {
                assert_eq!(links.find(&sink, &link.name).unwrap(), Some(link));
            }
        }
    }
}

#[test]
fn attributes_follow_a_map() {
    for (seed, names) in [4, 6, 30, 12, 12, 150, 900, 900, 5].into_iter().enumerate() {
        let (sink, tracked) = (MemorySink::with_widths(WIDTHS[seed / 3]), seed % 3 == 1);
        let mut header = if seed % 3 == 2 { old_header(&sink) } else { new_group(&sink, tracked) };
        let (mut random, mut model) = (Random(seed as u64), Vec::<(Vec<u8>, Vec<u8>)>::new());
        for insertions in [9, 5, 1, 0, 8] {
            for _ in 0..names.max(60) {
                let name = random.below(names).to_string().into_bytes();
                let known = model.iter().position(|(other, _)| *other == name);
                if random.below(10) >= insertions {
                    let removed = Attributes::remove(&sink, &mut header, &name).unwrap();
                    assert_eq!(
                        removed.map(|old| old.name().to_vec()),
                        known.map(|index| model.remove(index).0)
                    );
                    continue;
                }
                let most = [200_000, 3000, 3000, 900, 900].get(random.below(50) as usize).map_or(40, |n| *n);
                let value = vec![random.below(256) as u8; random.below(most) as usize];
                assert_eq!(set(&sink, &mut header, &name, &value).unwrap(), known.is_some());
                match known {
                    Some(index) => model[index].1 = value,
                    None => model.push((name, value)),
                }
            }
            let stored = reread(&sink, &header);
            assert_eq!(stored.link_count(), if seed % 3 == 2 { 3 } else { 1 });
            let listed = Attributes::open(&sink, &stored).unwrap().list(&sink).unwrap();
            if !tracked {
                model.sort();
            }
            assert_eq!(listed.len(), model.len());
            for (found, (name, value)) in listed.iter().zip(&model) {
                assert!(found.name() == name && *found.value(value.len() as u64).unwrap() == **value);
            }
        }
    }
}

#[test]
fn churn_takes_bounded_space() {
    let sink = MemorySink::new();
    let (mut header, mut random) = (new_group(&sink, false), Random(1));
    for _ in 0..5000 {
        set(&sink, &mut header, &[1 + random.below(100) as u8], &vec![0; random.below(900) as usize])
            .unwrap();
    }
    assert!(sink.used() < 250_000, "{} bytes hold about 50,000", sink.used());
}

#[test]
fn creation_order_survives_running_out() {
    for count in [2, 12] {
        let sink = MemorySink::new();
        let mut header = new_group(&sink, true);
        let name = |number: u32| (100_000 - number).to_string().into_bytes();
        for number in 0..65_540 {
            set(&sink, &mut header, &name(number), b"").unwrap();
            if number >= count {
                Attributes::remove(&sink, &mut header, &name(number - count)).unwrap();
            }
        }
        let listed = Attributes::open(&sink, &reread(&sink, &header)).unwrap().list(&sink).unwrap();
        assert!(listed.iter().map(|one| one.name().to_vec()).eq((65_540 - count..65_540).map(name)));
    }
}

#[test]
fn creation_orders_that_all_are_zero_are_mended() {
    let (sink, target) = (MemorySink::new(), LinkTarget::Hard(Address(0)));
    let mut header = new_group(&sink, true);
    let names: Vec<_> = (b'a'..=b'z').rev().map(|letter| [letter]).collect();
    names[..3].iter().for_each(|name| assert!(!set(&sink, &mut header, name, b"").unwrap()));
    let link = |name: &[u8; 1]| {
        Message::new(MessageKind::LINK, Link::encode(WIDTHS[0], name, &target, Some(0)).unwrap())
    };
    let neglect = |header: &mut ObjectHeader| {
        header.messages.extend(names[..3].iter().map(link));
        header.messages.iter_mut().for_each(|message| message.creation_order = 0);
    };
    header.edit(&sink, neglect).unwrap();
    for name in &names[3..] {
        set(&sink, &mut header, name, b"").unwrap();
        Links::insert(&sink, &mut header, name, &target).unwrap();
    }
    let attributes = Attributes::open(&sink, &header).unwrap().list(&sink).unwrap();
    assert!(attributes.iter().map(|one| one.name()).eq(&names));
    let links = Links::open(&sink, &header).unwrap().list(&sink).unwrap();
    assert!(links.iter().rev().map(|link| link.creation_order).eq((0..26).map(Some)));
}

#[test]
fn an_insertion_touches_few_bytes_of_a_large_group() {
    let sink = MemorySink::new();
    let mut header = new_group(&sink, false);
    for number in 0..20_000 {
        sink.traffic.set(0);
        Links::insert(&sink, &mut header, number.to_string().as_bytes(), &LinkTarget::Hard(Address(0)))
            .unwrap();
        assert!(sink.traffic.get() < 20_000, "{} bytes for link {number}", sink.traffic.get());
    }
}

#[test]
fn refusals_change_nothing() {
    let sink = MemorySink::new();
    let mut header = new_group(&sink, false);
    let (hard, long) = (LinkTarget::Hard(Address(0)), vec![b'x'; 70_000]);
    let links =
        [(&b""[..], &hard), (b"a/b", &hard), (b"a\0", &hard), (b"a", &LinkTarget::Soft(long.clone()))];
    for (name, target) in links {
        assert!(matches!(Links::insert(&sink, &mut header, name, target), Err(Error::Invalid(_))));
    }
    for name in [&b""[..], b"a\0", &long] {
        assert!(matches!(set(&sink, &mut header, name, b""), Err(Error::Invalid(_))));
    }
    assert_eq!(reread(&sink, &header).messages.len(), 2);
}

#[test]
fn records_cannot_all_share_one_large_object() {
    let sink = MemorySink::new();
    let mut header = new_group(&sink, false);
    set(&sink, &mut header, b"large", &vec![1; 70_000]).unwrap();
    let info = header.required(&sink, MessageKind::ATTRIBUTE_INFO).unwrap();
    let info = DenseInfo::parse_for_attributes(&info, Widths::default()).unwrap();
    let open = |contents| Dense::open(&sink, contents, &info).map(Option::unwrap);
    assert!(matches!(open(Contents::Links), Err(Error::Damaged { .. })));

    let mut dense = open(Contents::Attributes).unwrap();
    assert_eq!(dense.list(&sink).unwrap().len(), 1);
    let record = dense.names.find(&sink, &mut |_| Ok(Ordering::Equal)).unwrap().unwrap();
    let after = dense.names.seek(&sink, &mut |_| Ok(Ordering::Less)).unwrap();
    dense.names.insert(&sink, after, &record).unwrap();
    assert!(matches!(dense.list(&sink), Err(Error::Damaged { .. })));
}
