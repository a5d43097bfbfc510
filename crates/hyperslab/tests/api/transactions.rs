use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use hyperslab::{Error, ErrorKind, File, Result};

use crate::{assert_refused, new_file};

fn fail(file: &File, name: &str) -> Result<()> {
    file.transaction(|| file.create_group(name).and(Err(Error::invalid("on purpose"))))
}

#[test]
fn nothing_commits_before_the_outermost_block_ends() -> Result<()> {
    let (place, file) = new_file();
    file.create_group("before")?;
    file.transaction(|| {
        file.transaction(|| file.create_group("inner"))?;
        file.flush()?;
        file.clone().close()?;
        assert_eq!(place.committed(), ["before"]);
        file.create_group("outer")
    })?;
    assert_eq!(place.committed(), ["before", "inner", "outer"]);
    assert_refused(file.names(), "closed");
    Ok(())
}

#[test]
fn an_error_or_a_panic_undoes_the_block_and_nothing_else() -> Result<()> {
    let (place, file) = new_file();
    file.create_group("before")?;
    assert_refused(fail(&file, "failed"), "on purpose");
    let panics = || file.transaction(|| file.create_group("panicked").map(|_| panic!("on purpose")));
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    file.create_group("after")?;
    thread::scope(|scope| scope.spawn(|| file.flush()).join().unwrap())?;
    assert_eq!(place.committed(), ["after", "before"]);
    Ok(())
}

#[test]
fn an_inner_failure_spoils_the_outer_block_only() -> Result<()> {
    let (place, file) = new_file();
    let outer = file.transaction(|| {
        assert_refused(fail(&file, "inner"), "on purpose");
        file.create_group("outer")
    });
    assert_refused(outer, "because one nested in it was");
    let rolled_back = file.transaction(|| file.transaction(|| file.rollback()));
    assert_refused(rolled_back, "because one nested in it was");
    file.transaction(|| file.create_group("next"))?;
    assert_eq!(place.committed(), ["next"]);
    Ok(())
}

#[test]
fn another_thread_may_write_but_not_end_a_transaction_through_any_handle() -> Result<()> {
    let (place, file) = new_file();
    let twin = File::edit(place.path())?;
    let meddle = || {
        twin.create_group("theirs").unwrap();
        for refused in [twin.flush(), twin.rollback(), twin.clone().close()] {
            assert!(matches!(refused.unwrap_err().kind(), ErrorKind::Conflict));
        }
    };
    file.transaction(|| {
        thread::scope(|scope| scope.spawn(meddle).join().unwrap());
        assert!(place.committed().is_empty());
        Result::<()>::Ok(())
    })?;
    assert_eq!(place.committed(), ["theirs"]);
    Ok(())
}

#[test]
fn transactions_of_several_threads_take_turns() -> Result<()> {
    let (_place, file) = new_file();
    file.set_attr("count", 0)?;
    let add_one = || {
        let count: u32 = file.attr("count")?;
        thread::yield_now();
        file.set_attr("count", count + 1)
    };
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..25).for_each(|_| file.transaction(add_one).unwrap()));
        }
    });
    assert_eq!(file.attr::<u32>("count")?, 100);
    Ok(())
}
