//! The link message (section IV.A.2.g).
//!
//! ```text
//! version(1) flags(1) [kind(1)] [creation order(8)] [character set(1)] name size(1 to 8) name, then
//! hard: address      soft: size(2) path      external: size(2) version(1) file NUL path NUL
//! ```

use crate::address::width_for;
use crate::cursor::Cursor;
use crate::encoder::Encoder;
use crate::{Address, Bytes, Error, Result, Widths};

const STRUCTURE: &str = "link";
const NAME_WIDTH: u8 = 0x03;
const HAS_ORDER: u8 = 0x04;
const HAS_KIND: u8 = 0x08;
const HAS_CHARSET: u8 = 0x10;

const UTF8: u8 = 1;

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

impl LinkTarget {
    /// Fails if no link can hold this target.
    pub fn check(&self) -> Result<()> {
        self.encode().map(drop)
    }

    /// The kind and the value.
    fn encode(&self) -> Result<(u8, Vec<u8>)> {
        let is_text = |text: &[u8]| !text.is_empty() && !text.contains(&0);
        let (kind, data) = match self {
            Self::Hard(_) => (HARD, Vec::new()),
            Self::Soft(path) if is_text(path) => (SOFT, path.clone()),
            Self::External { file, path } if is_text(file) && is_text(path) => {
                (EXTERNAL, [&[0], &file[..], &[0], path, &[0]].concat())
            }
            Self::UserDefined { kind, data } if *kind > EXTERNAL => (*kind, data.to_vec()),
            Self::UserDefined { kind, .. } => {
                return Err(Error::Invalid(format!("link kind {kind} is reserved")));
            }
            _ => return Err(Error::Invalid("a link's target must not be empty or contain NUL".into())),
        };
        if data.len() > usize::from(u16::MAX) {
            return Err(Error::Invalid(format!(
                "a link's target has {} bytes, and at most 65535 fit",
                data.len()
            )));
        }
        Ok((kind, data))
    }
}

impl Link {
    pub(crate) fn encode(
        widths: Widths,
        name: &[u8],
        target: &LinkTarget,
        order: Option<u64>,
    ) -> Result<Vec<u8>> {
        let (kind, data) = target.encode()?;
        let name_width = width_for(name.len() as u64).next_power_of_two();
        let flag = |present: bool, flag: u8| if present { flag } else { 0 };
        let flags = flag(kind != HARD, HAS_KIND)
            | flag(order.is_some(), HAS_ORDER)
            | flag(!name.is_ascii(), HAS_CHARSET);
        let mut out = Encoder::new(widths);
        out.u8(1).u8(flags | name_width.ilog2() as u8);
        if kind != HARD {
            out.u8(kind);
        }
        if let Some(order) = order {
            out.uint(order, 8);
        }
        if flags & HAS_CHARSET != 0 {
            out.u8(UTF8);
        }
        out.uint(name.len() as u64, name_width).bytes(name);
        Ok(match target {
            LinkTarget::Hard(address) => out.address(*address).finish(),
            _ => out.u16(data.len() as u16).bytes(&data).finish(),
        })
    }

    pub(crate) fn parse(bytes: &Bytes, widths: Widths) -> Result<Self> {
        let mut cursor = Cursor::new(STRUCTURE, bytes, widths);
        cursor.version(1..=1)?;
        let flags = cursor.flags(NAME_WIDTH | HAS_ORDER | HAS_KIND | HAS_CHARSET)?;
        let kind = if flags & HAS_KIND == 0 { HARD } else { cursor.u8()? };
        let creation_order = (flags & HAS_ORDER != 0).then(|| cursor.uint(8)).transpose()?;
        cursor.skip(usize::from(flags & HAS_CHARSET != 0))?;
        let name_size = cursor.count(1 << (flags & NAME_WIDTH))?;
        if name_size == 0 {
            return Err(cursor.damaged("it has no name"));
        }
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
