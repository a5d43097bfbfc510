//! What makes a dataset a table, and the types that its columns have in memory.

use hyperslab_convert::{boolean, complex_parts};
use hyperslab_engine::{Dataset, Error, Reader, Result};
use hyperslab_format::MessageKind;
use hyperslab_format::message::{Class, Datatype, Field};

/// Complex numbers are stored as records too, but are not rows.
pub fn is_table(dataset: &Dataset) -> bool {
    matches!(dataset.datatype.class, Class::Compound(_))
        && dataset.shape().len() == 1
        && complex_parts(&dataset.datatype).is_none()
}

/// Like [`is_table`], and quick for the objects that are none. A damaged one is reported when it is used.
pub fn opens_as_table(reader: &Reader) -> bool {
    const COMPOUND: u8 = 6;
    let datatype = reader.object.header.required(reader.view, MessageKind::DATATYPE);
    datatype.is_ok_and(|message| message.first().is_some_and(|byte| byte & 0xf == COMPOUND))
        && reader.dataset().is_ok_and(|dataset| is_table(&dataset))
}

pub fn row_count(dataset: &Dataset) -> Result<u64> {
    if is_table(dataset) { Ok(dataset.shape()[0]) } else { Err(Error::wrong_type("it is not a table")) }
}

/// The same layout, with PyTables' booleans as booleans.
pub fn natural_type(stored: &Datatype) -> Datatype {
    let class = match (&stored.class, stored.size) {
        (Class::Bitfield(_), 1) => return boolean(),
        (Class::Array { base, shape }, _) => {
            Class::Array { base: Box::new(natural_type(base)), shape: shape.clone() }
        }
        (Class::Compound(fields), _) => {
            let natural = |field: &Field| Field {
                datatype: natural_type(&field.datatype),
                name: field.name.clone(),
                ..*field
            };
            Class::Compound(fields.iter().map(natural).collect())
        }
        (other, _) => other.clone(),
    };
    Datatype { size: stored.size, class }
}
