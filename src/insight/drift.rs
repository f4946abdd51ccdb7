//! When a project's instructions, tools or model changed, and what a prompt took before and after.

use serde::Serialize;

use super::groups::{Row, total};
use crate::attribution::Harness;
use crate::ledger::Session;
use crate::money::Money;
use crate::time::Millis;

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

/// A session whose set-up is known.
struct Described<'a> {
    session: &'a Session,
    harness: Harness,
    row: &'a Row,
}

impl<'a> Described<'a> {
    /// `None` also for a session without a prompt, which has no cost per prompt.
    fn of(row: &'a Row) -> Option<Self> {
        let session = row.session.as_ref()?;
        let harness = session.harness?;
        (row.totals.prompts > 0).then_some(Self { session, harness, row })
    }

    fn project_and_agent(&self) -> (&'a str, &'a str) {
        (&self.session.project, &self.session.agent)
    }
}

/// The changes, newest first. `sessions` are rows by session.
pub fn drift(sessions: &[Row]) -> Vec<Drift> {
    let mut described: Vec<Described> = sessions.iter().filter_map(Described::of).collect();
    described.sort_by_key(|one| (one.project_and_agent(), one.session.started));
    let mut changes = Vec::new();
    for history in
        described.chunk_by(|one, next| one.project_and_agent() == next.project_and_agent())
    {
        let stretches: Vec<&[Described]> =
            history.chunk_by(|one, next| changed_parts(one, next).is_empty()).collect();
        changes.extend(stretches.array_windows().map(|[before, after]| change(before, after)));
    }
    changes.sort_by_key(|change| -change.at_ms);
    changes
}

fn change(before: &[Described], after: &[Described]) -> Drift {
    let first_after = &after[0];
    Drift {
        project: first_after.session.project.clone(),
        agent: first_after.session.agent.clone(),
        at_ms: first_after.session.started,
        changed: changed_parts(&before[0], first_after),
        before: stretch(before),
        after: stretch(after),
    }
}

fn changed_parts(one: &Described, other: &Described) -> Vec<&'static str> {
    let mut parts = Vec::new();
    if one.session.model != other.session.model {
        parts.push("model");
    }
    if one.harness.tools != other.harness.tools {
        parts.push("tools");
    }
    if one.harness.instructions != other.harness.instructions {
        parts.push("instructions");
    }
    parts
}

fn stretch(sessions: &[Described]) -> Stretch {
    let totals = total(sessions.iter().map(|described| described.row));
    let prompts = totals.prompts as f64;
    Stretch {
        model: sessions[0].session.model.clone(),
        sessions: sessions.len(),
        prompts: totals.prompts,
        cost_usd_per_prompt: totals.known_cost().map(|cost| cost.times(1.0 / prompts)),
        steps_per_prompt: totals.agent_requests() as f64 / prompts,
    }
}
