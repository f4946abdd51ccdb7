//! Whether a call may leave, given what is spent, what other calls hold, and who waits.

use super::limit::{Amount, Limit};
use super::refusal::Refusal;
use super::standing::Standing;
use super::worst_case::{Demand, WorstCase};

/// Among parallel calls, each takes one of so many shares of what is free. Each that waits adds one.
const SHARES: i64 = 4;

#[derive(Debug)]
pub enum Verdict {
    /// The output limit is the call's own, unless it had to be lowered.
    Go {
        output_limit: u64,
        hold: Amount,
    },
    /// Other calls' holds on that account are in the way, or an earlier call waits for it.
    Wait(String),
    /// A team's budget seems to have room for that hold, and this proxy's lease has not.
    NeedsLease(Amount),
    Refuse(Box<Refusal>),
}

/// How a call stands to other calls.
#[derive(Clone, Copy, Default)]
pub struct Turn {
    /// Once this is false, a call takes whatever is free.
    pub may_wait: bool,
    /// The holds that it meets may be of calls that have ended and are about to be booked.
    pub has_just_come: bool,
    /// Others are likely to run beside it, even if none does yet.
    pub expects_others: bool,
    pub others_waiting: usize,
}

/// The waiting lines, by account.
#[derive(Default)]
pub struct Lines {
    /// An earlier call waits in these.
    pub ahead: Vec<String>,
    /// Some call has lately had to wait in these.
    pub recent: Vec<String>,
}

pub fn decide(
    standings: &[Standing],
    worst_case: &WorstCase,
    turn: Turn,
    lines: &Lines,
) -> Verdict {
    let mut enforced: Vec<&Standing> =
        standings.iter().filter(|standing| !standing.budget.warn_only).collect();
    let in_dollars =
        enforced.iter().find(|standing| matches!(standing.budget.limit, Limit::Usd(_)));
    if let Some(standing) = in_dollars.filter(|_| !worst_case.priced) {
        let model = worst_case.model.clone();
        return Refusal::Unpriced { budget: standing.budget.clone(), model }.into();
    }
    let is_strict = enforced.iter().any(|standing| standing.budget.strict);
    let demand = worst_case.demand(is_strict);
    // A model that is priced at 0 needs no dollars.
    enforced.retain(|standing| standing.budget.limit.measure(demand.hold(demand.most)) > 0);

    if !enforced.iter().all(|standing| standing.is_known()) {
        return Verdict::NeedsLease(demand.hold(demand.most));
    }

    let mut output = demand.most;
    for &standing in &enforced {
        let limit = standing.budget.limit;
        let Some(alone) = demand.output_within(limit, standing.unspent()) else {
            let needed = limit.measure(demand.least_hold());
            let excess_tokens = worst_case.excess_tokens;
            return Refusal::Spent { standing: standing.clone(), needed, excess_tokens }.into();
        };
        output = output.min(alone);
    }
    among_others(&enforced, &demand, output, turn, lines)
}

/// `alone` is the output that the budgets would allow if no other call held anything.
fn among_others(
    enforced: &[&Standing],
    demand: &Demand,
    alone: u64,
    turn: Turn,
    lines: &Lines,
) -> Verdict {
    let enough = alone.min(demand.enough);
    let mut output = alone;
    for &standing in enforced {
        let free = demand.output_within(standing.budget.limit, standing.left());
        let must_wait = lines.ahead.contains(&standing.account) || free < Some(enough);
        if must_wait && turn.may_wait {
            return Verdict::Wait(standing.account.clone());
        }
        let Some(free) = free else { return Refusal::Held(standing.clone()).into() };
        output = output.min(free);
        let shared = output.min(share(standing, demand, turn).max(enough));
        let has_had_to_wait = lines.recent.contains(&standing.account);
        let meets_holds = standing.reserved > 0;
        if turn.expects_others || has_had_to_wait {
            output = shared;
        } else if meets_holds && shared < output {
            if turn.has_just_come && turn.may_wait {
                return Verdict::Wait(standing.account.clone());
            }
            output = shared;
        }
    }
    let hold = demand.hold(output);
    if enforced.iter().any(|standing| standing.lacks_lease_for(hold)) {
        return Verdict::NeedsLease(hold);
    }
    Verdict::Go { output_limit: output, hold }
}

/// The output that one share of what is free buys.
fn share(standing: &Standing, demand: &Demand, turn: Turn) -> u64 {
    let room = standing.left() / (SHARES + turn.others_waiting as i64);
    demand.output_within(standing.budget.limit, room).unwrap_or_default()
}

impl From<Refusal> for Verdict {
    fn from(refusal: Refusal) -> Self {
        Self::Refuse(refusal.or_outage().into())
    }
}
