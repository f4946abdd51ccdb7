//! A model of the provider's prompt cache, for one conversation.

use serde::{Deserialize, Serialize};

use super::view::{Block, size};
use crate::digest::Digest;
use crate::pricing::Tokens;
use crate::time::Millis;
use crate::transcript::Lifetime;

/// A marker finds entries this many positions back, its own included.
pub const REACH: u32 = 20;
const MAX_ENTRIES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// Anthropic: entries are written at markers only.
    Markers,
    /// OpenAI from 5.6: at the end of the prompt, and at explicit breakpoints.
    Breakpoints,
    /// The longest prefix seen before is found without help.
    Automatic,
}

#[derive(Clone, Copy, Debug)]
pub struct CacheRules {
    pub scheme: Scheme,
    pub short: Millis,
    pub long: Millis,
    pub min_tokens: u64,
}

/// A cache marker on a block of the prompt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    pub block: usize,
    pub lifetime: Lifetime,
    /// We add this marker; otherwise it is the agent's or the provider's.
    pub ours: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub prefix: Digest,
    pub used: Millis,
    pub lifetime: Millis,
}

impl Entry {
    pub fn expires(&self) -> Millis {
        self.used + self.lifetime
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cache {
    entries: Vec<Entry>,
    /// The last prompt's prefixes, where the scheme is automatic.
    trail: Trail,
}

/// Shortened digests of each prefix of a prompt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trail(Vec<u32>);

impl Trail {
    pub fn of(blocks: &[Block]) -> Self {
        Self(blocks.iter().map(|block| block.prefix.0 as u32).collect())
    }

    pub fn blocks(&self) -> usize {
        self.0.len()
    }

    /// How many leading blocks the two prompts share.
    pub fn shared(&self, blocks: &[Block]) -> usize {
        self.0
            .iter()
            .zip(blocks)
            .take_while(|(known, block)| **known == block.prefix.0 as u32)
            .count()
    }
}

impl Cache {
    pub fn entry(&self, prefix: Digest, now: Millis) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.prefix == prefix && now < entry.expires())
    }

    /// The last block at which a live entry of at least that lifetime ends.
    pub fn last_entry(&self, blocks: &[Block], lifetime: Millis, now: Millis) -> Option<usize> {
        let live = || {
            self.entries.iter().filter(|entry| now < entry.expires() && entry.lifetime >= lifetime)
        };
        // Most blocks end no entry, and one bit of their digest's 64 tells so.
        let bit = |prefix: Digest| 1_u64 << (prefix.0 % 64);
        let bits = live().fold(0, |bits, entry| bits | bit(entry.prefix));
        blocks.iter().rposition(|block| {
            bits & bit(block.prefix) != 0 && live().any(|entry| entry.prefix == block.prefix)
        })
    }

    fn hit(&self, blocks: &[Block], mark: &Mark, now: Millis) -> Option<usize> {
        let within_reach = |at: &usize| blocks[mark.block].position - blocks[*at].position < REACH;
        (0..=mark.block)
            .rev()
            .take_while(within_reach)
            .find(|&at| self.entry(blocks[at].prefix, now).is_some())
    }

    /// How a prompt's rough tokens would be billed.
    pub fn bill(
        &self,
        blocks: &[Block],
        marks: &[Mark],
        rules: &CacheRules,
        now: Millis,
    ) -> Tokens {
        let total = size(blocks);
        if rules.scheme == Scheme::Automatic {
            let alive = self.entries.iter().any(|entry| now < entry.expires());
            let shared = size(&blocks[..if alive { self.trail.shared(blocks) } else { 0 }]);
            let cache_read = if shared >= rules.min_tokens { shared } else { 0 };
            return Tokens { input: total - cache_read, cache_read, ..Tokens::default() };
        }
        let marks = || marks.iter().filter(|mark| blocks[mark.block].end >= rules.min_tokens);
        let read = marks()
            .filter_map(|mark| self.hit(blocks, mark, now))
            .map(|at| blocks[at].end)
            .max()
            .unwrap_or(0);
        let long = marks()
            .filter(|mark| mark.lifetime == Lifetime::Long)
            .map(|mark| blocks[mark.block].end)
            .fold(read, u64::max);
        let written = marks().map(|mark| blocks[mark.block].end).fold(long, u64::max);
        Tokens {
            input: total - written,
            cache_read: read,
            cache_write_long: long - read,
            cache_write: written - long,
            output: 0,
        }
    }

    /// The prompt's bill, and the cache once the prompt has been sent.
    pub fn after(
        &self,
        blocks: &[Block],
        marks: &[Mark],
        rules: &CacheRules,
        now: Millis,
    ) -> (Tokens, Self) {
        let bill = self.bill(blocks, marks, rules, now);
        if rules.scheme == Scheme::Automatic {
            let entries = blocks.last().map(|last| Entry {
                prefix: last.prefix,
                used: now,
                lifetime: rules.short,
            });
            return (
                bill,
                Self { entries: entries.into_iter().collect(), trail: Trail::of(blocks) },
            );
        }
        let mut entries: Vec<_> =
            self.entries.iter().copied().filter(|entry| now < entry.expires()).collect();
        for mark in marks.iter().filter(|mark| blocks[mark.block].end >= rules.min_tokens) {
            if let Some(hit) = self.hit(blocks, mark, now) {
                entries
                    .iter_mut()
                    .filter(|entry| entry.prefix == blocks[hit].prefix)
                    .for_each(|entry| entry.used = now);
            }
            let block = blocks[mark.block];
            if block.end > bill.cache_read {
                let lifetime =
                    if mark.lifetime == Lifetime::Long { rules.long } else { rules.short };
                entries.retain(|entry| entry.prefix != block.prefix);
                entries.push(Entry { prefix: block.prefix, used: now, lifetime });
            }
        }
        // Those in use stay, and of the others the ones that will last longest.
        entries.sort_by_key(|entry| (entry.used == now, entry.expires()));
        entries.drain(..entries.len().saturating_sub(MAX_ENTRIES));
        (bill, Self { entries, trail: Trail::default() })
    }

    /// Repeats the prompt that was last sent at `sent`.
    pub fn renew(&mut self, sent: Millis, now: Millis) {
        self.entries
            .iter_mut()
            .filter(|entry| entry.used == sent && now < entry.expires())
            .for_each(|entry| entry.used = now);
    }
}
