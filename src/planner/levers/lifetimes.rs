//! Gives the markers the long lifetime when that costs less than a pause is likely to.
//!
//! The higher price is charged only on the tokens that a request writes, while the entry covers the
//! whole prefix. So a call that adds little keeps all the history before it cheaply.

use super::LeverPass;
use crate::planner::cache::model::Mark;
use crate::planner::cache::placement;
use crate::planner::draft::Draft;
use crate::planner::lever::Lever;
use crate::planner::model_rules::Scheme;
use crate::pricing::Tokens;
use crate::transcript::Lifetime;

/// A longer lifetime is weighed against a pause within this many calls, since a later call can buy it too.
const CALLS_AHEAD: i32 = 2;

pub struct ChooseLifetimes;

impl LeverPass for ChooseLifetimes {
    fn enabled(&self, draft: &Draft) -> bool {
        let rules = draft.rules;
        let is_wanted = draft.policy.cache.lifetimes && rules.allows(Lever::Lifetimes);
        let is_possible = rules.cache.scheme == Scheme::Markers && placement::may_change(draft);
        is_wanted && is_possible && rules.is_main
    }

    fn apply(&self, draft: &mut Draft) {
        let lengthen = |mark: &Mark| Mark { lifetime: Lifetime::Long, ..*mark };
        let long_marks: Vec<Mark> = draft.marks.iter().map(lengthen).collect();
        if let Some(reason) = reason_to_lengthen(draft, &long_marks) {
            draft.explain(Lever::Lifetimes, reason);
            draft.marks_as_placed = Some(std::mem::replace(&mut draft.marks, long_marks));
        }
    }
}

/// The arithmetic in favour of `long_marks`, if they should pay.
fn reason_to_lengthen(draft: &Draft, long_marks: &[Mark]) -> Option<String> {
    let cache_rules = &draft.rules.cache;
    let chance_per_call = draft.habits.pause_chance(cache_rules.short, cache_rules.long);
    if chance_per_call == 0.0 || long_marks == draft.marks {
        return None;
    }
    let cache = &draft.memory.cache;
    let blocks = draft.blocks();
    let short_bill = cache.bill(blocks, &draft.marks, cache_rules, draft.now);
    let marked = draft.marks.last().map_or(0, |mark| blocks[mark.block].end);
    let writes_nothing = marked <= short_bill.cache_read;
    if writes_nothing {
        return None;
    }
    let long_bill = cache.bill(blocks, long_marks, cache_rules, draft.now);
    let premium = draft.cost(long_bill) - draft.cost(short_bill);

    let long_entry = cache.last_entry(blocks, cache_rules.long, draft.now);
    let long_cached = long_entry.map_or(0, |block| blocks[block].end);
    let at_risk = marked.saturating_sub(long_cached);
    let loss = draft.cost(Tokens { cache_write: at_risk, ..Tokens::default() })
        - draft.cost(Tokens { cache_read: at_risk, ..Tokens::default() });
    let chance = 1.0 - (1.0 - chance_per_call).powi(CALLS_AHEAD);
    if loss.times(chance) <= premium {
        return None;
    }
    let tokens = draft.provider_tokens(at_risk);
    let percent = chance * 100.0;
    Some(format!(
        "paid {premium} more to keep {tokens} tokens cached for an hour: a pause has a {percent:.0}% chance and would cost {loss}"
    ))
}
