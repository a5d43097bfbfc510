//! The superblock (section II.A).
//!
//! ```text
//! versions 0, 1: signature(8) version(1) three versions and a reserved byte(4) offset width(1)
//!                length width(1) reserved(1) group leaf K(2) group node K(2) flags(4)
//!                [version 1: chunk K(2) reserved(2)] base free-space end driver
//!                root symbol table entry: name offset, header address, cache(24)
//! versions 2, 3: signature(8) version(1) offset width(1) length width(1) flags(1)
//!                base extension end root checksum(4)
//! ```

use crate::cursor::Cursor;
use crate::encoder::Encoder;
use crate::{Address, Error, Result, Widths, checksum};

const STRUCTURE: &str = "superblock";
const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";
const FLAGS_OFFSET: usize = 11;
/// The flags of our own writer in SWMR mode. They are the storage's business, and parse as none.
const OUR_SWMR_FLAGS: u8 = 0b111;

/// What a file says about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Superblock {
    pub version: u8,
    pub widths: Widths,
    /// libhdf5's marks of a file that is open for writing.
    pub flags: u32,
    /// The first address past the space in use.
    pub end: Address,
    pub root: Address,
    pub extension: Option<Address>,
    pub driver_info: Option<Address>,
    /// Half the capacity of a symbol table node, a group B-tree node and a chunk B-tree node.
    /// From version 2 on, a message in the extension can override these.
    pub group_leaf_k: u16,
    pub group_node_k: u16,
    pub chunk_node_k: u16,
    /// The size of the superblock itself.
    pub size: usize,
}

impl Default for Superblock {
    fn default() -> Self {
        Self::new()
    }
}

impl Superblock {
    /// No superblock is longer than this.
    pub const MAX_SIZE: usize = 256;

    /// The superblock of a new file. The caller sets `root` and `end`.
    pub fn new() -> Self {
        let size = 48;
        Self {
            version: 2,
            widths: Widths::default(),
            flags: 0,
            end: Address(size as u64),
            root: Address(0),
            extension: None,
            driver_info: None,
            group_leaf_k: 4,
            group_node_k: 16,
            chunk_node_k: 32,
            size,
        }
    }

    /// The bytes of this superblock, which lies `base` bytes into its file. Versions 0 and 1 need
    /// the `previous` bytes that it was parsed from, and change only the addresses in them.
    pub fn encode(&self, previous: Option<&[u8]>, base: u64) -> Vec<u8> {
        let (mut encoder, end) = (Encoder::new(self.widths), self.end.plus(base));
        let Widths { offset, length } = self.widths;
        let Some(previous) = previous.filter(|_| self.version < 2) else {
            encoder.bytes(SIGNATURE).bytes(&[self.version, offset as u8, length as u8, self.flags as u8]);
            encoder.address(Address(base)).address(self.extension).address(end).address(self.root);
            return encoder.checksum().finish();
        };
        let mut bytes = previous[..self.size].to_vec();
        let root_at = self.size - 24 - offset;
        let base_at = root_at - length - 4 * offset;
        for (at, address) in [(base_at, Address(base)), (base_at + 2 * offset, end), (root_at, self.root)] {
            bytes[at..at + offset].copy_from_slice(&encoder.address(address).finish());
        }
        if bytes[root_at..] != previous[root_at..self.size] {
            // The cache describes the former root.
            bytes[root_at + offset..].fill(0);
        }
        bytes
    }

    /// The superblock that `bytes` start with, at offset `base`, for a file that ends at offset `end`. None if it is
    /// damaged or its addresses do not reach that far.
    pub fn with_end(bytes: &[u8], base: u64, end: u64) -> Option<Vec<u8>> {
        let old = Self::parse(bytes).ok()?;
        // All ones is the undefined address.
        let fits = old.widths.offset >= 8 || end < (1 << (8 * old.widths.offset)) - 1;
        let end = Address(end.checked_sub(base).filter(|_| fits)?);
        Some(Self { end, ..old }.encode(Some(bytes), base))
    }

    /// The superblock of version 2 or 3 that `bytes` start with, at offset `base`, as it is in SWMR mode.
    pub fn for_swmr(bytes: &[u8], base: u64) -> Result<Vec<u8>> {
        Ok(Self { version: 3, flags: OUR_SWMR_FLAGS.into(), ..Self::parse(bytes)? }.encode(None, base))
    }

    /// Parses the bytes from the signature on. The caller has matched the signature.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new(STRUCTURE, bytes, Widths::default());
        cursor.skip(SIGNATURE.len())?;
        let version = cursor.version(0..=3)?;
        cursor.skip(if version < 2 { 4 } else { 0 })?;
        let widths = Widths { offset: cursor.count(1)?, length: cursor.count(1)? };
        if let Some(width) =
            [widths.offset, widths.length].iter().find(|width| ![2, 4, 8, 16, 32].contains(width))
        {
            return Err(cursor.damaged(format!("addresses or lengths of {width} bytes")));
        }
        // libhdf5 offers wider lengths but never stores their values, so an extent could read as zero.
        if widths.length > 8 {
            return Err(Error::Unsupported(format!("a file with lengths of {} bytes", widths.length)));
        }
        let start = cursor.position();
        let mut cursor = Cursor::new(STRUCTURE, bytes, widths);
        cursor.skip(start)?;

        let Self { mut group_leaf_k, mut group_node_k, mut chunk_node_k, .. } = Self::new();
        let mut flags;
        if version < 2 {
            cursor.skip(1)?;
            (group_leaf_k, group_node_k, flags) = (cursor.u16()?, cursor.u16()?, cursor.u32()?);
            if version == 1 {
                chunk_node_k = cursor.u16()?;
                cursor.skip(2)?;
            }
        } else {
            flags = cursor.u8()?.into();
        }
        let (base, extension, end) = (cursor.address()?, cursor.optional_address()?, cursor.address()?);
        let (root, driver_info);
        if version < 2 {
            driver_info = cursor.optional_address()?;
            cursor.skip(widths.length)?;
            root = cursor.address()?;
            cursor.skip(24)?;
        } else {
            (root, driver_info) = (cursor.address()?, None);
            cursor.skip(checksum::SIZE)?;
            let whole = &bytes[..cursor.position()];
            if version == 3 && whole[FLAGS_OFFSET] == OUR_SWMR_FLAGS && is_sound_in_swmr(whole) {
                flags = 0;
            } else {
                checksum::verify(STRUCTURE, Address(0), whole)?;
            }
        }
        // The stored end counts the user block that the file had when it was written. A block added
        // later leaves `base` stale, so addresses count from where the superblock is found instead.
        let end = end
            .0
            .checked_sub(base.0)
            .ok_or_else(|| Error::damaged(STRUCTURE, None, "it ends before its base"))?;
        Ok(Self {
            version,
            widths,
            flags,
            end: Address(end),
            root,
            extension: extension.filter(|_| version >= 2),
            driver_info,
            group_leaf_k,
            group_node_k,
            chunk_node_k,
            size: cursor.position(),
        })
    }

    /// Whether a libhdf5 writer has the file open, or died with it open. Only version 3 keeps this reliably.
    pub fn open_for_writing(&self) -> bool {
        self.version >= 3 && self.flags & 0b101 != 0
    }

    /// Whether that writer orders its writes so that others may read along.
    pub fn allows_live_readers(&self) -> bool {
        self.version >= 3 && self.flags & 0b100 != 0
    }
}

/// As the mode ends, the checksum changes before the flags do. So each of its bytes may be old or new.
fn is_sound_in_swmr(superblock: &[u8]) -> bool {
    let (fields, stored) = superblock.split_at(superblock.len() - checksum::SIZE);
    let cleared = [&fields[..FLAGS_OFFSET], &[0], &fields[FLAGS_OFFSET + 1..]].concat();
    let [old, new] = [fields, &cleared].map(|fields| checksum::lookup3(fields).to_le_bytes());
    (0..checksum::SIZE).all(|at| [old[at], new[at]].contains(&stored[at]))
}
