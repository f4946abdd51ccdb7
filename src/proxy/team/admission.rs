//! What a call asks of the team: news of its budgets, a hold on this proxy's leases, and a larger lease.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::watch;
use tokio::time::timeout_at;

use super::state::State;
use crate::budget::{Refusal, Standing, Verdict};
use crate::ledger::{Call, Ledger};
use crate::settings::{Config, LiveConfig};
use crate::team::{News, Outage, Wish, account_name};
use crate::time;

/// Calls wait out so short an outage, as of a restart, since a refusal stops their agents.
const GRACE: Duration = Duration::from_secs(10);

pub struct Team {
    config: Arc<LiveConfig>,
    pub(super) ledger: Arc<Ledger>,
    /// Never held while anything waits.
    pub(super) state: Mutex<State>,
    /// Held from a call's look at the leases until its hold, and while a lease shrinks.
    pub(super) admitting: Mutex<()>,
    /// Has the team's thread see whether a round is due.
    pub(super) changed: Condvar,
    pub(super) rounds_ended: watch::Sender<u64>,
}

/// A call's wish, which the rounds heed until this is dropped.
pub struct WishGuard<'a> {
    team: &'a Team,
    number: u64,
}

impl Drop for WishGuard<'_> {
    fn drop(&mut self) {
        self.team.state.lock().wishes.remove(&self.number);
    }
}

impl Team {
    pub(super) fn new(config: Arc<LiveConfig>, ledger: Arc<Ledger>) -> Self {
        Self {
            config,
            ledger,
            state: Mutex::default(),
            admitting: Mutex::default(),
            changed: Condvar::new(),
            rounds_ended: watch::Sender::new(0),
        }
    }

    /// The state, begun afresh if the home has joined or left a team.
    pub(super) fn current_state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        let membership = &self.config.get().membership;
        if state.membership != *membership {
            state.membership.clone_from(membership);
            state.leases.forfeit();
            state.leases.terms =
                membership.as_ref().and_then(|_| News::load(&self.ledger).ok()?.terms);
            state.failure = None;
            state.used_at = time::now();
            state.expect_news();
        }
        state
    }

    /// Waits briefly if the budgets may have changed since the last round.
    pub async fn hear_news(&self, config: &Config) {
        if config.membership.is_none() {
            return;
        }
        let (awaited, knows_budgets) = {
            let mut state = self.state.lock();
            if state.membership != config.membership {
                drop(state);
                state = self.current_state();
            }
            let now = time::now();
            state.used_at = now;
            let knows_budgets = state.leases.terms.is_some();
            if state.awaited_news.is_none() && (state.is_out_of_date(now) || !knows_budgets) {
                state.expect_news();
            }
            (state.awaited_news, knows_budgets)
        };
        let Some(awaited) = awaited else { return };
        if knows_budgets {
            drop(timeout_at(awaited.deadline.into(), self.wait_for(awaited.round)).await);
        } else {
            self.wait_for(awaited.round).await;
        }
    }

    /// Nothing tells which projects have a budget until the database has answered once.
    pub fn refusal_for_unknown_budgets(&self, row: &Call) -> Option<Refusal> {
        row.caller.team_project.as_ref()?;
        let state = self.state.lock();
        let failure = state.failure.as_ref().filter(|_| state.leases.terms.is_none())?;
        Some(Refusal::TeamUnreachable { budget: None, cause: failure.cause.clone() })
    }

    /// The budget may just have been raised or removed, and the database's notice still be on its way.
    pub fn may_have_lifted(&self, refusal: &Refusal) -> bool {
        let is_teams = refusal.standing().is_some_and(|standing| standing.lease.is_some());
        is_teams && self.state.lock().failure.is_none()
    }

    /// Where the team's budgets stand for that call.
    pub fn standings(&self, row: &Call, has_given_up: bool) -> Vec<Standing> {
        let Some(project) = &row.caller.team_project else { return Vec::new() };
        let State { leases, failure, .. } = &mut *self.state.lock();
        let outage = failure.as_ref().map(|failure| Outage {
            cause: &failure.cause,
            is_rejection: failure.is_rejection,
            has_given_up,
        });
        leases.standings(&account_name(project), outage, time::now())
    }

    /// If `decide` lets the call go, it holds part of the leases until the database has its row. Blocks.
    pub fn admit(
        &self,
        row: &Call,
        has_given_up: bool,
        decide: impl FnOnce(&[Standing]) -> Result<Verdict>,
    ) -> Result<Verdict> {
        let Some(project) = &row.caller.team_project else { return decide(&[]) };
        let _admitting = self.admitting.lock();
        let verdict = decide(&self.standings(row, has_given_up))?;
        if let Verdict::Go { hold, .. } = verdict {
            self.state.lock().leases.hold(row.id, account_name(project), hold);
        }
        Ok(verdict)
    }

    pub fn has_waiting_line(&self, row: &Call) -> bool {
        row.caller.team_project.is_some() && self.state.lock().has_waiting_line()
    }

    /// The rows are in the ledger.
    pub fn note_booked<'a>(&self, rows: impl Iterator<Item = &'a Call>) {
        for row in rows.filter(|row| row.caller.team_project.is_some()) {
            self.state.lock().leases.book(row.id, row.spent());
            self.changed.notify_one();
        }
    }

    pub fn wish(&self, wish: Wish) -> WishGuard<'_> {
        let mut state = self.state.lock();
        state.wishes_made += 1;
        let number = state.wishes_made;
        state.wishes.insert(number, wish);
        self.changed.notify_one();
        WishGuard { team: self, number }
    }

    /// Waits for the end of a round that begins from now on, and returns why it failed.
    pub async fn next_round(&self) -> Option<String> {
        let round = {
            let mut state = self.current_state();
            state.membership.as_ref()?;
            state.ask_for_round()
        };
        self.wait_for(round).await;
        Some(self.state.lock().failure.as_ref()?.cause.clone())
    }

    /// As [`Self::next_round`], and gives back all that no call holds.
    pub async fn settle(&self) -> Option<String> {
        self.state.lock().leases.stop_using();
        self.next_round().await
    }

    /// Whether to wait for the database any longer would be of no use.
    pub fn has_lasting_outage(&self) -> bool {
        let state = self.state.lock();
        state
            .failure
            .as_ref()
            .is_some_and(|failure| failure.is_rejection || failure.since.elapsed() >= GRACE)
    }

    async fn wait_for(&self, round: u64) {
        self.changed.notify_one();
        drop(self.rounds_ended.subscribe().wait_for(|ended| *ended >= round).await);
    }
}
