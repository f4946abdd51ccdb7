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
        let per_token = limit.measure(self.per_output) as u64;
        let affordable = after_prompt.checked_div(per_token).unwrap_or(u64::MAX);
        let output = affordable.min(self.max_output);
        (output >= self.least_useful_output()).then_some(output)
    }

    /// The call's own limit, where that cannot be lowered.
    fn least_useful_output(&self) -> u64 {
        self.least_output.map_or(self.max_output, |least| least.min(self.max_output))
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
    let mut output = match output_without_holds(standings, worst_case) {
        Ok(output) => output,
        Err(refusal) => return Verdict::Refuse(refusal),
    };
    for standing in enforced(standings) {
        match worst_case.output_within(standing.budget.limit, standing.left()) {
            Some(fits) if fits >= output => {}
            _ if may_wait => return Verdict::Wait(standing.account.clone()),
            Some(fits) => output = fits,
            None => return Verdict::Refuse(Refusal::Held(standing.clone())),
        }
    }
    Verdict::Go(output)
}

/// The output limit that the budgets would allow if no other call held anything.
fn output_without_holds(standings: &[Standing], worst_case: &WorstCase) -> Result<u64, Refusal> {
    let mut output = worst_case.max_output;
    for standing in enforced(standings) {
        let limit = standing.budget.limit;
        if matches!(limit, Limit::Usd(_)) && !worst_case.priced {
            return Err(Refusal::Unpriced {
                budget: standing.budget.clone(),
                model: worst_case.model.clone(),
            });
        }
        let Some(fits) = worst_case.output_within(limit, limit.size() - standing.spent) else {
            let needed = limit.measure(worst_case.hold(worst_case.least_useful_output()));
            return Err(Refusal::Spent { standing: standing.clone(), needed });
        };
        output = output.min(fits);
    }
    Ok(output)
}

fn enforced(standings: &[Standing]) -> impl Iterator<Item = &Standing> {
    standings.iter().filter(|standing| !standing.budget.warn_only)
}
