//! The link message (section IV.A.2.g).
//!
//! ```text
//! version(1) flags(1) [kind(1)] [creation order(8)] [character set(1)] name size(1 to 8) name, then
//! hard: address      soft: size(2) path      external: size(2) version(1) file NUL path NUL
//! ```

use crate::cursor::Cursor;
use crate::{Address, Bytes, Result, Widths};

const STRUCTURE: &str = "link";
const HAS_ORDER: u8 = 0x04;
const HAS_KIND: u8 = 0x08;
const HAS_CHARSET: u8 = 0x10;

const HARD: u8 = 0;
const SOFT: u8 = 1;
const EXTERNAL: u8 = 64;

/// A name in a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub name: Bytes,
    pub target: LinkTarget,
    pub creation_order: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LinkTarget {
    Hard(Address),
    Soft(Vec<u8>),
    External {
        file: Box<[u8]>,
        path: Box<[u8]>,
    },
    /// A kind that an application defined and only it can follow.
    UserDefined {
        kind: u8,
        data: Box<[u8]>,
    },
}

impl Link {
    pub(crate) fn parse(bytes: &Bytes, widths: Widths) -> Result<Self> {
        let mut cursor = Cursor::new(STRUCTURE, bytes, widths);
        cursor.version(1..=1)?;
        let flags = cursor.u8()?;
        let kind = if flags & HAS_KIND == 0 { HARD } else { cursor.u8()? };
        let creation_order = (flags & HAS_ORDER != 0).then(|| cursor.uint(8)).transpose()?;
        cursor.skip(usize::from(flags & HAS_CHARSET != 0))?;
        let name_size = cursor.count(1 << (flags & 3))?;
        let name = cursor.share(bytes, name_size)?;
        if kind == HARD {
            return Ok(Self { name, target: LinkTarget::Hard(cursor.address()?), creation_order });
        }
        let data = cursor.count(2).and_then(|size| cursor.take(size))?;
        let target = match kind {
            SOFT => LinkTarget::Soft(data.to_vec()),
            EXTERNAL => {
                let mut cursor = Cursor::new(STRUCTURE, data, widths);
                cursor.version(0..=0)?;
                LinkTarget::External { file: cursor.c_string(1)?.into(), path: cursor.c_string(1)?.into() }
            }
            _ if kind > EXTERNAL => LinkTarget::UserDefined { kind, data: data.into() },
            _ => return Err(cursor.damaged(format!("unknown kind {kind}"))),
        };
        Ok(Self { name, target, creation_order })
    }
}
