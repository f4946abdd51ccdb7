//! The providers' rules that the levers rest on, and what a model's own answers have said of them.

use std::collections::BTreeMap;

use serde::Serialize;
use strum::{EnumString, IntoStaticStr};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Rule {
    /// A call without output keeps the cache.
    Renewal,
    /// The provider's clearing keeps the cache while its boundary is held still.
    Clearing,
    /// The calls of excluded tools count toward the clearing's `keep`.
    Keep,
    /// A long-lived entry builds only on a long-lived one.
    Lifetimes,
    /// An edit to old history voids thinking only on the models that we take to bind it.
    Thinking,
    /// The provider's signed summary can stand in for old turns.
    Compaction,
}

impl Rule {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    pub rule: Rule,
    pub holds: bool,
}

/// Of one model at one upstream. A rule without a verdict is taken to hold.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdicts(BTreeMap<Rule, bool>);

impl Verdicts {
    pub fn note(&mut self, Verdict { rule, holds }: Verdict) {
        self.0.insert(rule, holds);
    }

    pub fn is_confirmed(&self, rule: Rule) -> bool {
        self.0.get(&rule) == Some(&true)
    }

    pub fn differs(&self, rule: Rule) -> bool {
        self.0.get(&rule) == Some(&false)
    }
}
