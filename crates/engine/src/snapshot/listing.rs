//! A group's names, packed so that a million of them stay small.

use hyperslab_format::Address;
use hyperslab_format::message::{Link, LinkTarget};
use hyperslab_memory as memory;

use crate::Result;

struct Entry {
    name_end: usize,
    /// Where the link points, if it is hard.
    address: Option<Address>,
}

/// Every link of a group, sorted by name.
pub struct Listing {
    names: Vec<u8>,
    entries: Vec<Entry>,
    /// The entries' numbers in creation order, if the group tracks it.
    creation_order: Option<Vec<usize>>,
}

impl Listing {
    pub(super) fn new(links: &[Link], tracks_order: bool) -> Result<Self> {
        let mut names = memory::with_capacity(links.iter().map(|link| link.name.len()).sum())?;
        let entry = |link: &Link| {
            names.extend_from_slice(&link.name);
            let address = if let LinkTarget::Hard(address) = link.target { Some(address) } else { None };
            Entry { name_end: names.len(), address }
        };
        let entries = memory::collect(links.iter().map(entry))?;
        let mut creation_order = tracks_order.then(|| memory::collect(0..links.len())).transpose()?;
        if let Some(numbers) = &mut creation_order {
            numbers.sort_unstable_by_key(|&number| (links[number].creation_order, number));
        }
        Ok(Self { names, entries, creation_order })
    }

    fn get(&self, number: usize) -> (&[u8], Option<Address>) {
        let start = number.checked_sub(1).map_or(0, |previous| self.entries[previous].name_end);
        (&self.names[start..self.entries[number].name_end], self.entries[number].address)
    }

    /// Each name, with its address if the link is hard.
    pub fn by_name(&self) -> impl ExactSizeIterator<Item = (&[u8], Option<Address>)> + DoubleEndedIterator {
        (0..self.entries.len()).map(|number| self.get(number))
    }

    /// The names in creation order if that is tracked, else sorted.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.entries.len())
            .map(|place| self.get(self.creation_order.as_ref().map_or(place, |order| order[place])).0)
    }

    /// Whether there is a link `name`, and where it points if it is hard.
    pub(super) fn find(&self, name: &[u8]) -> Option<Option<Address>> {
        let (mut low, mut high) = (0, self.entries.len());
        while low < high {
            let middle = low.midpoint(high);
            match self.get(middle).0.cmp(name) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return Some(self.entries[middle].address),
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        None
    }
}
