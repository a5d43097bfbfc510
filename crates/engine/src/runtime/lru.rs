//! A map that knows its total weight and which entry was used longest ago.

use std::hash::Hash;

use hashlink::LinkedHashMap;

pub struct Lru<K, V> {
    entries: LinkedHashMap<K, (V, usize), foldhash::fast::RandomState>,
    weight: usize,
}

impl<K, V> Default for Lru<K, V> {
    fn default() -> Self {
        Self { entries: LinkedHashMap::default(), weight: 0 }
    }
}

impl<K: Hash + Eq, V> Lru<K, V> {
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn weight(&self) -> usize {
        self.weight
    }

    /// The entry, which becomes the newest.
    #[inline]
    pub fn get(&mut self, key: &K) -> Option<&mut V> {
        self.entries.to_back(key).map(|(value, _)| value)
    }

    /// The entry, which keeps its age.
    pub fn peek(&self, key: &K) -> Option<&V> {
        self.entries.get(key).map(|(value, _)| value)
    }

    pub fn insert(&mut self, key: K, value: V, weight: usize) {
        self.weight += weight;
        self.weight -= self.entries.insert(key, (value, weight)).map_or(0, |(_, replaced)| replaced);
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (value, weight) = self.entries.remove(key)?;
        self.weight -= weight;
        Some(value)
    }

    /// From the oldest to the newest.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.entries.iter().map(|(key, (value, _))| (key, value))
    }

    pub fn pop_oldest(&mut self) -> Option<(K, V)> {
        let (key, (value, weight)) = self.entries.pop_front()?;
        self.weight -= weight;
        Some((key, value))
    }

    /// Drops the oldest entries until the rest weigh at most `limit`.
    pub fn trim(&mut self, limit: usize) {
        while self.weight > limit && self.pop_oldest().is_some() {}
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&K) -> bool) {
        self.entries.retain(|key, (_, weight)| {
            let kept = keep(key);
            self.weight -= if kept { 0 } else { *weight };
            kept
        });
    }
}
