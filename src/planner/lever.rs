//! The levers by name, and the record of what one did.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

/// A means of saving, or of losing, money. Savings are stored in this order, so it is fixed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    EnumString,
    IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Lever {
    Trimming,
    Repeats,
    Clearing,
    Summaries,
    Markers,
    Lifetimes,
    Renewals,
    /// The agent going back for what was removed.
    LookBacks,
    /// Attached code. Its cost is known, and what it spares the agent is not.
    Retrieval,
    /// Asking a Chat stream for its usage.
    UsageRequests,
    Budget,
    Secrets,
}

impl Lever {
    /// The levers that have a line in the savings report, in the order of their numbers.
    pub const SAVING: [Self; 9] = [
        Self::Trimming,
        Self::Repeats,
        Self::Clearing,
        Self::Summaries,
        Self::Markers,
        Self::Lifetimes,
        Self::Renewals,
        Self::LookBacks,
        Self::Retrieval,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn named(name: &str) -> Option<Self> {
        name.parse().ok()
    }
}

/// Something that a lever did, with its arithmetic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub lever: Lever,
    pub reason: String,
}
