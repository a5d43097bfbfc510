//! Conditions against the same tests written in Rust. The Python suite compares them with NumPy.

#![cfg(test)]

use hyperslab_condition::{Column, Condition, ErrorKind, Logic, NAN_KEY, Rows, Variables};
use hyperslab_convert::{boolean, ieee_float, integer};
use hyperslab_format::message::{ByteOrder, Charset, Class, Datatype, Field, Padding};

#[derive(Clone, Copy)]
struct Row {
    small: i8,
    big: u64,
    x: f64,
    count: i32,
    name: &'static str,
}

const ROW_SIZE: usize = 24;

fn row_type() -> Datatype {
    let text = Class::String { padding: Padding::Nuls, charset: Charset::Ascii };
    let fields = [
        ("small", 0, integer(1, true, ByteOrder::Little)),
        ("big", 1, integer(8, false, ByteOrder::Little)),
        ("x", 9, ieee_float(8, ByteOrder::Little).unwrap()),
        ("count", 17, integer(4, true, ByteOrder::Big)),
        ("the name", 21, Datatype { size: 3, class: text }),
    ];
    let fields = fields.map(|(name, offset, datatype)| Field { name: name.into(), offset, datatype });
    Datatype { size: ROW_SIZE, class: Class::Compound(fields.into()) }
}

fn rows() -> Vec<Row> {
    let mut state = 1u64;
    let mut next = |below: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % below
    };
    let row = |_| Row {
        small: next(256) as i8,
        big: [0, 1, 1 << 53, (1 << 53) + 1, 1 << 63, u64::MAX][next(6)],
        x: [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 0.0, 1.5, -2.0, 2f64.powi(53)][next(8)],
        count: next(2000) as i32 - 1000,
        name: ["", "a", "ab", "abc", "b"][next(5)],
    };
    (0..40_001).map(row).collect()
}

fn records(rows: &[Row]) -> Vec<u8> {
    let record = |row: &Row| {
        let name = format!("{:\0<3}", row.name);
        let (small, big, x) = (row.small.to_le_bytes(), row.big.to_le_bytes(), row.x.to_le_bytes());
        [&small[..], &big, &x, &row.count.to_be_bytes(), name.as_bytes()].concat()
    };
    rows.iter().flat_map(record).collect()
}

fn compile(text: &str) -> hyperslab_condition::Result<Condition> {
    Condition::new(text, &row_type(), &Variables::new())
}

type Case = (&'static str, fn(&Row) -> bool);

const CASES: &[Case] = &[
    ("x > 0", |r| r.x > 0.0),
    ("x < 0", |r| r.x < 0.0),
    ("~(x >= -0.0)", |r| r.x < 0.0 || r.x.is_nan()),
    ("x != 0 and not isinf(x)", |r| r.x != 0.0 && !r.x.is_infinite()),
    ("isnan(x) | (x == inf)", |r| r.x.is_nan() || r.x == f64::INFINITY),
    ("big > 2.0 ** 53", |r| r.big > 1 << 53),
    ("big >= 2 ** 64 - 1", |r| r.big == u64::MAX),
    ("big > -1 and small < 1000", |_| true),
    ("big == x", |r| (r.big == 0 && r.x == 0.0) || (r.big == 1 << 53 && r.x == 2f64.powi(53))),
    ("big > small", |r| i128::from(r.big) > i128::from(r.small)),
    ("small + small < 0", |r| r.small < 0),
    ("big - 1 < small * count", |r| i128::from(r.big) - 1 < i128::from(r.small) * i128::from(r.count)),
    ("big * big == 1 and big < 2", |r| r.big == 1),
    ("where(big > 1, 0, big << 63) > 0", |r| r.big == 1),
    ("`the name` in ('ab')", |r| r.name == "ab"),
    ("-3 < count <= 7.5", |r| -3 < r.count && r.count <= 7),
    ("count // 7 == -2 or count % -7 == -1", |r| r.count.div_euclid(7) == -2 || r.count.rem_euclid(7) == 6),
    ("count not in (1, 2, 3, 500)", |r| ![1, 2, 3, 500].contains(&r.count)),
    ("where(x > 0, count, small) > 99", |r| (if r.x > 0.0 { r.count } else { r.small.into() }) > 99),
    ("`the name` >= 'ab'", |r| r.name >= "ab"),
    ("b'b' in `the name` and count > 990", |r| r.name.contains('b') && r.count > 990),
    ("((count > 900) | (small == 3)) & (count + 3.1 * small > x)", |r| {
        (r.count > 900 || r.small == 3) && f64::from(r.count) + 3.1 * f64::from(r.small) > r.x
    }),
    ("False or count in []", |_| false),
];

#[test]
fn every_layout_and_instruction_set_finds_the_same_rows() {
    let rows = rows();
    let records = records(&rows);
    let planes: Vec<u8> =
        (0..ROW_SIZE).flat_map(|byte| records[byte..].iter().step_by(ROW_SIZE)).copied().collect();
    for (text, test) in CASES {
        let condition = compile(text).unwrap();
        let expected: Vec<u32> = (0..).zip(&rows).filter(|(_, row)| test(row)).map(|(at, _)| at).collect();
        for block in [Rows::records(&records, ROW_SIZE), Rows::planes(&planes, ROW_SIZE)] {
            for mut matcher in [condition.matcher(), condition.matcher().portable()] {
                let mut hits = Vec::new();
                matcher.find(&block, &mut |_| {}, &mut hits).unwrap();
                assert!(hits == expected, "{text}");
            }
        }
    }
}

/// Whether the row may match, and whether that is certain.
fn admits(logic: &Logic, rows: &Rows<'_>) -> (bool, bool) {
    match logic {
        Logic::All(terms) => {
            terms.iter().map(|t| admits(t, rows)).fold((true, true), |a, b| (a.0 && b.0, a.1 && b.1))
        }
        Logic::Any(terms) => {
            terms.iter().map(|t| admits(t, rows)).fold((false, true), |a, b| (a.0 || b.0, a.1 && b.1))
        }
        Logic::Numbers(column, set) => {
            let mut keys = Vec::new();
            column.keys(rows, &mut keys);
            (set.contains(&keys[0]), true)
        }
        Logic::Texts(column, set) => {
            let mut text = Vec::new();
            column.read(rows, 0, &mut |_| {}, &mut text);
            (set.contains(&text), true)
        }
        Logic::Unknown => (true, false),
    }
}

#[test]
fn the_logical_form_admits_every_match() {
    let mut exact_cases = 0;
    for (text, test) in CASES {
        let condition = compile(text).unwrap();
        let mut is_exact = true;
        for row in &rows()[..2000] {
            let (admitted, exact) = admits(condition.logic(), &Rows::records(&records(&[*row]), ROW_SIZE));
            assert!(admitted == test(row) || (admitted && !exact), "{text}");
            is_exact &= exact;
        }
        exact_cases += usize::from(is_exact);
    }
    assert!(exact_cases >= 12, "only {exact_cases} conditions can use an index");
}

#[test]
fn tests_of_one_column_merge_through_negations() {
    let condition = compile("not (x >= 1 and x < 2 or x == 5)").unwrap();
    let Logic::Numbers(column, set) = condition.logic() else { panic!("{:?}", condition.logic()) };
    assert_eq!(Column::Number(*column), Column::find(&row_type(), "x").unwrap());
    assert_eq!(set.iter().len(), 3);
    assert!(set.contains(&NAN_KEY));
}

#[test]
fn errors_point_at_their_place() {
    let error = compile("(x > 0) & (cuont < 3)").err().unwrap();
    let expected = "there is no column or variable 'cuont'; the nearest is 'count'\n    \
                    (x > 0) & (cuont < 3)\n               ^^^^^";
    assert_eq!((error.kind, &error.to_string()[..]), (ErrorKind::Name, expected));
    for text in
        ["", "x >", "x = 1", "(x > 1", "count > 1 & small < 2", "'é", "`é", "1e", "x not 1", "x.", "'\\é'"]
    {
        assert_eq!(compile(text).err().unwrap().kind, ErrorKind::Syntax, "{text}");
    }
    for text in
        ["x", "x & 1", "x > 'a'", "sin(x, x) > 0", "x[0] > 1", "not count", "count ** -1 > 0", "x in 3"]
    {
        assert_eq!(compile(text).err().unwrap().kind, ErrorKind::Type, "{text}");
    }
}

#[test]
fn long_conditions_work_and_deep_ones_are_refused() {
    assert!(compile(&format!("{} > 0", ["x"; 5000].join("+"))).is_ok());
    assert!(compile(&["(x > count)"; 4000].join("|")).is_ok());
    assert!(compile(&format!("x{} > 0", "+x-x".repeat(190))).is_ok());
    for operator in ["+", "*"] {
        let flags = Field { name: "b".into(), offset: 0, datatype: boolean() };
        let row = Datatype { size: 1, class: Class::Compound(vec![flags]) };
        let condition = Condition::new(&["b"; 32_000].join(operator), &row, &Variables::new()).unwrap();
        let mut hits = Vec::new();
        condition.matcher().find(&Rows::records(&[0, 1, 0], 1), &mut |_| {}, &mut hits).unwrap();
        assert_eq!(hits, [1]);
    }
    let squared = format!("{} in ({})", ["x"; 9000].join("+"), ["x"; 9000].join(","));
    assert!(compile(&squared).err().unwrap().to_string().contains("steps"));
    for text in
        ["(".repeat(9999), "-".repeat(9999), "x+x-".repeat(9999), "x**".repeat(9999), " ".repeat(99_999)]
    {
        assert_eq!(compile(&text).err().unwrap().kind, ErrorKind::Syntax);
    }
}
