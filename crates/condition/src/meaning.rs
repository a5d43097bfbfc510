//! What a stored type does not say of a column.

use std::collections::HashMap;

use hyperslab_format::message::Datatype;

use crate::{NumberColumn, Value};

/// How many seconds a zone is ahead of UTC when its clocks show so many seconds since 1970, or why there is no answer.
pub type UtcOffset<'a> = &'a dyn Fn(&str, i64) -> Result<i64, String>;

#[derive(Default)]
pub struct Meanings<'a> {
    /// By a column's offset in the row and its type.
    pub columns: HashMap<(usize, Datatype), Meaning>,
    pub utc_offset: Option<UtcOffset<'a>>,
}

#[derive(Clone, Default)]
pub struct Meaning {
    /// A value is null if any of these says so.
    pub nulls: Vec<NullMark>,
    pub categories: Option<Categories>,
    /// The times are in UTC, and those that they are compared with are in this zone unless they name one.
    pub zone: Option<String>,
    /// The values are the digits of decimals, of which so many are after the point. Long ones are strings of the
    /// column's size: big-endian integers with the sign bit flipped, so that their bytes have their order.
    pub scale: Option<i32>,
}

/// Marks the rows in which `column` has this [key](NumberColumn::keys), except where `unless` is true.
#[derive(Clone, Copy)]
pub struct NullMark {
    pub column: NumberColumn,
    pub key: u64,
    pub unless: Option<NumberColumn>,
}

#[derive(Clone)]
pub struct Categories {
    /// The position of each row's value in `labels`.
    pub codes: NumberColumn,
    pub labels: Vec<Value>,
    pub ordered: bool,
}
