//! Remembers the results of pure work, so that unchanged history is not worked through again.

use parking_lot::Mutex;

use crate::digest::{Digest, DigestMap};

/// When the young generation is full it replaces the old one, so at most twice the limit is held.
pub struct Memo<V> {
    generations: Mutex<Generations<V>>,
    max_bytes: usize,
    /// The bytes that a value holds outside itself.
    weigh: fn(&V) -> usize,
}

struct Generations<V> {
    young: DigestMap<V>,
    young_bytes: usize,
    old: DigestMap<V>,
}

impl<V: Clone> Memo<V> {
    pub const fn new(max_bytes: usize, weigh: fn(&V) -> usize) -> Self {
        let generations = Generations { young: Digest::map(), young_bytes: 0, old: Digest::map() };
        Self { generations: Mutex::new(generations), max_bytes, weigh }
    }

    /// `key` must differ wherever the result of `work` could.
    pub fn get(&self, key: Digest, work: impl FnOnce() -> V) -> V {
        let mut generations = self.generations.lock();
        if let Some(known) = generations.young.get(&key) {
            return known.clone();
        }
        let known = generations.old.remove(&key);
        // The work may be slow, so it is done without the lock.
        drop(generations);
        let value = known.unwrap_or_else(work);
        let bytes = size_of::<(Digest, V)>() + (self.weigh)(&value);
        if bytes <= self.max_bytes {
            let mut generations = self.generations.lock();
            if generations.young_bytes + bytes > self.max_bytes {
                generations.old = std::mem::take(&mut generations.young);
                generations.young_bytes = 0;
            }
            generations.young_bytes += bytes;
            generations.young.insert(key, value.clone());
        }
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_use_stays_and_the_rest_is_forgotten() {
        let memo = Memo::<u64>::new(1000, |_| 84);
        let mut worked = Vec::new();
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
