//! The one read path: `route` picks a way, `schedule` spreads the work, and a consumer takes the elements.

mod admission;
mod blocks;
mod chunked;
mod coalesce;
mod consumer;
mod coverage;
mod encoded;
mod external;
mod fill_values;
mod flat;
mod freshness;
mod output;
mod prefetch;
mod read_ahead;
mod route;
mod schedule;
mod statistics;
mod summary;
mod virtuals;

pub use consumer::Consumer;
pub use coverage::Coverage;
pub use encoded::{ChunkContents, EncodedBlocks, EncodedChunk};
pub(crate) use external::stretches;
pub(crate) use flat::byte_ranges;
pub use freshness::Freshness;
use output::Output;
use route::Route;
pub use statistics::{Number, Statistics};

use hyperslab_convert::Conversion;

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
        let whole = || Piece::whole(selection).nest_in(self.shape());
        match self.route(reader.snapshot, selection)? {
            Route::Nothing => Ok(()),
            Route::Unwritten => host::detached(|| self.fill(selection, consumer)),
            Route::Compact(bytes) => consumer.take(bytes, &whole()?.runs()),
            Route::Contiguous(address) => host::detached(|| {
                flat::read_at(&reader.snapshot.disk, address, self.datatype.size, &whole()?, consumer)
            }),
            Route::External => host::detached(|| external::read(reader, self, &whole()?, consumer)),
            Route::Chunked => chunked::read(reader, self, selection, consumer),
            Route::Virtual(mappings) => host::detached(|| {
                mappings.with_list(reader, selection, |list| {
                    virtuals::read(reader, self, list, selection, consumer)
                })
            }),
        }
    }

    /// Hands `consumer` the fill value for all of `selection`.
    fn fill(&self, selection: &Selection, consumer: &dyn Consumer) -> Result<()> {
        consumer.fill(self.fill_bytes()?, &selection.places().runs())
    }
}
