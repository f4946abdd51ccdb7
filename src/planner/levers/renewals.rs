//! Keeps the cache alive through a pause, by repeating the last request with no output.

use crate::money::Money;
use crate::planner::cache::cause::Cause;
use crate::planner::cache::model::Entry;
use crate::planner::draft::PlanInputs;
use crate::planner::learning::verdicts::Rule;
use crate::planner::lever::{Decision, Lever};
use crate::planner::memory::{Memory, SentRequest};
use crate::planner::model_rules::{Backend, ModelRules, Scheme};
use crate::planner::policy::Mode;
use crate::pricing::Tokens;
use crate::time::{MINUTE, Millis, SECOND};

/// A renewal leaves this long before the entry expires, and no later than the margin.
const RENEWAL_LEAD: Millis = 30 * SECOND;
const RENEWAL_MARGIN: Millis = 3 * SECOND;
const LONGEST_PAUSE: Millis = 120 * MINUTE;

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
pub fn next_renewal(memory: &Memory, inputs: PlanInputs) -> Option<Renewal> {
    let previous = memory.previous.as_ref()?;
    if !enabled(memory, inputs) || !previous.renewable || !previous.likely_to_go_on {
        return None;
    }
    let entry = memory.cache.entry(previous.cached_end?, previous.refreshed)?;
    let tokens = Tokens {
        cache_read: previous.cached,
        input: previous.prompt - previous.cached,
        ..Tokens::default()
    };
    let cost = inputs.rules.cost(tokens);
    // A cold cache costs less than it seems, since old output could then be cleared for free.
    let cleared = if previous.long_cached == 0 { previous.clearable } else { 0 };
    let loss = loss_on_expiry(previous, entry, cleared, inputs.rules);
    let cap = Money::from_usd(inputs.policy.cache.renewal_cap_usd);
    let allowance = memory.stake().min(cap - previous.renewal_cost);
    // If renewals do not work, the second finds no cache and pays for the whole prompt.
    let may_miss =
        previous.refreshed > previous.at && !inputs.rules.verdicts.is_confirmed(Rule::Renewal);
    if may_miss && cost + loss_on_expiry(previous, entry, 0, inputs.rules) > allowance {
        return None;
    }
    let Run { count, expected_cost, return_chance } =
        best_run(previous, entry, Bet { cost, loss, allowance }, inputs)?;
    let reason = format!(
        "renewed {} cached tokens for about {cost}: up to {count} more should cost {expected_cost} in all, against a {:.0}% chance of saving {loss}",
        previous.cached,
        return_chance * 100.0
    );
    Some(Renewal {
        due: entry.expires() - RENEWAL_LEAD,
        deadline: entry.expires() - RENEWAL_MARGIN,
        tokens,
        decision: Decision { lever: Lever::Renewals, reason },
    })
}

/// Notes a renewal that was sent at `now`.
pub fn note_renewal(memory: &mut Memory, now: Millis, cost: Money) {
    if let Some(previous) = &mut memory.previous {
        memory.cache.renew(previous.refreshed, now);
        previous.refreshed = now;
        previous.renewal_cost += cost;
        memory.saved.add(Lever::Renewals, -cost);
        memory.touched = true;
    }
}

fn enabled(memory: &Memory, inputs: PlanInputs) -> bool {
    let PlanInputs { rules, policy, record, .. } = inputs;
    let is_supported = matches!(
        (rules.cache.scheme, rules.backend),
        (Scheme::Markers, Backend::Anthropic) | (Scheme::Breakpoints, Backend::OpenAi)
    );
    let is_wanted = policy.mode > Mode::Observe && policy.cache.renewals;
    let is_of_use = inputs.allows(Lever::Renewals, memory) && !record.is_harmless(Cause::Expired);
    let may_spend = rules.allows_own_calls && rules.is_main && rules.priced;
    is_supported && is_wanted && is_of_use && may_spend
}

/// What the next call would cost more if the cache had expired, and so many tokens were cleared.
fn loss_on_expiry(
    previous: &SentRequest,
    entry: &Entry,
    cleared: u64,
    rules: &ModelRules,
) -> Money {
    let at_risk = previous.cached.saturating_sub(previous.long_cached);
    let rewritten = at_risk.saturating_sub(cleared);
    let rewrite = if entry.lifetime > rules.cache.short {
        Tokens { cache_write_long: rewritten, ..Tokens::default() }
    } else {
        Tokens { cache_write: rewritten, ..Tokens::default() }
    };
    rules.cost(rewrite) - rules.cost(Tokens { cache_read: at_risk, ..Tokens::default() })
}

struct Bet {
    /// Of each renewal, and of an expiry.
    cost: Money,
    loss: Money,
    /// The most that further renewals in this pause may cost.
    allowance: Money,
}

/// Renewals in a row, each made only if the agent is still away.
struct Run {
    count: u32,
    expected_cost: Money,
    /// That the agent comes back while the run keeps the cache alive.
    return_chance: f64,
}

/// The run with the highest expected gain, if any has one.
fn best_run(
    previous: &SentRequest,
    entry: &Entry,
    Bet { cost, loss, allowance }: Bet,
    inputs: PlanInputs,
) -> Option<Run> {
    let habits = &inputs.record.habits;
    let still_away = |moment: Millis| habits.still_away(moment - previous.at, previous.called_tool);
    let away_at_first_renewal = still_away(entry.expires() - RENEWAL_LEAD);
    let away_at_first_expiry = still_away(entry.expires());

    let mut best = None;
    let mut best_gain = Money::ZERO;
    let mut expiry = entry.expires();
    let mut spent = Money::ZERO;
    let mut expected_cost = Money::ZERO;
    for count in 1.. {
        spent += cost;
        if spent > allowance || expiry - previous.at > LONGEST_PAUSE {
            break;
        }
        let sent = expiry - RENEWAL_LEAD;
        expected_cost += cost.times(still_away(sent) / away_at_first_renewal);
        expiry = sent + entry.lifetime;
        let return_chance = (away_at_first_expiry - still_away(expiry)) / away_at_first_renewal;
        let gain = loss.times(return_chance) - expected_cost;
        if gain > best_gain {
            best_gain = gain;
            best = Some(Run { count, expected_cost, return_chance });
        }
    }
    best
}
