//! What the planner remembers of a conversation, besides its edits. All of it is an estimate, so
//! losing it costs a little money and never changes what was sent.

use serde::{Deserialize, Serialize};

use super::Edit;
use super::cache::{Cache, Trail};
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
    /// What requests have added, in the provider's tokens and in rough ones.
    pub growth: (f64, f64),
    pub cache: Cache,
    /// The cache as it would be with no edits, with first-sight edits only, and with all edits,
    /// each under the agent's own markers.
    pub shadows: [Cache; 3],
    pub previous: Option<Previous>,
    /// The size of the conversation that the agent replaced by this one.
    pub succeeds: Option<u64>,
    /// Bursar has changed something in this conversation.
    pub touched: bool,
    pub look_backs: u32,
    /// How many requests in a row have replaced the end of the one before.
    pub replaced_ends: u32,
    /// The `prompt_cache_key` that we have been adding.
    pub cache_key: Option<String>,
    /// A summary that is written and waits for the next request.
    pub ready_summary: Option<Edit>,
    pub summary_failed: bool,
    #[serde(skip)]
    pub summary_under_way: bool,
}

/// The conversation's last answered request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Previous {
    pub at: Millis,
    /// When the cache was last used: by that request, or by a renewal.
    pub refreshed: Millis,
    pub renewal_cost: Money,
    pub model: String,
    pub tools: Digest,
    pub system: Digest,
    pub settings: Digest,
    pub trail: Trail,
    /// The prefix at its last marker.
    pub cached_end: Option<Digest>,
    /// The prefix of a longer-lived entry before that.
    pub insured_end: Option<Digest>,
    /// Provider's tokens: all, those in the cache, those in a longer-lived entry, those we could clear.
    pub prompt: u64,
    pub cached: u64,
    pub insured: u64,
    pub clearable: u64,
    pub renewable: bool,
    pub called_tool: bool,
    /// The provider's cache behaved as predicted, so a surprise after it means something.
    pub as_predicted: bool,
}

impl Previous {
    /// Whether a new conversation in the same session is this one, compacted by the agent.
    pub fn is_replaced_by(&self, transcript: &Transcript) -> bool {
        self.renewable
            && self.tools == transcript.preamble_digest(Kind::Tool)
            && self.system == transcript.preamble_digest(Kind::System)
            && self.trail.blocks() > transcript.items.len()
    }
}
