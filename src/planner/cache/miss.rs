//! Why a call paid again for text that the call before it had in the cache.

use serde::{Deserialize, Serialize};

use super::cause::Cause;
use crate::money::Money;
use crate::planner::draft::Draft;
use crate::planner::memory::SentRequest;
use crate::planner::model_rules::ModelRules;
use crate::pricing::Tokens;
use crate::time::{MINUTE, Millis};
use crate::transcript::Kind;

/// No provider's cache expires sooner.
pub const SHORTEST_LIFETIME: Millis = 5 * MINUTE;
/// A miss is at least this large, and a twentieth of what could have been read.
pub const MIN_MISS_TOKENS: u64 = 1024;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Miss {
    pub cause: Cause,
    pub tokens: u64,
    /// What those tokens cost beyond a cache read.
    pub cost: Option<Money>,
}

impl Miss {
    /// `reusable` is what the call could have read from the cache, and `factor` that of its tier.
    pub fn of(
        cause: Cause,
        reusable: u64,
        actual: Tokens,
        factor: f64,
        rules: &ModelRules,
    ) -> Option<Self> {
        let tokens = reusable.saturating_sub(actual.cache_read);
        if tokens < rules.cache.min_tokens.max(MIN_MISS_TOKENS) || tokens < reusable / 20 {
            return None;
        }
        let paid = rules.price.costs(actual, factor);
        let share_of_unread = tokens as f64 / (actual.input + actual.written()).max(1) as f64;
        let cost = (paid.input + paid.cache_write).times(share_of_unread);

        let all_read = Tokens { cache_read: actual.prompt(), ..Tokens::default() };
        let share_of_prompt = tokens as f64 / actual.prompt().max(1) as f64;
        let cost_if_read = rules.price.costs(all_read, factor).cache_read.times(share_of_prompt);
        Some(Self { cause, tokens, cost: rules.priced.then_some(cost - cost_if_read) })
    }
}

/// The cause to name if the provider reads less than the previous prompt from its cache.
pub fn likely_cause(draft: &Draft, request: &SentRequest, bill: &Tokens) -> Cause {
    let Some(previous) = &draft.memory.previous else { return Cause::Unknown };
    let nothing_is_cached =
        previous.cached == 0 && request.cached_end.is_none() && bill.cache_read == 0;
    match change_since(previous, draft) {
        Some(Cause::AgentCompacted) | None if draft.compacts() => Cause::BursarCompacted,
        Some(cause) => cause,
        None if nothing_is_cached => Cause::NoMarkers,
        None => Cause::Unknown,
    }
}

/// What should lose this request its cache, our own edits aside.
pub fn foreseen(draft: &Draft) -> Option<Cause> {
    let previous = draft.memory.previous.as_ref()?;
    let has_live_entry = || draft.cache.last_entry(draft.blocks(), 0, draft.now).is_some();
    match change_since(previous, draft)? {
        Cause::Expired if !draft.compacts() && has_live_entry() => None,
        Cause::AgentCompacted if draft.compacts() => None,
        cause => Some(cause),
    }
}

/// Whether a miss is foreseen of a kind that this caller's usage last belied.
pub fn may_be_false(draft: &Draft) -> bool {
    foreseen(draft).is_some_and(|cause| draft.record.is_harmless(cause))
}

/// Whether the request leaves a warm cache behind, which a switch back would find again.
pub fn may_be_undone(draft: &Draft) -> bool {
    let is_switch = matches!(foreseen(draft), Some(Cause::ModelChanged | Cause::SettingChanged));
    (is_switch || changes_tier(draft)) && draft.memory.cache.is_warm(draft.now)
}

pub fn changes_tier(draft: &Draft) -> bool {
    draft.memory.previous.as_ref().is_some_and(|previous| previous.tier != draft.rules.tier)
}

fn change_since(previous: &SentRequest, draft: &Draft) -> Option<Cause> {
    let Draft { transcript, now, .. } = *draft;
    let extends = previous.prefixes.shared(draft.blocks()) == previous.prefixes.blocks();
    let paused = now - previous.refreshed > SHORTEST_LIFETIME;
    let mut entry_ends = [previous.cached_end, previous.long_cached_end].into_iter().flatten();
    let has_live_entry = entry_ends.any(|end| draft.cache.entry(end, now).is_some());
    // After an expiry, the history had to be written again whatever else happened to it.
    let entries_expired = previous.cached_end.is_some() && !has_live_entry;
    let pause_explains_it = paused && (extends || entries_expired);

    if transcript.model != previous.model {
        Some(Cause::ModelChanged)
    } else if transcript.preamble_digest(Kind::Tool) != previous.tools {
        Some(Cause::ToolsChanged)
    } else if transcript.preamble_digest(Kind::System) != previous.system {
        Some(Cause::SystemChanged)
    } else if transcript.settings != previous.settings {
        Some(Cause::SettingChanged)
    } else if changes_tier(draft) {
        Some(Cause::TierChanged)
    } else if pause_explains_it {
        Some(Cause::Expired)
    } else {
        (!extends).then_some(Cause::AgentCompacted)
    }
}
