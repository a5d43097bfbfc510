//! Other threads use a file while a write compresses. A filter of the test's own holds the write there.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::Duration;

use hyperslab_engine::Result;
use hyperslab_engine::runtime::host::{self, FilterCall, Host, Warning};
use hyperslab_format::message::Filter;

use crate::support::{CHUNK, Fixture, append, filter, gzip, numbers, read, write, write_in};

const HALTING: u16 = 400;

/// A filter that copies. Once armed, it meets the test at its barrier twice before it encodes.
struct Halt {
    is_armed: AtomicBool,
    barrier: Barrier,
}

static HALTS: Mutex<Vec<&Halt>> = Mutex::new(Vec::new());

impl Halt {
    fn new() -> (&'static Self, Filter) {
        host::install(&HaltingHost);
        let mut halts = HALTS.lock().unwrap();
        halts.push(Box::leak(Box::new(Self { is_armed: false.into(), barrier: Barrier::new(2) })));
        (halts[halts.len() - 1], filter(HALTING, halts.len() as u32 - 1))
    }

    /// Runs `meanwhile` while `write` is in the filter, and returns what `write` gives.
    fn during<T: Send>(&self, write: impl FnOnce() -> T + Send, meanwhile: impl FnOnce()) -> T {
        struct Release<'a>(&'a Barrier);
        impl Drop for Release<'_> {
            fn drop(&mut self) {
                self.0.wait();
            }
        }
        self.is_armed.store(true, SeqCst);
        thread::scope(|scope| {
            let writer = scope.spawn(write);
            self.barrier.wait();
            let release = Release(&self.barrier);
            meanwhile();
            drop(release);
            writer.join().unwrap()
        })
    }
}

struct HaltingHost;

impl Host for HaltingHost {
    fn detach(&self, work: &mut (dyn FnMut() + Send)) {
        work();
    }

    fn check_interrupt(&self) -> Result<()> {
        Ok(())
    }

    fn run_filter(&self, call: &FilterCall) -> Result<Option<Vec<u8>>> {
        let halt = HALTS.lock().unwrap()[call.filter.params[0] as usize];
        if call.encode && halt.is_armed.swap(false, SeqCst) {
            halt.barrier.wait();
            halt.barrier.wait();
        }
        Ok(Some(call.bytes.to_vec()))
    }

    fn warn(&self, message: &str, _: Warning) -> Result<()> {
        panic!("{message}")
    }
}

#[test]
fn others_read_the_old_values_and_write_while_a_write_compresses() {
    let (fixture, (halt, filter), new) = (Fixture::new(), Halt::new(), numbers(1..2 * CHUNK + 6));
    let slow = fixture.create("slow", &filter, 3 * CHUNK, None).unwrap();
    let meanwhile = || {
        assert_eq!(read(&slow), vec![0; 3 * CHUNK as usize]);
        write(&slow, 3 * CHUNK - 1, &[9]).unwrap();
        fixture.create("other", &gzip(), 4 * CHUNK, Some(&numbers(0..4 * CHUNK))).unwrap();
    };
    halt.during(|| write(&slow, 0, &new), meanwhile).unwrap();
    let fixture = fixture.reopened();
    assert_eq!(read(&fixture.get("slow").unwrap()), [new, vec![0; CHUNK as usize - 6], vec![9]].concat());
    assert_eq!(read(&fixture.get("other").unwrap()), numbers(0..4 * CHUNK));
}

#[test]
fn an_append_that_another_overtakes_comes_after_it() {
    let (fixture, (halt, filter), long) = (Fixture::new(), Halt::new(), numbers(0..2 * CHUNK));
    let data = fixture.create("data", &filter, 0, None).unwrap();
    let meanwhile = || {
        assert_eq!(read(&data), []);
        append(&data, &[7, 8]).unwrap();
    };
    halt.during(|| append(&data, &long), meanwhile).unwrap();
    assert_eq!(read(&data), [vec![7, 8], long].concat());
}

#[test]
fn a_write_to_the_last_rows_follows_a_resize_that_overtakes_it() {
    let (fixture, (halt, filter), new) = (Fixture::new(), Halt::new(), numbers(1..CHUNK + 1));
    let data = fixture.create("data", &filter, 3 * CHUNK, None).unwrap();
    let write_last =
        || data.edit_elements(|it| write_in(it, it.reader()?.dataset()?.shape()[0] - CHUNK, &new));
    halt.during(write_last, || data.edit(|it| it.resize(&[CHUNK + 1])).unwrap()).unwrap();
    assert_eq!(read(&data), [vec![0], new].concat());
}

#[test]
fn a_new_dataset_is_unseen_until_it_is_whole_and_loses_its_name_to_a_quicker_one() {
    let (fixture, (halt, filter)) = (Fixture::new(), Halt::new());
    let meanwhile = || {
        assert!(fixture.get("group").is_err());
        fixture.create("group/data", &gzip(), 1, Some(&[5])).unwrap();
    };
    let lost =
        halt.during(|| fixture.create("group/data", &filter, CHUNK, Some(&numbers(0..CHUNK))), meanwhile);
    assert!(lost.is_err_and(|error| error.to_string().contains("already exists")));
    let meanwhile = || fixture.root.edit(|root| root.rename(b"group", b"moved")).unwrap();
    halt.during(|| fixture.create("group/new", &filter, CHUNK, Some(&numbers(0..CHUNK))), meanwhile).unwrap();

    let fixture = fixture.reopened();
    assert_eq!(read(&fixture.get("moved/data").unwrap()), [5]);
    assert_eq!(read(&fixture.get("group/new").unwrap()), numbers(0..CHUNK));
    assert!(fixture.get("moved/new").is_err());
}

#[test]
fn a_rollback_waits_for_the_write_and_undoes_it() {
    let (fixture, (halt, filter)) = (Fixture::new(), Halt::new());
    let data = fixture.create("data", &filter, CHUNK, None).unwrap();
    fixture.file.commit().unwrap();
    thread::scope(|scope| {
        let meanwhile = || {
            let rollback = scope.spawn(|| fixture.file.rollback().unwrap());
            thread::sleep(Duration::from_millis(50));
            assert_eq!(read(&data)[1], 0);
            assert!(!rollback.is_finished());
        };
        halt.during(|| write(&data, 0, &numbers(0..CHUNK)), meanwhile).unwrap();
    });
    assert_eq!(read(&data), vec![0; CHUNK as usize]);
}

/// The threads' stretches share chunks, so one changes a waiting chunk that another is compressing.
#[test]
fn threads_that_write_their_own_stretches_and_commit_lose_nothing() {
    const STRETCH: u64 = 3 * CHUNK + 100;
    let fixture = Fixture::new();
    let shared = fixture.create("shared", &gzip(), 4 * STRETCH, None).unwrap();
    let work = |number: u64| {
        let mut state = number + 1;
        let mut below = |limit: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) % limit
        };
        let own = fixture.create(&format!("own{number}"), &gzip(), 0, None).unwrap();
        let (mut model, mut appended) = (vec![0; STRETCH as usize], Vec::new());
        for step in 1..=120 {
            let start = [0, STRETCH - 5, below(STRETCH)][below(3) as usize];
            let most = [5, STRETCH - start][below(2) as usize].min(STRETCH - start);
            let values = vec![step; 1 + below(most) as usize];
            write(&shared, number * STRETCH + start, &values).unwrap();
            model[start as usize..][..values.len()].copy_from_slice(&values);
            match below(4) {
                0 => fixture.file.commit().unwrap(),
                1 => append(&own, &values).map(|()| appended.extend(values)).unwrap(),
                _ => {}
            }
        }
        (model, appended)
    };
    let results: Vec<_> = thread::scope(|scope| {
        let threads = Vec::from_iter((0..4).map(|number| scope.spawn(move || work(number))));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    let fixture = fixture.reopened();
    let expected: Vec<u32> = results.iter().flat_map(|(model, _)| model.clone()).collect();
    assert!(read(&fixture.get("shared").unwrap()) == expected);
    for (number, (_, appended)) in results.iter().enumerate() {
        assert!(read(&fixture.get(&format!("own{number}")).unwrap()) == *appended);
    }
}
