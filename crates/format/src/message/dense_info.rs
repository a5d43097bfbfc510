//! The link info and attribute info messages (sections IV.A.2.c and v), which differ in one width.
//!
//! ```text
//! version(1) flags(1) [next creation order(links 8, attributes 2)] heap name index [order index]
//! ```

use crate::cursor::Cursor;
use crate::encoder::Encoder;
use crate::{Address, Result, Widths};

const TRACKED: u8 = 0x01;
const INDEXED: u8 = 0x02;

/// Where an object keeps its links or attributes once they have left its header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DenseInfo {
    /// Present if creation order is tracked.
    pub next_order: Option<u64>,
    pub order_indexed: bool,
    pub heap: Option<Address>,
    pub name_index: Option<Address>,
    pub order_index: Option<Address>,
}

impl DenseInfo {
    pub fn parse_for_links(bytes: &[u8], widths: Widths) -> Result<Self> {
        Self::parse(Cursor::new("link info", bytes, widths), 8)
    }

    pub fn parse_for_attributes(bytes: &[u8], widths: Widths) -> Result<Self> {
        Self::parse(Cursor::new("attribute info", bytes, widths), 2)
    }

    /// No dense storage yet.
    pub fn new(tracked: bool, indexed: bool) -> Self {
        Self { next_order: tracked.then_some(0), order_indexed: tracked && indexed, ..Self::default() }
    }

    pub fn encode_for_links(&self, widths: Widths) -> Vec<u8> {
        self.encode(widths, 8)
    }

    pub fn encode_for_attributes(&self, widths: Widths) -> Vec<u8> {
        self.encode(widths, 2)
    }

    fn encode(&self, widths: Widths, order_width: usize) -> Vec<u8> {
        let mut out = Encoder::new(widths);
        out.u8(0).u8(self.next_order.map_or(0, |_| TRACKED) | if self.order_indexed { INDEXED } else { 0 });
        if let Some(order) = self.next_order {
            out.uint(order, order_width);
        }
        out.address(self.heap).address(self.name_index);
        if self.order_indexed {
            out.address(self.order_index);
        }
        out.finish()
    }

    fn parse(mut cursor: Cursor, order_width: usize) -> Result<Self> {
        cursor.version(0..=0)?;
        let flags = cursor.flags(TRACKED | INDEXED)?;
        let info = Self {
            next_order: (flags & TRACKED != 0).then(|| cursor.uint(order_width)).transpose()?,
            order_indexed: flags & INDEXED != 0,
            heap: cursor.optional_address()?,
            name_index: cursor.optional_address()?,
            order_index: if flags & INDEXED == 0 { None } else { cursor.optional_address()? },
        };
        if info.heap.is_some() && info.name_index.is_none() {
            return Err(cursor.damaged("it has a heap but no index"));
        }
        Ok(info)
    }
}
