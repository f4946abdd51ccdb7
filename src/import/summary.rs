//! What an import has done.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use serde::{Serialize, Serializer};

use crate::agents::Agent;
use crate::logs::{Damage, Log, LoggedCall};
use crate::money::Money;
use crate::time::Millis;

#[derive(Default, Serialize)]
pub struct Summary {
    pub logs: usize,
    /// Those that are new or have changed.
    pub logs_read: usize,
    pub new_calls: u64,
    /// In the logs that were read: calls from an earlier import, and copies.
    pub known_calls: u64,
    pub proxied_calls: u64,
    pub calls_under_way: u64,
    pub agents: BTreeMap<&'static str, AgentTotal>,
    pub unpriced_models: BTreeSet<String>,
    pub damaged_lines: u64,
    pub damaged_logs: Vec<DamagedLog>,
    pub unreadable_logs: Vec<UnreadableLog>,
}

/// Of the new calls.
#[derive(Default, Serialize)]
pub struct AgentTotal {
    #[serde(serialize_with = "count")]
    pub sessions: HashSet<i64>,
    pub calls: u64,
    /// Of those that have a price.
    pub cost_usd: Money,
    pub unpriced_calls: u64,
    pub first_ms: Option<Millis>,
    pub last_ms: Option<Millis>,
}

#[derive(Serialize)]
pub struct DamagedLog {
    pub path: String,
    pub lines: u64,
    pub first_line: Option<u64>,
}

#[derive(Serialize)]
pub struct UnreadableLog {
    pub path: String,
    pub reason: String,
    /// The user named this very file.
    #[serde(skip)]
    pub is_named: bool,
}

fn count<S: Serializer>(sessions: &HashSet<i64>, serializer: S) -> Result<S::Ok, S::Error> {
    sessions.len().serialize(serializer)
}

impl Summary {
    pub(super) fn new(logs: usize, logs_read: usize) -> Self {
        Self { logs, logs_read, ..Self::default() }
    }

    pub(super) fn add_call(&mut self, call: &LoggedCall, session: i64, cost: Option<Money>) {
        self.new_calls += 1;
        let total = self.agents.entry(call.caller.agent.name()).or_default();
        total.sessions.insert(session);
        total.calls += 1;
        total.cost_usd += cost.unwrap_or_default();
        total.first_ms = Some(total.first_ms.map_or(call.at, |first| first.min(call.at)));
        total.last_ms = total.last_ms.max(Some(call.at));
        if cost.is_none() {
            total.unpriced_calls += 1;
            self.unpriced_models.insert(call.model.clone());
        }
    }

    pub(super) fn add_cost(&mut self, agent: Agent, cost: Money) {
        self.agents.entry(agent.name()).or_default().cost_usd += cost;
    }

    pub(super) fn add_damage(&mut self, log: &Log, Damage { lines, first_line, .. }: Damage) {
        if lines > 0 {
            self.damaged_lines += lines;
            self.damaged_logs.push(DamagedLog {
                path: log.path.display().to_string(),
                lines,
                first_line,
            });
        }
    }

    pub fn add_unreadable(&mut self, path: &Path, reason: String, is_named: bool) {
        self.unreadable_logs.push(UnreadableLog {
            path: path.display().to_string(),
            reason,
            is_named,
        });
    }
}
