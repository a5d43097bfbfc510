//! The columns that a query returns.

use std::ops::Range;

use hyperslab_condition::{Rows, field};
use hyperslab_format::message::{Class, Datatype, Field};

/// Some parts of a stored row, packed.
pub struct Projection {
    pub datatype: Datatype,
    parts: Vec<Range<usize>>,
}

impl Projection {
    pub fn whole(row: &Datatype) -> Self {
        Self { datatype: row.clone(), parts: std::iter::once(0..row.size).collect() }
    }

    /// A field for each path, named by it. There is at least one, and no two are equal.
    pub fn of(row: &Datatype, paths: &[String]) -> hyperslab_condition::Result<Self> {
        let (mut fields, mut parts, mut size) = (Vec::new(), Vec::<Range<usize>>::new(), 0);
        for path in paths {
            let (start, datatype) = field(row, path)?;
            fields.push(Field { name: path.as_bytes().to_vec(), offset: size, datatype: datatype.clone() });
            size += datatype.size;
            match parts.last_mut() {
                Some(last) if last.end == start => last.end += datatype.size,
                _ => parts.push(start..start + datatype.size),
            }
        }
        Ok(Self { datatype: Datatype { size, class: Class::Compound(fields) }, parts })
    }

    /// Fills `out` with the rows at the strictly ascending positions `picked`.
    pub(crate) fn gather(&self, rows: &Rows<'_>, picked: &[u32], out: &mut [u8]) {
        if let (Some(records), [part]) = (rows.as_records(), &self.parts[..])
            && picked.len() == rows.len()
            && part.len() == rows.row_size()
        {
            return out.copy_from_slice(records);
        }
        let mut start = 0;
        for part in &self.parts {
            let (out, size) = (&mut out[start..], self.datatype.size);
            // A constant length turns each copy into a move or two.
            match part.len() {
                4 => copy_part(rows, picked, part.start, 4, out, size),
                8 => copy_part(rows, picked, part.start, 8, out, size),
                16 => copy_part(rows, picked, part.start, 16, out, size),
                len => copy_part(rows, picked, part.start, len, out, size),
            }
            start += part.len();
        }
    }
}

#[inline(always)]
fn copy_part(rows: &Rows<'_>, picked: &[u32], offset: usize, len: usize, out: &mut [u8], stride: usize) {
    for (&row, record) in picked.iter().zip(out.chunks_mut(stride)) {
        rows.copy(row as usize, offset, &mut record[..len]);
    }
}
