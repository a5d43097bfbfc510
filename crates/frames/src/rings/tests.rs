//! Against plain loops and a full sort, and with and without vector instructions.

use super::*;

const BINS: usize = 7;
const PIXELS: usize = 3 * TILE + 5;

/// Each pixel's bin, weight, normalisation and value.
fn pixels() -> Vec<(u32, f32, f32, f32)> {
    let mut state = 1_u64;
    let mut below = move |bound: u64| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 33) % bound) as f32
    };
    let pixel = |_| {
        let value = [f32::NAN, 1e5, -1e4].get(below(200) as usize).copied().unwrap_or(below(9999) / 99.0);
        (below(BINS as u64 - 1) as u32, 0.1 + below(90) / 100.0, 0.5 + below(1000) / 1000.0, value)
    };
    (0..PIXELS).map(pixel).collect()
}

fn run(instructions: Instructions, average: Average) -> Vec<f32> {
    let pixels = pixels();
    let (rows, weights): (Vec<_>, Vec<_>) = pixels.iter().map(|pixel| (pixel.0, pixel.1)).unzip();
    let (normalisation, frame): (Vec<_>, Vec<_>) = pixels.iter().map(|pixel| (pixel.2, pixel.3)).unzip();
    let starts: Vec<_> = (0..=PIXELS as u64).collect();
    let matrix = Columns { bins: BINS, starts: &starts, rows: &rows, weights: &weights };
    let rings = Rings::new(&matrix, Corrections { normalisation, dark: None, empty: -1.0 }).unwrap();
    let stack = Stack::in_memory(bytemuck::cast_slice(&frame), ScalarType::F32, PIXELS).unwrap();
    let mut out = vec![0.0; RING_ROWS * BINS];
    let rings = Rings { instructions, ..rings };
    rings.apply(&stack, &[Screen::default()], average, ErrorModel::Azimuthal, &mut out).unwrap();
    out
}

/// `choose` gets a bin's corrected values with their weights, and keeps some.
fn check(average: Average, choose: impl Fn(&mut Vec<(f64, f64)>)) {
    let found = run(Instructions::Best, average);
    assert_eq!(found, run(Instructions::Portable, average));
    assert_eq!(found[BINS - 1], -1.0);
    for (bin, &found) in found[..BINS - 1].iter().enumerate() {
        let own = pixels().into_iter().filter(|pixel| pixel.0 as usize == bin && !pixel.3.is_nan());
        let mut kept: Vec<_> = own.map(|it| (f64::from(it.3 / it.2), f64::from(it.1 * it.2))).collect();
        choose(&mut kept);
        let expected =
            kept.iter().map(|it| it.0 * it.1).sum::<f64>() / kept.iter().map(|it| it.1).sum::<f64>();
        assert!((f64::from(found) / expected - 1.0).abs() < 1e-5, "{found} for {expected}");
    }
}

#[test]
fn clipping_drops_the_outliers_and_no_others() {
    check(Average::Mean, |_| ());
    let average = Average::Clipped { threshold: 5.0, rounds: 9, pick: None };
    check(average, |kept| kept.retain(|it| it.0.abs() < 1e3));
}

#[test]
fn quantiles_are_those_of_a_full_sort() {
    for [low, high] in [[0.5, 0.5], [0.1, 0.1], [0.2, 0.9], [0.0, 0.3], [0.0, 1.0]] {
        check(Average::Quantiles([low, high]), |kept| {
            kept.sort_by(|a, b| a.0.total_cmp(&b.0));
            let (total, mut end) = (kept.iter().map(|it| it.1).sum::<f64>(), 0.0);
            kept.retain(|it| {
                let start = end;
                end += it.1;
                (low * total <= start && end <= high * total) || (start <= low * total && high * total <= end)
            });
        });
    }
}
