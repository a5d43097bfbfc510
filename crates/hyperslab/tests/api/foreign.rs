//! A file that h5py and PyTables wrote, by `tests/files/write.py`.

use hyperslab::ndarray::{Ix1, array, s};
use hyperslab::{ElementType, File, Member, Result, record};

use crate::assert_refused;

fn open() -> Result<File> {
    File::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/files/foreign.h5"))
}

#[test]
fn h5pys_datasets_and_attributes() -> Result<()> {
    let file = open()?;
    assert_eq!(file.names()?, ["flags", "group", "half", "latin", "soft", "table", "type", "words", "x"]);
    assert!(matches!(file.get("type")?, Member::NamedType(_)));
    let grid = file.dataset("soft")?;
    assert_eq!((grid.shape()?, grid.element_type()?), (vec![4, 6], ElementType::Signed(2)));
    assert_eq!(grid.filters()?, ["gzip(4)"]);
    assert_eq!(grid.read_slice::<i64, _>(s![..;3, 3..5])?, array![[-2, -1], [16, 17]]);
    assert_eq!([grid.attr::<String>("units")?, grid.attr("fixed")?], ["µm", "abc"]);
    assert_eq!(grid.attr_array::<f32, _>("limits")?, array![0.5, 2.5]);
    assert_refused(grid.attr::<f32>("nothing"), "empty");
    assert_eq!(file.dataset("words")?.read::<String, _>()?, array!["one", "", "três"]);
    assert_refused(file.dataset("latin")?.read::<String, Ix1>(), "not UTF-8");
    assert_eq!(file.dataset("flags")?.read::<bool, _>()?, array![true, false]);
    assert_eq!(file.dataset("half")?.read_scalar::<f32>()?, 1.5);
    assert_refused(file.history(), "no versions");
    Ok(())
}

#[test]
fn h5pys_scales() -> Result<()> {
    let grid = open()?.dataset("group/grid")?;
    assert_eq!([grid.axis_label(0)?, grid.axis_label(1)?], ["down", ""]);
    let scales = grid.scales(1)?;
    assert_eq!((grid.scales(0)?.len(), scales.len(), grid.scale_name()?), (0, 1, None));
    assert_eq!((scales[0].path()?, scales[0].scale_name()?), (Some("/x".into()), Some("across".into())));
    Ok(())
}

#[test]
fn pytables_table() -> Result<()> {
    record! {
        #[derive(Debug, PartialEq)]
        struct Row { ok: bool, tag: String }
    }
    let table = open()?.table::<Row>("table")?;
    let expected = ["a\0b", "a"].map(|tag| Row { ok: true, tag: tag.into() });
    assert_eq!(table.query("ok").rows()?, expected);
    assert_eq!(table.rows(..1)?, expected[..1]);
    assert_eq!(table.query("tag == 'a'").row_numbers()?, [2]);
    let columns =
        [("id", ElementType::Signed(2)), ("tag", ElementType::String(Some(3))), ("ok", ElementType::Bool)];
    let columns = columns.map(|(name, column)| (name.into(), column));
    assert_eq!(table.as_dataset().element_type()?, ElementType::Record(columns.into()));
    Ok(())
}
