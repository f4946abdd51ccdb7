//! What has been seen of one kind of caller, in one project and on one model.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::habits::Habits;
use super::stop_loss::{Account, Occasion, Stop};
use crate::money::Money;
use crate::planner::cache::cause::Cause;
use crate::planner::cache::model::Prefixes;
use crate::planner::lever::Lever;
use crate::planner::retrieved::HintUse;
use crate::planner::view::Block;
use crate::time::Millis;

/// How many conversations that went on are assumed of a coding agent.
const AGENTS_PRIOR: f64 = 4.0;
/// Each new conversation leaves this much of the counts of earlier ones.
const COUNTS_KEPT: f64 = 0.9;
/// A cache write pays if about a quarter are read again. This leaves a margin.
const LIKELY_TO_GO_ON: f64 = 0.4;
const MAX_OPENINGS: usize = 8;
/// A loss below this share of its call's cost is rounding.
const NOTABLE_LOSS: f64 = 0.005;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub habits: Habits,
    accounts: BTreeMap<Lever, Account>,
    /// How many conversations have begun of late, and how many got past their first call.
    begun: f64,
    went_on: f64,
    /// What should have lost the cache, and did not when it last happened.
    harmless: Vec<Cause>,
    /// The latest conversations' first requests.
    #[serde(skip)]
    openings: Vec<Opening>,
}

#[derive(Clone, Debug)]
struct Opening {
    at: Millis,
    prefixes: Arc<Prefixes>,
}

/// A lever that has just been stopped.
pub struct Stopped {
    pub lever: Lever,
    pub stop: Stop,
    /// All that it has saved with this caller.
    pub net: Money,
}

impl Record {
    pub fn is_stopped(&self, lever: Lever, now: Millis) -> bool {
        self.accounts.get(&lever).is_some_and(|account| account.stop(now).is_some())
    }

    pub fn is_on_trial(&self, lever: Lever) -> bool {
        self.accounts.get(&lever).is_some_and(Account::is_on_trial)
    }

    /// Whether this caller's first calls are followed by a second often enough to spend on that.
    pub fn conversations_go_on(&self, is_coding_agent: bool) -> bool {
        let prior = if is_coding_agent { AGENTS_PRIOR } else { 0.0 };
        (self.went_on + prior) / (self.begun + prior + 1.0) >= LIKELY_TO_GO_ON
    }

    pub fn is_harmless(&self, cause: Cause) -> bool {
        self.harmless.contains(&cause)
    }

    /// The most leading blocks that the prompt shares with a conversation begun after `since`.
    pub fn shared_opening(&self, blocks: &[Block], since: Millis) -> usize {
        let recent = self.openings.iter().filter(|opening| opening.at > since);
        recent.map(|opening| opening.prefixes.shared(blocks)).max().unwrap_or(0)
    }

    pub fn note_begun(&mut self, prefixes: Prefixes, at: Millis) {
        self.begun = self.begun * COUNTS_KEPT + 1.0;
        self.went_on *= COUNTS_KEPT;
        if self.openings.len() == MAX_OPENINGS {
            self.openings.remove(0);
        }
        self.openings.push(Opening { at, prefixes: prefixes.into() });
    }

    pub fn note_went_on(&mut self) {
        self.went_on = (self.went_on + 1.0).min(self.begun);
    }

    pub fn note_harmless(&mut self, cause: Cause, is_harmless: bool) {
        self.harmless.retain(|known| *known != cause);
        if is_harmless {
            self.harmless.push(cause);
        }
    }

    /// Books what a lever saved, or lost, on a call of that cost.
    pub fn note_saving(
        &mut self,
        lever: Lever,
        saved: Money,
        cost: Money,
        occasion: Occasion,
    ) -> Option<Stopped> {
        self.update(lever, |account| {
            account.add(saved, occasion.now);
            if -saved > cost.times(NOTABLE_LOSS) { account.count_loss(occasion) } else { None }
        })
    }

    /// What hints spare the agent cannot be seen, so they are judged by whether it follows them.
    pub fn note_hints(&mut self, hints: &HintUse, saved: Money, now: Millis) -> Option<Stopped> {
        let has_news = hints.were_followed || !hints.given.is_empty() || saved != Money::ZERO;
        if !has_news {
            return None;
        }
        self.update(Lever::Retrieval, |account| {
            account.net += saved;
            if hints.were_followed {
                account.note_followed(now);
            }
            if hints.given.is_empty() { None } else { account.count_unfollowed(now) }
        })
    }

    pub fn note_prediction_held(&mut self, lever: Lever) {
        self.accounts.entry(lever).or_default().note_prediction_held();
    }

    pub fn note_failure(
        &mut self,
        lever: Lever,
        reason: &str,
        is_certain: bool,
        now: Millis,
    ) -> Option<Stopped> {
        self.update(lever, |account| account.count_failure(reason, is_certain, now))
    }

    /// The provider has refused a request, named the lever, and taken the request without it.
    pub fn note_refusal(&mut self, lever: Lever, now: Millis) -> Option<Stopped> {
        self.update(lever, |account| account.count_refusal(now))
    }

    /// `change` returns the stop that it begins.
    fn update(
        &mut self,
        lever: Lever,
        change: impl FnOnce(&mut Account) -> Option<&Stop>,
    ) -> Option<Stopped> {
        let account = self.accounts.entry(lever).or_default();
        let stop = change(account)?.clone();
        Some(Stopped { lever, stop, net: account.net })
    }
}
