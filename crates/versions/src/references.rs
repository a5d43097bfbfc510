//! References in attributes, such as those of dimension scales, which follow a member into its next version.

use foldhash::HashMap;
use hyperslab_convert::Conversion;
use hyperslab_engine::{Editor, Elements, Error, Node, Reader, Result};
use hyperslab_format::message::{Class, Datatype, ReferenceKind};
use hyperslab_format::{Address, HeapId, Sequence};

use crate::layout;

/// Where each object is now, or `None` if it is gone.
pub type Moves = HashMap<Address, Option<Address>>;

/// Redirects the references in the attributes of `version` and of all its members.
pub fn redirect_within(editor: &mut Editor, version: &Node, moves: &Moves) -> Result<()> {
    if moves.is_empty() {
        return Ok(());
    }
    let members = layout::members(&editor.reader()?, version)?;
    redirect(editor, members.iter().map(|(_, node)| node).chain([version]), moves)
}

pub fn redirect<'a>(
    editor: &mut Editor,
    holders: impl Iterator<Item = &'a Node>,
    moves: &Moves,
) -> Result<()> {
    let snapshot = editor.snapshot;
    for holder in holders {
        for attribute in snapshot.object(holder.address())?.attributes(snapshot)?.list(snapshot)? {
            let datatype = Datatype::parse(&attribute.datatype(snapshot)?)?;
            if !datatype.holds_references() {
                continue;
            }
            let space = attribute.dataspace(snapshot)?;
            let stored = attribute.value(space.count().saturating_mul(datatype.size as u64))?;
            let mut pass = Pass { reader: editor.reader()?, editor, moves, is_trial: true };
            if pass.apply(&datatype, &mut stored.to_vec())? {
                let mut bytes = stored.to_vec();
                pass.is_trial = false;
                pass.apply(&datatype, &mut bytes)?;
                let elements = Elements { conversion: &Conversion::identity(datatype.size), bytes: &bytes };
                editor.beside(holder, |holder| {
                    holder.set_attribute(attribute.name(), &datatype.into(), &space, Some(elements))
                })?;
            }
        }
    }
    Ok(())
}

/// Keeps the deletion of `old` from detaching its dimension scales or their users, which its successor has now.
pub fn hand_over_scales(editor: &mut Editor, old: &Node) -> Result<()> {
    let snapshot = editor.snapshot;
    for name in [&b"DIMENSION_LIST"[..], b"REFERENCE_LIST"] {
        if snapshot.object(old.address())?.attributes(snapshot)?.find(snapshot, name)?.is_some()
            && layout::is_unshared(&editor.reader()?, old)?
        {
            editor.beside(old, |old| old.delete_attribute(name))?;
        }
    }
    Ok(())
}

struct Pass<'a, 'e> {
    editor: &'a mut Editor<'e>,
    reader: Reader<'a>,
    moves: &'a Moves,
    /// Otherwise every heap object is stored anew, as the old ones go with the old attribute.
    is_trial: bool,
}

impl Pass<'_, '_> {
    /// Whether any reference in the stored `elements` has changed.
    fn apply(&mut self, datatype: &Datatype, elements: &mut [u8]) -> Result<bool> {
        let mut has_changed = false;
        if datatype.holds_pointers() {
            for element in elements.chunks_exact_mut(datatype.size) {
                has_changed |= self.element(datatype, element)?;
            }
        }
        Ok(has_changed)
    }

    fn element(&mut self, datatype: &Datatype, element: &mut [u8]) -> Result<bool> {
        let widths = self.editor.snapshot.widths();
        match &datatype.class {
            Class::Reference(ReferenceKind::Object) => Ok(self.address(element)),
            Class::Reference(ReferenceKind::Region) => {
                let Some(id) = HeapId::parse(element, widths)? else { return Ok(false) };
                let (id, has_changed) = self.in_heap(id, |pass, region| Ok(pass.address(region)))?;
                id.encode(widths, element);
                Ok(has_changed)
            }
            Class::Text { .. } | Class::Sequence(_) => {
                let Sequence { count, id: Some(id) } = Sequence::parse(element, widths)? else {
                    return Ok(false);
                };
                let (id, has_changed) = self.in_heap(id, |pass, items| match &datatype.class {
                    Class::Sequence(item) => pass.apply(item, items),
                    _ => Ok(false),
                })?;
                Sequence { count, id: Some(id) }.encode(widths, element);
                Ok(has_changed)
            }
            Class::Array { base, .. } => self.apply(base, element),
            Class::Compound(fields) => fields.iter().try_fold(false, |has_changed, field| {
                let bytes = element.get_mut(field.offset..field.offset.saturating_add(field.datatype.size));
                let bytes = bytes.ok_or_else(|| Error::damaged("a field lies outside its record"))?;
                Ok(self.apply(&field.datatype, bytes)? | has_changed)
            }),
            _ => Ok(false),
        }
    }

    fn in_heap(
        &mut self,
        id: HeapId,
        change: impl FnOnce(&mut Self, &mut [u8]) -> Result<bool>,
    ) -> Result<(HeapId, bool)> {
        let mut bytes = self.reader.collection(id.collection)?.object(id.index)?.to_vec();
        let has_changed = change(self, &mut bytes)?;
        Ok((if self.is_trial { id } else { self.editor.store_in_heap(&bytes)? }, has_changed))
    }

    /// Redirects the address that `bytes` start with. A null reference is zero.
    fn address(&self, bytes: &mut [u8]) -> bool {
        let (width, mut word) = (self.editor.snapshot.widths().offset.min(bytes.len()).min(8), [0; 8]);
        word[..width].copy_from_slice(&bytes[..width]);
        let Some(new) = self.moves.get(&Address(u64::from_le_bytes(word))) else { return false };
        bytes[..width].copy_from_slice(&new.map_or(0, |new| new.0).to_le_bytes()[..width]);
        true
    }
}
