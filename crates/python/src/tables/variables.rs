//! Python's values as the variables of a condition.

use internals::condition::{Kind, Number, Time, Value, Variables};

use crate::prelude::*;

/// The most items in a list, each of which takes a few hundred bytes while a condition is compiled.
const LONGEST_LIST: usize = 1 << 22;

/// Those of `names` that `mapping` has. Its other entries may hold anything.
pub fn collect(mapping: &Any<'_>, names: Vec<String>) -> PyResult<Variables> {
    let mut variables = Variables::new();
    for name in names {
        if variables.contains_key(&name) {
            continue;
        }
        let object = match mapping.get_item(&name) {
            Err(error) if error.is_instance_of::<PyKeyError>(mapping.py()) => continue,
            found => found?,
        };
        let Some(value) = value(&object)? else {
            return Err(PyTypeError::new_err(format!(
                "the variable '{name}' must be a number, a string, a time, or a flat list of up to {LONGEST_LIST} \
                 of them, not this {}",
                object.get_type().name()?
            )));
        };
        variables.insert(name, value);
    }
    Ok(variables)
}

fn value(object: &Any<'_>) -> PyResult<Option<Value>> {
    if let Some(scalar) = scalar(object)? {
        return Ok(Some(scalar));
    }
    let is_plain = object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PySet>()
        || object.is_instance_of::<PyFrozenSet>()
        || object.is_instance_of::<PyRange>();
    let items = match is_plain {
        true => object.clone(),
        false if object.hasattr("__array__")? => object.call_method0("__array__")?,
        false => return Ok(None),
    };
    if !items.len().is_ok_and(|len| len <= LONGEST_LIST) {
        return Ok(None);
    }
    Ok(items.try_iter()?.map(|item| scalar(&item?)).collect::<PyResult<Option<_>>>()?.map(Value::List))
}

fn scalar(object: &Any<'_>) -> PyResult<Option<Value>> {
    let py = object.py();
    Ok(Some(if let Ok(truth) = object.cast::<PyBool>() {
        Value::Typed(Kind::Bool, Number::Int(truth.is_true().into()))
    } else if object.is_instance_of::<PyInt>() {
        Value::Weak(integer(object)?)
    } else if let Ok(float) = object.cast_exact::<PyFloat>() {
        Value::Weak(Number::Float(float.value()))
    } else if let Ok(complex) = object.cast::<PyComplex>() {
        Value::Complex(complex.real(), complex.imag())
    } else if let Ok(text) = object.cast::<PyString>() {
        Value::Text(text.to_str()?.into())
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        Value::Text(bytes.as_bytes().into())
    } else if object.hasattr(intern!(py, "ndim"))? || object.is_instance_of::<PyFloat>() {
        return numpy_scalar(object);
    } else if let Some(time) = object.getattr_opt(intern!(py, "asm8"))? {
        // pandas' times, with their nanoseconds.
        let is_local = object.getattr_opt("tzinfo")?.is_some_and(|zone| zone.is_none());
        return Ok(numpy_scalar(&time)?.map(|value| in_zone(value, is_local)));
    } else if object.is_instance(&py.import("decimal")?.getattr("Decimal")?)? {
        return decimal(object).map(Some);
    } else {
        return python_time(object);
    }))
}

fn in_zone(value: Value, is_local: bool) -> Value {
    if let Value::Time(time) = value { Value::Time(Time { is_local, ..time }) } else { value }
}

fn python_time(object: &Any<'_>) -> PyResult<Option<Value>> {
    let (datetime, numpy) = (object.py().import("datetime")?, object.py().import("numpy")?);
    let is = |class: &str| object.is_instance(&datetime.getattr(class)?);
    if is("time")? {
        return Ok(Some(Value::Text(object.call_method0("isoformat")?.extract::<String>()?.into())));
    }
    if is("timedelta")? {
        return numpy_scalar(&numpy.call_method1("timedelta64", (object,))?);
    }
    if !is("date")? {
        return Ok(None);
    }
    let offset = if is("datetime")? {
        object.call_method0("utcoffset")?
    } else {
        object.py().None().into_bound(object.py())
    };
    let utc = match offset.is_none() {
        true => object.clone(),
        false => object
            .call_method("replace", (), Some(&[("tzinfo", object.py().None())].into_py_dict(object.py())?))?
            .sub(&offset)?,
    };
    Ok(numpy_scalar(&numpy.call_method1("datetime64", (utc,))?)?
        .map(|value| in_zone(value, offset.is_none())))
}

/// One that has too many digits counts as a float.
fn decimal(object: &Any<'_>) -> PyResult<Value> {
    let exact = || {
        let (sign, digits, exponent): (u8, Vec<u8>, i16) =
            object.call_method0("as_tuple").ok()?.extract().ok()?;
        let whole = digits
            .iter()
            .try_fold(0i128, |whole, &digit| whole.checked_mul(10)?.checked_add(digit.into()))?;
        Some(Value::Decimal(if sign == 0 { whole } else { -whole }, -i32::from(exponent)))
    };
    exact().map_or_else(|| Ok(Value::Weak(Number::Float(object.extract()?))), Ok)
}

/// Beyond 128 bits, an integer compares with every column as a float does.
fn integer(object: &Any<'_>) -> PyResult<Number> {
    if let Ok(value) = object.extract() {
        return Ok(Number::Int(value));
    }
    let infinity = if object.lt(0)? { f64::NEG_INFINITY } else { f64::INFINITY };
    Ok(Number::Float(object.extract().unwrap_or(infinity)))
}

fn numpy_scalar(object: &Any<'_>) -> PyResult<Option<Value>> {
    let py = object.py();
    if object.getattr_opt(intern!(py, "ndim"))?.map_or(Ok(false), |rank| rank.ne(0))? {
        return Ok(None);
    }
    let array = py.import(intern!(py, "numpy"))?.call_method1(intern!(py, "asarray"), (object,))?;
    let dtype = array.cast::<PyUntypedArray>()?.dtype();
    let (item, size) = (array.call_method0(intern!(py, "item"))?, dtype.itemsize());
    Ok(Some(match dtype.kind() {
        b'i' => Value::Typed(Kind::Signed(size as u8), integer(&item)?),
        b'u' => Value::Typed(Kind::Unsigned(size as u8), integer(&item)?),
        b'f' if size <= 8 => Value::Typed(Kind::Float(size as u8), Number::Float(item.extract()?)),
        b'c' if size <= 16 => return scalar(&item),
        b'b' | b'S' | b'U' => return scalar(&item),
        kind @ (b'M' | b'm') => return Ok(time(&array, kind == b'm')?.map(Value::Time)),
        _ => return Ok(None),
    }))
}

/// `None` if its unit is below a nanosecond, or has no fixed length.
fn time(array: &Any<'_>, is_duration: bool) -> PyResult<Option<Time>> {
    let ticks: i64 = array.call_method1("astype", ("i8",))?.call_method0("item")?.extract()?;
    if ticks == i64::MIN {
        return Ok(Some(Time { nanoseconds: None, is_duration, is_local: false }));
    }
    let numpy = array.py().import("numpy")?;
    let (unit, count): (String, i128) =
        numpy.call_method1("datetime_data", (array.getattr("dtype")?,))?.extract()?;
    match Time::unit_nanoseconds(unit.as_bytes()) {
        Some(tick) => {
            let nanoseconds = (i128::from(ticks) * count).saturating_mul(tick.into());
            Ok(Some(Time { nanoseconds: Some(nanoseconds), is_duration, is_local: false }))
        }
        None if !is_duration && matches!(&unit[..], "Y" | "M") => {
            time(&array.call_method1("astype", ("M8[D]",))?, false)
        }
        None => Ok(None),
    }
}
