//! What a table has besides its rows.

use hyperslab_convert::{NATIVE, integer};
use hyperslab_engine::{Editor, Error, Node, Result};
use hyperslab_format::message::{Charset, Class, Datatype, Padding};
use hyperslab_tables::index::{self, IndexKind};
use hyperslab_versions::is_history_path;

use super::stored;

/// Gives a new table the attributes by which PyTables knows its own.
pub fn label(table: &mut Editor, title: &[u8]) -> Result<()> {
    let dataset = table.reader()?.dataset()?;
    let (Class::Compound(fields), &[rows]) = (&dataset.datatype.class, dataset.shape()) else {
        return Err(Error::wrong_type("it is not a table"));
    };
    let mut set = |name: &str, text: &[u8]| {
        let class = Class::String { padding: Padding::Nuls, charset: Charset::Utf8 };
        let (datatype, shape) =
            (Datatype { size: text.len().max(1), class }, (!text.is_empty()).then_some(&[][..]));
        stored::set_attribute(table, name.as_bytes(), datatype, shape, text)
    };
    set("CLASS", b"TABLE")?;
    set("VERSION", b"2.7")?;
    set("TITLE", title)?;
    for (number, field) in fields.iter().enumerate() {
        set(&format!("FIELD_{number}_NAME"), &field.name)?;
    }
    stored::set_attribute(table, b"NROWS", integer(8, true, NATIVE), Some(&[]), &rows.to_ne_bytes())
}

pub fn create_index(table: &Node, column: &str, kind: IndexKind) -> Result<()> {
    if table.read(|table| table.path())?.is_some_and(|path| is_history_path(&path)) {
        return Err(Error::invalid("A table in a version cannot be indexed; queries scan it"));
    }
    table.edit(|table| index::create_index(table, column, kind))
}
