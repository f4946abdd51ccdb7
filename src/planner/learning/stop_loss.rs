//! One lever's account with one kind of caller, and when that stops the lever.

use serde::{Deserialize, Serialize};

use crate::money::Money;
use crate::time::{DAY, HOUR, MINUTE, Millis};

/// Each gain or loss leaves this much of the balance, so that old gains do not cover losses for good.
const BALANCE_KEPT: f64 = 0.99;
/// Levers pay first and gain later, so a further loss in one conversation counts as a part of one.
const SAME_CONVERSATION_WEIGHT: f64 = 0.25;
/// This many losses stop a lever once a gain has had time to follow, and the larger number at once.
const LOSSES_TO_STOP: f64 = 5.0;
const LOSSES_TO_STOP_AT_ONCE: f64 = 20.0;
const TIME_TO_GAIN: Millis = 10 * MINUTE;
/// Failures closer together than this may be one accident, such as the loss of all caches.
const ACCIDENT_SPAN: Millis = 5 * MINUTE;
const FAILURES_TO_STOP: u32 = 3;
const REFUSALS_TO_STOP: u32 = 2;
/// About two notes of hints in five are followed, so such a run by chance is rare.
const UNFOLLOWED_TO_STOP: u32 = 12;
const UNFOLLOWED_ON_TRIAL: u32 = 4;
/// Each stop that follows a failed trial lasts twice as long.
const FIRST_STOP: Millis = 6 * HOUR;
const LONGEST_STOP: Millis = 7 * DAY;
/// After a stop, this many losses start the next.
const LOSSES_ON_TRIAL: f64 = 2.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    pub reason: String,
    pub at: Millis,
    pub until: Millis,
}

/// A conversation's call, as far as an account tells calls apart.
#[derive(Clone, Copy)]
pub struct Occasion {
    pub conversation: i64,
    pub now: Millis,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    /// All that the lever has saved, less all that it has cost.
    pub net: Money,
    /// The same of late.
    balance: Money,
    /// The run of losses since the balance was last positive.
    losses: f64,
    losing_since: Millis,
    last_loser: i64,
    /// The run of predictions that failed, and of requests that were refused.
    failures: u32,
    last_failure: Millis,
    refusals: u32,
    /// The latest stop. It is kept through the trial that follows it.
    stop: Option<Stop>,
}

impl Account {
    pub fn stop(&self, now: Millis) -> Option<&Stop> {
        self.stop.as_ref().filter(|stop| now < stop.until)
    }

    /// Whether the lever has been stopped, and has not proved itself since.
    pub fn is_on_trial(&self) -> bool {
        self.stop.is_some()
    }

    pub fn add(&mut self, amount: Money, now: Millis) {
        self.net += amount;
        self.balance = self.balance.times(BALANCE_KEPT) + amount;
        if self.balance > Money::ZERO {
            self.losses = 0.0;
            let has_passed_trial = self.stop(now).is_none() && self.failures + self.refusals == 0;
            if has_passed_trial {
                self.stop = None;
            }
        }
    }

    /// Counts a loss that has been added. Like the methods below, it returns a stop that this begins.
    pub fn count_loss(&mut self, Occasion { conversation, now }: Occasion) -> Option<&Stop> {
        if self.balance >= Money::ZERO || self.stop(now).is_some() {
            return None;
        }
        if self.losses == 0.0 {
            self.losing_since = now;
        }
        let is_same_conversation = self.losses > 0.0 && conversation == self.last_loser;
        self.losses += if is_same_conversation { SAME_CONVERSATION_WEIGHT } else { 1.0 };
        self.last_loser = conversation;

        let has_had_time = now - self.losing_since >= TIME_TO_GAIN;
        let limit = if self.is_on_trial() {
            LOSSES_ON_TRIAL
        } else if has_had_time {
            LOSSES_TO_STOP
        } else {
            LOSSES_TO_STOP_AT_ONCE
        };
        if self.losses < limit {
            return None;
        }
        self.begin_stop("it kept losing money there".to_owned(), now)
    }

    pub fn note_prediction_held(&mut self) {
        self.failures = 0;
        self.refusals = 0;
    }

    /// One that `is_certain` not to be an accident stops the lever at once.
    pub fn count_failure(&mut self, reason: &str, is_certain: bool, now: Millis) -> Option<&Stop> {
        if self.failures == 0 || now - self.last_failure >= ACCIDENT_SPAN {
            self.failures += 1;
            self.last_failure = now;
        }
        if !is_certain && self.failures < FAILURES_TO_STOP {
            return None;
        }
        self.begin_stop(reason.to_owned(), now)
    }

    pub fn count_refusal(&mut self, now: Millis) -> Option<&Stop> {
        self.refusals += 1;
        if self.refusals < REFUSALS_TO_STOP {
            return None;
        }
        self.begin_stop("the provider refused it more than once".to_owned(), now)
    }

    /// Counts a note of hints as it is given, since its conversation may never call again.
    pub fn count_unfollowed(&mut self, now: Millis) -> Option<&Stop> {
        self.failures += 1;
        let limit = if self.is_on_trial() { UNFOLLOWED_ON_TRIAL } else { UNFOLLOWED_TO_STOP };
        if self.failures < limit {
            return None;
        }
        self.failures = 0;
        self.begin_stop("the agent kept not following its hints".to_owned(), now)
    }

    pub fn note_followed(&mut self, now: Millis) {
        self.failures = 0;
        self.stop.take_if(|stop| now >= stop.until);
    }

    fn begin_stop(&mut self, reason: String, now: Millis) -> Option<&Stop> {
        if self.stop(now).is_some() {
            return None;
        }
        let length = self.stop.as_ref().map_or(FIRST_STOP, |last| 2 * (last.until - last.at));
        // The trial is judged by itself.
        self.balance = Money::ZERO;
        self.losses = 0.0;
        Some(self.stop.insert(Stop { reason, at: now, until: now + length.min(LONGEST_STOP) }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CENT: Money = Money(10_000_000);

    /// Loses a cent in one new conversation after another, and returns how many it took to stop.
    fn losses_until_stop(account: &mut Account, start: Millis, gap: Millis) -> i64 {
        let stops = |&conversation: &i64| {
            let now = start + conversation * gap;
            account.add(-CENT, now);
            account.count_loss(Occasion { conversation, now }).is_some()
        };
        (1..1000).find(stops).unwrap()
    }

    #[test]
    fn quick_losses_get_longer_to_turn_into_gains_than_slow_ones() {
        assert_eq!(losses_until_stop(&mut Account::default(), 0, 1), 20);
        assert_eq!(losses_until_stop(&mut Account::default(), 0, HOUR), 5);
    }

    #[test]
    fn old_gains_do_not_cover_losses_for_good() {
        let mut account = Account::default();
        account.add(CENT.times(10_000.0), 0);
        assert_eq!(losses_until_stop(&mut account, 0, HOUR), 464);
        assert!(account.net > Money::ZERO);
    }

    #[test]
    fn a_failed_trial_doubles_the_stop_up_to_a_week_and_a_gain_ends_it() {
        let mut account = Account::default();
        losses_until_stop(&mut account, 0, 1);
        let mut hours = Vec::new();
        for _ in 0..7 {
            let Stop { at, until, .. } = account.stop.clone().unwrap();
            hours.push((until - at) / HOUR);
            assert_eq!(account.stop(until), None);
            assert_eq!(losses_until_stop(&mut account, until, 1), 2);
        }
        assert_eq!(hours, [6, 12, 24, 48, 96, 168, 168]);
        account.add(CENT, 100 * DAY);
        assert!(!account.is_on_trial());
    }

    #[test]
    fn one_accident_in_many_conversations_stops_nothing() {
        let mut account = Account::default();
        assert!((0..50).all(|now| account.count_failure("lost", false, now).is_none()));
        assert!(account.count_failure("lost", false, HOUR).is_none());
        assert!(account.count_failure("lost", false, 2 * HOUR).is_some());
    }
}
