//! When a project's instructions, tools or model changed, and what a prompt took before and after.

use serde::Serialize;

use super::{Row, total};
use crate::ledger::Session;
use crate::money::Money;
use crate::time::Millis;

const MAX_CHANGES: usize = 12;

#[derive(Debug, Serialize)]
pub struct Drift {
    pub project: String,
    pub agent: String,
    pub at_ms: Millis,
    /// Any of `model`, `tools` and `instructions`.
    pub changed: Vec<&'static str>,
    pub before: Stretch,
    pub after: Stretch,
}

/// Sessions in a row with one set-up.
#[derive(Debug, Serialize)]
pub struct Stretch {
    pub model: Option<String>,
    pub sessions: usize,
    pub prompts: u64,
    pub cost_usd_per_prompt: Option<Money>,
    pub steps_per_prompt: f64,
}

type Known<'a> = (&'a Session, &'a Row);

/// The latest changes, newest first. `sessions` are rows by session.
pub fn drift(sessions: &[Row]) -> Vec<Drift> {
    let described = sessions.iter().filter_map(|row| Some((row.session.as_ref()?, row)));
    let mut known: Vec<Known> = described
        .filter(|(session, row)| session.harness.is_some() && row.totals.prompts > 0)
        .collect();
    known.sort_by_key(|(session, _)| (&session.project, &session.agent, session.started));
    let mut changes = Vec::new();
    for line in known
        .chunk_by(|(one, _), (next, _)| (&one.project, &one.agent) == (&next.project, &next.agent))
    {
        let stretches: Vec<&[Known]> =
            line.chunk_by(|(one, _), (next, _)| changed(one, next).is_empty()).collect();
        changes.extend(stretches.array_windows().map(|[before, after]| {
            let first = after[0].0;
            Drift {
                project: first.project.clone(),
                agent: first.agent.clone(),
                at_ms: first.started,
                changed: changed(before[0].0, first),
                before: stretch(before),
                after: stretch(after),
            }
        }));
    }
    changes.sort_by_key(|change| -change.at_ms);
    changes.truncate(MAX_CHANGES);
    changes
}

fn changed(one: &Session, other: &Session) -> Vec<&'static str> {
    let ((tools, files), (other_tools, other_files)) =
        (one.harness.unwrap_or_default(), other.harness.unwrap_or_default());
    let parts = [
        ("model", one.model != other.model),
        ("tools", tools != other_tools),
        ("instructions", files != other_files),
    ];
    parts.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name).collect()
}

fn stretch(sessions: &[Known]) -> Stretch {
    let totals = total(sessions.iter().map(|(_, row)| *row));
    Stretch {
        model: sessions[0].0.model.clone(),
        sessions: sessions.len(),
        prompts: totals.prompts,
        cost_usd_per_prompt: totals
            .known_cost()
            .map(|cost| cost.times(1.0 / totals.prompts as f64)),
        steps_per_prompt: (totals.requests - totals.own) as f64 / totals.prompts as f64,
    }
}
