//! How often each value stands at one position of similar lines.

use crate::digest::{Digest, DigestMap};

/// What is this many times rarer than the commonest of its kind is uncommon.
pub const RARER: usize = 4;
/// A value that comes less often is uncommon whatever the others do.
const MIN_COMMON: usize = 3;

pub struct Tally {
    counts: DigestMap<usize>,
    highest: usize,
    pub common_values: usize,
    /// Most lines have a common value, as they do for a status and do not for a name.
    pub repeats: bool,
}

impl Tally {
    pub fn of(values: impl Iterator<Item = Digest>) -> Self {
        let mut counts = Digest::map::<usize>();
        for value in values {
            *counts.entry(value).or_default() += 1;
        }
        let highest = counts.values().copied().max().unwrap_or(0);
        let common = counts.values().filter(|&&count| is_common(count, highest));
        let common_values = common.clone().count();
        let repeats = common.sum::<usize>() * 2 >= counts.values().sum();
        Self { counts, highest, common_values, repeats }
    }

    pub fn varies(&self) -> bool {
        self.counts.len() > 1
    }

    pub fn count(&self, value: Digest) -> usize {
        self.counts.get(&value).copied().unwrap_or(0)
    }

    pub fn is_common(&self, value: Digest) -> bool {
        is_common(self.count(value), self.highest)
    }

    pub fn is_commonest(&self, value: Digest) -> bool {
        self.count(value) == self.highest
    }
}

fn is_common(count: usize, highest: usize) -> bool {
    count >= MIN_COMMON && count * RARER > highest
}
