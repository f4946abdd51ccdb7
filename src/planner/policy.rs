//! What the user allows the planner to do. These are sections of the settings file.

use serde::{Deserialize, Serialize};

use super::spare_rules::{CommandRule, PathRule, ToolRule};
use crate::secrets::Guard;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    /// Make no new edits to save money, and show what they would have saved
    Observe,
    /// Add cache markers, lifetimes and renewals, and leave content alone
    Lossless,
    /// Also trim tool output and compact history
    #[default]
    Full,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Tier {
    /// Whatever the agent asks for
    #[default]
    Standard,
    /// Half the price and slower, on the models that have it
    Flex,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrimPolicy {
    pub enabled: bool,
    /// In output longer than this, what is routine is folded.
    pub over_bytes: usize,
    /// How much of its start and end stays in any case.
    pub keep_bytes: usize,
    /// Output that is still longer than this loses its middle, routine or not.
    pub huge_bytes: usize,
    pub spare_tools: Vec<ToolRule>,
    pub spare_commands: Vec<CommandRule>,
    pub spare_paths: Vec<PathRule>,
}

impl Default for TrimPolicy {
    fn default() -> Self {
        Self {
            enabled: true,
            over_bytes: 4000,
            keep_bytes: 1500,
            huge_bytes: 200_000,
            spare_tools: Vec::new(),
            spare_commands: Vec::new(),
            spare_paths: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CompactionPolicy {
    pub clearing: bool,
    /// File reads of this many recent turns stay, and other output of half as many.
    pub keep_turns: u32,
    /// From a large prompt, clearing takes old thinking too, and the arguments of old edits.
    pub clear_thinking: bool,
    pub clear_edits: bool,
    pub repeats: bool,
    pub summaries: bool,
    /// Also before the context limit forces one, where it should pay.
    pub early_summaries: bool,
    /// By default, the conversation's own model.
    pub summary_model: Option<String>,
    pub ceiling_tokens: Option<u64>,
}

impl Default for CompactionPolicy {
    fn default() -> Self {
        Self {
            clearing: true,
            keep_turns: 6,
            clear_thinking: true,
            clear_edits: true,
            repeats: true,
            summaries: true,
            early_summaries: true,
            summary_model: None,
            ceiling_tokens: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CachePolicy {
    pub markers: bool,
    pub lifetimes: bool,
    pub renewals: bool,
    pub staggering: bool,
    /// The most that one pause's renewals may cost if they find the cache.
    #[serde(deserialize_with = "crate::money::deserialize_usd")]
    pub renewal_cap_usd: f64,
}

impl Default for CachePolicy {
    fn default() -> Self {
        Self {
            markers: true,
            lifetimes: true,
            renewals: true,
            staggering: true,
            renewal_cap_usd: 0.50,
        }
    }
}

#[derive(Clone, Default)]
pub struct Policy {
    pub mode: Mode,
    /// The tier that the user wants, where it can be had.
    pub tier: Tier,
    pub trim: TrimPolicy,
    pub compaction: CompactionPolicy,
    pub cache: CachePolicy,
    pub secrets: Guard,
    /// The ledger cannot take edits now, so none may be made that a later request depends on.
    pub cannot_store: bool,
    /// The folder that holds the originals, as the agent is told it.
    pub originals: String,
}
