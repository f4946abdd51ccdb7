//! The thread that talks to the team's database. Each round sends the outbox and renews the leases.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::admission::Team;
use super::state::Failure;
use crate::digest::Digest;
use crate::ledger::ProxySlot;
use crate::proxy::panics;
use crate::settings::Membership;
use crate::team::{self, Database, LeaseRequest, News, Notice};
use crate::time;

/// The home may join a team at any time.
const LONGEST_SLEEP: Duration = Duration::from_secs(2);

pub struct Rounds {
    team: Arc<Team>,
    slot: Arc<ProxySlot>,
    link: Option<Link>,
    last_round: Instant,
}

/// What belongs to one membership.
struct Link {
    membership: Arc<Membership>,
    database: Option<Database>,
    /// The id under which leases are taken, once any is needed.
    holder: Option<i64>,
    /// Of the terms that the database has sent.
    revision: Option<i64>,
}

impl Rounds {
    pub fn new(team: Arc<Team>, slot: Arc<ProxySlot>) -> Self {
        Self { team, slot, link: None, last_round: Instant::now() }
    }

    pub fn run_forever(mut self) {
        loop {
            let (round, is_awake) = self.wait_until_due();
            let begun = Instant::now();
            let outcome = panics::contain("team", || self.run(round, is_awake));
            self.end(
                round,
                begun,
                outcome.unwrap_or_else(|| Some(Err(anyhow!("Bursar has a fault; see its log")))),
            );
        }
    }

    /// Returns the round's number, and whether the proxy has had calls lately.
    fn wait_until_due(&mut self) -> (u64, bool) {
        loop {
            let mut state = self.team.current_state();
            if self.link.as_ref().map(|link| &link.membership) != state.membership.as_ref() {
                let link =
                    |membership| Link { membership, database: None, holder: None, revision: None };
                self.link = state.membership.clone().map(link);
            }
            let now = time::now();
            let wait = state.pace(now).saturating_sub(self.last_round.elapsed());
            if wait.is_zero() {
                let is_awake = state.is_awake(now);
                state.rounds_begun += 1;
                return (state.rounds_begun, is_awake);
            }
            self.team.changed.wait_for(&mut state, wait.min(LONGEST_SLEEP));
        }
    }

    /// `None` if there was nothing to tell the database, or to ask it.
    fn run(&mut self, round: u64, is_awake: bool) -> Option<Result<()>> {
        let Self { team, slot, link, .. } = self;
        let link = link.as_mut()?;
        if !is_awake && team.ledger.next_batch().is_ok_and(|batch| batch.is_empty()) {
            link.database = None;
            return None;
        }
        let was_connected = link.database.is_some();
        // The attempts are numbered apart, since the first may yet arrive after the second.
        let mut outcome = link.exchange(team, slot, 2 * round);
        // A connection may have died unnoticed, as when the machine has slept.
        if outcome.is_err() && was_connected {
            outcome = link.exchange(team, slot, 2 * round + 1);
        }
        Some(outcome)
    }

    fn end(&mut self, round: u64, begun: Instant, outcome: Option<Result<()>>) {
        self.last_round = Instant::now();
        let mut state = self.team.state.lock();
        state.awaited_news.take_if(|awaited| awaited.round <= round);
        state.heard_at = outcome.is_some().then(time::now);
        if let Some(outcome) = outcome {
            state.failure = failure_after(outcome, state.failure.take(), begun);
            if state.failure.as_ref().is_some_and(|failure| failure.is_rejection) {
                state.leases.forfeit();
            }
        }
        self.team.rounds_ended.send_replace(round);
    }
}

/// Logs each change, and so a lasting fault once.
fn failure_after(outcome: Result<()>, earlier: Option<Failure>, begun: Instant) -> Option<Failure> {
    let Err(error) = outcome else {
        if earlier.is_some() {
            tracing::info!("the team's database answers again, and has the calls that waited");
        }
        return None;
    };
    let cause = format!("{error:#}");
    if earlier.as_ref().is_none_or(|earlier| earlier.cause != cause) {
        tracing::warn!("{cause}. Meanwhile, this home's calls wait in the outbox");
    }
    let since = earlier.map_or(begun, |earlier| earlier.since);
    Some(Failure { cause, is_rejection: team::is_rejection(&error), since })
}

impl Link {
    /// The connection is kept only if all goes well.
    fn exchange(&mut self, team: &Arc<Team>, slot: &ProxySlot, attempt: u64) -> Result<()> {
        let database = match self.database.take() {
            Some(database) => database,
            None => self.connect(team)?,
        };
        let (booked, asks) = {
            let _admitting = team.admitting.lock();
            let mut state = team.state.lock();
            let wishes = Vec::from_iter(state.wishes.values().cloned());
            (state.leases.booked_calls(), state.leases.asks(&wishes, time::now()))
        };
        if self.holder.is_none() && !asks.is_empty() {
            let holder = Digest::random().0.cast_signed();
            team.ledger.add_holder(slot, holder)?;
            self.holder = Some(holder);
        }
        let request = self.holder.map(|holder| LeaseRequest { holder, round: attempt, asks });
        let sent = database.send(&team.ledger, self.revision, request.as_ref())?;
        self.database = Some(database);

        let reply = sent.reply;
        if let Err(error) = News::note(&team.ledger, &reply, time::now()) {
            tracing::debug!("the team's budgets are known to this proxy alone: {error:#}");
        }
        self.revision = reply.terms.as_ref().map(|terms| terms.revision).or(self.revision);
        if reply.leases.is_none() {
            self.holder = None;
        }
        let _admitting = team.admitting.lock();
        let mut state = team.state.lock();
        if state.membership.as_ref() == Some(&self.membership) {
            // What was booked before and is no longer in the outbox, another process has sent.
            let calls = [booked, sent.calls].concat();
            state.leases.renew(&reply.leases.unwrap_or_default(), reply.terms, &calls, time::now());
        }
        Ok(())
    }

    fn connect(&mut self, team: &Arc<Team>) -> Result<Database> {
        // A database that was restored meanwhile may have other budgets under the same revision.
        self.revision = None;
        let team = team.clone();
        Database::listen(&self.membership.url, move |notice| {
            let mut state = team.state.lock();
            match notice {
                Notice::Changed => state.expect_news(),
                Notice::Contended(budget) if state.leases.has_lease_of(budget) => {
                    _ = state.ask_for_round()
                }
                Notice::Contended(_) => {}
            }
            team.changed.notify_one();
        })
    }
}
