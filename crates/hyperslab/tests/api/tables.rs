use hyperslab::ndarray::s;
use hyperslab::{File, IndexKind, Result, Table, record};

use crate::{assert_refused, new_file};

record! {
    #[derive(Clone, Debug, PartialEq)]
    struct Place { x: f32, names: [String; 2] }
}

record! {
    #[derive(Clone, Debug, PartialEq)]
    struct Event { id: i64, r#type: String, place: Place, ok: bool }
}

fn event(id: i64) -> Event {
    let place = Place { x: (id * 37 % 1000) as f32, names: [id.to_string(), String::new()] };
    Event { id, r#type: ["alpha", "beta"][id as usize % 2].into(), place, ok: id % 3 == 0 }
}

fn sample(file: &File) -> Result<(Table<Event>, Vec<Event>)> {
    let (table, rows) = (file.create_table("events")?, Vec::from_iter((0..3000).map(event)));
    table.append(&rows).map(|()| (table, rows))
}

#[test]
fn a_query_finds_what_a_filter_finds_as_an_indexed_table_changes() -> Result<()> {
    let (_place, file) = new_file();
    let (table, mut rows) = sample(&file)?;
    let query =
        table.query("(id >= least) & (type == wanted) & ok").bind("least", 2900).bind("wanted", "beta");
    let check = |rows: &[Event]| -> Result<()> {
        let passes = |row: &Event| row.id >= 2900 && row.r#type == "beta" && row.ok;
        let numbers = Vec::from_iter((0..rows.len() as u64).filter(|&at| passes(&rows[at as usize])));
        assert_eq!(query.rows()?, Vec::from_iter(rows.iter().filter(|row| passes(row)).cloned()));
        assert_eq!((query.count()?, query.row_numbers()?), (numbers.len(), numbers));
        assert_eq!(table.attr::<u64>("NROWS")? as usize, rows.len());
        Ok(())
    };
    check(&rows)?;
    table.create_index("id", IndexKind::Sorted)?;
    assert_eq!([table.indexed_columns()?, query.usable_indexes()?], [["id"], ["id"]]);
    check(&rows)?;
    rows[5] = event(9003);
    table.as_dataset().write_slice(s![5..6], &rows[5..6])?;
    rows.push(event(9009));
    table.append(&rows[3000..])?;
    check(&rows)?;
    rows.drain(2000..2950);
    table.remove_rows(2000..2950)?;
    check(&rows)?;
    table.remove_index("id")?;
    assert!(query.usable_indexes()?.is_empty());
    assert_eq!(table.query("id in some").bind("some", vec![9003, 7, 8]).limit(2).row_numbers()?, [5, 7]);
    assert!(table.query("id < 0").rows()?.is_empty() && table.query("id < 0").row_numbers()?.is_empty());
    Ok(())
}

#[test]
fn ranges_of_rows() -> Result<()> {
    let (_place, file) = new_file();
    let (table, rows) = sample(&file)?;
    assert_eq!([table.rows(..)?, table.rows(5..=7)?, table.rows(3000..)?], [&rows[..], &rows[5..=7], &[]]);
    assert_refused(table.rows(..=3000), "out of range");
    assert_refused(table.rows(usize::MAX..), "out of range");
    Ok(())
}

#[test]
fn fewer_columns_can_be_read_but_only_all_be_written() -> Result<()> {
    record! {
        #[derive(Debug, PartialEq)]
        struct Narrow { id: u8 }
    }
    record! {
        #[derive(Debug)]
        struct Other { id: i64, mass: f64 }
    }
    let (_place, file) = new_file();
    let (table, _) = sample(&file)?;
    let (narrow, other) = (file.table::<Narrow>("events")?, file.table::<Other>("events")?);
    assert_eq!(narrow.query("(type == 'beta') & (id < 4)").rows()?, [Narrow { id: 1 }, Narrow { id: 3 }]);
    assert_refused(narrow.query("id == 256").rows(), "256");
    assert_refused(narrow.rows(..), "256");
    assert_refused(narrow.append(&[Narrow { id: 1 }]), "no value for the field \"type\"");
    assert_refused(other.rows(..1), "no value for the field \"mass\"");
    assert_refused(other.append(&[Other { id: 1, mass: 1.0 }]), "no place for the field \"mass\"");
    assert_refused(table.query("idd > 1").count(), "the nearest is 'id'");
    assert_eq!(table.row_count()?, 3000);
    file.create_dataset("plain", &[1])?;
    assert_refused(file.table::<Narrow>("plain"), "not a table");
    Ok(())
}
