//! A proxy's leases, and the calls that it has admitted against them. It does no I/O.
//!
//! The database counts each lease as taken. So the limit holds as long as a lease here is never larger
//! than there: it shrinks before a request leaves, and grows only with the answer.

use std::collections::HashMap;

use super::protocol::{Ask, Grant, LeaseKey, OF_TEAM, TeamBudget, Terms};
use crate::budget::{self, Amount, Standing};
use crate::time::{MINUTE, Millis};

/// A proxy wants room for so many of its largest holds, besides about a minute's spending.
const HOLDS_AHEAD: i64 = 4;
/// A lease that no call has used for so long is given back.
const KEPT_UNUSED_FOR: Millis = 5 * MINUTE;

/// What a waiting call asks of its project's budgets.
#[derive(Clone)]
pub enum Wish {
    Lease {
        project: String,
        hold: Amount,
    },
    /// Room in that account, which others hold.
    Turn {
        account: String,
    },
}

impl Wish {
    /// `None` for an account of this home's own.
    pub fn turn_in(account: &str) -> Option<Self> {
        account.starts_with(OF_TEAM).then(|| Self::Turn { account: account.to_owned() })
    }
}

/// A call that the database does not have yet.
struct Claim {
    project: String,
    /// Its hold or, once it is booked, what it has spent.
    amount: Amount,
    is_booked: bool,
}

struct Lease {
    budget: TeamBudget,
    grant: Option<Grant>,
    /// What the claims may add up to.
    size: i64,
    largest_hold: i64,
    /// It halves each minute.
    spent_lately: i64,
    used_at: Millis,
}

/// The claims on a lease, in its unit.
#[derive(Default)]
struct Claimed {
    held: i64,
    booked: i64,
}

/// Projects are named as by `account_name`.
#[derive(Default)]
pub struct Leases {
    /// `None` until the team's budgets are known.
    pub terms: Option<Terms>,
    leases: HashMap<LeaseKey, Lease>,
    /// By the call's id.
    claims: HashMap<i64, Claim>,
    faded_at: Millis,
}

/// Why leases cannot be renewed, and what follows for a call.
#[derive(Clone, Copy)]
pub struct Outage<'a> {
    pub cause: &'a str,
    /// The database has turned this member away.
    pub is_rejection: bool,
    /// The call has waited for the database as long as it should.
    pub has_given_up: bool,
}

impl Lease {
    fn new(budget: &TeamBudget, now: Millis) -> Self {
        Self {
            budget: budget.clone(),
            grant: None,
            size: 0,
            largest_hold: 0,
            spent_lately: 0,
            used_at: now,
        }
    }

    fn measure(&self, amount: Amount) -> i64 {
        self.budget.budget.limit.measure(amount)
    }

    fn covers(&self, key: &LeaseKey, project: &str) -> bool {
        !self.budget.counts_one_project() || key.project == project
    }

    fn claimed(&self, key: &LeaseKey, claims: &HashMap<i64, Claim>) -> Claimed {
        let mut claimed = Claimed::default();
        for claim in claims.values().filter(|claim| self.covers(key, &claim.project)) {
            let sum = if claim.is_booked { &mut claimed.booked } else { &mut claimed.held };
            *sum = sum.saturating_add(self.measure(claim.amount));
        }
        claimed
    }

    fn room(&self, claimed: &Claimed) -> i64 {
        self.size.saturating_sub(claimed.held).saturating_sub(claimed.booked).max(0)
    }

    fn is_in_use(&self, now: Millis) -> bool {
        (now - self.used_at).abs() < KEPT_UNUSED_FOR
    }

    fn wanted(&self, now: Millis) -> i64 {
        let wants_any = self.is_in_use(now) && !self.budget.budget.warn_only;
        let wanted =
            self.largest_hold.saturating_mul(HOLDS_AHEAD).saturating_add(self.spent_lately);
        if wants_any { wanted } else { 0 }
    }

    /// The room that it should have for calls to come.
    fn spare(&self, now: Millis) -> i64 {
        self.wanted(now).min(self.grant.as_ref().map_or(0, |grant| grant.slice))
    }

    fn needed(&self, key: &LeaseKey, wishes: &[Wish]) -> i64 {
        let needed_for = |wish: &Wish| match wish {
            Wish::Lease { project, hold } if self.covers(key, project) => self.measure(*hold),
            _ => 0,
        };
        if self.budget.budget.warn_only {
            0
        } else {
            wishes.iter().map(needed_for).fold(0, i64::saturating_add)
        }
    }

    fn standing(
        &self,
        project: &str,
        claimed: &Claimed,
        outage: Option<Outage>,
        now: Millis,
    ) -> Standing {
        let grant = self.grant.as_ref().filter(|grant| grant.is_current(now));
        let mut standing = self.budget.standing(project, grant);
        standing.spent = standing.spent.saturating_add(claimed.booked);
        // Others' leases may have ended since, and to wait for them would be of no use.
        let of_others = if outage.is_some() { 0 } else { standing.reserved };
        standing.reserved = of_others.saturating_add(claimed.held);
        let mut room = grant.map(|_| self.room(claimed));

        let given_up = outage.filter(|outage| outage.has_given_up);
        if given_up.is_some() {
            let unspent = grant.map_or(0, |_| self.size - claimed.booked);
            standing.spent = standing.size() - unspent.max(0);
            room.get_or_insert(0);
        }
        if let Some(lease) = &mut standing.lease {
            lease.room = room;
            lease.outage = given_up.map(|outage| outage.cause.to_owned());
        }
        standing
    }
}

impl Leases {
    /// Where each budget that covers the project stands. The next request asks about each of them.
    pub fn standings(
        &mut self,
        project: &str,
        outage: Option<Outage>,
        now: Millis,
    ) -> Vec<Standing> {
        let Some(terms) = &self.terms else { return Vec::new() };
        let may_be_waived = outage.is_some_and(|outage| !outage.is_rejection);
        let mut standings = Vec::new();
        for budget in budget::covering(&terms.budgets, project) {
            let key = budget.key(project);
            let lease = self.leases.entry(key.clone()).or_insert_with(|| Lease::new(budget, now));
            lease.used_at = now;
            if !(may_be_waived && budget.allow_offline) {
                standings.push(lease.standing(
                    project,
                    &lease.claimed(&key, &self.claims),
                    outage,
                    now,
                ));
            }
        }
        standings
    }

    pub fn hold(&mut self, call: i64, project: String, hold: Amount) {
        self.note_hold(&project, hold);
        self.claims.insert(call, Claim { project, amount: hold, is_booked: false });
    }

    fn note_hold(&mut self, project: &str, hold: Amount) {
        for (key, lease) in &mut self.leases {
            if lease.covers(key, project) {
                lease.largest_hold = lease.largest_hold.max(lease.measure(hold));
            }
        }
    }

    /// The call is in the outbox.
    pub fn book(&mut self, call: i64, spent: Amount) {
        let Some(claim) = self.claims.get_mut(&call) else { return };
        claim.amount = spent;
        claim.is_booked = true;
        for (key, lease) in &mut self.leases {
            if lease.covers(key, &claim.project) {
                lease.spent_lately = lease.spent_lately.saturating_add(lease.measure(spent));
            }
        }
    }

    pub fn booked_calls(&self) -> Vec<i64> {
        self.claims.iter().filter(|(_, claim)| claim.is_booked).map(|(id, _)| *id).collect()
    }

    pub fn has_booked_calls(&self) -> bool {
        self.claims.values().any(|claim| claim.is_booked)
    }

    pub fn is_empty(&self) -> bool {
        self.leases.is_empty()
    }

    pub fn has_lease_of(&self, budget: i32) -> bool {
        self.leases.iter().any(|(key, lease)| key.budget == budget && lease.size > 0)
    }

    /// Whether a lease is running low, or has far more room than it should.
    pub fn is_out_of_balance(&self, now: Millis) -> bool {
        self.leases.iter().any(|(key, lease)| {
            let room = lease.room(&lease.claimed(key, &self.claims));
            let spare = lease.spare(now);
            room < spare / 2 || room / 2 > spare
        })
    }

    /// Shrinks each lease to what it needs, and says what to ask for. The request must carry all booked calls.
    pub fn asks(&mut self, wishes: &[Wish], now: Millis) -> Vec<Ask> {
        for wish in wishes {
            if let Wish::Lease { project, hold } = wish {
                self.note_hold(project, *hold);
            }
        }
        let fading = 0.5_f64.powf((now - self.faded_at).abs() as f64 / MINUTE as f64);
        self.faded_at = now;
        let mut asks = Vec::new();
        for (key, lease) in &mut self.leases {
            lease.spent_lately = (lease.spent_lately as f64 * fading) as i64;
            let claimed = lease.claimed(key, &self.claims);
            let needed = lease.needed(key, wishes);
            let room = lease.room(&claimed);
            lease.size -= room - room.min(needed.saturating_add(lease.spare(now)));
            let account = key.account();
            asks.push(Ask {
                key: key.clone(),
                owed: claimed.held,
                kept: (lease.size - claimed.booked).max(0),
                needed,
                wanted: lease.wanted(now),
                is_waiting: wishes
                    .iter()
                    .any(|wish| matches!(wish, Wish::Turn { account: its } if *its == account)),
            });
        }
        asks
    }

    /// Takes in the answer to [`Self::asks`]. The database now has the calls in `sent`.
    pub fn renew(&mut self, grants: &[Grant], terms: Option<Terms>, sent: &[i64], now: Millis) {
        for call in sent {
            self.claims.remove(call);
        }
        if terms.is_some() {
            self.terms = terms;
        }
        let budgets = self.terms.as_ref().map_or(&[][..], |terms| &terms.budgets);
        self.leases.retain(|key, lease| {
            let Some(budget) = budgets.iter().find(|budget| budget.id == key.budget) else {
                return false;
            };
            lease.budget = budget.clone();
            lease.grant = grants.iter().find(|grant| grant.key == *key).cloned();
            lease.size = lease.grant.as_ref().map_or(0, |grant| grant.size);
            lease.size > 0 || lease.is_in_use(now)
        });
    }

    /// Has the next request give back all that no call holds.
    pub fn stop_using(&mut self) {
        for lease in self.leases.values_mut() {
            lease.used_at = 0;
        }
    }

    /// The database no longer counts these leases, or will not let us use them.
    pub fn forfeit(&mut self) {
        self.leases.clear();
    }
}
