//! A repository's `.bursar.toml`. An agent can write it, so it may only add limits, lower the mode
//! and tune trimming.

use std::path::Path;

use serde::Deserialize;

use super::parse;
use crate::budget::{Budget, Dollars, Limit, Origin, Period, Scope, TokenCount};
use crate::planner::{CommandRule, Mode, PathRule, ToolRule, TrimPolicy};

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Repository {
    budgets: Vec<OwnBudget>,
    pub mode: Option<Mode>,
    pub trim: Option<OwnTrim>,
    /// What is wrong with the file, and on which line.
    #[serde(skip)]
    pub mistake: Option<String>,
    /// The mistake may hide a budget, so no call may go.
    #[serde(skip)]
    pub hides_budgets: bool,
}

#[derive(Clone, Deserialize)]
#[serde(try_from = "OwnBudgetFields")]
struct OwnBudget {
    limit: Limit,
    per: Period,
    strict: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OwnBudgetFields {
    usd: Option<Dollars>,
    tokens: Option<TokenCount>,
    #[serde(default)]
    per: Period,
    #[serde(default)]
    strict: bool,
}

impl TryFrom<OwnBudgetFields> for OwnBudget {
    type Error = &'static str;
    fn try_from(fields: OwnBudgetFields) -> Result<Self, Self::Error> {
        let OwnBudgetFields { usd, tokens, per, strict } = fields;
        Ok(Self { limit: Limit::either(usd, tokens)?, per, strict })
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

    pub fn load(root: &Path) -> Self {
        Self::default().reloaded(root)
    }

    /// The file as it is now. With a mistake in it, only its budgets are taken, and all else stays as it was.
    pub(super) fn reloaded(&self, root: &Path) -> Self {
        let path = root.join(Self::FILE);
        let mistake = match parse::read(&path) {
            Ok(repository) => return repository.unwrap_or_default(),
            Err(error) => format!("{error:#}"),
        };
        let text = parse::read_text(&path).ok().flatten();
        let readable = text.and_then(|text| budgets_despite_mistake(&text));
        let hides_budgets = readable.is_none() && self.budgets.is_empty();
        let budgets = readable.filter(|budgets| !budgets.is_empty());
        Self {
            budgets: budgets.unwrap_or_else(|| self.budgets.clone()),
            mistake: Some(mistake),
            hides_budgets,
            ..self.clone()
        }
    }

    /// The mistake with what follows from it, for the user.
    pub fn complaint(&self) -> Option<String> {
        let outcome = if self.hides_budgets {
            "calls are refused, unless a running proxy has its last good budgets"
        } else {
            "only its budgets apply"
        };
        Some(format!("{}. Until that is mended, {outcome}", self.mistake.as_ref()?))
    }

    pub fn has_budgets(&self) -> bool {
        !self.budgets.is_empty()
    }

    pub fn budgets(&self, project: &str) -> impl Iterator<Item = Budget> {
        self.budgets.iter().map(move |&OwnBudget { limit, per, strict }| {
            let scope = Scope::Project(project.to_owned());
            Budget { strict, ..Budget::new(scope, limit, per, Origin::Repository) }
        })
    }
}

/// `None` if the mistake may be in a budget, or be a misspelt one.
fn budgets_despite_mistake(text: &str) -> Option<Vec<OwnBudget>> {
    let speaks_of_budgets = |text: &str| {
        let settings = text.split(['\r', '\n']).filter(|line| !line.trim_start().starts_with('#'));
        let mut lines = settings.map(str::to_lowercase);
        lines.any(|line| ["budget", "usd", "tokens"].iter().any(|word| line.contains(word)))
    };
    let Ok(mut others) = text.parse::<toml::Table>() else {
        return (!speaks_of_budgets(text)).then(Vec::new);
    };
    let budgets = others.remove("budgets").map_or(Ok(Vec::new()), toml::Value::try_into).ok()?;
    (!speaks_of_budgets(&others.to_string())).then_some(budgets)
}
