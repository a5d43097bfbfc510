//! The one read path: a selection is cut into chunks, each is fetched and decoded, and a consumer takes it.

mod blocks;
mod chunked;
mod consumer;
mod coverage;
mod distant;
mod external;
mod fill_values;
mod flat;
mod freshness;
mod held;
mod keeping;
mod neighbours;
mod output;
mod read_ahead;
mod statistics;
mod summary;
mod virtuals;

pub use consumer::Consumer;
pub use coverage::Coverage;
pub(crate) use external::stretches;
pub(crate) use flat::byte_ranges;
pub use freshness::Freshness;
pub use held::{Held, HeldBlocks, HeldBytes};
use output::Output;
pub use statistics::{Number, Statistics};
pub(crate) use virtuals::{Mappings, nested};

use hyperslab_convert::Conversion;
use hyperslab_format::message::Layout;

use crate::runtime::host;
use crate::select::Piece;
use crate::{Dataset, Reader, Result, Selection};

impl Dataset {
    /// Fills `buffer` with the selected elements, each put through `conversion`.
    pub fn read_into(
        &self,
        reader: &Reader,
        selection: &Selection,
        conversion: &Conversion,
        buffer: &mut [u8],
    ) -> Result<()> {
        let strict = reader.node.file().options().strict;
        self.read(reader, selection, &Output::new(selection, self.datatype.size, conversion, strict, buffer)?)
    }

    /// Hands the selected elements to `consumer`, from any number of threads and in any order.
    pub fn read(&self, reader: &Reader, selection: &Selection, consumer: &dyn Consumer) -> Result<()> {
        selection.check(self.shape())?;
        if selection.count() == 0 || self.space.null {
            return Ok(());
        }
        self.check_storage(reader.snapshot)?;
        let size = self.datatype.size;
        let whole = || Piece::whole(selection).nest_in(self.shape());
        match (&self.layout, &self.mappings) {
            (Layout::Chunked(chunking), _) => chunked::read(reader, self, chunking, selection, consumer),
            (_, Some(mappings)) => host::detached(|| mappings.read(reader, self, selection, consumer)),
            (Layout::Compact(bytes), _) => consumer.take(bytes, &whole()?.runs()),
            _ if !self.external.is_empty() => {
                host::detached(|| external::read(reader, self, &whole()?, consumer))
            }
            (Layout::Contiguous { address: Some(address), .. }, _) => {
                host::detached(|| flat::read_at(&reader.snapshot.disk, *address, size, &whole()?, consumer))
            }
            _ => host::detached(|| self.fill(selection, consumer)),
        }
    }

    /// Hands `consumer` the fill value for all of `selection`.
    fn fill(&self, selection: &Selection, consumer: &dyn Consumer) -> Result<()> {
        consumer.fill(self.fill_bytes()?, &selection.places().runs())
    }
}
