//! Budgets: what they cover, when they reset, and whether a call fits. The ledger does the counting.

mod amount;
mod loops;
mod message;
#[cfg(test)]
mod tests;
mod verdict;
mod window;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use amount::{Dollars, TokenCount};
pub use loops::repeats_at_end;
pub use message::{Refusal, without_retry_words};
pub use verdict::{Amount, Standing, Verdict, WorstCase, decide};
pub use window::{Period, Window};

use crate::money::Money;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Project(String),
    /// Each project that has no budget of its own for that period.
    Each,
    All,
    Unattributed,
}

impl Scope {
    /// The kind and the project, as they are stored and printed in JSON.
    pub fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::Project(name) => ("project", name),
            Self::Each => ("each", ""),
            Self::All => ("all", ""),
            Self::Unattributed => ("unattributed", ""),
        }
    }

    pub fn from_parts(kind: &str, project: String) -> Option<Self> {
        [Self::Each, Self::All, Self::Unattributed, Self::Project(project)]
            .into_iter()
            .find(|scope| scope.parts().0 == kind)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Project(name) => write!(f, "project {name}"),
            Self::Each => f.write_str("each project"),
            Self::All => f.write_str("all projects together"),
            Self::Unattributed => f.write_str("unattributed traffic"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Usd(Money),
    Tokens(u64),
}

impl Limit {
    pub fn either(usd: Option<Dollars>, tokens: Option<TokenCount>) -> Result<Self, &'static str> {
        match (usd, tokens) {
            (Some(usd), None) => Ok(Self::Usd(usd.0)),
            (None, Some(tokens)) => Ok(Self::Tokens(tokens.0)),
            _ => Err("a budget needs either `usd` or `tokens`"),
        }
    }

    pub fn unit(self) -> &'static str {
        match self {
            Self::Usd(_) => "usd",
            Self::Tokens(_) => "tokens",
        }
    }

    /// The limit in billionths of a dollar, or in tokens.
    pub fn size(self) -> i64 {
        match self {
            Self::Usd(money) => money.0,
            Self::Tokens(count) => count as i64,
        }
    }

    /// The part of an amount that this limit counts.
    pub fn measure(self, amount: Amount) -> i64 {
        match self {
            Self::Usd(_) => amount.cost.0,
            Self::Tokens(_) => amount.tokens as i64,
        }
    }

    /// A quantity in this limit's unit, as "$5.00" or "1,000 tokens".
    pub fn show(self, quantity: i64) -> String {
        match self {
            Self::Usd(_) => Money(quantity).to_string(),
            Self::Tokens(_) => crate::text::counted(quantity.max(0) as u64, "token"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Command,
    Settings,
    Repository,
    Brake,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Fields")]
pub struct Budget {
    pub scope: Scope,
    pub limit: Limit,
    pub per: Period,
    pub warn_only: bool,
    pub origin: Origin,
}

impl Budget {
    /// Whether the two limit the same quantity over the same period.
    pub fn is_like(&self, other: &Self) -> bool {
        self.per == other.per && self.limit.unit() == other.limit.unit()
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {} for {}", self.limit.show(self.limit.size()), self.per.phrase(), self.scope)
    }
}

/// The budgets in force: one that was set by command replaces its like in the settings.
pub fn in_force(mut by_command: Vec<Budget>, others: &[Budget]) -> Vec<Budget> {
    let replaced = |other: &Budget| {
        other.origin == Origin::Settings
            && by_command.iter().any(|own| own.scope == other.scope && own.is_like(other))
    };
    let others: Vec<Budget> = others.iter().filter(|other| !replaced(other)).cloned().collect();
    by_command.extend(others);
    by_command
}

/// Those of `all` that cover a project, whose name is empty for unattributed traffic.
pub fn covering<'a>(all: &'a [Budget], project: &'a str) -> impl Iterator<Item = &'a Budget> {
    let is_own =
        move |budget: &Budget| matches!(&budget.scope, Scope::Project(name) if name == project);
    all.iter().filter(move |budget| match budget.scope {
        Scope::Project(_) => is_own(budget),
        Scope::All => true,
        Scope::Unattributed => project.is_empty(),
        Scope::Each if budget.origin == Origin::Brake => true,
        Scope::Each => {
            let replaces = |own: &Budget| {
                is_own(own) && own.origin != Origin::Repository && own.is_like(budget)
            };
            !project.is_empty() && !all.iter().any(replaces)
        }
    })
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
            scope: scope.ok_or(r#"a budget needs either `project`, or `scope` with "each", "all" or "unattributed""#)?,
            limit: Limit::either(fields.usd, fields.tokens)?,
            per: fields.per,
            warn_only: fields.warn_only,
            origin: Origin::Settings,
        })
    }
}
