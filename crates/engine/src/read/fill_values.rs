//! The values by which a dataset marks the elements that hold no data.

use hyperslab_convert::{Conversion, Loss, innermost};
use hyperslab_format::message::{Class, Datatype};

use super::statistics::{Number, Statistics, Summarize};
use crate::{Dataset, Reader, Result};

/// The attributes of netCDF and the CF conventions.
const ATTRIBUTES: [&[u8]; 2] = [b"_FillValue", b"missing_value"];
/// Each costs a pass over the data.
const MOST_VALUES: u64 = 64;

#[derive(Default)]
pub(super) struct FillValues {
    /// Each as a number, and in the kernel's type.
    numbers: Vec<(Number, Vec<u8>)>,
    has_nan: bool,
}

impl FillValues {
    /// `widen` turns the dataset's items into those that `summarize` takes.
    pub fn of(dataset: &Dataset, reader: &Reader, widen: &Conversion, summarize: Summarize) -> Result<Self> {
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
        let mut fills = Self::default();
        for value in stored {
            let mut wide = vec![0; widen.to_size()];
            widen.apply(&value, &mut wide);
            let Some((number, _)) = summarize(&wide).range else {
                fills.has_nan = true;
                continue;
            };
            if number == Number::Float(0.0) {
                let mut other_zero = wide.clone();
                other_zero[wide.len() - 1] ^= 0x80;
                fills.numbers.push((number, other_zero));
            }
            fills.numbers.push((number, wide));
        }
        fills.numbers.sort_by(|a, b| a.1.cmp(&b.1));
        fills.numbers.dedup();
        Ok(fills)
    }

    /// What `summarize` gives for those of `items` that are not fill values. They have `size` bytes each.
    pub fn summarize(&self, items: &[u8], size: usize, summarize: Summarize) -> Statistics {
        let all = summarize(items);
        let nans = if self.has_nan { (items.len() / size) as u64 - all.numbers } else { 0 };
        let may_occur = |number: Number| all.range.is_some_and(|(low, high)| low <= number && number <= high);
        let mut fills = self.numbers.iter().filter(|(number, _)| may_occur(*number)).peekable();
        if fills.peek().is_none() {
            return Statistics { fills: nans, ..all };
        }
        let mut kept = items.to_vec();
        for (_, fill) in fills {
            match size {
                1 => remove::<1>(&mut kept, fill),
                2 => remove::<2>(&mut kept, fill),
                4 => remove::<4>(&mut kept, fill),
                _ => remove::<8>(&mut kept, fill),
            }
        }
        let rest = if kept.is_empty() { Statistics::default() } else { summarize(&kept) };
        Statistics { fills: nans + ((items.len() - kept.len()) / size) as u64, ..rest }
    }
}

/// netCDF gives each variable a fill value, but takes that for data in one of bytes, which has none to spare.
fn is_netcdf_default(reader: &Reader, fill: &[u8]) -> Result<bool> {
    Ok(matches!(fill, [0x81 | 0xFF])
        && reader.object.attributes(reader.snapshot)?.find(reader.snapshot, b"DIMENSION_LIST")?.is_some())
}

fn remove<const N: usize>(bytes: &mut Vec<u8>, fill: &[u8]) {
    let (items, fill, mut kept) = (bytes.as_chunks_mut::<N>().0, fill.as_chunks::<N>().0[0], 0);
    for at in 0..items.len() {
        // No branch, as fill values may lie anywhere.
        let item = items[at];
        items[kept] = item;
        kept += usize::from(item != fill);
    }
    bytes.truncate(kept * N);
}

/// The numbers in an attribute that an `item` can equal, as items.
fn attribute_values(reader: &Reader, name: &[u8], item: &Datatype) -> Result<Vec<Vec<u8>>> {
    let Some(attribute) = reader.object.attributes(reader.snapshot)?.find(reader.snapshot, name)? else {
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
