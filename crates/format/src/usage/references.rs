//! Finding the objects that stored references name.

use foldhash::{HashMap, HashSet};

use crate::message::{Class, Datatype, ReferenceKind};
use crate::source::WalkBudget;
use crate::{Address, Bytes, Collection, Error, HeapId, Region, Result, Sequence, Source};

const STRUCTURE: &str = "reference";

pub(super) struct ReferenceFinder<'a> {
    source: &'a dyn Source,
    collections: HashMap<Address, Collection>,
    seen: HashSet<HeapId>,
    budget: WalkBudget,
}

impl<'a> ReferenceFinder<'a> {
    pub fn new(source: &'a dyn Source) -> Self {
        let budget = WalkBudget::new(STRUCTURE, source);
        Self { source, collections: HashMap::default(), seen: HashSet::default(), budget }
    }

    /// A heap object, unless it has been searched before.
    fn unseen(&mut self, id: Option<HeapId>) -> Result<Option<Bytes>> {
        let Some(id) = id.filter(|id| self.seen.insert(*id)) else { return Ok(None) };
        if !self.collections.contains_key(&id.collection) {
            let collection = Collection::read(self.source, id.collection)?;
            self.budget.spend(id.collection, Collection::stored_size(self.source, id.collection)?)?;
            self.collections.insert(id.collection, collection);
        }
        Ok(Some(self.collections[&id.collection].object(id.index)?.into()))
    }

    /// Adds to `found` each object that `elements` name.
    pub fn search(&mut self, datatype: &Datatype, elements: &[u8], found: &mut Vec<Address>) -> Result<()> {
        if !datatype.holds_references() {
            return Ok(());
        }
        let widths = self.source.widths();
        for element in elements.chunks_exact(datatype.size) {
            match &datatype.class {
                Class::Reference(ReferenceKind::Object) => {
                    found.extend(Address::parse_reference(element, widths)?)
                }
                Class::Reference(ReferenceKind::Region) => {
                    if let Some(region) = self.unseen(HeapId::parse(element, widths)?)? {
                        found.push(Region::parse(&region, widths)?.dataset);
                    }
                }
                Class::Compound(fields) => {
                    for field in fields {
                        self.search(&field.datatype, &element[field.offset..][..field.datatype.size], found)?;
                    }
                }
                Class::Array { base, .. } => self.search(base, element, found)?,
                Class::Sequence(base) => {
                    if let Some(items) = self.unseen(Sequence::parse(element, widths)?.id)? {
                        self.search(base, &items, found)?;
                    }
                }
                _ => return Err(Error::Unsupported("following a revised reference".into())),
            }
        }
        Ok(())
    }
}
