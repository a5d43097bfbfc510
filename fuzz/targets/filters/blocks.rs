//! Block by block, a filter must do what it does to a whole chunk.

use hyperslab_codecs::block::{BlockEncoder, BlockGrid, BlockIndex, unshuffle};

use super::Filter;

pub fn check_encoding(filter: &Filter, data: &[u8], whole: Option<&[u8]>) {
    let Some(encoder) = BlockEncoder::new(filter.id, &filter.params, data.len()).unwrap() else { return };
    let (middle, end) = (encoder.count() / 2, encoder.count());
    let runs = [middle..end, 0..middle].map(|blocks| encoder.encode(data, blocks).unwrap());
    let pieces = encoder.finish(runs.into()).unwrap();
    assert!(pieces.map(|pieces| pieces.concat()).as_deref() == whole, "runs of blocks encode differently");
}

/// `whole` is the decoded chunk of `len` bytes, unless it is damaged.
pub fn check_decoding(filter: &Filter, stored: &[u8], len: usize, whole: Option<&[u8]>) {
    let index = match BlockIndex::read(filter.id, &filter.params, &stored, len) {
        Ok(Some(index)) => index,
        Ok(None) => return,
        Err(error) => return assert!(whole.is_none(), "only the index fails: {error}"),
    };
    let mut assembled = vec![0x55; len];
    for block in 0..index.count() {
        let (stored, mut out) = (&stored[index.stored_range(block)], vec![0x55; index.decoded_len(block)]);
        if let Err(error) = index.decode(block, stored, &mut out) {
            return assert!(whole.is_none(), "only block {block} fails: {error}");
        }
        if let Some(size) = index.shuffled_size(block) {
            let (mut planes, mut records) = (vec![0; out.len()], vec![0; out.len()]);
            index.decode_as(true, block, stored, &mut planes).unwrap();
            unshuffle(size, &planes, &mut records);
            assert!(records == out, "the planes of block {block} differ");
        }
        let part = stored.len() * 37 % out.len()..out.len() - block % 2 * (stored.len() % out.len());
        if !part.is_empty() {
            let mut partly = vec![0x33; out.len()];
            index.decode_parts(block, stored, &[part.clone(), 0..1], &mut partly).unwrap();
            assert!(
                partly[part.clone()] == out[part] && partly[0] == out[0],
                "a part of block {block} differs"
            );
        }
        place(index.grid(), block, &out, &mut assembled);
    }
    assert!(whole == Some(&assembled), "the blocks are not the whole chunk");
}

fn place(grid: &BlockGrid, block: usize, decoded: &[u8], chunk: &mut [u8]) {
    let (shape, tile, size) = match grid {
        BlockGrid::Linear { block_bytes } => {
            return chunk[block * block_bytes..][..decoded.len()].copy_from_slice(decoded);
        }
        BlockGrid::Tiled { shape, tile, element_size } => (shape, tile, *element_size),
    };
    let row = tile.last().map_or(1, |&extent| extent as usize);
    'rows: for (number, bytes) in decoded.chunks(row * size).enumerate() {
        let (mut block, mut element, mut place, mut stride) = (block, number * row, 0, size);
        let mut kept = None;
        for (&extent, &tile) in shape.iter().zip(tile).rev() {
            let (extent, tile) = (extent as usize, tile as usize);
            let at = block % extent.div_ceil(tile) * tile + element % tile;
            if at >= extent {
                continue 'rows;
            }
            kept.get_or_insert(row.min(extent - at));
            (block, element) = (block / extent.div_ceil(tile), element / tile);
            (place, stride) = (place + at * stride, stride * extent);
        }
        let kept = kept.unwrap_or(1) * size;
        chunk[place..place + kept].copy_from_slice(&bytes[..kept]);
    }
}
