//! The read path. These tests change settings of the whole process, so they have one of their own and take turns.
#![allow(clippy::unwrap_used)]

mod cache;
mod memory;
mod routes;

use std::sync::{Mutex, MutexGuard};

use hyperslab_convert::{Conversion, NATIVE, integer};
use hyperslab_engine::runtime::{lock, settings};
use hyperslab_engine::{
    Axis, Elements, File, Mode, NewDataset, NewLayout, Node, Options, Origin, Selection, set_cache_bytes,
};
use hyperslab_format::message::{Dataspace, FillValue, Filter};
use tempfile::TempDir;

const MIB: usize = 1 << 20;

fn take_turn(threads: usize, cache_bytes: usize) -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = lock(&TURN);
    settings::set_threads(threads);
    settings::set_plain_reads(false);
    set_cache_bytes(cache_bytes);
    turn
}

/// A file with one matrix of `u32`, in which each element is its own offset.
struct Sample {
    folder: TempDir,
    shape: [u64; 2],
}

fn chunked(shape: [u64; 2], filters: &[(u16, &[u32])]) -> NewLayout {
    let filter = |&(id, params): &(u16, &[u32])| Filter {
        id,
        optional: false,
        name: Vec::new(),
        params: params.into(),
    };
    NewLayout::Chunked {
        shape: shape[..].into(),
        filters: filters.iter().map(filter).collect(),
        complete: false,
    }
}

impl Sample {
    fn new(shape: [u64; 2], layout: NewLayout) -> Self {
        let sample = Self { folder: TempDir::new().unwrap(), shape };
        let new = NewDataset {
            stored: integer(4, false, NATIVE).into(),
            space: Dataspace { shape: shape[..].into(), max_shape: shape[..].into(), null: false },
            layout,
            fill: FillValue::default(),
            track_order: false,
        };
        let values: Vec<u32> = (0..(shape[0] * shape[1]) as u32).collect();
        let elements =
            Elements { conversion: &Conversion::identity(4), bytes: bytemuck::cast_slice(&values) };
        let root = sample.root(Mode::CreateNew);
        root.place(Some(b"x"), |editor| editor.new_dataset(&new, Some(elements))).unwrap();
        root.file().close().unwrap();
        sample
    }

    fn root(&self, mode: Mode) -> Node {
        let options = Options { sync: false, ..Options::default() };
        File::open(Origin::Path(self.folder.path().join("file.h5")), mode, options).unwrap().root().unwrap()
    }

    /// The matrix, with nothing cached.
    fn open(&self) -> Opened {
        Opened { node: self.root(Mode::Read).read(|root| root.get(b"x")).unwrap(), width: self.shape[1] }
    }
}

/// The first coordinate, the step and the count.
type Steps = (u64, i64, usize);

struct Opened {
    node: Node,
    width: u64,
}

impl Opened {
    /// Reads a box, and fails unless each element is right.
    fn check(&self, rows: Steps, columns: Steps) {
        let axes = [rows, columns].map(|(first, step, count)| Axis::stepped(first, step, count));
        let selection = Selection::new(axes).unwrap();
        let mut found = vec![u32::MAX; selection.count()];
        let bytes = bytemuck::cast_slice_mut(&mut found);
        let identity = Conversion::identity(4);
        self.node.read(|reader| reader.dataset()?.read_into(reader, &selection, &identity, bytes)).unwrap();
        let along = |(first, step, count): Steps| (0..count as i64).map(move |n| first as i64 + n * step);
        let width = self.width as i64;
        let expected = along(rows).flat_map(|row| along(columns).map(move |column| row * width + column));
        assert!(found.into_iter().map(i64::from).eq(expected), "rows {rows:?}, columns {columns:?}");
    }

    fn check_element(&self, row: u64, column: u64) {
        self.check((row, 1, 1), (column, 1, 1));
    }

    fn count(&self, name: &str) -> u64 {
        self.node.file().stats().counts().into_iter().find(|count| count.0 == name).unwrap().1
    }
}
