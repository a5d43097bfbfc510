//! Variables, columns, and the fields and elements of columns.

use hyperslab_format::message::{Class, Datatype};

use super::{Binder, Bound, Real};
use crate::column::{self, Coding};
use crate::graph::{NodeId, Text};
use crate::syntax::{Expr, Form};
use crate::{Column, Error, Number, Result, Value, field};

/// An offset in the row, and the type there.
type Place<'a> = (usize, &'a Datatype);

impl<'a> Binder<'a> {
    /// A variable hides a column, as in PyTables.
    pub(super) fn name(&mut self, name: &str) -> Result<Bound> {
        if let Some(value) = self.variables.get(name) {
            return self.value(value);
        }
        match (column::descend(self.row, name.as_bytes()), name) {
            (Some(place), _) => self.load(place),
            (None, "nan") => self.value(&Value::Weak(Number::Float(f64::NAN))),
            (None, "inf") => self.value(&Value::Weak(Number::Float(f64::INFINITY))),
            (None, "None" | "null" | "NULL") => {
                Err(Error::syntax("a missing value is found with 'is null' or 'is not null'"))
            }
            (None, _) => Err(Error::unknown("column or variable", name, column::paths(self.row).into_iter())),
        }
    }

    pub(super) fn column(&mut self, expr: &Expr) -> Result<Bound> {
        let place = self.place(expr)?;
        self.load(place)
    }

    fn place(&mut self, expr: &Expr) -> Result<Place<'a>> {
        let found = match &expr.form {
            Form::Name(path) | Form::Quoted(path) => field(self.row, path),
            Form::Field(name) => {
                let (start, record) = self.place(&expr.operands[0])?;
                field(record, name).map(|(offset, datatype)| (start + offset, datatype))
            }
            Form::Element => {
                let array = self.place(&expr.operands[0])?;
                self.element(array, &expr.operands[1..])
            }
            _ => Err(Error::mistyped("only a column has fields or elements")),
        };
        found.map_err(|error| error.at(&expr.span))
    }

    fn element(&mut self, (start, array): Place<'a>, subscripts: &[Expr]) -> Result<Place<'a>> {
        let (base, shape) = match &array.class {
            Class::Array { base, shape } if shape.len() == subscripts.len() => (base, shape),
            Class::Array { shape, .. } => {
                return Err(Error::mistyped(format!(
                    "an array of shape {shape:?} needs a subscript for each axis"
                )));
            }
            _ => return Err(Error::mistyped("this column does not hold arrays")),
        };
        let mut element = 0;
        for (subscript, &extent) in subscripts.iter().zip(shape) {
            let (bound, extent) = (self.bind(subscript)?, i128::from(extent));
            match bound.real().ok().and_then(|real| self.constant(real)) {
                Some(Number::Int(at)) if (-extent..extent).contains(&at) => {
                    element = element * extent + at.rem_euclid(extent);
                }
                _ => {
                    let message = format!("the subscript must be a constant integer below {extent}");
                    return Err(Error::mistyped(message).at(&subscript.span));
                }
            }
        }
        Ok((start + element as usize * base.size, base))
    }

    fn load(&mut self, (offset, datatype): Place<'_>) -> Result<Bound> {
        if let Some(parts) = hyperslab_convert::complex_parts(datatype) {
            let [real, imaginary] = parts.map(|(within, part)| self.load((offset + within, part))?.real());
            return Ok(Bound::Complex([real?, imaginary?]));
        }
        let meaning = self.meanings.columns.get(&(offset, datatype.clone()));
        let known = meaning.and_then(|meaning| self.unmarked(&meaning.nulls));
        if let Some(categories) = meaning.and_then(|meaning| meaning.categories.as_ref()) {
            self.categories.insert(offset, categories);
            self.known.insert(self.graph.load(categories.codes), known);
        }
        let column = match Column::new(offset, datatype)? {
            Column::Number(column) => column,
            Column::Text(column) => {
                self.known_texts.extend(known.map(|known| (column, known)));
                let scale = meaning.and_then(|meaning| meaning.scale);
                return Ok(
                    scale.map_or(Bound::Text(Text::Column(column)), |it| Bound::LongDecimal(column, it))
                );
            }
        };
        let id = self.graph.load(column);
        self.known.insert(id, known);
        self.zones.extend(meaning.and_then(|meaning| Some((id, meaning.zone.as_deref()?))));
        Ok(match (column.coding, meaning.and_then(|meaning| meaning.scale)) {
            (Coding::Ticks(clock), _) => Bound::Times(id, clock),
            (_, Some(scale)) => Bound::Decimal(Real::Node(id), scale),
            _ => id.into(),
        })
    }

    /// A column need not have values that can be compared.
    pub(super) fn null_test(&mut self, subject: &Expr) -> Result<NodeId> {
        let is_variable = matches!(&subject.form, Form::Name(name) if self.variables.contains_key(name));
        if !is_variable && let Ok((offset, datatype)) = self.place(subject) {
            let meaning = self.meanings.columns.get(&(offset, datatype.clone()));
            if let Some(known) = meaning.and_then(|meaning| self.unmarked(&meaning.nulls)) {
                return Ok(self.lacking(known));
            }
            if !matches!(Column::new(offset, datatype), Ok(Column::Number(_))) {
                return Ok(self.truth(false));
            }
        }
        let bound = self.bind(subject)?;
        self.is_null(&bound)
    }
}
