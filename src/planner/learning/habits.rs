//! What has been seen of this user's pauses and session lengths.

use serde::{Deserialize, Serialize};

use crate::time::{MINUTE, Millis};

/// Longer waits are not counted as returns.
const MAX_WAIT_MINUTES: usize = 180;
/// Old observations fade: all counts halve when this many calls have been seen.
const HALF_LIFE_CALLS: f64 = 20_000.0;
/// How many observed pauses, calls and conversations the assumptions below are worth.
const PRIOR_PAUSES: f64 = 10.0;
const PRIOR_CALLS: f64 = 20.0;
const PRIOR_CONVERSATIONS: f64 = 5.0;
/// Assumed until seen: of those away after five minutes, the share who never come back. The others
/// return with a heavy tail.
const PRIOR_GONE_AFTER_ANSWER: f64 = 0.35;
const PRIOR_GONE_AFTER_TOOL_CALL: f64 = 0.15;
const PRIOR_TAIL: f64 = 0.9;
/// Assumed until seen: the chance that a conversation doubles in length. A sub-agent has one task.
const PRIOR_DOUBLING: f64 = 0.55;
const PRIOR_DOUBLING_OF_SUB_AGENTS: f64 = 0.25;
/// A conversation's remaining calls are estimated over this many doublings of its length.
const DOUBLINGS_AHEAD: usize = 3;

/// The time from one call of a conversation to the next.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    pub duration: Millis,
    pub after_tool_call: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Waits {
    calls: f64,
    /// How many calls were followed by another within each minute.
    returns: Vec<f64>,
}

impl Waits {
    fn note_return(&mut self, wait: Millis) {
        if let Ok(minute) = usize::try_from(wait / MINUTE)
            && minute < MAX_WAIT_MINUTES
        {
            self.returns.resize(self.returns.len().max(minute + 1), 0.0);
            self.returns[minute] += 1.0;
        }
    }

    fn returned_within(&self, wait: Millis) -> f64 {
        let minutes = wait as f64 / MINUTE as f64;
        let share = |minute: usize| (minutes - minute as f64).clamp(0.0, 1.0);
        self.returns.iter().enumerate().map(|(minute, count)| count * share(minute)).sum()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Habits {
    /// After a final answer, and after a tool call.
    waits: [Waits; 2],
    /// How many conversations reached 1, 2, 4, 8 and so on calls.
    reached: [f64; 16],
}

impl Habits {
    fn waits(&self, after_tool_call: bool) -> &Waits {
        let [after_answer, after_tool] = &self.waits;
        if after_tool_call { after_tool } else { after_answer }
    }

    fn waits_mut(&mut self, after_tool_call: bool) -> &mut Waits {
        let [after_answer, after_tool] = &mut self.waits;
        if after_tool_call { after_tool } else { after_answer }
    }

    /// Notes a conversation's call by its number, and the wait before it.
    pub fn note_call(&mut self, number: u32, calls_tool: bool, wait: Option<Wait>) {
        self.waits_mut(calls_tool).calls += 1.0;
        if let Some(wait) = wait {
            self.waits_mut(wait.after_tool_call).note_return(wait.duration);
        }
        if number.is_power_of_two()
            && let Some(count) = self.reached.get_mut(number.ilog2() as usize)
        {
            *count += 1.0;
        }
        if self.calls() > HALF_LIFE_CALLS {
            self.halve();
        }
    }

    fn halve(&mut self) {
        for waits in &mut self.waits {
            waits.calls /= 2.0;
            for count in &mut waits.returns {
                *count /= 2.0;
            }
        }
        self.reached = self.reached.map(|count| count / 2.0);
    }

    fn calls(&self) -> f64 {
        self.waits.iter().map(|waits| waits.calls).sum()
    }

    /// The weight of calls that nothing had followed after so long. Only ratios of it mean anything.
    pub fn still_away(&self, wait: Millis, after_tool_call: bool) -> f64 {
        let waits = self.waits(after_tool_call);
        let seen = (waits.calls - waits.returned_within(wait)).max(0.0);
        let gone =
            if after_tool_call { PRIOR_GONE_AFTER_TOOL_CALL } else { PRIOR_GONE_AFTER_ANSWER };
        let tail = (5.0 * MINUTE as f64 / wait.max(MINUTE) as f64).powf(PRIOR_TAIL);
        let assumed = PRIOR_PAUSES * (gone + (1.0 - gone) * tail);
        seen + assumed
    }

    /// The chance that a call is followed by a pause of that range. No pause is assumed here:
    /// someone who has never paused pays for no longer lifetime.
    pub fn pause_chance(&self, from: Millis, to: Millis) -> f64 {
        let in_range = |waits: &Waits| waits.returned_within(to) - waits.returned_within(from);
        let pauses: f64 = self.waits.iter().map(in_range).sum();
        pauses / (self.calls() + PRIOR_CALLS)
    }

    /// How many more calls to expect of a conversation that has made so many.
    pub fn calls_left(&self, made: u32, is_main: bool) -> f64 {
        let prior = if is_main { PRIOR_DOUBLING } else { PRIOR_DOUBLING_OF_SUB_AGENTS };
        let made = made.max(4);
        let mut chance_to_get_here = 1.0;
        let mut expected = 0.0;
        for doubling in 0..DOUBLINGS_AHEAD {
            let chance_to_double = self.chance_to_double(made.ilog2() as usize + doubling, prior);
            // One that ends before it has doubled is taken to get half way.
            let share_made = chance_to_get_here * (1.0 + chance_to_double) / 2.0;
            expected += share_made * f64::from(made) * f64::from(1 << doubling);
            chance_to_get_here *= chance_to_double;
        }
        expected
    }

    /// A few long conversations make up the mean, so only half of it is counted on.
    pub fn calls_counted_on(&self, made: u32, is_main: bool) -> f64 {
        self.calls_left(made, is_main) / 2.0
    }

    /// For a conversation of two to that power calls.
    fn chance_to_double(&self, power: usize, prior: f64) -> f64 {
        let power = power.min(self.reached.len() - 2);
        let doubled = self.reached[power + 1] + PRIOR_CONVERSATIONS * prior;
        (doubled / (self.reached[power] + PRIOR_CONVERSATIONS)).min(1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sub_agent_is_expected_to_end_sooner() {
        let habits = Habits::default();
        assert!(habits.calls_left(40, false) < habits.calls_left(40, true) / 2.0);
    }

    #[test]
    fn pauses_and_lengths_are_learned() {
        let wait = |duration| Some(Wait { duration, after_tool_call: true });
        let mut short = Habits::default();
        let mut long = Habits::default();
        assert_eq!(short.pause_chance(5 * MINUTE, 60 * MINUTE), 0.0);
        for call in 0..3200 {
            short.note_call(call % 10 + 1, true, wait(1000));
            let duration = if call % 10 == 0 { 9 * MINUTE } else { 1000 };
            long.note_call(call % 80 + 1, true, wait(duration));
        }
        assert_eq!(short.pause_chance(5 * MINUTE, 60 * MINUTE), 0.0);
        assert!((long.pause_chance(5 * MINUTE, 60 * MINUTE) - 0.1).abs() < 0.01);
        assert!(short.calls_left(8, true) < 6.0 && long.calls_left(8, true) > 40.0);
    }
}
