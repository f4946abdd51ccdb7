//! How often each value stands at one position of similar lines.

use crate::digest::{Digest, DigestMap};

/// What is this many times rarer than the commonest of its kind is uncommon.
pub const RARER: usize = 4;
/// A value that comes less often is uncommon whatever the others do.
const MIN_COMMON: usize = 3;

pub struct Tally {
    counts: DigestMap<usize>,
    highest: usize,
}

impl Tally {
    pub fn of(values: impl Iterator<Item = Digest>) -> Self {
        let mut counts = Digest::map::<usize>();
        for value in values {
            *counts.entry(value).or_default() += 1;
        }
        let highest = counts.values().copied().max().unwrap_or(0);
        Self { counts, highest }
    }

    pub fn varies(&self) -> bool {
        self.counts.len() > 1
    }

    pub fn is_common(&self, value: Digest) -> bool {
        self.counts.get(&value).is_some_and(|&count| self.is_common_count(count))
    }

    pub fn is_commonest(&self, value: Digest) -> bool {
        self.counts.get(&value) == Some(&self.highest)
    }

    pub fn common_values(&self) -> usize {
        self.common_counts().count()
    }

    /// Whether most lines have a common value, as they do for a status and do not for a name.
    pub fn repeats(&self) -> bool {
        let all: usize = self.counts.values().sum();
        self.common_counts().sum::<usize>() * 2 >= all
    }

    fn common_counts(&self) -> impl Iterator<Item = usize> {
        self.counts.values().copied().filter(|&count| self.is_common_count(count))
    }

    fn is_common_count(&self, count: usize) -> bool {
        count >= MIN_COMMON && count * RARER > self.highest
    }
}
