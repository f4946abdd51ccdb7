//! What the calls and the team's thread share, and when that thread has its next round with the database.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::settings::Membership;
use crate::team::{Leases, Wish};
use crate::time::{MINUTE, Millis};

/// The time from one round to the next: while a lease is short or a call waits, after a failure, while
/// calls wait in the outbox, and otherwise.
const PRESSED_PACE: Duration = Duration::from_millis(200);
const RETRY_PACE: Duration = Duration::from_millis(500);
const SENDING_PACE: Duration = Duration::from_secs(5);
const QUIET_PACE: Duration = Duration::from_secs(15);
/// A proxy without calls for so long gives up its connection.
const AWAKE_FOR: Millis = 5 * MINUTE;
/// After so long without a round, the budgets may have changed unannounced.
const NEWS_LAST_FOR: Millis = MINUTE;
/// Calls wait so long for news, and then go by what is known.
const NEWS_WAIT: Duration = Duration::from_secs(2);

/// Why the last round failed.
pub struct Failure {
    pub cause: String,
    pub is_rejection: bool,
    /// When the first round that failed began.
    pub since: Instant,
}

/// The round that calls should wait for, and until when.
#[derive(Clone, Copy)]
pub struct AwaitedNews {
    pub round: u64,
    pub deadline: Instant,
}

#[derive(Default)]
pub struct State {
    pub membership: Option<Arc<Membership>>,
    pub leases: Leases,
    /// By a number that each gets in turn.
    pub wishes: HashMap<u64, Wish>,
    pub wishes_made: u64,
    pub failure: Option<Failure>,
    pub rounds_begun: u64,
    /// The latest round that somebody has asked for.
    pub round_asked_for: u64,
    pub awaited_news: Option<AwaitedNews>,
    /// When the last round ended, unless that asked the database nothing. It is by the wall clock,
    /// which goes on while the machine sleeps.
    pub heard_at: Option<Millis>,
    pub used_at: Millis,
}

impl State {
    /// Returns the number of a round that has not begun.
    pub fn ask_for_round(&mut self) -> u64 {
        self.round_asked_for = self.rounds_begun + 1;
        self.round_asked_for
    }

    pub fn expect_news(&mut self) {
        let round = self.ask_for_round();
        self.awaited_news = Some(AwaitedNews { round, deadline: Instant::now() + NEWS_WAIT });
    }

    pub fn is_out_of_date(&self, now: Millis) -> bool {
        self.heard_at.is_none_or(|heard_at| (now - heard_at).abs() > NEWS_LAST_FOR)
    }

    pub fn is_asked_for_round(&self) -> bool {
        self.round_asked_for > self.rounds_begun
    }

    pub fn is_awake(&self, now: Millis) -> bool {
        let was_used_lately = (now - self.used_at).abs() < AWAKE_FOR;
        was_used_lately || !self.leases.is_empty() || self.is_asked_for_round()
    }

    pub fn has_waiting_line(&self) -> bool {
        self.wishes.values().any(|wish| matches!(wish, Wish::Turn { .. }))
    }

    /// The time between the last round and the next.
    pub fn pace(&self, now: Millis) -> Duration {
        match (&self.failure, self.is_asked_for_round()) {
            (None, true) => Duration::ZERO,
            (Some(_), true) => RETRY_PACE,
            (Some(failure), false) if failure.is_rejection => QUIET_PACE,
            (Some(_), false) => SENDING_PACE,
            _ if self.has_waiting_line() || self.leases.is_out_of_balance(now) => PRESSED_PACE,
            _ if self.leases.has_booked_calls() => SENDING_PACE,
            _ => QUIET_PACE,
        }
    }
}
