//! A budget as the user sets it, and which budgets apply to a project.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::amount::{Dollars, TokenCount};
use super::limit::Limit;
use super::scope::Scope;
use super::window::Period;
use crate::money::Money;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Command,
    Settings,
    Repository,
    Brake,
    Run,
    Team,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Fields")]
pub struct Budget {
    pub scope: Scope,
    pub limit: Limit,
    pub per: Period,
    pub warn_only: bool,
    /// Each call holds its very worst case, and shares nothing.
    pub strict: bool,
    pub origin: Origin,
}

impl Budget {
    /// One that stops calls, and is not strict.
    pub fn new(scope: Scope, limit: Limit, per: Period, origin: Origin) -> Self {
        Self { scope, limit, per, warn_only: false, strict: false, origin }
    }

    /// The cap of one `bursar run`.
    pub fn of_run(usd: Money) -> Self {
        Self::new(Scope::All, Limit::Usd(usd), Period::Run, Origin::Run)
    }

    /// Whether the two limit the same quantity over the same period.
    pub fn is_like(&self, other: &Self) -> bool {
        self.per == other.per && self.limit.unit() == other.limit.unit()
    }

    /// Whether all projects draw on one sum. Sessions and runs are each counted apart.
    pub fn counts_all(&self) -> bool {
        self.scope == Scope::All && !matches!(self.per, Period::Session | Period::Run)
    }

    /// Whether `bursar budget remove` with those arguments is for this one.
    pub fn is_meant_by(&self, scope: &Scope, per: Option<Period>, warn_only: bool) -> bool {
        let has_period = per.is_none_or(|per| per == self.per);
        self.scope == *scope && has_period && (self.warn_only || !warn_only)
    }

    /// One that only warns never takes the place of one that stops calls.
    fn can_replace(&self, other: &Self) -> bool {
        self.is_like(other) && (other.warn_only || !self.warn_only)
    }

    /// As "$5.00 per day".
    pub fn rate(&self) -> String {
        format!("{} {}", self.limit.show(self.limit.size()), self.per.phrase())
    }
}

impl AsRef<Self> for Budget {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.per == Period::Run {
            return f.write_str(&self.rate());
        }
        let rate = self.rate();
        match (&self.scope, self.origin) {
            (Scope::All, Origin::Team) => write!(f, "{rate} for the whole team"),
            (scope, Origin::Team) => write!(f, "{rate} for {scope} in the team"),
            (scope, _) => write!(f, "{rate} for {scope}"),
        }
    }
}

/// The budgets in force: one that was set by command replaces its like in the settings.
pub fn in_force(mut by_command: Vec<Budget>, others: &[Budget]) -> Vec<Budget> {
    let is_replaced = |other: &Budget| {
        let has_its_place = |own: &Budget| own.scope == other.scope && own.can_replace(other);
        other.origin == Origin::Settings && by_command.iter().any(has_its_place)
    };
    let others: Vec<Budget> = others.iter().filter(|other| !is_replaced(other)).cloned().collect();
    by_command.extend(others);
    by_command
}

/// Those of `all` that cover a project, whose name is empty for unattributed traffic.
pub fn covering<'a, B: AsRef<Budget>>(
    all: &'a [B],
    project: &'a str,
) -> impl Iterator<Item = &'a B> {
    let covers = move |budget: &Budget| match &budget.scope {
        Scope::Project(name) => name == project,
        Scope::All | Scope::Member(_) | Scope::EachMember => true,
        Scope::Unattributed => project.is_empty(),
        Scope::Each if budget.origin == Origin::Brake => true,
        Scope::Each => !project.is_empty() && !has_own_like(all, project, budget),
    };
    all.iter().filter(move |budget| covers(budget.as_ref()))
}

/// Whether a project has a budget in the place of `default`. Its repository cannot give it one.
fn has_own_like(all: &[impl AsRef<Budget>], project: &str, default: &Budget) -> bool {
    let mut own =
        all.iter().map(AsRef::as_ref).filter(|budget| budget.scope.project() == Some(project));
    own.any(|budget| budget.origin != Origin::Repository && budget.can_replace(default))
}

/// A `[[budgets]]` table of the settings file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    project: Option<String>,
    scope: Option<String>,
    usd: Option<Dollars>,
    tokens: Option<TokenCount>,
    #[serde(default)]
    per: Period,
    #[serde(default)]
    warn_only: bool,
    #[serde(default)]
    strict: bool,
}

impl TryFrom<Fields> for Budget {
    type Error = &'static str;
    fn try_from(fields: Fields) -> Result<Self, Self::Error> {
        let scope = match (fields.project.filter(|name| !name.is_empty()), fields.scope) {
            (Some(name), None) => Some(Scope::Project(name)),
            (None, Some(kind)) if kind != "project" => Scope::from_parts(&kind, String::new()),
            _ => None,
        };
        Ok(Self {
            scope: scope.filter(|scope| !scope.is_of_members()).ok_or(r#"a budget needs either `project`, or `scope` with "each", "all" or "unattributed""#)?,
            limit: Limit::either(fields.usd, fields.tokens)?,
            per: fields.per,
            warn_only: fields.warn_only,
            strict: fields.strict,
            origin: Origin::Settings,
        })
    }
}
