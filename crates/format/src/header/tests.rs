use std::collections::BTreeMap;

use super::*;
use crate::encoder::Encoder;
use crate::testing::{MemorySink, Random};
use crate::{Address, Error, Sink, Widths};

const UNKNOWN: MessageKind = MessageKind(200);

fn create(sink: &MemorySink, flags: u8, track_order: bool) -> ObjectHeader {
    let messages = [NewMessage { kind: UNKNOWN, flags, body: b"kept" }];
    ObjectHeader::create(sink, &messages, HeaderOptions { track_order, links: 2 }).unwrap()
}

#[test]
fn messages_follow_a_map() {
    for seed in 0..4 {
        let (sink, mut random) = (MemorySink::new(), Random(seed));
        let mut header = create(&sink, 0, seed % 2 == 0);
        let (mut model, mut links) = (BTreeMap::from([(UNKNOWN.0, b"kept".to_vec())]), 2);
        for step in 0..300 {
            let kind = MessageKind(1 + random.below(4) as u16);
            match random.below(5) {
                0 => {
                    links = random.below(3) as u32;
                    header.set_link_count(&sink, links).unwrap();
                }
                1 | 2 => {
                    model.remove(&kind.0);
                    header.remove(&sink, kind).unwrap();
                }
                _ => {
                    let size = if step % 50 == 0 { 65_535 } else { random.below(70) as usize };
                    model.insert(kind.0, vec![step as u8; size]);
                    header.replace(&sink, kind, &model[&kind.0]).unwrap();
                }
            }
            for view in [&header, &ObjectHeader::read(&sink, header.address).unwrap()] {
                let found = view.messages.iter().map(|message| (message.kind.0, message.stored.to_vec()));
                assert_eq!(
                    (found.collect(), view.messages.len(), view.link_count()),
                    (model.clone(), model.len(), links)
                );
            }
        }
        sink.assert_covered_by(|visit| header.for_each_extent(visit));
    }
}

#[test]
fn refuses_what_it_cannot_store() {
    let sink = MemorySink::new();
    let (mut guarded, mut plain) = (create(&sink, 0x08, false), create(&sink, 0, false));
    sink.traffic.set(0);
    assert!(matches!(guarded.set_link_count(&sink, 1), Err(Error::Unsupported(_))));
    assert!(matches!(
        plain.replace(&sink, MessageKind::LAYOUT, &vec![0; 65_536]),
        Err(Error::Unsupported(_))
    ));
    assert_eq!((guarded.link_count(), plain.messages.len(), sink.traffic.get()), (2, 1, 0));
}

#[test]
fn a_shared_message_names_its_owner() {
    let widths = Widths { offset: 4, length: 8 };
    let mut message = Message::new(MessageKind::DATATYPE, shared_pointer(widths, Address(77)));
    assert_eq!(message.shared_owner(widths).unwrap(), None);
    message.flags = SHARED;
    assert_eq!(message.shared_owner(widths).unwrap(), Some(Address(77)));
}

#[test]
fn a_loop_of_continuations_ends_soon_in_a_large_file() {
    let sink = MemorySink::new();
    let at = sink.allocate(1 << 20).unwrap();
    // A version 1 header, then three blocks of 24 bytes that each hold a continuation.
    let mut out = Encoder::new(Widths::default());
    out.u32(1).u32(1).u32(24).zeros(4);
    for next in [40, 64, 88, 40] {
        out.u16(MessageKind::CONTINUATION.0).u16(16).zeros(4).address(at.plus(next)).length(24);
    }
    sink.write(at, &out.finish()).unwrap();
    assert!(matches!(ObjectHeader::read(&sink, at), Err(Error::Damaged { .. })));
    assert!(sink.traffic.get() < 1000);
}

#[test]
fn a_group_that_also_has_a_type_is_a_group() {
    let sink = MemorySink::new();
    let options = HeaderOptions { track_order: false, links: 1 };
    let mut header = ObjectHeader::create_group(&sink, options).unwrap();
    header.replace(&sink, MessageKind::DATATYPE, b"type").unwrap();
    assert_eq!(header.kind().unwrap(), ObjectKind::Group);
}
