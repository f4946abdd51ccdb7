//! What has been seen of this user's pauses and session lengths.

use serde::{Deserialize, Serialize};

use crate::time::{MINUTE, Millis};

const MINUTES: usize = 180;
/// Old observations fade: all counts halve when this many calls have been seen.
const HALF_LIFE_CALLS: f64 = 20_000.0;
/// How many observed pauses the assumption below is worth.
const PRIOR_PAUSES: f64 = 10.0;
/// Assumed until seen: of those away after five minutes, the share who never come back, after a
/// final answer and after a tool call. The others return with a heavy tail.
const PRIOR_GONE: [f64; 2] = [0.35, 0.15];
const PRIOR_TAIL: f64 = 0.9;
/// Assumed until seen: the chance that a conversation doubles in length.
const PRIOR_DOUBLING: f64 = 0.55;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Waits {
    calls: f64,
    /// How many calls were followed by another within each minute.
    returns: Vec<f64>,
}

impl Waits {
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
    /// Notes a conversation's call by its number, and the wait before it.
    pub fn note_call(&mut self, number: u32, calls_tool: bool, wait: Option<(Millis, bool)>) {
        self.waits[usize::from(calls_tool)].calls += 1.0;
        if let Some((wait, after_tool)) = wait
            && let Some(minute) =
                usize::try_from(wait / MINUTE).ok().filter(|minute| *minute < MINUTES)
        {
            let returns = &mut self.waits[usize::from(after_tool)].returns;
            returns.resize(returns.len().max(minute + 1), 0.0);
            returns[minute] += 1.0;
        }
        if let Some(count) = self
            .reached
            .get_mut(number.trailing_zeros() as usize)
            .filter(|_| number.is_power_of_two())
        {
            *count += 1.0;
        }
        if self.calls() > HALF_LIFE_CALLS {
            let waits = self
                .waits
                .iter_mut()
                .flat_map(|waits| waits.returns.iter_mut().chain([&mut waits.calls]));
            waits.chain(&mut self.reached).for_each(|count| *count /= 2.0);
        }
    }

    fn calls(&self) -> f64 {
        self.waits[0].calls + self.waits[1].calls
    }

    /// The weight of calls that nothing had followed after so long. Only ratios of it mean anything.
    pub fn still_away(&self, wait: Millis, after_tool: bool) -> f64 {
        let (seen, gone) =
            (&self.waits[usize::from(after_tool)], PRIOR_GONE[usize::from(after_tool)]);
        let tail = (5.0 * MINUTE as f64 / wait.max(MINUTE) as f64).powf(PRIOR_TAIL);
        (seen.calls - seen.returned_within(wait)).max(0.0)
            + PRIOR_PAUSES * (gone + (1.0 - gone) * tail)
    }

    /// The chance that a call is followed by a pause of that range. Nothing is assumed here:
    /// someone who has never paused pays for no longer lifetime.
    pub fn pause_chance(&self, from: Millis, to: Millis) -> f64 {
        let pauses: f64 = self
            .waits
            .iter()
            .map(|waits| waits.returned_within(to) - waits.returned_within(from))
            .sum();
        pauses / (self.calls() + 20.0)
    }

    /// How many more calls to expect of a conversation that has made so many.
    pub fn calls_left(&self, made: u32) -> f64 {
        let made = made.max(4);
        let (mut alive, mut expected) = (1.0, 0.0);
        for doubling in 0..3 {
            let step = (made.ilog2() as usize + doubling).min(self.reached.len() - 2);
            let doubles = ((self.reached[step + 1] + 5.0 * PRIOR_DOUBLING)
                / (self.reached[step] + 5.0))
                .min(1.0);
            expected += alive * (1.0 + doubles) / 2.0 * f64::from(made) * f64::from(1 << doubling);
            alive *= doubles;
        }
        expected
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_and_lengths_are_learned() {
        let (mut short, mut long) = (Habits::default(), Habits::default());
        assert_eq!(short.pause_chance(5 * MINUTE, 60 * MINUTE), 0.0);
        for call in 0..3200 {
            short.note_call(call % 10 + 1, true, Some((1000, true)));
            long.note_call(
                call % 80 + 1,
                true,
                Some((if call % 10 == 0 { 9 * MINUTE } else { 1000 }, true)),
            );
        }
        assert_eq!(short.pause_chance(5 * MINUTE, 60 * MINUTE), 0.0);
        assert!((long.pause_chance(5 * MINUTE, 60 * MINUTE) - 0.1).abs() < 0.01);
        assert!(short.calls_left(8) < 6.0 && long.calls_left(8) > 40.0);
    }
}
