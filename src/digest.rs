//! The 64-bit hash that names content and places. It is stored, so it must never change.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher, RandomState};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(pub u64);

pub type DigestMap<V> = HashMap<Digest, V, BuildHasherDefault<Unhashed>>;

/// A digest is its own hash.
#[derive(Default)]
pub struct Unhashed(u64);

impl Hasher for Unhashed {
    fn write(&mut self, bytes: &[u8]) {
        self.0 ^= xxh3_64(bytes);
    }

    fn write_u64(&mut self, digest: u64) {
        self.0 = digest;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl Digest {
    pub const fn map<V>() -> DigestMap<V> {
        HashMap::with_hasher(BuildHasherDefault::new())
    }

    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_64(bytes.as_ref()))
    }

    /// Of those words, in their order.
    pub fn of_all(words: &[&str]) -> Self {
        words.iter().map(Self::of).fold(Self::default(), Self::and)
    }

    /// The digest of `self` followed by `next`.
    pub fn and(self, next: Self) -> Self {
        Self(xxh3_64_with_seed(&next.0.to_le_bytes(), self.0))
    }

    pub fn random() -> Self {
        Self(RandomState::new().hash_one(std::process::id()))
    }

    /// Twelve hexadecimal digits, for names that people and models type.
    pub fn short(self) -> String {
        format!("{:012x}", self.0 >> 16)
    }
}
