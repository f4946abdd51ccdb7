//! Why a call paid again for text that the call before it had in the cache.

use serde::{Deserialize, Serialize};

use super::Block;
use super::cache::Cache;
use super::memory::Previous;
use crate::digest::Digest;
use crate::money::Money;
use crate::pricing::Tokens;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Expired,
    ModelChanged,
    ToolsChanged,
    SystemChanged,
    SettingChanged,
    /// The agent compacted, rewound or otherwise rewrote its history.
    AgentCompacted,
    BursarCompacted,
    /// The request asked for no caching.
    NoMarkers,
    /// Nothing that we can see explains it.
    Unknown,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Expired => "expired",
            Self::ModelChanged => "model_changed",
            Self::ToolsChanged => "tools_changed",
            Self::SystemChanged => "system_changed",
            Self::SettingChanged => "setting_changed",
            Self::AgentCompacted => "agent_compacted",
            Self::BursarCompacted => "bursar_compacted",
            Self::NoMarkers => "no_markers",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Miss {
    pub cause: Cause,
    pub tokens: u64,
    /// What those tokens cost beyond a cache read.
    pub cost: Option<Money>,
}

/// The cause to name if the provider reads less than the previous prompt from its cache.
pub(super) fn cause(
    previous: &Previous,
    request: &Previous,
    cache: &Cache,
    blocks: &[Block],
    we_compact: bool,
    bill: &Tokens,
) -> Cause {
    let extends = previous.trail.shared(blocks) == previous.trail.blocks();
    let paused = request.at - previous.refreshed > 5 * crate::time::MINUTE;
    let is_alive = |prefix: Digest| cache.entry(prefix, request.at).is_some();
    // After an expiry, the history had to be written again whatever else happened to it.
    let expired =
        paused && !previous.cached_end.into_iter().chain(previous.insured_end).any(is_alive);
    match () {
        () if request.model != previous.model => Cause::ModelChanged,
        () if request.tools != previous.tools => Cause::ToolsChanged,
        () if request.system != previous.system => Cause::SystemChanged,
        () if request.settings != previous.settings => Cause::SettingChanged,
        () if paused && extends || expired && previous.cached_end.is_some() => Cause::Expired,
        () if we_compact => Cause::BursarCompacted,
        () if !extends => Cause::AgentCompacted,
        () if previous.cached == 0 && request.cached_end.is_none() && bill.cache_read == 0 => {
            Cause::NoMarkers
        }
        () => Cause::Unknown,
    }
}

/// A miss's cause in words, by its stored name.
pub fn describe_miss(cause: &str) -> &'static str {
    match cause {
        "expired" => "the cache expired in a pause",
        "model_changed" => "the model was switched",
        "tools_changed" => "the tool list changed",
        "system_changed" => "the system prompt changed",
        "setting_changed" => "a setting such as effort changed",
        "agent_compacted" => "the agent compacted or rewrote its history",
        "bursar_compacted" => "Bursar compacted the history",
        "no_markers" => "the request asked for no caching",
        _ => "no cause that Bursar can see",
    }
}
