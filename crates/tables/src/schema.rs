//! What makes a dataset a table, and the types that its columns have in memory.

use hyperslab_convert::{boolean, complex_parts};
use hyperslab_engine::{Dataset, Error, Reader, Result};
use hyperslab_format::MessageKind;
use hyperslab_format::message::{Class, Datatype, Field, Padding};

use crate::columns::{ColumnTable, is_column_table};
use crate::made_by_pytables;

/// Complex numbers are stored as records too, but are not rows.
pub fn is_table(dataset: &Dataset) -> bool {
    matches!(dataset.datatype.class, Class::Compound(_))
        && dataset.shape().len() == 1
        && complex_parts(&dataset.datatype).is_none()
}

/// Like [`is_table`], and quick for the objects that are none. A damaged one is reported when it is used.
pub fn opens_as_table(reader: &Reader) -> bool {
    const COMPOUND: u8 = 6;
    let datatype = reader.object.header.required(reader.snapshot, MessageKind::DATATYPE);
    datatype.is_ok_and(|message| message.first().is_some_and(|byte| byte & 0xf == COMPOUND))
        && reader.dataset().is_ok_and(|dataset| is_table(&dataset))
}

pub fn row_count(dataset: &Dataset) -> Result<u64> {
    if is_table(dataset) { Ok(dataset.shape()[0]) } else { Err(Error::wrong_type("it is not a table")) }
}

/// Of a table of either layout.
pub fn table_rows(table: &Reader) -> Result<u64> {
    if is_column_table(table) { ColumnTable::row_count(table) } else { row_count(&*table.dataset()?) }
}

/// The same layout, with PyTables' booleans as booleans.
pub fn natural_type(stored: &Datatype) -> Datatype {
    with_parts(stored, &|part| match (&part.class, part.size) {
        (Class::Bitfield(_), 1) => boolean(),
        _ => part.clone(),
    })
}

/// Whether the table has strings that are marked as ending at a NUL, but do not. PyTables marks all of its own
/// so, and stores any bytes in them. In other tables what follows a NUL is rubbish.
pub fn has_nuls_inside(table: &Reader) -> Result<bool> {
    Ok(has_terminated_strings(&table.dataset()?.datatype) && made_by_pytables(table)?)
}

pub fn has_terminated_strings(datatype: &Datatype) -> bool {
    datatype.contains(&|part| matches!(part.class, Class::String { padding: Padding::Terminated, .. }))
}

/// The same layout, with strings that no NUL ends.
pub fn with_whole_strings(stored: &Datatype) -> Datatype {
    with_parts(stored, &|part| match part.class {
        Class::String { padding: Padding::Terminated, charset } => {
            Datatype { size: part.size, class: Class::String { padding: Padding::Nuls, charset } }
        }
        Class::Sequence(ref base) => {
            Datatype { size: part.size, class: Class::Sequence(Box::new(with_whole_strings(base))) }
        }
        _ => part.clone(),
    })
}

/// Replaces each part that is neither an array nor a record.
fn with_parts(datatype: &Datatype, replace: &dyn Fn(&Datatype) -> Datatype) -> Datatype {
    let class = match &datatype.class {
        Class::Array { base, shape } => {
            Class::Array { base: Box::new(with_parts(base, replace)), shape: shape.clone() }
        }
        Class::Compound(fields) => {
            let replaced = |field: &Field| Field {
                datatype: with_parts(&field.datatype, replace),
                name: field.name.clone(),
                ..*field
            };
            Class::Compound(fields.iter().map(replaced).collect())
        }
        _ => return replace(datatype),
    };
    Datatype { size: datatype.size, class }
}
