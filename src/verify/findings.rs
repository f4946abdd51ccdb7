//! What the probes have found, and what the planner is told of it.

use anyhow::Result;
use serde::Serialize;

use crate::ledger::{Ledger, Lessons, LeverOff, ModelVerdict, RecordKey};
use crate::planner::{Lever, ModelRules, Rule, Verdict};
use crate::time::{DAY, Millis};

/// Providers change, so even a rule that differs is tried again after this long.
const OFF_FOR: Millis = 90 * DAY;

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Holds,
    Differs,
    /// The answers did not tell.
    Unknown,
    /// The rule is not tried for this model.
    Unused,
}

#[derive(Serialize)]
pub struct Finding {
    pub rule: Rule,
    #[serde(rename = "verdict")]
    pub outcome: Outcome,
    pub evidence: String,
}

impl Finding {
    /// What Bursar does now, if the rule differs.
    pub fn consequence(&self, rules: &ModelRules) -> Option<&'static str> {
        let consequence = match self.rule {
            Rule::Renewal => "Bursar makes no renewals for this model",
            Rule::Clearing if rules.provider_clears() => "Bursar clears nothing for this model",
            Rule::Clearing => {
                "Bursar clears no edits for this model, and still writes its own stubs"
            }
            Rule::Keep => "Bursar counts the uses to keep as the provider does",
            Rule::Lifetimes => "Bursar may lengthen the lifetime of a warm cache",
            Rule::Thinking => "Bursar treats this model as one that binds its thinking",
            Rule::Compaction => "Bursar makes no summaries for this model",
        };
        (self.outcome == Outcome::Differs).then_some(consequence)
    }

    /// The lever that cannot work if the rule differs.
    fn lever(&self, rules: &ModelRules) -> Option<Lever> {
        match self.rule {
            Rule::Renewal => Some(Lever::Renewals),
            Rule::Clearing if rules.provider_clears() => Some(Lever::Clearing),
            Rule::Compaction => Some(Lever::Summaries),
            _ => None,
        }
    }
}

/// Stores the verdicts for the model at the upstream that `key` names, for all callers.
pub fn store(
    ledger: &Ledger,
    key: &RecordKey,
    rules: &ModelRules,
    findings: &[Finding],
    now: Millis,
) -> Result<()> {
    let mut lessons = Lessons::default();
    let mut probed = Vec::new();
    for finding in findings {
        let holds = match finding.outcome {
            // One edit that passes does not show that all would, so a model stays known as binding.
            Outcome::Holds if finding.rule == Rule::Thinking => continue,
            Outcome::Holds => true,
            Outcome::Differs => false,
            Outcome::Unknown | Outcome::Unused => continue,
        };
        lessons.verdicts.push(ModelVerdict {
            upstream: key.upstream.clone(),
            model: key.model.clone(),
            verdict: Verdict { rule: finding.rule, holds },
        });
        let Some(lever) = finding.lever(rules) else { continue };
        probed.push(lever);
        if !holds {
            lessons.levers_off.push(LeverOff {
                key: key.clone(),
                lever,
                reason: format!("`bursar verify` found that {}", finding.evidence),
                at: now,
                until: now + OFF_FOR,
                net_usd: None,
            });
        }
    }
    ledger.store_probed(key, &probed, &lessons, now)
}
