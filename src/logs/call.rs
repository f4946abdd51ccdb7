//! A call as a log records it.

use crate::agents::Agent;
use crate::digest::Digest;
use crate::money::Money;
use crate::pricing::{Costs, PriceTable, Usage};
use crate::time::Millis;

#[derive(Clone, Debug)]
pub struct LoggedCall {
    pub keys: Keys,
    /// The digest of the provider's id for the answer, where the log has that.
    pub answer: Option<Digest>,
    /// The time that the log gives it.
    pub at: Millis,
    /// It began no sooner than the first, and was answered by the second or by `at`.
    pub asked_at: Millis,
    pub answered_at: Millis,
    pub caller: LoggedCaller,
    pub model: String,
    pub usage: Usage,
    /// What the agent itself took it to cost.
    pub stated_cost: Option<Money>,
}

#[derive(Clone, Debug)]
pub struct LoggedCaller {
    pub agent: Agent,
    pub session: String,
    /// Empty for the main agent. The folder and the branch are empty where they are not logged.
    pub subagent: String,
    pub folder: String,
    pub branch: String,
    pub upstream: String,
    pub subscription: bool,
}

impl LoggedCaller {
    pub(super) fn new(agent: Agent, upstream: &str, session: &str) -> Self {
        Self {
            agent,
            session: session.to_owned(),
            subagent: String::new(),
            folder: String::new(),
            branch: String::new(),
            upstream: upstream.to_owned(),
            subscription: false,
        }
    }
}

impl LoggedCall {
    pub(super) fn new(keys: Keys, caller: LoggedCaller, model: String, usage: Usage) -> Self {
        Self {
            keys,
            answer: None,
            at: 0,
            asked_at: 0,
            answered_at: 0,
            caller,
            model,
            usage,
            stated_cost: None,
        }
    }

    /// By its own model, tier and date. The agent's figure counts only for a model without a price.
    pub fn costs(&mut self, prices: &PriceTable) -> Option<Costs> {
        if let Some(listed) = prices.costs(&self.model, &self.usage, self.at) {
            return Some(listed);
        }
        self.usage.charged = Some(self.stated_cost?);
        prices.costs(&self.model, &self.usage, self.at)
    }
}

/// What tells a call from its copies in other logs. Keys are stored, so their recipes are fixed.
#[derive(Clone, Debug)]
pub struct Keys {
    /// The same wherever this call is logged as it was made.
    pub own: Digest,
    /// What a copy that has been given new ids still knows of it.
    pub for_copies: Option<Digest>,
    /// This call is a copy if one of these is the key of a call from no later than `copied_at`.
    pub originals: Vec<Digest>,
    pub copied_at: Millis,
}

impl Keys {
    pub(super) fn new(own: Digest) -> Self {
        Self { own, for_copies: None, originals: Vec::new(), copied_at: Millis::MAX }
    }

    /// Those under which it is remembered.
    pub fn stored(&self) -> impl Iterator<Item = Digest> + use<> {
        [self.own].into_iter().chain(self.for_copies)
    }
}

/// The key of a call that is known only within one session or thread. Those of one scope begin alike,
/// so that they are stored side by side.
pub(super) fn key_within(scope: Digest, call: Digest) -> Digest {
    const OWN_BITS: u64 = (1 << 48) - 1;
    Digest((scope.0 & !OWN_BITS) | (scope.and(call).0 & OWN_BITS))
}
