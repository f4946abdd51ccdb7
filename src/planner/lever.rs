//! The levers by name, with what one did and what each saved.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

use crate::money::{Money, apportion};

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
    Flex,
    /// Asking a Chat stream for its usage.
    UsageRequests,
    Budget,
    Secrets,
    /// A change of ours that the provider or the ledger would not take.
    Refusal,
    /// A rule of the user's that kept output whole.
    Spared,
    /// Sub-agents wait for the one that writes their common prefix.
    Staggering,
    /// Giving an output limit to a call that has none, for its budget's sake.
    OutputLimits,
}

impl Lever {
    /// The levers that have a line in the savings report, in the order of their numbers.
    pub const SAVING: [Self; 10] = [
        Self::Trimming,
        Self::Repeats,
        Self::Clearing,
        Self::Summaries,
        Self::Markers,
        Self::Lifetimes,
        Self::Renewals,
        Self::LookBacks,
        Self::Retrieval,
        Self::Flex,
    ];

    /// The levers that keep text from the model.
    pub const HIDING: [Self; 4] = [Self::Trimming, Self::Repeats, Self::Clearing, Self::Summaries];

    /// The levers that change what a conversation holds.
    pub const EDITING: [Self; 5] =
        [Self::Trimming, Self::Repeats, Self::Clearing, Self::Summaries, Self::Retrieval];

    /// The levers that leave the content alone.
    pub const LOSSLESS: [Self; 4] = [Self::Markers, Self::Lifetimes, Self::Renewals, Self::Flex];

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

/// Estimated savings by lever, in the order of [`Lever::SAVING`]. Any may be negative.
/// Its methods take no other lever.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Money>")]
pub struct Savings([Money; Lever::SAVING.len()]);

/// Earlier releases stored fewer levers.
impl From<Vec<Money>> for Savings {
    fn from(stored: Vec<Money>) -> Self {
        Self(std::array::from_fn(|lever| stored.get(lever).copied().unwrap_or_default()))
    }
}

impl Savings {
    pub fn add(&mut self, lever: Lever, amount: Money) {
        self.0[lever as usize] += amount;
    }

    pub fn add_all(&mut self, other: &Self) {
        for lever in Lever::SAVING {
            self.add(lever, other.of(lever));
        }
    }

    pub fn of(&self, lever: Lever) -> Money {
        self.0[lever as usize]
    }

    pub fn net(&self) -> Money {
        self.0.iter().copied().sum()
    }

    /// The saving on the same requests, before look-backs are charged.
    pub fn on_the_bill(&self) -> Money {
        self.net() - self.of(Lever::LookBacks)
    }

    /// Splits an amount between two levers by the tokens that each removed.
    pub(super) fn share(&mut self, amount: Money, levers: [Lever; 2], removed: [u64; 2]) {
        for (lever, share) in levers.into_iter().zip(apportion(amount.0, &removed)) {
            self.add(lever, Money(share));
        }
    }
}
