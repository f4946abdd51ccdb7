//! What the planner remembers of a conversation, besides its edits. All of it is an estimate, so
//! losing it costs a little money and never changes what was sent.
//!
//! It is stored as JSON with defaults, so a field that changes its name there loses its value in silence.

use serde::{Deserialize, Serialize};

use super::cache::model::{Cache, Prefixes};
use super::edit::Edit;
use super::lever::{Lever, Savings};
use super::policy::Tier;
use super::retrieved::HintMemory;
use crate::digest::Digest;
use crate::money::Money;
use crate::time::Millis;
use crate::transcript::{Kind, Transcript};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    pub calls: u32,
    /// The provider's tokens for each of our rough ones, as last reported.
    pub ratio: Option<f64>,
    pub growth: Growth,
    /// In the tier of the last answered request, and in the other.
    pub cache: Cache,
    pub other_tiers_cache: Cache,
    /// When a request last gave up waiting for flex.
    pub flex_was_busy: Option<Millis>,
    #[serde(rename = "shadows")]
    pub baseline_caches: Baselines<Cache>,
    /// The last answered request.
    pub previous: Option<SentRequest>,
    /// The size of the conversation that the agent replaced by this one.
    #[serde(rename = "succeeds")]
    pub predecessor_size: Option<u64>,
    /// Bursar has changed something in this conversation.
    pub touched: bool,
    pub look_backs: u32,
    pub hints: HintMemory,
    /// How many requests in a row have replaced the end of the one before.
    pub replaced_ends: u32,
    /// The `prompt_cache_key` that we have been adding.
    pub cache_key: Option<String>,
    #[serde(rename = "waiting_summary")]
    pub ready_summary: Option<ReadySummary>,
    pub summary_failed: bool,
    #[serde(skip)]
    pub summary_under_way: bool,

    /// A request has added a turn to the one before it.
    pub has_gone_on: bool,
    /// The last request kept less than half of the one before it.
    pub was_rewritten: bool,
    /// The rough tokens of thinking in each of the model's turns, by the reported usage.
    pub thinking: Vec<u32>,
    /// The bill so far as it would have been without Bursar in the same tier, and what each lever has saved on it.
    pub direct: Money,
    pub saved: Savings,
    /// The levers whose last prediction failed.
    pub failed: Vec<Lever>,
    /// The levers that do not work in this conversation.
    pub stopped: Vec<Lever>,
    /// The provider dropped thinking after our stubs.
    pub stubs_void_thinking: bool,
    /// How often a compaction was refused with an error that named nothing of ours.
    pub unexplained_refusals: u32,
}

/// A conversation may lose this share of its bill on bets that are expected to pay. It is what one
/// renewal costs after a first call, on the models with the cheapest cache reads.
const RISKED_SHARE: f64 = 0.04;
/// A first batch or summary rewrites most of the prompt, and each call that it waits for its stake is lost.
const RISKED_SHARE_FOR_BATCH: f64 = 0.075;
/// With less growth than this, in rough tokens, its ratio means little.
const MIN_GROWTH_TOKENS: f64 = 1000.0;
const MIN_DENSITY_OF_GROWTH: f64 = 0.25;
/// The share of a lever's saving that is held back for look-backs that we cannot see. One look-back
/// can undo all that a cut has saved, but only a part of a batch.
const HELD_BACK: [(Lever, f64); 4] = [
    (Lever::Trimming, 1.0),
    (Lever::Repeats, 1.0),
    (Lever::Clearing, 0.5),
    (Lever::Summaries, 0.5),
];

impl Memory {
    pub fn tier(&self) -> Tier {
        self.previous.as_ref().map_or(Tier::Standard, |previous| previous.tier)
    }

    pub fn cache_in(&self, tier: Tier) -> &Cache {
        if tier == self.tier() { &self.cache } else { &self.other_tiers_cache }
    }

    /// The most that may yet be spent ahead.
    pub fn stake(&self) -> Money {
        self.direct.times(RISKED_SHARE) + self.surely_saved()
    }

    /// The same for a batch or a summary. One that costs nothing now is always within it.
    pub fn stake_for_batch(&self) -> Money {
        (self.direct.times(RISKED_SHARE_FOR_BATCH) + self.surely_saved()).max(Money::ZERO)
    }

    fn surely_saved(&self) -> Money {
        let held_of = |(lever, share)| self.saved.of(lever).max(Money::ZERO).times(share);
        let held_back: Money = HELD_BACK.into_iter().map(held_of).sum();
        // Attached code and the tier are the user's own choices.
        let saved = self.saved.net() - self.saved.of(Lever::Retrieval) - self.saved.of(Lever::Flex);
        saved - held_back
    }

    /// Removed text is like what the conversation has grown by, which may make fewer tokens than the
    /// prompt as a whole. This is how many for each of the latter's, and at most 1.
    pub fn density_of_growth(&self) -> f64 {
        let Growth { provider, rough } = self.growth;
        if rough <= MIN_GROWTH_TOKENS {
            return 1.0;
        }
        (provider / rough / self.ratio.unwrap_or(1.0)).clamp(MIN_DENSITY_OF_GROWTH, 1.0)
    }

    /// Takes in what a plan has made of the ready summary.
    pub fn note_summaries(&mut self, is_done_with: bool, was_too_long: bool) {
        self.summary_failed |= was_too_long;
        if is_done_with {
            self.ready_summary = None;
        }
    }

    /// Returns whether the lever's last prediction failed too, which stops it in this conversation.
    pub fn note_failure(&mut self, lever: Lever) -> bool {
        let is_repeated = self.failed.contains(&lever);
        if is_repeated {
            self.stop(lever);
        } else {
            self.failed.push(lever);
        }
        is_repeated
    }

    pub fn stop(&mut self, lever: Lever) {
        if !self.stopped.contains(&lever) {
            self.stopped.push(lever);
        }
    }
}

/// A summary that is written and waits for the next request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadySummary {
    pub edit: Edit,
    /// The tools and instructions that it was written under.
    pub preamble: Digest,
    /// It was asked for to save money, and not to make room.
    #[serde(default)]
    pub is_early: bool,
}

/// No tokeniser is further from our rough count than this.
pub fn clamp_ratio(ratio: f64) -> f64 {
    ratio.clamp(0.25, 4.0)
}

/// What a conversation's requests have added, in the provider's tokens and in rough ones.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(from = "[f64; 2]", into = "[f64; 2]")]
pub struct Growth {
    pub provider: f64,
    pub rough: f64,
}

impl From<[f64; 2]> for Growth {
    fn from([provider, rough]: [f64; 2]) -> Self {
        Self { provider, rough }
    }
}

impl From<Growth> for [f64; 2] {
    fn from(growth: Growth) -> Self {
        [growth.provider, growth.rough]
    }
}

/// The conversation as it would have gone under the agent's own markers, with ever more of our edits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "[T; 3]", into = "[T; 3]")]
pub struct Baselines<T: Clone> {
    pub untouched: T,
    pub first_sight: T,
    pub all_edits: T,
}

impl<T: Clone> From<[T; 3]> for Baselines<T> {
    fn from([untouched, first_sight, all_edits]: [T; 3]) -> Self {
        Self { untouched, first_sight, all_edits }
    }
}

impl<T: Clone> From<Baselines<T>> for [T; 3] {
    fn from(baselines: Baselines<T>) -> Self {
        [baselines.untouched, baselines.first_sight, baselines.all_edits]
    }
}

/// What is remembered of a request. Its sizes are in the provider's tokens.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SentRequest {
    pub at: Millis,
    /// When the cache was last used: by that request, or by a renewal.
    pub refreshed: Millis,
    pub renewal_cost: Money,
    pub model: String,
    pub tier: Tier,
    pub turns: u32,
    pub tools: Digest,
    pub system: Digest,
    pub settings: Digest,
    #[serde(rename = "trail")]
    pub prefixes: Prefixes,
    /// The prefix at its last marker.
    pub cached_end: Option<Digest>,
    /// The prefix of a longer-lived entry before that.
    #[serde(rename = "insured_end")]
    pub long_cached_end: Option<Digest>,
    pub prompt: u64,
    pub cached: u64,
    /// The size of that longer-lived entry.
    #[serde(rename = "insured")]
    pub long_cached: u64,
    /// What a cold cache would let us clear.
    pub clearable: u64,
    pub renewable: bool,
    pub likely_to_go_on: bool,
    pub called_tool: bool,
    /// The provider's cache behaved as predicted, so a surprise after it means something.
    pub as_predicted: bool,
}

impl SentRequest {
    /// Whether a new conversation in the same session is this one, compacted by the agent.
    pub fn is_replaced_by(&self, transcript: &Transcript) -> bool {
        let has_same_preamble = self.tools == transcript.preamble_digest(Kind::Tool)
            && self.system == transcript.preamble_digest(Kind::System);
        let was_longer = self.prefixes.blocks() > transcript.items.len();
        self.renewable && has_same_preamble && was_longer
    }
}
