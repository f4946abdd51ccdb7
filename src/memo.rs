//! Remembers the results of pure work, so that unchanged history is not worked through again.

use parking_lot::Mutex;

use crate::digest::{Digest, DigestMap};

/// When the young generation is full it replaces the old one, so at most twice the limit is held.
pub struct Memo<V> {
    generations: Mutex<Generations<V>>,
    limit: usize,
    /// The bytes that a value holds outside itself.
    weigh: fn(&V) -> usize,
}

struct Generations<V> {
    young: DigestMap<V>,
    young_bytes: usize,
    old: DigestMap<V>,
}

impl<V: Clone> Memo<V> {
    pub const fn new(limit: usize, weigh: fn(&V) -> usize) -> Self {
        let generations = Generations { young: Digest::map(), young_bytes: 0, old: Digest::map() };
        Self { generations: Mutex::new(generations), limit, weigh }
    }

    /// `key` must differ wherever the result of `work` could.
    pub fn get(&self, key: Digest, work: impl FnOnce() -> V) -> V {
        let mut held = self.generations.lock();
        if let Some(known) = held.young.get(&key) {
            return known.clone();
        }
        let known = held.old.remove(&key);
        drop(held);
        let value = known.unwrap_or_else(work);
        let bytes = size_of::<(Digest, V)>() + (self.weigh)(&value);
        if bytes <= self.limit {
            let mut held = self.generations.lock();
            if held.young_bytes + bytes > self.limit {
                (held.old, held.young_bytes) = (std::mem::take(&mut held.young), 0);
            }
            held.young_bytes += bytes;
            held.young.insert(key, value.clone());
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_use_stays_and_the_rest_is_forgotten() {
        let (memo, mut worked) = (Memo::<u64>::new(1000, |_| 84), Vec::new());
        for key in (1..100).flat_map(|key| [0, key]).chain([1]) {
            let work = || {
                worked.push(key);
                key * 2
            };
            assert_eq!(memo.get(Digest(key), work), key * 2);
        }
        assert_eq!(worked, (0..100).chain([1]).collect::<Vec<_>>());
    }
}
