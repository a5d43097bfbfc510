//! The values by which a dataset marks the elements that hold no data.

use hyperslab_convert::{Conversion, Loss, innermost};
use hyperslab_format::message::{Class, Datatype};

use crate::{Dataset, Reader, Result};

/// The attributes of netCDF and the CF conventions.
const ATTRIBUTES: [&[u8]; 2] = [b"_FillValue", b"missing_value"];
/// Each costs a pass over the data.
const MOST_VALUES: u64 = 64;

/// The fill values, one after another. `widen` turns the dataset's items into the type that is wanted.
pub(super) fn fill_values(dataset: &Dataset, reader: &Reader, widen: &Conversion) -> Result<Vec<u8>> {
    let item = innermost(&dataset.datatype).0;
    let mut stored = Vec::new();
    // Zero is what a dataset has that declares nothing, and PyTables stores it for all of its arrays.
    let own = dataset.declared_fill()?.filter(|fill| fill.iter().any(|&byte| byte != 0));
    if let Some(own) = own.filter(|fill| fill.len() == item.size)
        && !is_netcdf_default(reader, own)?
    {
        stored.push(own.to_vec());
    }
    for name in ATTRIBUTES {
        stored.extend(attribute_values(reader, name, item)?);
    }
    stored.sort();
    stored.dedup();
    let mut wide = vec![0; stored.len() * widen.to_size()];
    widen.apply(&stored.concat(), &mut wide);
    Ok(wide)
}

/// netCDF gives each variable a fill value, but takes that for data in one of bytes, which has none to spare.
fn is_netcdf_default(reader: &Reader, fill: &[u8]) -> Result<bool> {
    Ok(matches!(fill, [0x81 | 0xFF]) && reader.find_attribute(b"DIMENSION_LIST")?.is_some())
}

/// The numbers in an attribute that an `item` can equal, as items.
fn attribute_values(reader: &Reader, name: &[u8], item: &Datatype) -> Result<Vec<Vec<u8>>> {
    let Some(attribute) = reader.find_attribute(name)? else {
        return Ok(Vec::new());
    };
    let datatype = Datatype::parse(&attribute.datatype(reader.snapshot)?)?;
    let count = attribute.dataspace(reader.snapshot)?.count();
    let between = |from, to| Conversion::between(from, to, Loss::Refuse);
    let (Ok(there), Ok(back)) = (between(&datatype, item), between(item, &datatype)) else {
        return Ok(Vec::new());
    };
    if count > MOST_VALUES {
        let name = String::from_utf8_lossy(name);
        return Err(crate::Error::unsupported(format!(
            "its {name} has {count} values, of at most {MOST_VALUES}"
        )));
    }
    let as_item = |value: &[u8]| {
        let (mut converted, mut again) = (vec![0; item.size], vec![0; value.len()]);
        there.check(value).ok()?;
        there.apply(value, &mut converted);
        back.apply(&converted, &mut again);
        // A float stands for its nearest neighbour, but no integer stands for a fraction.
        (matches!(item.class, Class::Float(_)) || again == value).then_some(converted)
    };
    Ok(attribute
        .value(count * datatype.size as u64)?
        .chunks_exact(datatype.size)
        .filter_map(as_item)
        .collect())
}
