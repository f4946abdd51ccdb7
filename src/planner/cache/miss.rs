//! Why a call paid again for text that the call before it had in the cache.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::money::Money;
use crate::planner::draft::Draft;
use crate::planner::memory::SentRequest;
use crate::pricing::Tokens;
use crate::time::{MINUTE, Millis};

/// No provider's cache expires sooner.
const SHORTEST_LIFETIME: Millis = 5 * MINUTE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
        self.into()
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
pub fn likely_cause(draft: &Draft, request: &SentRequest, bill: &Tokens) -> Cause {
    let Some(previous) = &draft.memory.previous else { return Cause::Unknown };
    let extends = previous.prefixes.shared(draft.blocks()) == previous.prefixes.blocks();
    let paused = request.at - previous.refreshed > SHORTEST_LIFETIME;
    let mut entry_ends = [previous.cached_end, previous.long_cached_end].into_iter().flatten();
    let has_live_entry = entry_ends.any(|end| draft.memory.cache.entry(end, request.at).is_some());
    // After an expiry, the history had to be written again whatever else happened to it.
    let entries_expired = previous.cached_end.is_some() && !has_live_entry;
    let pause_explains_it = paused && (extends || entries_expired);
    let nothing_is_cached =
        previous.cached == 0 && request.cached_end.is_none() && bill.cache_read == 0;

    if request.model != previous.model {
        Cause::ModelChanged
    } else if request.tools != previous.tools {
        Cause::ToolsChanged
    } else if request.system != previous.system {
        Cause::SystemChanged
    } else if request.settings != previous.settings {
        Cause::SettingChanged
    } else if pause_explains_it {
        Cause::Expired
    } else if draft.compacts() {
        Cause::BursarCompacted
    } else if !extends {
        Cause::AgentCompacted
    } else if nothing_is_cached {
        Cause::NoMarkers
    } else {
        Cause::Unknown
    }
}

/// A miss's cause in words, by its stored name.
pub fn describe_miss(cause: &str) -> &'static str {
    match cause.parse().unwrap_or(Cause::Unknown) {
        Cause::Expired => "the cache expired in a pause",
        Cause::ModelChanged => "the model was switched",
        Cause::ToolsChanged => "the tool list changed",
        Cause::SystemChanged => "the system prompt changed",
        Cause::SettingChanged => "a setting such as effort changed",
        Cause::AgentCompacted => "the agent compacted or rewrote its history",
        Cause::BursarCompacted => "Bursar compacted the history",
        Cause::NoMarkers => "the request asked for no caching",
        Cause::Unknown => "no cause that Bursar can see",
    }
}
