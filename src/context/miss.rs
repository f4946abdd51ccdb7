//! Why a call paid again for text that the call before it had in the cache.

use serde::{Deserialize, Serialize};

use super::Block;
use super::memory::Previous;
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
    blocks: &[Block],
    we_compact: bool,
    bill: &Tokens,
) -> Cause {
    let shared = previous.trail.shared(blocks);
    let shared_tokens = shared.checked_sub(1).map_or(0, |last| blocks[last].end);
    let extends = shared == previous.trail.blocks();
    let paused = request.at - previous.refreshed > 5 * crate::time::MINUTE;
    match () {
        () if request.model != previous.model => Cause::ModelChanged,
        () if request.tools != previous.tools => Cause::ToolsChanged,
        () if request.system != previous.system => Cause::SystemChanged,
        () if request.settings != previous.settings => Cause::SettingChanged,
        // An expiry comes first if it would have cost as much without any compaction.
        () if paused
            && (extends
                || bill.cache_read == 0
                    && shared_tokens > 0
                    && previous.insured == 0
                    && we_compact) =>
        {
            Cause::Expired
        }
        () if we_compact => Cause::BursarCompacted,
        () if !extends => Cause::AgentCompacted,
        () if previous.cached == 0 && request.cached_end.is_none() && bill.cache_read == 0 => {
            Cause::NoMarkers
        }
        () => Cause::Unknown,
    }
}
