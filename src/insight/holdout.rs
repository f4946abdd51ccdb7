//! Compares sessions that Bursar left untouched with the others.

use serde::Serialize;

use super::Row;
use crate::ledger::Totals;

/// With fewer sessions on a side, an interval would mean little.
const MIN_SESSIONS: usize = 5;

#[derive(Debug, Serialize)]
pub struct Holdout {
    pub treated_sessions: usize,
    pub held_out_sessions: usize,
    pub cost_usd_per_prompt: Comparison,
    pub steps_per_prompt: Comparison,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub treated: f64,
    pub held_out: f64,
    pub change_percent: f64,
    /// The change's 95% interval.
    pub interval_percent: Option<(f64, f64)>,
}

/// `sessions` are rows by session.
pub fn holdout(sessions: &[Row]) -> Option<Holdout> {
    let [treated, held_out] = [false, true].map(|side| {
        let on_side = sessions.iter().filter(|row| {
            row.session.as_ref().is_some_and(|session| session.held_out == Some(side))
        });
        on_side
            .map(|row| row.totals)
            .filter(|totals| totals.prompts > 0 && totals.unpriced == 0)
            .collect::<Vec<_>>()
    });
    (!treated.is_empty() && !held_out.is_empty()).then(|| Holdout {
        treated_sessions: treated.len(),
        held_out_sessions: held_out.len(),
        cost_usd_per_prompt: compare(&treated, &held_out, |totals| totals.cost.usd()),
        steps_per_prompt: compare(&treated, &held_out, |totals| {
            (totals.requests - totals.own) as f64
        }),
    })
}

fn compare(
    treated: &[Totals],
    held_out: &[Totals],
    measure: impl Fn(&Totals) -> f64,
) -> Comparison {
    let [(with, with_variance), (without, without_variance)] =
        [treated, held_out].map(|side| per_prompt(side, &measure));
    let (ratio, fewest) = (with / without, treated.len().min(held_out.len()));
    // Close to Student's 97.5% point from five sessions on.
    let reach =
        ((1.96 + 3.3 / (fewest as f64 - 1.0)) * (with_variance + without_variance).sqrt()).exp();
    let percent = |ratio: f64| (ratio - 1.0) * 100.0;
    Comparison {
        treated: with,
        held_out: without,
        change_percent: percent(ratio),
        interval_percent: (fewest >= MIN_SESSIONS)
            .then(|| (percent(ratio / reach), percent(ratio * reach))),
    }
}

/// The mean per prompt, and the variance of its logarithm. Whole sessions are drawn, not prompts.
fn per_prompt(sessions: &[Totals], measure: &impl Fn(&Totals) -> f64) -> (f64, f64) {
    let (count, sum) = (sessions.len() as f64, sessions.iter().map(measure).sum::<f64>());
    let mean = sum / sessions.iter().map(|totals| totals.prompts as f64).sum::<f64>();
    let squares: f64 = sessions
        .iter()
        .map(|totals| (measure(totals) - mean * totals.prompts as f64).powi(2))
        .sum();
    (mean, squares * count / (count - 1.0) / sum.powi(2))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::money::Money;

    #[test]
    fn the_interval_covers_the_true_change_about_19_times_in_20() {
        let mut rng = fastrand::Rng::with_seed(5);
        let mut side = |scale: f64| -> Vec<Totals> {
            let session = |_| {
                let prompts = rng.u64(1..12);
                Totals {
                    prompts,
                    cost: Money::from_usd(scale * prompts as f64 * (0.1 + rng.f64())),
                    ..Totals::default()
                }
            };
            (0..25).map(session).collect()
        };
        let covers = |_: &u32| {
            let (low, high) = compare(&side(0.7), &side(1.0), |totals| totals.cost.usd())
                .interval_percent
                .unwrap();
            (low..high).contains(&-30.0)
        };
        let covered = (0..1000).filter(covers).count();
        assert!((930..=975).contains(&covered), "{covered}");
    }
}
