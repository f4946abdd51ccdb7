//! Gives the markers the long lifetime when that costs less than the pauses ahead are likely to.
//!
//! A long-lived entry builds only on another, so the choice is made where the prompt is written
//! anyway: at its start, after a pause, or with a compaction. It then stands while its entry lives.

use super::LeverPass;
use crate::money::Money;
use crate::planner::cache::model::Mark;
use crate::planner::cache::{miss, placement};
use crate::planner::draft::Draft;
use crate::planner::lever::Lever;
use crate::planner::model_rules::Scheme;
use crate::planner::view::size;
use crate::pricing::Tokens;
use crate::transcript::Lifetime;

/// Renewals bridge a pause for about this many cache reads, with those for pauses that never end.
const READS_PER_PAUSE: f64 = 6.0;

pub struct ChooseLifetimes;

impl LeverPass for ChooseLifetimes {
    fn enabled(&self, draft: &Draft) -> bool {
        let rules = draft.rules;
        let is_wanted = draft.policy.cache.lifetimes && draft.allows(Lever::Lifetimes);
        let is_possible = rules.cache.scheme == Scheme::Markers && placement::may_change(draft);
        is_wanted && is_possible && rules.is_main && draft.is_likely_to_go_on()
    }

    fn apply(&self, draft: &mut Draft) {
        let lengthen = |mark: &Mark| Mark { lifetime: Lifetime::Long, ..*mark };
        let long_marks: Vec<Mark> = draft.marks.iter().map(lengthen).collect();
        if long_marks == draft.marks {
            return;
        }
        let Some(offer) = offer(draft, &long_marks) else { return };
        if offer.premium > draft.memory.stake().max(Money::ZERO) {
            return;
        }
        if !offer.builds_on_long {
            let Some(reason) = reason_to_lengthen(draft, &offer) else { return };
            draft.explain(Lever::Lifetimes, reason);
        }
        draft.marks_as_placed = Some(std::mem::replace(&mut draft.marks, long_marks));
    }
}

struct Offer {
    /// What this request would cost more.
    premium: Money,
    /// The rough tokens that would then be cached.
    cached: u64,
    /// It carries on from a long-lived entry of this conversation's history.
    builds_on_long: bool,
}

/// `None` if the long lifetime would write history again that is cached now, or may be.
fn offer(draft: &Draft, long_marks: &[Mark]) -> Option<Offer> {
    let Draft { memory, rules, transcript, now, .. } = *draft;
    let knows_cache = memory.previous.is_some() || transcript.turns() == 0;
    if !knows_cache || miss::may_be_false(draft) {
        return None;
    }
    let blocks = draft.blocks();
    let short_bill = draft.cache.bill(blocks, &draft.marks, &rules.cache, now);
    let long_bill = draft.cache.bill(blocks, long_marks, &rules.cache, now);
    let preamble = size(&blocks[..transcript.preamble_len()]);
    if short_bill.cache_read > long_bill.cache_read.max(preamble) {
        return None;
    }
    let long_entry = draft.cache.last_entry(blocks, rules.cache.long, now);
    let long_cached = long_entry.map_or(0, |block| blocks[block].end);
    Some(Offer {
        premium: draft.cost(long_bill) - draft.cost(short_bill),
        cached: long_bill.cache_read + long_bill.written(),
        builds_on_long: long_cached > preamble && long_cached == long_bill.cache_read,
    })
}

/// The arithmetic in favour of the offer, if it should pay.
fn reason_to_lengthen(draft: &Draft, offer: &Offer) -> Option<String> {
    let Draft { rules, record, transcript, .. } = *draft;
    let pauses =
        draft.calls_left() * record.habits.pause_chance(rules.cache.short, rules.cache.long);

    let read = draft.cost(Tokens { cache_read: offer.cached, ..Tokens::default() });
    let written = draft.cost(Tokens { cache_write: offer.cached, ..Tokens::default() });
    let mut per_pause = written - read;
    let is_wanted = draft.policy.cache.renewals && draft.allows(Lever::Renewals);
    if is_wanted && rules.allows_own_calls && transcript.renewable {
        per_pause = per_pause.min(read.times(READS_PER_PAUSE));
    }
    // Later calls pay the higher price too, so the whole prompt's is what must be won back.
    let written_long = draft.cost(Tokens { cache_write_long: offer.cached, ..Tokens::default() });
    if per_pause.times(pauses) <= written_long - written {
        return None;
    }
    Some(format!(
        "paid {} more to keep {} tokens cached for an hour: about {pauses:.1} pauses lie ahead, and each would cost {per_pause}",
        offer.premium,
        draft.provider_tokens(offer.cached),
    ))
}
