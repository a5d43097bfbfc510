use hyperslab::ndarray::Array2;
use hyperslab::{Dataset, File, Result};

use crate::{assert_refused, new_file};

fn sample(file: &File) -> Result<[Dataset; 3]> {
    let grid = file.create_dataset("grid", &Array2::<f32>::eye(2))?;
    Ok([grid, file.create_dataset("x", &[1, 2])?, file.create_dataset("y", &[3, 4])?])
}

fn paths(dataset: &Dataset, axis: usize) -> Result<Vec<String>> {
    dataset.scales(axis)?.iter().map(|scale| Ok(scale.path()?.unwrap())).collect()
}

#[test]
fn attaching_twice_counts_once_and_detaching_leaves_no_list() -> Result<()> {
    let (_place, file) = new_file();
    let [grid, x, y] = sample(&file)?;
    [(1, &x), (1, &y), (1, &x), (0, &x)]
        .into_iter()
        .try_for_each(|(axis, it)| grid.attach_scale(axis, it))?;
    assert_eq!([paths(&grid, 0)?, paths(&grid, 1)?], [vec!["/x"], vec!["/x", "/y"]]);
    assert_eq!(x.scale_name()?.as_deref(), Some(""));
    grid.detach_scale(1, &x)?;
    file.remove("y")?;
    drop(y);
    file.flush()?;
    assert_eq!([paths(&grid, 0)?, paths(&grid, 1)?], [vec!["/x"], vec![]]);
    grid.detach_scale(0, &x)?;
    assert_eq!([grid.attr_names()?, x.attr_names()?], [vec![], vec!["CLASS"]]);
    Ok(())
}

#[test]
fn libhdf5s_rules_hold() -> Result<()> {
    let ((_place, file), (_other_place, other)) = (new_file(), new_file());
    let [grid, x, y] = sample(&file)?;
    grid.attach_scale(0, &x)?;
    assert_refused(grid.attach_scale(0, &grid), "another dataset");
    assert_refused(grid.attach_scale(0, &sample(&other)?[1]), "same file");
    assert_refused(grid.attach_scale(2, &y), "no axis 2");
    assert_refused(y.attach_scale(0, &grid), "cannot become one");
    assert_refused(grid.make_scale("no"), "cannot become one");
    assert_refused(x.attach_scale(0, &y), "cannot have dimension scales");
    assert_refused(grid.detach_scale(1, &x), "not a scale of axis 1");
    assert!(y.attr_names()?.is_empty());
    y.set_attr("DIMENSION_LIST", 5)?;
    assert_refused(y.scales(0), "does not hold sequences");
    Ok(())
}

#[test]
fn a_scale_that_cannot_change_is_not_attached() -> Result<()> {
    let (_place, file) = new_file();
    let ([grid, ..], history) = (sample(&file)?, file.history()?);
    history.stage("one", |version| version.create_dataset("x", &[1, 2]).map(drop))?;
    assert_refused(grid.attach_scale(0, &history.version("one")?.dataset("x")?), "read-only");
    assert!(grid.attr_names()?.is_empty());
    Ok(())
}

#[test]
fn each_axis_keeps_its_label() -> Result<()> {
    let (_place, file) = new_file();
    let [grid, ..] = sample(&file)?;
    grid.set_attr_array("DIMENSION_LABELLIST", &["old"])?;
    grid.set_axis_label(1, "new")?;
    assert_refused(grid.set_axis_label(0, "a\0b"), "NULL");
    assert_eq!([grid.axis_label(0)?, grid.axis_label(1)?], ["old", "new"]);
    Ok(())
}
