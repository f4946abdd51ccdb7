//! Chooses the flex tier for those who want it. Each tier is taken to have a cache of its own.

use crate::planner::draft::PlanInputs;
use crate::planner::lever::Lever;
use crate::planner::memory::{Memory, SentRequest};
use crate::planner::policy::Tier;
use crate::pricing::Tokens;
use crate::time::{MINUTE, Millis};

/// After flex has been busy, a conversation does not wait for it again for this long.
const REST: Millis = 5 * MINUTE;

/// Opens the reason for a call that goes without the tier against the user's wish.
pub const NO_FLEX: &str = "went without the flex tier, as";

/// For a request whose user wants flex, and in which the tier is ours to set.
pub fn choose_tier(memory: &Memory, inputs: PlanInputs) -> Tier {
    let PlanInputs { rules, now, .. } = inputs;
    let Some(factor) = rules.price.flex_factor() else { return Tier::Standard };
    let was_just_busy = memory.flex_was_busy.is_some_and(|at| now - at < REST);
    if was_just_busy || !inputs.allows(Lever::Flex, memory) {
        return Tier::Standard;
    }
    let leaves_warm_cache = |previous: &&SentRequest| {
        let is_warm = |tier| memory.cache_in(tier).is_warm(now);
        previous.tier == Tier::Standard && is_warm(Tier::Standard) && !is_warm(Tier::Flex)
    };
    match memory.previous.as_ref().filter(leaves_warm_cache) {
        Some(previous) if !move_pays(memory, previous, factor, inputs) => Tier::Standard,
        _ => Tier::Flex,
    }
}

/// Whether the calls that are likely to follow repay writing the prompt to flex's cache.
fn move_pays(memory: &Memory, previous: &SentRequest, factor: f64, inputs: PlanInputs) -> bool {
    let PlanInputs { rules, record, .. } = inputs;
    let written = rules.price.cost(Tokens { cache_write: previous.cached, ..Tokens::default() });
    let usual_call = memory.direct.times(1.0 / f64::from(memory.calls.max(1)));
    let calls_left = record.habits.calls_counted_on(previous.turns, rules.is_main);
    usual_call.times((1.0 - factor) * calls_left) > written.times(factor)
}
