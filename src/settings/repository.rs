//! A repository's `.bursar.toml`. An agent can write it, so it may only add limits, lower the mode
//! and tune trimming.

use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use crate::budget::{Budget, Dollars, Limit, Origin, Period, Scope, TokenCount};
use crate::planner::{CommandRule, Mode, PathRule, ToolRule, TrimPolicy};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Repository {
    budgets: Vec<OwnBudget>,
    pub mode: Option<Mode>,
    pub trim: Option<OwnTrim>,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "OwnBudgetFields")]
struct OwnBudget {
    limit: Limit,
    per: Period,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OwnBudgetFields {
    usd: Option<Dollars>,
    tokens: Option<TokenCount>,
    #[serde(default)]
    per: Period,
}

impl TryFrom<OwnBudgetFields> for OwnBudget {
    type Error = &'static str;
    fn try_from(fields: OwnBudgetFields) -> Result<Self, Self::Error> {
        Ok(Self { limit: Limit::either(fields.usd, fields.tokens)?, per: fields.per })
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnTrim {
    enabled: Option<bool>,
    over_bytes: Option<usize>,
    keep_bytes: Option<usize>,
    huge_bytes: Option<usize>,
    #[serde(default)]
    spare_tools: Vec<ToolRule>,
    #[serde(default)]
    spare_commands: Vec<CommandRule>,
    #[serde(default)]
    spare_paths: Vec<PathRule>,
}

impl OwnTrim {
    /// It cannot turn on what the user has turned off, or have more than routine lines left out.
    pub fn tune(&self, policy: &mut TrimPolicy) {
        policy.enabled &= self.enabled.unwrap_or(true);
        policy.over_bytes = self.over_bytes.unwrap_or(policy.over_bytes);
        policy.keep_bytes = self.keep_bytes.unwrap_or(policy.keep_bytes);
        policy.huge_bytes = self.huge_bytes.unwrap_or(0).max(policy.huge_bytes);
        policy.spare_tools.extend_from_slice(&self.spare_tools);
        policy.spare_commands.extend_from_slice(&self.spare_commands);
        policy.spare_paths.extend_from_slice(&self.spare_paths);
    }
}

impl Repository {
    pub const FILE: &str = ".bursar.toml";

    pub fn load(root: &Path) -> Result<Self> {
        Ok(super::parse::read(&root.join(Self::FILE))?.unwrap_or_default())
    }

    pub fn budgets(&self, project: &str) -> impl Iterator<Item = Budget> {
        self.budgets.iter().map(move |&OwnBudget { limit, per }| Budget {
            scope: Scope::Project(project.to_owned()),
            limit,
            per,
            warn_only: false,
            origin: Origin::Repository,
        })
    }
}
