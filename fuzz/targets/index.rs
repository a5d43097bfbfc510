//! The parts of a table's index, put into a sound file, so that no effort goes into HDF5's own structures.
//!
//! The input is, with [`SEPARATOR`] between them: a byte that picks the column and what to do; the changed
//! rows; the summary; `run0`, `run1` and so on. An index that passes its verification must give the rows that a
//! scan does.

#![no_main]

use std::sync::{Arc, LazyLock};

use hyperslab_condition::{Condition, Variables};
use hyperslab_convert::{Conversion, ieee_float, integer};
use hyperslab_engine::{Editor, Elements, Mode, NewDataset, NewLayout, Node, Reader, Result};
use hyperslab_format::message::{ByteOrder, Charset, Class, Dataspace, Datatype, Field, FillValue, Padding};
use hyperslab_fuzz::open;
use hyperslab_storage::{MemoryStorage, Storage};
use hyperslab_tables::index::dirty_rows::{REGISTRY, entry_name};
use hyperslab_tables::index::{self, IndexKind, Order, Positions};
use hyperslab_tables::{Keep, RowRange, Search};

const SEPARATOR: &[u8] = b"<|>";
const UNSEAL: u8 = 4;
const UPDATE: u8 = 8;
const FROM_END: u8 = 16;
const VERIFY: u8 = 32;
/// A little more than one block. `seeds/index.py` makes the same table.
const ROWS: u64 = 4200;
const COLUMNS: [(&str, [&str; 2]); 3] = [
    ("i", ["i == 3", "(i < 1) | (i > 40)"]),
    ("x", ["x == 1.5", "~(x < 10)"]),
    ("s", ["s == b'ab'", "(s > b'aw') & (s <= b'bb')"]),
];

fn row_type() -> Datatype {
    let text = Class::String { padding: Padding::Nuls, charset: Charset::Ascii };
    let fields = [
        ("i", 0, integer(1, true, ByteOrder::Little)),
        ("x", 1, ieee_float(4, ByteOrder::Little).unwrap()),
        ("s", 5, Datatype { size: 2, class: text }),
    ];
    let fields = fields.map(|(name, offset, datatype)| Field { name: name.into(), offset, datatype });
    Datatype { size: 7, class: Class::Compound(fields.into()) }
}

fn row(number: u64) -> Vec<u8> {
    let step = (number / 100) as u8;
    let x = if step == 7 { f32::NAN } else { f32::from(step) / 2.0 };
    [&[41 - step][..], &x.to_le_bytes(), &[b'a' + step / 26, b'a' + step % 26]].concat()
}

fn list(length: usize) -> Dataspace {
    Dataspace { shape: [length as u64][..].into(), max_shape: [length as u64][..].into(), null: false }
}

fn store(editor: &mut Editor, path: &[u8], datatype: Datatype, bytes: &[u8]) -> Result<Node> {
    let (space, conversion) = (list(bytes.len() / datatype.size), Conversion::identity(datatype.size));
    let (stored, layout, fill) = (datatype.into(), NewLayout::Contiguous, FillValue::default());
    let new = NewDataset { stored, space, layout, fill, track_order: false };
    editor.place(Some(path), |editor| {
        editor.new_dataset(&new, Some(Elements { conversion: &conversion, bytes }))
    })
}

fn search(table: &Reader, condition: &str) -> Result<u64> {
    let condition = Arc::new(Condition::new(condition, &row_type(), &Variables::new()).unwrap());
    let rows = RowRange { start: 0, stop: ROWS, step: 1 };
    Ok(Search::new(condition, rows, None).finish(table, Keep::Count)?.count())
}

/// A file whose table has an index of one column, with the summary taken out, and what scans count.
struct Base {
    image: Vec<u8>,
    counts: [u64; 2],
}

fn entry_path(table: &Node) -> Vec<u8> {
    [b"/", REGISTRY, b"/", &entry_name(table.address())].concat()
}

static BASES: LazyLock<[Base; 3]> = LazyLock::new(|| {
    COLUMNS.map(|(column, conditions)| {
        let image = Arc::default();
        let file = open(&image, Mode::CreateNew, false).unwrap();
        let rows: Vec<u8> = (0..ROWS).flat_map(row).collect();
        let table = file.root().unwrap().edit(|root| store(root, b"table", row_type(), &rows)).unwrap();
        let counts = conditions.map(|condition| table.read(|table| search(table, condition)).unwrap());
        let summary = [&entry_path(&table), column.as_bytes(), b"summary"].join(&b'/');
        table.edit(|table| index::create_index(table, column, IndexKind::MinMax)).unwrap();
        table.edit(|table| table.unlink(&summary)).unwrap();
        file.close().unwrap();
        Base { image: image.to_vec(), counts }
    })
});

fn split(mut input: &[u8]) -> Vec<&[u8]> {
    let mut parts = Vec::new();
    while let Some(at) = input.windows(SEPARATOR.len()).position(|window| window == SEPARATOR) {
        parts.push(&input[..at]);
        input = &input[at + SEPARATOR.len()..];
    }
    parts.push(input);
    parts
}

fn plant(table: &mut Editor, column: &str, changed: &[u8], summary: &[u8], runs: &[&[u8]]) -> Result<()> {
    let entry = entry_path(table.node);
    let runs = runs.iter().enumerate().take(8).map(|(number, &run)| (format!("run{number}"), run));
    for (name, bytes) in runs.chain([("summary".into(), summary)]).filter(|(_, bytes)| !bytes.is_empty()) {
        let path = [&entry, column.as_bytes(), name.as_bytes()].join(&b'/');
        store(table, &path, integer(1, false, ByteOrder::Little), bytes)?;
    }
    let bytes = changed.as_chunks::<8>().0.as_flattened();
    let (word, conversion) = (integer(8, false, ByteOrder::Little).into(), &Conversion::identity(8));
    table.beside(&table.reader()?.get(&entry)?, |entry| {
        entry.set_attribute(b"changed", &word, &list(bytes.len() / 8), Some(Elements { conversion, bytes }))
    })?;
    table.txn().set_sealed(true);
    Ok(())
}

fn query(table: &Reader, number: usize, from_end: bool, verifies: bool) -> Result<()> {
    let (column, conditions) = COLUMNS[number];
    let counts = conditions.map(|condition| search(table, condition).ok());
    let wanted = Positions { skip: 2100, step: 3, count: 20, from_end };
    let sorted = Order::new(table, column, wanted).and_then(|mut order| order.take(table, 20));
    if verifies && index::verify_indexes(table)?.is_empty() {
        assert_eq!(counts, BASES[number].counts.map(Some));
        assert_eq!(sorted.map(|rows| rows.len()).ok(), Some(20));
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [&[choice], changed, summary, ref runs @ ..] = split(input)[..] else { return };
    hyperslab_engine::hook::register(&[&hyperslab_tables::TableHook]);
    let number = usize::from(choice & 3) % COLUMNS.len();
    let image = Arc::new(MemoryStorage::new(BASES[number].image.clone()));
    let open_table = || open(&image, Mode::Edit, false)?.root()?.read(|root| root.get(b"table"));

    let mut table = open_table().unwrap();
    table.edit(|table| plant(table, COLUMNS[number].0, changed, summary, runs)).unwrap();
    if choice & UNSEAL != 0 {
        // Cutting the seal short is as good as another library's flush.
        table.file().close().unwrap();
        image.set_size(image.size().unwrap() - 1).unwrap();
        table = open_table().unwrap();
    }
    if choice & UPDATE != 0 {
        let _ = table.edit(index::update_indexes);
    }
    let _ = table.read(|table| query(table, number, choice & FROM_END != 0, choice & VERIFY != 0));
    let _ = table.file().rollback();
});
