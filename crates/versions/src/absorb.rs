//! Putting chunks into a store, each distinct one once.

use std::sync::OnceLock;

use foldhash::HashMap;
use hyperslab_convert::{Conversion, Loss};
use hyperslab_engine::runtime::{buffer, host, pool};
use hyperslab_engine::{Dataset, Editor, Error, Loans, Node, Reader, Result};
use hyperslab_format::Dims;
use sha2::{Digest, Sha256};

use crate::grid::{Grid, selection};
use crate::hashes::{self, Hash, Hashes};
use crate::store::{Store, fill_element};
use crate::{attributes, rows};

/// How many chunks are hashed before the new ones among them are stored.
const BATCH: usize = 4096;
/// Hashing less than this is not worth a second thread.
const PARALLEL_BYTES: u64 = 512 << 10;

/// Turns a dataset's elements into a store's. Its fill value becomes the store's.
struct Recast {
    conversion: Conversion,
    from_fill: Vec<u8>,
    fill: Vec<u8>,
}

impl Recast {
    fn new(from: &Dataset, to: &Dataset, loss: Loss) -> Result<Self> {
        let conversion = if from.datatype == to.datatype {
            Conversion::identity(to.datatype.size)
        } else if from.datatype.holds_pointers() || to.datatype.holds_pointers() {
            return Err(Error::wrong_type("variable-length strings cannot change their type"));
        } else {
            Conversion::between(&from.datatype, &to.datatype, loss)?
        };
        Ok(Self { conversion, from_fill: fill_element(from)?, fill: fill_element(to)? })
    }

    fn apply(&self, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
        if self.conversion.is_identity() && self.from_fill == self.fill {
            return Ok(bytes);
        }
        // The new type need not be able to hold the old fill value.
        let is_fill = |element: &mut [u8]| (*element == self.from_fill).then(|| element.fill(0)).is_some();
        let fills: Vec<bool> = bytes.chunks_exact_mut(self.from_fill.len()).map(is_fill).collect();
        self.conversion.check(&bytes)?;
        let mut converted = buffer::zeroed(fills.len().saturating_mul(self.fill.len()))?;
        self.conversion.apply(&bytes, &mut converted);
        for (element, _) in
            converted.chunks_exact_mut(self.fill.len()).zip(fills).filter(|(_, is_fill)| *is_fill)
        {
            element.copy_from_slice(&self.fill);
        }
        Ok(converted)
    }
}

/// A store that is open for new chunks.
pub struct Intake<'a> {
    pub store: &'a Store,
    table: Node,
    pub hashes: Hashes,
}

/// A dataset on its way into a store.
pub struct Source<'a> {
    pub node: &'a Node,
    pub grid: &'a Grid,
    /// Whether the store may take its chunks away, which it has at all the positions given.
    pub gives_up_chunks: bool,
}

/// The shape as Python prints a tuple.
fn shape_text(shape: &[u64]) -> String {
    let lengths = shape.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
    if shape.len() == 1 { format!("({lengths},)") } else { format!("({lengths})") }
}

impl<'a> Intake<'a> {
    pub fn new(editor: &Editor, store: &'a Store, known: Option<Hashes>) -> Result<Self> {
        let (table, hashes) = store.hashes(editor, known)?;
        Ok(Self { store, table, hashes })
    }

    /// The chunk's hash, or `None` if it holds only the fill value.
    fn hash(&self, reader: &Reader, bytes: &[u8], extent: &[u64], fill: &[u8]) -> Result<Option<Hash>> {
        let (mut hasher, mut elements) = (Sha256::new(), bytes.chunks_exact(fill.len()));
        let mut is_fill = true;
        if self.store.like.datatype.holds_pointers() {
            for element in elements {
                attributes::with_text(reader, element, |text| {
                    is_fill &= text.is_empty();
                    hasher.update((text.len() as u64).to_le_bytes());
                    hasher.update(text);
                })?;
            }
        } else {
            is_fill =
                elements.next() == Some(fill) && bytes[fill.len()..] == bytes[..bytes.len() - fill.len()];
            hasher.update(if is_fill { &[] } else { bytes });
        }
        Ok((!is_fill).then(|| hasher.chain_update(shape_text(extent)).finalize().into()))
    }

    /// Stores the source's chunks at `positions`, and makes `slots` tell where each is.
    pub fn absorb(
        &mut self,
        editor: &Editor,
        source: &Source,
        mut positions: impl Iterator<Item = Dims>,
        slots: &mut Loans,
    ) -> Result<()> {
        let loss = if editor.node.file().options().strict { Loss::Refuse } else { Loss::Allow };
        let dataset = source.node.read_beside(&editor.reader()?, |source| source.dataset())?;
        let recast = Recast::new(&dataset, &self.store.like, loss)?;
        loop {
            let batch: Vec<Dims> = positions.by_ref().take(BATCH).collect();
            if batch.is_empty() {
                return Ok(());
            }
            self.absorb_batch(editor, source, &recast, &batch, slots)?;
        }
    }

    fn absorb_batch(
        &mut self,
        editor: &Editor,
        source: &Source,
        recast: &Recast,
        batch: &[Dims],
        slots: &mut Loans,
    ) -> Result<()> {
        let (reader, store, grid) = (editor.reader()?, self.store, source.grid);
        let read = |position: &Dims| {
            let part = selection(&grid.start(position), &grid.extent(position))?;
            recast.apply(source.node.read_beside(&reader, |source| rows::read_selection(source, &part))?)
        };
        let found = vec![OnceLock::new(); batch.len()];
        let hash = |number: usize| {
            let hash =
                self.hash(&reader, &read(&batch[number])?, &grid.extent(&batch[number]), &recast.fill)?;
            found[number].get_or_init(|| hash);
            Ok(())
        };
        host::detached(|| {
            match store.like.chunking()?.chunk_bytes() * (batch.len() as u64) < PARALLEL_BYTES {
                true => pool::for_each_here(batch.len(), hash),
                false => pool::for_each(batch.len(), hash),
            }
        })?;

        let (mut claimed, mut new, mut new_rows) = (HashMap::default(), Vec::new(), Vec::new());
        self.table.read_beside(&reader, |table| {
            for (position, hash) in batch.iter().zip(&found) {
                let Some(Some(hash)) = hash.get() else {
                    slots.remove(position);
                    continue;
                };
                let known = claimed
                    .get(hash)
                    .map_or_else(|| self.hashes.find(table, hash), |&slot| Ok(Some(slot)))?;
                let slot = known.map_or_else(|| self.hashes.claim(table, hash), Ok)?;
                if known.is_none() {
                    claimed.insert(*hash, slot);
                    new.push((position, slot));
                    new_rows.push(hashes::row(hash, grid.slot_start(slot)[0], grid.extent(position)[0]));
                }
                slots.insert(position.clone(), slot);
            }
            Ok(())
        })?;
        if new.is_empty() {
            return Ok(());
        }

        let new_slots: Vec<u64> = new.iter().map(|&(_, slot)| slot).collect();
        editor.beside(&self.table, |table| self.hashes.write(table, &new_slots, &new_rows))?;
        store.set_slots(editor, self.hashes.len)?;
        editor.beside(&store.raw, |raw| {
            if source.gives_up_chunks {
                let moves: Vec<_> =
                    new.iter().map(|&(position, slot)| (position.clone(), store.position(slot))).collect();
                return raw.take_chunks(source.node, &moves);
            }
            for &(position, slot) in &new {
                let mut bytes = read(position)?;
                raw.unshare(&store.like.datatype, &mut bytes)?;
                rows::write_selection(
                    raw,
                    &selection(&grid.slot_start(slot), &grid.extent(position))?,
                    &bytes,
                )?;
            }
            // A later version in the same transaction can only borrow chunks that are stored.
            raw.store_changed_chunks()
        })
    }
}
