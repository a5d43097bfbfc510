use hyperslab::ndarray::{Array1, array, s};
use hyperslab::{History, IndexKind, Result, record};

use crate::{assert_refused, new_file};

fn values(history: &History, name: &str) -> Result<Array1<i32>> {
    history.version(name)?.dataset("g/x")?.read()
}

#[test]
fn each_version_starts_from_the_current_one_and_never_changes() -> Result<()> {
    let (_place, file) = new_file();
    let history = file.history()?;
    assert_eq!(history.current()?, None);
    history.stage("a", |version| version.create_dataset("g/x", &[1, 2])?.append(&[3]))?;
    history.stage("b", |version| version.dataset("g/x")?.write_slice(s![..1], &[9]))?;
    history.set_current("a")?;
    history.stage("c", |version| version.dataset("g/x")?.resize([1]))?;
    assert_refused(history.version("a")?.dataset("g/x")?.write(&[0, 0, 0]), "read-only");
    assert_eq!(values(&history, "a")?, array![1, 2, 3]);
    history.remove("a")?;
    assert_eq!((history.names()?, history.current()?), (vec!["b".into(), "c".into()], Some("c".into())));
    assert_eq!([values(&history, "b")?, values(&history, "c")?], [array![9, 2, 3], array![1]]);
    Ok(())
}

#[test]
fn a_failure_discards_the_version_and_keeps_the_files_other_changes() -> Result<()> {
    record! {
        struct Row { id: u8 }
    }
    let (place, file) = new_file();
    let history = file.history()?;
    history.stage("a", |version| version.create_dataset("g/x", &[1, 2]).map(drop))?;
    let failed = history.stage("b", |version| {
        file.create_group("other")?;
        version.create_table::<Row>("table")?.create_index("id", IndexKind::MinMax)
    });
    assert_refused(failed, "cannot be indexed");
    assert_eq!((history.names()?, values(&history, "a")?), (vec!["a".into()], array![1, 2]));
    assert_eq!(place.committed(), ["_version_data", "other"]);
    history.stage("b", |it| it.remove("g/x").and_then(|()| it.create_dataset("g/x", &[0.5]).map(drop)))?;
    assert_eq!(history.version("b")?.dataset("g/x")?.read::<f64, _>()?, array![0.5]);
    assert_eq!(values(&history, "a")?, array![1, 2]);
    Ok(())
}
