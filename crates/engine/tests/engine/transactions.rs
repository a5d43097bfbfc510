//! Commits, rollbacks, and changes that stop halfway.

use hyperslab_engine::{Editor, Error};

use crate::support::{CHUNK, Fixture, append, gzip, numbers, read, write, write_in};

#[test]
fn a_rollback_undoes_stored_and_waiting_chunks_and_new_objects() {
    let (fixture, old) = (Fixture::new(), numbers(0..3 * CHUNK));
    let data = fixture.create("data", &gzip(), 3 * CHUNK, Some(&old)).unwrap();
    fixture.file.commit().unwrap();
    write(&data, 5, &vec![1; 2 * CHUNK as usize]).unwrap();
    append(&data, &[7]).unwrap();
    let new = fixture.create("new", &gzip(), 1, Some(&[1])).unwrap();
    assert_ne!(read(&data), old);

    fixture.file.rollback().unwrap();
    assert_eq!(read(&data), old);
    assert!(fixture.get("new").is_err_and(|error| error.is_absence()));
    assert!(write(&new, 0, &[2]).unwrap_err().to_string().contains("rolled back"));
}

#[test]
fn closing_commits_unless_a_transaction_is_open() {
    let fixture = Fixture::new();
    let data = fixture.create("data", &gzip(), 1, Some(&[1])).unwrap();
    fixture.file.begin().unwrap();
    write(&data, 0, &[2]).unwrap();
    let fixture = fixture.reopened();
    let data = fixture.get("data").unwrap();
    assert_eq!(read(&data), [1]);
    write(&data, 0, &[3]).unwrap();
    assert_eq!(read(&fixture.reopened().get("data").unwrap()), [3]);
}

#[test]
fn only_a_failure_after_a_step_blocks_commits_until_a_rollback() {
    let fixture = Fixture::new();
    let data = fixture.create("data", &gzip(), 1, Some(&[1])).unwrap();
    let fail = |_: &mut Editor| Err::<(), _>(Error::invalid("no"));
    assert!(data.edit(|it| it.indivisibly(fail)).is_err());
    fixture.file.commit().unwrap();

    assert!(data.edit(|it| it.indivisibly(|it| write_in(it, 0, &[2]).and_then(|()| fail(it)))).is_err());
    assert!(fixture.file.commit().unwrap_err().to_string().contains("failed halfway"));
    assert!(write(&data, 0, &[3]).unwrap_err().to_string().contains("failed halfway"));
    fixture.file.rollback().unwrap();
    fixture.file.commit().unwrap();
    assert_eq!(read(&data), [1]);
}

#[test]
fn the_space_of_replaced_chunks_is_used_again() {
    let (fixture, noise) =
        (Fixture::new(), Vec::from_iter((0..8 * CHUNK).map(|at| ((at * at * 2654435761) >> 7) as u32)));
    let data = fixture.create("data", &gzip(), 8 * CHUNK, Some(&noise)).unwrap();
    fixture.file.commit().unwrap();
    let first = fixture.size();
    for _ in 0..10 {
        write(&data, 0, &noise).unwrap();
        fixture.file.commit().unwrap();
    }
    assert!(fixture.size() < 3 * first);
}
