//! Whether a call may leave, given what is spent and what other calls hold.

use super::limit::{Amount, Limit};
use super::message::Refusal;
use super::standing::Standing;
use crate::money::Money;

/// The most that a call could use.
#[derive(Clone, Debug, Default)]
pub struct WorstCase {
    pub model: String,
    pub priced: bool,
    pub prompt: Amount,
    /// What each token of the output limit can add.
    pub per_output: Amount,
    pub max_output: u64,
    /// The lowest limit that leaves a useful answer, where the API lets us set one.
    pub least_output: Option<u64>,
}

impl WorstCase {
    pub fn hold(&self, output: u64) -> Amount {
        Amount {
            cost: self.prompt.cost + Money(self.per_output.cost.0.saturating_mul(output as i64)),
            tokens: self.prompt.tokens + self.per_output.tokens * output,
        }
    }

    /// The output limit that `room` buys, if a useful one.
    fn output_within(&self, limit: Limit, room: i64) -> Option<u64> {
        let after_prompt = u64::try_from(room - limit.measure(self.prompt)).ok()?;
        let output = after_prompt
            .checked_div(limit.measure(self.per_output) as u64)
            .unwrap_or(u64::MAX)
            .min(self.max_output);
        (output == self.max_output || self.least_output.is_some_and(|least| output >= least))
            .then_some(output)
    }
}

#[derive(Debug)]
pub enum Verdict {
    /// With this output limit, which is the call's own unless it had to be lowered.
    Go(u64),
    /// Other calls' holds on that account are in the way.
    Wait(String),
    Refuse(Refusal),
}

/// Once `may_wait` is false, a call takes what the other calls' holds leave.
pub fn decide(standings: &[Standing], worst_case: &WorstCase, may_wait: bool) -> Verdict {
    let enforced = || standings.iter().filter(|standing| !standing.budget.warn_only);
    let mut output = worst_case.max_output;
    for standing in enforced() {
        let limit = standing.budget.limit;
        if matches!(limit, Limit::Usd(_)) && !worst_case.priced {
            return Verdict::Refuse(Refusal::Unpriced {
                budget: standing.budget.clone(),
                model: worst_case.model.clone(),
            });
        }
        match worst_case.output_within(limit, limit.size() - standing.spent) {
            Some(fits) => output = output.min(fits),
            None => {
                let least = worst_case.least_output.unwrap_or(u64::MAX).min(worst_case.max_output);
                let needed = limit.measure(worst_case.hold(least));
                return Verdict::Refuse(Refusal::Spent { standing: standing.clone(), needed });
            }
        }
    }
    for standing in enforced() {
        match worst_case.output_within(standing.budget.limit, standing.left()) {
            Some(fits) if fits >= output => {}
            _ if may_wait => return Verdict::Wait(standing.account.clone()),
            Some(fits) => output = fits,
            None => return Verdict::Refuse(Refusal::Held(standing.clone())),
        }
    }
    Verdict::Go(output)
}
