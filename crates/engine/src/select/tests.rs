//! Plans, nests and windows against a plain enumeration of the selection.

use hyperslab_format::{Slab, StoredSelection};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Axis, Pattern, Plan, Runs, Selection};

/// An axis's extent, its chunks' extent and the coordinates selected, in the buffer's order.
fn axis() -> impl Strategy<Value = (u64, u64, Vec<u64>, Axis)> {
    (1..12_u64).prop_flat_map(|extent| {
        let stepped = (0..extent, prop_oneof![-4..0_i64, 1..5_i64], 1..12_usize).prop_map(
            move |(first, step, most)| {
                let all = (0..).map(|index| first.wrapping_add_signed(index * step));
                let coordinates: Vec<u64> = all.take_while(|&at| at < extent).take(most).collect();
                (Axis::stepped(first, step, coordinates.len()), coordinates)
            },
        );
        let listed =
            prop::collection::vec(0..extent, 1..8).prop_map(|list| (Axis::listed(&list).unwrap(), list));
        (1..=extent + 1, prop_oneof![stepped, listed])
            .prop_map(move |(chunk, (axis, list))| (extent, chunk, list, axis))
    })
}

fn pairs(runs: &Runs, shift: usize) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    runs.for_each(|run| pairs.extend(run.pairs().map(|(stored, place)| (stored + shift, place))));
    pairs.sort_unstable();
    pairs
}

fn unravel(mut offset: usize, shape: &[u64]) -> Vec<u64> {
    let mut element = shape.to_vec();
    for at in element.iter_mut().rev() {
        (*at, offset) = (offset as u64 % *at, offset / *at as usize);
    }
    element
}

fn slab() -> impl Strategy<Value = Slab> {
    (0..12_u64, 1..4_u64, 0..4_u64, 1..5_u64).prop_map(|(start, block, gap, count)| Slab {
        start,
        stride: block + gap,
        count,
        block,
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn patterns_that_are_apart_share_no_element(one in slab(), other in slab()) {
        let has = |slab: Slab, at| (0..slab.count).any(|n| (0..slab.block).any(|m| at == slab.start + n * slab.stride + m));
        let [a, b] = [one, other].map(|slab| Pattern::new(&StoredSelection::Regular(vec![slab]), &[64]).unwrap());
        let share = (0..64).any(|at| has(one, at) && has(other, at));
        prop_assert!(!(share && a.is_apart_from(&b)));
        if one.stride == other.stride && one.count > 1 && other.count > 1 {
            prop_assert_eq!(a.is_apart_from(&b), !share);
        }
    }

    #[test]
    fn every_place_gets_its_element_once(axes in prop::collection::vec(axis(), 1..4), unit in 1..40_usize) {
        let chunk: Vec<u64> = axes.iter().map(|axis| axis.1).collect();
        let selection = Selection::new(axes.iter().map(|axis| axis.3.clone())).unwrap();
        selection.check(&axes.iter().map(|axis| axis.0).collect::<Vec<_>>()).unwrap();
        let plan = Plan::new(&selection, &chunk);
        let mut found = vec![None; selection.count()];
        for number in 0..plan.len() {
            let (position, piece) = plan.get(number);
            let origin = plan.origin_of(&position);
            let nest = piece.nest(&origin, &chunk);
            let whole = pairs(&nest.runs(), 0);

            let windows = nest.touched(unit).into_iter().map(|at| pairs(&nest.within(at * unit..(at + 1) * unit), at * unit));
            let windows: Vec<_> = windows.collect();
            prop_assert!(windows.iter().all(|window| !window.is_empty()));
            prop_assert_eq!(&windows.concat(), &whole);

            for (stored, place) in whole {
                let element: Vec<u64> = unravel(stored, &chunk).iter().zip(&origin).map(|(at, start)| at + start).collect();
                prop_assert!(found[place].replace(element).is_none());
            }
        }
        for (place, element) in found.into_iter().enumerate() {
            let numbers = unravel(place, &selection.shape());
            let expected = numbers.iter().zip(&axes).map(|(&number, axis)| axis.2[number as usize]).collect();
            prop_assert_eq!(element, Some(expected));
        }
        let places: Vec<usize> = pairs(&selection.places().runs(), 0).iter().map(|pair| pair.1).collect();
        prop_assert_eq!(places.iter().collect::<std::collections::BTreeSet<_>>().len(), selection.count());
    }
}
