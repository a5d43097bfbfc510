//! Finding a table's rows by a condition.

use std::sync::Arc;

use hyperslab_condition::{self as condition, Condition, Kind, Number, Value, Variables};
use hyperslab_convert::Conversion;
use hyperslab_engine::Reader;
use hyperslab_format::message::{Class, Datatype};
use hyperslab_memory as memory;
use hyperslab_tables::{Keep, Projection, RowRange, Search, row_count};

use crate::internals::stored;
use crate::object::text;
use crate::{Error, ErrorKind, OwnedElement, Result, Table, transfer};

/// A condition on the rows of a table. [`Table::query`] gives one. Each result is found anew, on all threads.
#[derive(Debug)]
#[must_use]
pub struct Query<'a, T> {
    table: &'a Table<T>,
    condition: &'a str,
    variables: Variables,
    limit: Option<u64>,
}

/// The value of a name in a condition: a number, a `bool`, a string, or a `Vec` of them for `in`.
#[derive(Clone, Debug)]
pub struct Variable(Value);

macro_rules! variables {
    ($($type:ty),* => $value:expr) => {$(
        impl From<$type> for Variable {
            fn from(value: $type) -> Self {
                Self($value(value))
            }
        }
    )*};
}

variables!(i8, i16, i32, i64, u8, u16, u32, u64 => |it| Value::Weak(Number::Int(i128::from(it))));
variables!(f32 => |it| Value::Weak(Number::Float(f64::from(it))));
variables!(f64 => |it| Value::Weak(Number::Float(it)));
variables!(bool => |it| Value::Typed(Kind::Bool, Number::Int(i128::from(it))));
variables!(&str, String => |it| Value::Text(Vec::from(it)));

impl<T: Into<Self>> From<Vec<T>> for Variable {
    fn from(items: Vec<T>) -> Self {
        Self(Value::List(items.into_iter().map(|item| item.into().0).collect()))
    }
}

fn refusal(error: condition::Error) -> Error {
    let kind = match error.kind {
        condition::ErrorKind::Syntax => ErrorKind::Invalid,
        condition::ErrorKind::Name => ErrorKind::NotFound,
        condition::ErrorKind::Type => ErrorKind::WrongType,
    };
    Error::new(kind, error.to_string())
}

impl<'a, T: OwnedElement> Query<'a, T> {
    pub(crate) fn new(table: &'a Table<T>, condition: &'a str) -> Self {
        Self { table, condition, variables: Variables::new(), limit: None }
    }

    /// Gives a value to a name in the condition.
    pub fn bind(mut self, name: &str, value: impl Into<Variable>) -> Self {
        self.variables.insert(name.into(), value.into().0);
        self
    }

    /// Stops after this many matches.
    pub fn limit(self, matches: usize) -> Self {
        Self { limit: Some(matches as u64), ..self }
    }

    fn run<R>(&self, work: impl Fn(&Reader, &Datatype, Search) -> Result<R>) -> Result<R> {
        self.table.node().read(|reader| {
            let row = stored::element_type(reader)?;
            let condition = Condition::new(self.condition, &row, &self.variables).map_err(refusal)?;
            let rows = RowRange { start: 0, stop: row_count(&*reader.dataset()?)?, step: 1 };
            work(reader, &row, Search::new(Arc::new(condition), rows, self.limit))
        })
    }

    /// The matching rows, in the table's order.
    pub fn rows(&self) -> Result<Vec<T>> {
        let Class::Compound(fields) = T::datatype().class else {
            return Err(Error::wrong_type("a table's rows are records"));
        };
        let columns: Vec<_> = fields.iter().map(|field| text(&field.name)).collect();
        self.run(|reader, row, mut search| {
            let projection = Projection::of(row, &columns).map_err(refusal)?;
            let (hits, size) = (search.finish(reader, Keep::Records(&projection))?, projection.datatype.size);
            let mut bytes = memory::zeroed(hits.count() as usize * size)?;
            hits.convert_into(&Conversion::identity(size), &mut bytes)?;
            transfer::decode(reader, &projection.datatype, &bytes)
        })
    }

    /// The numbers of the matching rows, in rising order.
    pub fn row_numbers(&self) -> Result<Vec<u64>> {
        self.run(|reader, _, mut search| {
            let hits = search.finish(reader, Keep::Numbers)?;
            let mut numbers = memory::zeroed(hits.count() as usize)?;
            hits.convert_into(
                &Conversion::identity(size_of::<u64>()),
                bytemuck::cast_slice_mut(&mut numbers),
            )?;
            Ok(numbers)
        })
    }

    /// How many rows match. Rows that an index decides are not read.
    pub fn count(&self) -> Result<usize> {
        self.run(|reader, _, search| Ok(search.count(reader)? as usize))
    }

    /// The columns whose indexes can serve the condition.
    pub fn usable_indexes(&self) -> Result<Vec<String>> {
        self.run(|reader, _, search| search.usable_indexes(reader))
    }
}
