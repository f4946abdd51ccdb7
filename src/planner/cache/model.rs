//! A model of the provider's prompt cache, for one conversation.

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::planner::model_rules::{CacheRules, Scheme};
use crate::planner::view::{Block, size};
use crate::pricing::Tokens;
use crate::time::Millis;
use crate::transcript::Lifetime;

/// A marker finds entries this many positions back, its own included.
pub const REACH: u32 = 20;
const MAX_ENTRIES: usize = 24;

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

    fn is_live(&self, now: Millis) -> bool {
        now < self.expires()
    }
}

/// Shortened digests of each prefix of a prompt.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Prefixes(Vec<u32>);

impl Prefixes {
    pub fn of(blocks: &[Block]) -> Self {
        Self(blocks.iter().map(shortened_prefix).collect())
    }

    pub fn blocks(&self) -> usize {
        self.0.len()
    }

    /// How many leading blocks the two prompts share.
    pub fn shared(&self, blocks: &[Block]) -> usize {
        let pairs = self.0.iter().zip(blocks);
        pairs.take_while(|(known, block)| **known == shortened_prefix(block)).count()
    }
}

fn shortened_prefix(block: &Block) -> u32 {
    block.prefix.0 as u32
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cache {
    entries: Vec<Entry>,
    /// The last prompt's prefixes, where the scheme is automatic.
    #[serde(rename = "trail")]
    last_prompt: Prefixes,
}

impl Cache {
    fn live_entries(&self, now: Millis) -> impl Iterator<Item = &Entry> + Clone {
        self.entries.iter().filter(move |entry| entry.is_live(now))
    }

    pub fn is_warm(&self, now: Millis) -> bool {
        self.live_entries(now).next().is_some()
    }

    pub fn entry(&self, prefix: Digest, now: Millis) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.prefix == prefix && entry.is_live(now))
    }

    /// The last block at which a live entry of at least that lifetime ends.
    pub fn last_entry(&self, blocks: &[Block], lifetime: Millis, now: Millis) -> Option<usize> {
        let entries = self.live_entries(now).filter(|entry| entry.lifetime >= lifetime);
        // Most blocks end no entry, and one bit of their digest's 64 tells so.
        let bit_of = |prefix: Digest| 1_u64 << (prefix.0 % 64);
        let entry_bits = entries.clone().fold(0, |bits, entry| bits | bit_of(entry.prefix));
        blocks.iter().rposition(|block| {
            let may_end_entry = entry_bits & bit_of(block.prefix) != 0;
            may_end_entry && entries.clone().any(|entry| entry.prefix == block.prefix)
        })
    }

    /// The rough tokens of the longest start of the prompt that is cached.
    pub fn cached_tokens(&self, blocks: &[Block], rules: &CacheRules, now: Millis) -> u64 {
        if rules.scheme == Scheme::Automatic {
            return self.automatic_bill(blocks, rules, now).cache_read;
        }
        self.last_entry(blocks, 0, now).map_or(0, |block| blocks[block].end)
    }

    /// The blocks at which the entries end that the markers find.
    fn hits(
        &self,
        blocks: &[Block],
        marks: &[Mark],
        rules: &CacheRules,
        now: Millis,
    ) -> Vec<usize> {
        let find = |least_lifetime: Millis| -> Vec<usize> {
            let marks = effective_marks(blocks, marks, rules);
            marks.filter_map(|mark| self.hit(blocks, mark, least_lifetime, now)).collect()
        };
        let hits = find(0);
        let writes_long = effective_marks(blocks, marks, rules).any(|mark| {
            mark.lifetime == Lifetime::Long && hits.iter().all(|hit| *hit < mark.block)
        });
        if writes_long && !rules.long_builds_on_short { find(rules.long) } else { hits }
    }

    fn hit(
        &self,
        blocks: &[Block],
        mark: &Mark,
        least_lifetime: Millis,
        now: Millis,
    ) -> Option<usize> {
        let marked = blocks[mark.block].position;
        let ends_entry = |&block: &usize| {
            let entry = self.entry(blocks[block].prefix, now);
            entry.is_some_and(|entry| entry.lifetime >= least_lifetime)
        };
        (0..=mark.block)
            .rev()
            .take_while(|&block| marked - blocks[block].position < REACH)
            .find(ends_entry)
    }

    /// How a prompt's rough tokens would be billed.
    pub fn bill(
        &self,
        blocks: &[Block],
        marks: &[Mark],
        rules: &CacheRules,
        now: Millis,
    ) -> Tokens {
        if rules.scheme == Scheme::Automatic {
            return self.automatic_bill(blocks, rules, now);
        }
        // Each of these is where a stretch of the prompt ends: read, then written long, then written short.
        let last_hit = self.hits(blocks, marks, rules, now).into_iter().max();
        let read_end = last_hit.map_or(0, |hit| blocks[hit].end);
        let mut long_end = 0;
        let mut written_end = 0;
        for mark in effective_marks(blocks, marks, rules) {
            if mark.lifetime == Lifetime::Long {
                long_end = long_end.max(blocks[mark.block].end);
            }
            written_end = written_end.max(blocks[mark.block].end);
        }
        long_end = long_end.max(read_end);
        Tokens {
            input: size(blocks) - written_end,
            cache_read: read_end,
            cache_write_long: long_end - read_end,
            cache_write: written_end - long_end,
            output: 0,
        }
    }

    fn automatic_bill(&self, blocks: &[Block], rules: &CacheRules, now: Millis) -> Tokens {
        let shared_blocks = if self.is_warm(now) { self.last_prompt.shared(blocks) } else { 0 };
        let mut shared = size(&blocks[..shared_blocks]);
        if size(blocks) - shared < rules.min_growth {
            shared = shared.saturating_sub(rules.min_growth);
        }
        let cache_read = if shared >= rules.min_tokens { shared } else { 0 };
        Tokens { input: size(blocks) - cache_read, cache_read, ..Tokens::default() }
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
            let entry_at =
                |last: &Block| Entry { prefix: last.prefix, used: now, lifetime: rules.short };
            let entries = Vec::from_iter(blocks.last().map(entry_at));
            return (bill, Self { entries, last_prompt: Prefixes::of(blocks) });
        }
        let mut entries: Vec<Entry> = self.live_entries(now).copied().collect();
        let mut hits = self.hits(blocks, marks, rules, now);
        if rules.scheme == Scheme::Breakpoints {
            // OpenAI extends only the entry that it reads.
            hits = Vec::from_iter(hits.into_iter().max());
        }
        for hit in hits {
            for entry in entries.iter_mut().filter(|entry| entry.prefix == blocks[hit].prefix) {
                // OpenAI extends an entry by the short lifetime only.
                let keeps_expiry =
                    rules.scheme == Scheme::Breakpoints && entry.lifetime > rules.short;
                let earliest = (now + rules.short - entry.lifetime).max(entry.used);
                entry.used = if keeps_expiry { earliest } else { now };
            }
        }
        for mark in effective_marks(blocks, marks, rules) {
            let Block { prefix, end, .. } = blocks[mark.block];
            if end > bill.cache_read {
                entries.retain(|entry| entry.prefix != prefix);
                entries.push(Entry { prefix, used: now, lifetime: rules.duration(mark.lifetime) });
            }
        }
        // Those in use stay, and the shortest, which outlasts a summary. Then those that will last longest.
        let ends_entry = |prefix: &Digest| entries.iter().any(|entry| entry.prefix == *prefix);
        let shortest = blocks.iter().map(|block| block.prefix).find(ends_entry);
        entries.sort_by_key(|entry| {
            (entry.used == now, Some(entry.prefix) == shortest, entry.expires())
        });
        entries.drain(..entries.len().saturating_sub(MAX_ENTRIES));
        (bill, Self { entries, last_prompt: Prefixes::default() })
    }

    /// Repeats the prompt that was last sent at `sent`.
    pub fn renew(&mut self, sent: Millis, now: Millis) {
        for entry in &mut self.entries {
            if entry.used == sent && entry.is_live(now) {
                entry.used = now;
            }
        }
    }
}

/// The provider ignores a marker on too short a prefix.
fn effective_marks<'a>(
    blocks: &'a [Block],
    marks: &'a [Mark],
    rules: &'a CacheRules,
) -> impl Iterator<Item = &'a Mark> {
    marks.iter().filter(|mark| blocks[mark.block].end >= rules.min_tokens)
}
