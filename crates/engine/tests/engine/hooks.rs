//! What a hook is told, and when.

use std::cell::RefCell;

use hyperslab_engine::hook::{Hook, Write};
use hyperslab_engine::{Dataset, Editor, Error, Node, Result, WriteTxn};
use hyperslab_format::Address;

use crate::support::{CHUNK, Fixture, append, gzip, numbers, read, write, write_in};

/// Writes to a dataset of this length are refused.
const GUARDED: u64 = 77;

thread_local! {
    static EVENTS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

fn note(event: impl Into<String>) -> Result<()> {
    EVENTS.with_borrow_mut(|events| events.push(event.into()));
    Ok(())
}

fn events_of<T>(work: impl FnOnce() -> Result<T>) -> String {
    EVENTS.take();
    work().unwrap();
    EVENTS.take().join(", ")
}

pub struct Recorder;

impl Hook for Recorder {
    fn before_change(&self, _: &mut Editor, _: &Dataset) -> Result<()> {
        note("before")
    }

    fn before_write(&self, _: &mut Editor, dataset: &Dataset, write: Write) -> Result<()> {
        match write {
            _ if dataset.shape() == [GUARDED] => Err(Error::invalid("it is guarded")),
            Write::Elements(selection) => note(format!("write {}", selection.count())),
            Write::Chunk(start) => note(format!("chunk {start:?}")),
            Write::Resize(shape) => note(format!("resize {shape:?}")),
        }
    }

    fn after_change(&self, editor: &mut Editor, before: &Dataset, is_resize: bool) -> Result<()> {
        note(format!("after {:?} {:?} {is_resize}", before.shape(), editor.reader()?.dataset()?.shape()))
    }

    fn name_reassigned(&self, _: &mut Editor, _: &Node, name: &[u8]) -> Result<()> {
        note(format!("name {}", String::from_utf8_lossy(name)))
    }

    fn before_delete(&self, _: &mut WriteTxn, _: Address) -> Result<Vec<Address>> {
        note("delete").map(|()| Vec::new())
    }
}

#[test]
fn each_change_of_the_caller_is_told_once_with_all_its_writes() {
    let fixture = Fixture::new();
    let data = &fixture.create("data", &gzip(), 10, None).unwrap();
    assert_eq!(events_of(|| write(data, 2, &[1, 2])), "before, write 2, after [10] [10] false");
    assert_eq!(events_of(|| append(data, &[3])), "before, resize [11], write 1, after [10] [11] false");
    assert_eq!(events_of(|| data.edit(|it| it.resize(&[5]))), "before, resize [5], after [11] [5] true");
    let raw = [0; 4 * CHUNK as usize];
    assert_eq!(
        events_of(|| data.edit(|it| it.write_chunk(&[0], &raw, 1))),
        "before, chunk [0], after [5] [5] false"
    );
    let both = |it: &mut Editor| write_in(it, 0, &[1]).and_then(|()| it.resize(&[1]));
    assert_eq!(
        events_of(|| data.edit(|it| it.as_one_change(both))),
        "before, write 1, resize [1], after [5] [1] false"
    );
}

#[test]
fn a_step_of_another_change_tells_only_its_write() {
    let fixture = Fixture::new();
    assert_eq!(events_of(|| fixture.create("data", &gzip(), 3, Some(&[1, 2, 3]))), "write 3");
    let data = fixture.get("data").unwrap();
    assert_eq!(
        events_of(|| fixture.root.edit(|root| root.beside(&data, |it| write_in(it, 0, &[9])))),
        "write 1"
    );
    assert_eq!(read(&data), [9, 2, 3]);
}

#[test]
fn names_are_told_at_once_and_a_deletion_when_the_last_node_has_gone() {
    let fixture = Fixture::new();
    let (root, data) = (&fixture.root, fixture.create("a", &gzip(), 3, None).unwrap());
    assert_eq!(events_of(|| root.edit(|root| root.rename(b"a", b"b"))), "name b, name a");
    assert_eq!(events_of(|| root.edit(|root| root.unlink(b"b"))), "name b");
    assert_eq!(events_of(|| fixture.file.commit()), "");
    drop(data);
    assert_eq!(events_of(|| fixture.file.commit()), "delete");
}

#[test]
fn a_refusal_changes_nothing_and_the_file_still_commits() {
    let fixture = Fixture::new();
    let data = fixture.create("data", &gzip(), 70, Some(&numbers(0..70))).unwrap();
    data.edit(|it| it.resize(&[GUARDED])).unwrap();
    assert!(write(&data, 0, &[5]).unwrap_err().to_string().ends_with("/data: it is guarded"));
    assert!(append(&data, &numbers(0..2 * CHUNK)).is_err());
    assert_eq!(read(&fixture.reopened().get("data").unwrap()), [numbers(0..70), vec![0; 7]].concat());
}
