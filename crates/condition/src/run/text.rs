//! Tests of strings, a row at a time.

use hyperslab_convert::read_string;
use hyperslab_format::message::Padding;

use super::rows::{Batch, Rows};
use crate::TextColumn;
use crate::graph::{Op, Text};

/// Given the stored bytes of a variable-length string, replaces them by the string. After a failure it
/// should remember the error for its owner, who then discards the results.
pub type Texts<'a> = &'a mut dyn FnMut(&mut Vec<u8>);

impl TextColumn {
    /// Replaces `out` by a row's string, without its padding.
    pub fn read(&self, rows: &Rows<'_>, row: usize, texts: Texts<'_>, out: &mut Vec<u8>) {
        if let Some(text) = rows.text(row, self.offset) {
            return text.clone_into(out);
        }
        out.resize(self.size, 0);
        rows.copy(row, self.offset, out);
        match self.padding {
            None => texts(out),
            // Once it is in NumPy, a string has lost its trailing NULs, whatever its padding was.
            Some(padding) => out.truncate(read_string(read_string(out, padding), Padding::Nuls).len()),
        }
    }

    /// In the units of [`super::program::Program::cost`].
    pub(super) fn cost(&self) -> f32 {
        if self.padding.is_some() { 300.0 } else { 600.0 }
    }
}

/// `op` is one of the operations on text.
pub(super) fn test(op: &Op, batch: &Batch<'_>, texts: Texts<'_>, out: &mut [i32]) {
    let mut strings = [Vec::new(), Vec::new()];
    if let Op::TextContains(operands) = op {
        for (string, operand) in strings.iter_mut().zip(operands) {
            if let Text::Constant(text) = operand {
                string.clone_from(text);
            }
        }
    }
    let columns = columns(op);
    for (at, out) in out.iter_mut().enumerate() {
        for (string, column) in strings.iter_mut().zip(columns) {
            if let Some(column) = column {
                column.read(&batch.rows, batch.row(at), texts, string);
            }
        }
        let [a, b] = &strings;
        *out = i32::from(match op {
            Op::TextWithin(_, set) => set.contains(a),
            Op::TextCompare(comparison, _) => comparison.holds(a.partial_cmp(b)),
            _ => contains(a, b),
        });
    }
}

pub(crate) fn contains(whole: &[u8], part: &[u8]) -> bool {
    part.is_empty() || whole.windows(part.len()).any(|window| window[0] == part[0] && window == part)
}

/// The columns that an operation reads as its first and second string.
pub(crate) fn columns(op: &Op) -> [Option<&TextColumn>; 2] {
    match op {
        Op::TextWithin(column, _) => [Some(column), None],
        Op::TextCompare(_, columns) => columns.each_ref().map(Some),
        Op::TextContains(operands) => {
            operands.each_ref().map(|text| if let Text::Column(column) = text { Some(column) } else { None })
        }
        _ => [None, None],
    }
}
