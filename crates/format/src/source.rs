//! Where the parsers get their bytes.

use crate::cursor::Cursor;
use crate::message::Filter;
use crate::{Address, Bytes, Error, Result, Superblock, Widths, checksum};

/// The metadata of one open file.
pub trait Source {
    fn superblock(&self) -> &Superblock;

    /// The first address past the file's contents.
    fn end(&self) -> Address;

    /// The `size` bytes at `address`. The parsers check the range against [`end`](Self::end) first.
    fn fetch(&self, address: Address, size: usize) -> Result<Bytes>;

    /// Runs `check` on the structure at `address`, unless it has passed before.
    fn check_once(&self, address: Address, size: u64, check: &dyn Fn() -> Result<()>) -> Result<()>;

    /// Undoes `filters` on a block of a compressed heap, which must come to `size` bytes.
    fn unfilter(&self, filters: &[Filter], mask: u32, stored: &[u8], size: usize) -> Result<Bytes>;
}

impl dyn Source + '_ {
    #[inline]
    pub fn widths(&self) -> Widths {
        self.superblock().widths
    }

    /// Fails unless the file holds `size` bytes at `address`.
    #[inline]
    pub fn check_range(&self, structure: &'static str, address: Address, size: u64) -> Result<()> {
        let end = self.end();
        if address.plus(size) <= end {
            return Ok(());
        }
        Err(Error::damaged(structure, address, format!("its {size} bytes pass the end of the file at {end}")))
    }

    #[inline]
    pub fn read(&self, structure: &'static str, address: Address, size: u64) -> Result<Bytes> {
        self.check_range(structure, address, size)?;
        self.fetch(address, size as usize)
    }

    /// Up to `size` bytes, for a structure whose size is not known yet.
    pub(crate) fn read_up_to(&self, structure: &'static str, address: Address, size: u64) -> Result<Bytes> {
        self.read(structure, address, size.min(self.end().0.saturating_sub(address.0)).max(1))
    }

    /// Checks a structure whose `size` bytes end in a checksum, for callers that need only a part of it.
    pub(crate) fn verify(&self, structure: &'static str, address: Address, size: u64) -> Result<()> {
        self.check_once(address, size, &|| {
            checksum::verify(structure, address, &self.read(structure, address, size)?)
        })
    }

    /// A structure whose `size` bytes end in a checksum.
    pub(crate) fn read_checked(&self, structure: &'static str, address: Address, size: u64) -> Result<Bytes> {
        let bytes = self.read(structure, address, size)?;
        self.check_once(address, size, &|| checksum::verify(structure, address, &bytes))?;
        Ok(bytes)
    }

    pub(crate) fn cursor<'a>(
        &self,
        structure: &'static str,
        address: Address,
        bytes: &'a [u8],
    ) -> Cursor<'a> {
        Cursor::new(structure, bytes, self.widths()).at(address)
    }
}

/// Ends a walk that has seen more bytes than the file holds, which only loops and shared nodes cause.
pub(crate) struct WalkBudget {
    structure: &'static str,
    bytes: u64,
}

impl WalkBudget {
    pub fn new(structure: &'static str, source: &dyn Source) -> Self {
        Self { structure, bytes: source.end().0 }
    }

    /// Allows for bytes that were compressed.
    pub fn grant(&mut self, bytes: u64) {
        self.bytes = self.bytes.saturating_add(bytes);
    }

    pub fn spend(&mut self, address: Address, bytes: u64) -> Result<()> {
        let left = self.bytes.checked_sub(bytes.max(1));
        self.bytes =
            left.ok_or_else(|| Error::damaged(self.structure, address, "its parts overlap or form a loop"))?;
        Ok(())
    }
}
