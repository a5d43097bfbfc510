//! The frames of a virtual dataset that need a source which is not there.

use hyperslab_engine::runtime::host;
use hyperslab_engine::watch::RowSet;
use hyperslab_engine::{Error, Reader, Result};

use crate::stack::select;

pub struct Missing {
    /// Of the sources; one may come more than once.
    pub names: Vec<Vec<u8>>,
    /// Counted in C order.
    pub frames: RowSet,
}

/// The first `scan_rank` axes count frames. A frame is missing if any of its pixels is.
pub fn missing_frames(reader: &Reader, scan_rank: usize) -> Result<Missing> {
    let dataset = reader.dataset()?;
    let scan = dataset.shape().get(..scan_rank).ok_or_else(|| Error::invalid("it has too few axes"))?;
    let per_row = scan.iter().skip(1).fold(1_u64, |count, &extent| count.saturating_mul(extent));
    let (mut names, mut frames) = (Vec::new(), Vec::<std::ops::Range<u64>>::new());
    for source in dataset.absent_sources(reader)? {
        let rows =
            scan.first().map_or(0..1, |&length| source.bounds(0).start..source.bounds(0).end.min(length));
        for number in rows.start.saturating_mul(per_row)..rows.end.saturating_mul(per_row) {
            host::check_interrupt()?;
            if source.supplies(&select(dataset.shape(), scan_rank, number)?)? {
                match frames.last_mut().filter(|last| last.end == number) {
                    Some(last) => last.end += 1,
                    None => frames.push(number..number + 1),
                }
            }
        }
        names.push(source.name().to_vec());
    }
    Ok(Missing { names, frames: frames.into_iter().collect() })
}
