//! Keeps the cache alive through a pause, by a longer lifetime or by renewing it.

use super::plan::Draft;
use super::{Backend, Block, Decision, Lever, Mark, Memory, Mode, PlanInputs, Scheme, markers};
use crate::money::Money;
use crate::pricing::Tokens;
use crate::time::{MINUTE, Millis, SECOND};
use crate::transcript::Lifetime;

/// A renewal leaves this long before the entry expires, and no later than the margin.
const RENEWAL_LEAD: Millis = 30 * SECOND;
const RENEWAL_MARGIN: Millis = 3 * SECOND;
const LONGEST_PAUSE: Millis = 120 * MINUTE;
/// A longer lifetime is weighed against a pause within this many calls, since a later call can buy it too.
const HORIZON_CALLS: i32 = 2;

/// Gives the markers the long lifetime when that costs less than the loss it insures against.
///
/// The higher price is charged only on the tokens that a request writes, while the entry covers the
/// whole prefix. So a call that adds little insures all the history before it cheaply.
pub(super) fn choose_lifetimes(draft: &mut Draft, blocks: &[Block], marks: Vec<Mark>) -> Vec<Mark> {
    let Draft { memory, at, .. } = *draft;
    let rules = &at.rules.cache;
    let allowed = at.policy.cache.lifetimes
        && at.rules.allows(Lever::Lifetimes)
        && at.rules.is_main
        && rules.scheme == Scheme::Markers;
    let chance = at.habits.pause_chance(rules.short, rules.long);
    if !allowed || chance == 0.0 || !markers::may_change(draft) {
        return marks;
    }
    let plain = memory.cache.bill(blocks, &marks, rules, at.now);
    let insured =
        memory.cache.last_entry(blocks, rules.long, at.now).map_or(0, |at| blocks[at].end);
    let end = marks.last().map_or(0, |mark| blocks[mark.block].end);
    let longer: Vec<Mark> =
        marks.iter().map(|mark| Mark { lifetime: Lifetime::Long, ..*mark }).collect();
    let premium = draft.cost(memory.cache.bill(blocks, &longer, rules, at.now)) - draft.cost(plain);
    let (tokens, exposure) =
        (end.saturating_sub(insured), 1.0 - (1.0 - chance).powi(HORIZON_CALLS));
    let loss = draft.cost(Tokens { cache_write: tokens, ..Tokens::default() })
        - draft.cost(Tokens { cache_read: tokens, ..Tokens::default() });
    if end <= plain.cache_read || longer == marks || loss.times(exposure) <= premium {
        return marks;
    }
    let (tokens, percent) = (draft.real(tokens), exposure * 100.0);
    draft.explain(Lever::Lifetimes, format!("paid {premium} more to keep {tokens} tokens cached for an hour: a pause has a {percent:.0}% chance and would cost {loss}"));
    longer
}

/// A renewal that is worth making if the agent stays silent.
#[derive(Clone, Debug)]
pub struct Renewal {
    pub due: Millis,
    /// After this it would arrive too late, and must not be sent.
    pub deadline: Millis,
    pub tokens: Tokens,
    pub decision: Decision,
}

/// Plans the next renewal, if some run of renewals starting with it should repay its cost.
pub fn next_renewal(memory: &Memory, at: PlanInputs) -> Option<Renewal> {
    let (terms, previous) = (at.rules, memory.previous.as_ref()?);
    let supported = matches!(
        (terms.cache.scheme, terms.backend),
        (Scheme::Markers, Backend::Anthropic) | (Scheme::Breakpoints, Backend::OpenAi)
    );
    let wanted =
        at.policy.mode > Mode::Observe && at.policy.cache.renewals && terms.allows(Lever::Renewals);
    if !(supported
        && wanted
        && terms.allows_own_calls
        && terms.is_main
        && terms.priced
        && previous.renewable)
    {
        return None;
    }
    let entry = memory.cache.entry(previous.cached_end?, previous.refreshed)?;
    let tokens = Tokens {
        cache_read: previous.cached,
        input: previous.prompt - previous.cached,
        ..Tokens::default()
    };
    let cost = terms.price.cost(tokens);
    // A cold cache costs less than it seems, since old output could then be cleared for free.
    let at_risk = previous.cached.saturating_sub(previous.insured);
    let rewritten =
        at_risk.saturating_sub(if previous.insured == 0 { previous.clearable } else { 0 });
    let loss = terms.price.cost(Tokens { cache_write: rewritten, ..Tokens::default() })
        - terms.price.cost(Tokens { cache_read: at_risk, ..Tokens::default() });

    let away = |moment: Millis| at.habits.still_away(moment - previous.at, previous.called_tool);
    let (first_expiry, cap) = (entry.expires(), Money::from_usd(at.policy.cache.renewal_cap_usd));
    let (mut expiry, mut spent, mut expected_cost, mut best) =
        (first_expiry, previous.renewal_cost + cost, Money::ZERO, None::<(Money, u32, f64, Money)>);
    for count in 1.. {
        if spent > cap || expiry - previous.at > LONGEST_PAUSE {
            break;
        }
        let sent = expiry - RENEWAL_LEAD;
        expected_cost += cost.times(away(sent) / away(first_expiry - RENEWAL_LEAD));
        (expiry, spent) = (sent + entry.lifetime, spent + cost);
        let chance = (away(first_expiry) - away(expiry)) / away(first_expiry - RENEWAL_LEAD);
        let gain = loss.times(chance) - expected_cost;
        if gain > best.map_or(Money::ZERO, |(gain, ..)| gain) {
            best = Some((gain, count, chance, expected_cost));
        }
    }
    let (_, count, chance, expected_cost) = best?;
    let reason = format!(
        "renewed {} cached tokens for about {cost}: up to {count} more should cost {expected_cost} in all, against a {:.0}% chance of saving {loss}",
        previous.cached,
        chance * 100.0
    );
    let decision = Decision { lever: Lever::Renewals, reason };
    Some(Renewal {
        due: first_expiry - RENEWAL_LEAD,
        deadline: first_expiry - RENEWAL_MARGIN,
        tokens,
        decision,
    })
}

/// Notes a renewal that was sent at `now`.
pub fn renewed(memory: &mut Memory, now: Millis, cost: Money) {
    if let Some(previous) = &mut memory.previous {
        memory.cache.renew(previous.refreshed, now);
        previous.refreshed = now;
        previous.renewal_cost += cost;
        memory.touched = true;
    }
}
