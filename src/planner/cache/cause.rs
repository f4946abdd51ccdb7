//! The causes of a cache miss, by name and in words.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    Expired,
    ModelChanged,
    ToolsChanged,
    SystemChanged,
    SettingChanged,
    /// Bursar went to the flex tier, or left it.
    TierChanged,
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

/// A miss's cause in words, by its stored name.
pub fn describe_miss(cause: &str) -> &'static str {
    match cause.parse().unwrap_or(Cause::Unknown) {
        Cause::Expired => "the cache expired in a pause",
        Cause::ModelChanged => "the model was switched",
        Cause::ToolsChanged => "the tool list changed",
        Cause::SystemChanged => "the system prompt changed",
        Cause::SettingChanged => "a setting such as effort changed",
        Cause::TierChanged => "Bursar moved between the flex and the standard tier",
        Cause::AgentCompacted => "the agent compacted or rewrote its history",
        Cause::BursarCompacted => "Bursar compacted the history",
        Cause::NoMarkers => "the request asked for no caching",
        Cause::Unknown => "no cause that Bursar can see",
    }
}
