//! Compares sessions that Bursar left untouched with the others.

use serde::Serialize;

use super::groups::Row;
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
    let mut treated = Vec::new();
    let mut held_out = Vec::new();
    for row in sessions.iter().filter(|row| row.totals.prompts > 0 && row.totals.unpriced == 0) {
        match row.session.as_ref().and_then(|session| session.held_out) {
            Some(true) => held_out.push(row.totals),
            Some(false) => treated.push(row.totals),
            None => {}
        }
    }
    if treated.is_empty() || held_out.is_empty() {
        return None;
    }
    Some(Holdout {
        treated_sessions: treated.len(),
        held_out_sessions: held_out.len(),
        cost_usd_per_prompt: compare(&treated, &held_out, |totals| totals.cost.usd()),
        steps_per_prompt: compare(&treated, &held_out, |totals| totals.agent_requests() as f64),
    })
}

fn compare(
    treated: &[Totals],
    held_out: &[Totals],
    measure: impl Fn(&Totals) -> f64,
) -> Comparison {
    let with = per_prompt(treated, &measure);
    let without = per_prompt(held_out, &measure);
    let ratio = with.mean / without.mean;
    let fewest = treated.len().min(held_out.len());
    let log_error = (with.log_variance + without.log_variance).sqrt();
    let margin = (critical_value(fewest) * log_error).exp();
    let interval = (percent_change(ratio / margin), percent_change(ratio * margin));
    Comparison {
        treated: with.mean,
        held_out: without.mean,
        change_percent: percent_change(ratio),
        interval_percent: (fewest >= MIN_SESSIONS).then_some(interval),
    }
}

/// Close to Student's 97.5% point from five sessions on.
fn critical_value(sessions: usize) -> f64 {
    const NORMAL_POINT: f64 = 1.96;
    const SMALL_SAMPLE_CORRECTION: f64 = 3.3;
    NORMAL_POINT + SMALL_SAMPLE_CORRECTION / (sessions as f64 - 1.0)
}

fn percent_change(ratio: f64) -> f64 {
    (ratio - 1.0) * 100.0
}

struct PerPrompt {
    mean: f64,
    /// The variance of the mean's logarithm. Whole sessions are drawn, not prompts.
    log_variance: f64,
}

fn per_prompt(sessions: &[Totals], measure: &impl Fn(&Totals) -> f64) -> PerPrompt {
    let count = sessions.len() as f64;
    let sum: f64 = sessions.iter().map(measure).sum();
    let prompts: f64 = sessions.iter().map(|totals| totals.prompts as f64).sum();
    let mean = sum / prompts;
    let residual = |totals: &Totals| measure(totals) - mean * totals.prompts as f64;
    let squares: f64 = sessions.iter().map(|totals| residual(totals).powi(2)).sum();
    PerPrompt { mean, log_variance: squares * count / (count - 1.0) / sum.powi(2) }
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
        let mut covered = 0;
        for _ in 0..1000 {
            let comparison = compare(&side(0.7), &side(1.0), |totals| totals.cost.usd());
            let (low, high) = comparison.interval_percent.unwrap();
            if (low..high).contains(&-30.0) {
                covered += 1;
            }
        }
        assert!((930..=975).contains(&covered), "{covered}");
    }
}
