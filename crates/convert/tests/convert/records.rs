use hyperslab_convert::{Conversion, Error, Loss, ieee_float, integer};
use hyperslab_format::message::ByteOrder::{Big, Little};
use hyperslab_format::message::{Charset, Class, Datatype, Field, Padding};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::numbers::{edgy_bytes, machine_type};
use crate::strings::string;
use crate::{STALE, check, convert, seeded};

fn array(base: Datatype, count: usize) -> Datatype {
    Datatype {
        size: base.size * count,
        class: Class::Array { base: Box::new(base), shape: vec![count as u64] },
    }
}

fn record<'a>(parts: impl IntoIterator<Item = (&'a str, Datatype)>, gap: usize) -> Datatype {
    let (mut fields, mut size) = (Vec::new(), gap);
    for (name, datatype) in parts {
        let offset = size;
        size += datatype.size + gap;
        fields.push(Field { name: name.into(), offset, datatype });
    }
    Datatype { size, class: Class::Compound(fields) }
}

/// Two nested types that convert, with fields reordered, dropped and added, and padding in one or neither.
fn pair() -> impl Strategy<Value = (Datatype, Datatype)> {
    let leaf = prop_oneof![
        (machine_type(), machine_type()),
        (1..40_usize).prop_map(|size| (string(size, Padding::Nuls), string(size, Padding::Nuls))),
        (1..12_usize, 1..12_usize)
            .prop_map(|(old, new)| (string(old, Padding::Terminated), string(new, Padding::Nuls))),
    ];
    leaf.prop_recursive(3, 12, 4, |inner| {
        let records = (vec((inner.clone(), 0..6), 1..5), 0..3_usize, any::<bool>()).prop_map(
            |(parts, gap, reverse)| {
                let parts = || ["a", "b", "c", "d"].into_iter().zip(parts.clone());
                let from = parts()
                    .filter(|(name, (_, side))| *name == "a" || *side != 0)
                    .map(|(name, (pair, _))| (name, pair.0));
                let to = parts()
                    .filter(|(name, (_, side))| *name == "a" || *side != 1)
                    .map(|(name, (pair, _))| (name, pair.1));
                let to: Vec<_> = if reverse { to.rev().collect() } else { to.collect() };
                (record(from, gap % 2 * 3), record(to, gap / 2))
            },
        );
        prop_oneof![
            records,
            (inner, 1..5_usize).prop_map(|((from, to), count)| (array(from, count), array(to, count)))
        ]
    })
}

/// Converts one element leaf by leaf, and tells whether nothing was lost.
fn model(from: &Datatype, to: &Datatype, source: &[u8], target: &mut [u8]) -> bool {
    match (&from.class, &to.class) {
        (Class::Array { base: old, .. }, Class::Array { base: new, .. }) => {
            let pairs = source.chunks(old.size).zip(target.chunks_mut(new.size));
            pairs.fold(true, |all, (source, target)| all & model(old, new, source, target))
        }
        (Class::Compound(sources), Class::Compound(targets)) => {
            let span = |field: &Field| field.offset..field.offset + field.datatype.size;
            (0..to.size)
                .filter(|i| !targets.iter().any(|field| span(field).contains(i)))
                .for_each(|i| target[i] = 0);
            let pairs = targets
                .iter()
                .filter_map(|new| Some((sources.iter().find(|old| old.name == new.name)?, new)));
            pairs.fold(true, |all, (old, new)| {
                all & model(&old.datatype, &new.datatype, &source[span(old)], &mut target[span(new)])
            })
        }
        _ => {
            target.copy_from_slice(&convert(from, to, source));
            check(from, to, source).is_ok()
        }
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn nested_types_convert_leaf_by_leaf((from, to) in pair(), count in prop_oneof![0..4_usize, 60..400_usize], seed in edgy_bytes(101)) {
        let source: Vec<_> = seed.iter().copied().cycle().take(count * from.size).collect();
        let mut expected = vec![STALE; count * to.size];
        let lossless = count == 0 || model(&array(from.clone(), count), &array(to.clone(), count), &source, &mut expected);
        prop_assert_eq!(&convert(&from, &to, &source), &expected);
        prop_assert_eq!(check(&from, &to, &source).is_ok(), lossless);

        let conversion = Conversion::between(&from, &to, Loss::Allow).unwrap();
        let (mut staged, mut target) = (vec![!STALE; expected.len()], vec![STALE; expected.len()]);
        conversion.apply(&source, &mut staged);
        prop_assert!(count == 0 || conversion.keeps_target() == (staged != expected));
        conversion.overlay().apply(&staged, &mut target);
        prop_assert_eq!(target, expected);
    }
}

#[test]
fn equal_layouts_are_the_identity() {
    let fields = [("a", integer(4, true, Little)), ("b", integer(1, true, Little))];
    let from = record(fields.clone(), 2);
    let to = record([fields[0].clone(), ("b", integer(1, true, Big))], 2);
    assert!(Conversion::between(&array(from, 3), &array(to, 3), Loss::Refuse).unwrap().is_identity());
}

#[test]
fn complex_numbers_are_records_of_r_and_i() {
    let (single, double) = (ieee_float(4, Little).unwrap(), ieee_float(8, Big).unwrap());
    let complex = Datatype { size: 8, class: Class::Complex(Box::new(single.clone())) };
    let pair = record([("r", double.clone()), ("i", double)], 0);
    let source = [1.5_f32, -2.0].map(f32::to_le_bytes).concat();
    assert_eq!(convert(&complex, &pair, &source), [1.5_f64, -2.0].map(f64::to_be_bytes).concat());
    assert_eq!(
        convert(&integer(1, true, Little), &complex, &[3]),
        [3_f32, 0.0].map(f32::to_le_bytes).concat()
    );
    assert!(matches!(check(&complex, &single, &source), Err(Error::Impossible(_))));
}

#[test]
fn slots_of_huge_arrays_are_not_expanded() {
    let text =
        |size| Datatype { size, class: Class::Text { padding: Padding::Terminated, charset: Charset::Utf8 } };
    let element = |size| record([("n", integer(1, true, Little)), ("s", text(size))], 0);
    let conversion =
        Conversion::between(&array(element(16), 1 << 27), &array(element(8), 1 << 27), Loss::Allow).unwrap();
    let [slot] = conversion.slots() else { panic!("expected one slot") };
    let mut offsets = Vec::new();
    let _ = slot.place.try_each(0, 0, &mut |from, to| {
        offsets.push((from, to));
        if offsets.len() < 2 { Ok(()) } else { Err(()) }
    });
    assert_eq!(offsets, [(1, 1), (18, 10)]);
    assert_eq!(convert(&element(16), &element(16), &[7; 17]), [[7].as_slice(), &[STALE; 16]].concat());
}
