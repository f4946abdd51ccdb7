//! What an agent's user is told when a call is refused.

use jiff::tz::TimeZone;

use super::definition::{Budget, Origin};
use super::limit::Limit;
use super::retry_words::{break_up_retry_words, has_retry_words};
use super::scope::Scope;
use super::standing::Standing;
use super::window::Period;
use crate::time;

const NANOS_PER_DOLLAR: u64 = 1_000_000_000;

#[derive(Debug)]
pub enum Refusal {
    /// `needed` is the least that the call would have to hold.
    Spent {
        standing: Standing,
        needed: i64,
    },
    /// The call waited as long as it may for other calls to finish.
    Held(Standing),
    Unpriced {
        budget: Budget,
        model: String,
    },
    Loop {
        tool: String,
        repeats: u32,
    },
    LedgerUnwritable(String),
}

impl Refusal {
    pub fn message(&self, zone: &TimeZone) -> String {
        let why = match self {
            Self::Spent { standing, needed } => {
                let Standing { budget, spent, .. } = standing;
                format!(
                    "the budget of {budget} has no room for it. Spent: {}; this call could take {}. {} {}",
                    budget.limit.show(*spent),
                    budget.limit.show(*needed),
                    reset(standing, zone),
                    remedy(budget, spent + needed)
                )
            }
            Self::Held(standing @ Standing { budget, spent, reserved, .. }) => format!(
                "calls still running hold the rest of the budget of {budget}. Spent: {}; held: {}. {} {}",
                budget.limit.show(*spent),
                budget.limit.show(*reserved),
                reset(standing, zone),
                remedy(budget, spent + reserved)
            ),
            Self::Unpriced { budget, model } => format!(
                "the model {model:?} has no price, so the budget of {budget} cannot hold it. Run `bursar prices update`, or give it a price under [prices] in config.toml."
            ),
            Self::Loop { tool, repeats } => format!(
                "the agent has made the same {tool} call with the same result {repeats} times in a row. Send it a new message to go on, or raise brake_repeats in config.toml."
            ),
            Self::LedgerUnwritable(cause) => format!("a budget applies, and Bursar {cause}."),
        };
        format!("Bursar stopped this call: {why}")
    }
}

fn reset(standing: &Standing, zone: &TimeZone) -> String {
    match (standing.window.end, standing.budget.per) {
        (Some(end), _) => format!(
            "It resets at {} ({}).",
            time::to_minute(end, zone),
            zone.iana_name().unwrap_or("local time")
        ),
        (None, Period::Hour) => "It frees up as the last hour's spending ages.".into(),
        (None, Period::Session) => "A new session starts afresh.".into(),
        (None, _) => "It does not reset.".into(),
    }
}

fn remedy(budget: &Budget, needed: i64) -> String {
    match budget.origin {
        Origin::Repository => "To raise it, edit .bursar.toml in the repository.".into(),
        Origin::Brake => "To raise it, edit brake_usd_per_hour in config.toml.".into(),
        Origin::Command | Origin::Settings => format!(
            "To raise it, run: bursar budget set {} {} --per {}",
            scope_argument(&budget.scope),
            raised_amount(budget.limit, needed),
            budget.per.name()
        ),
    }
}

fn scope_argument(scope: &Scope) -> String {
    match scope {
        Scope::Project(name) => shell_word(name),
        other => format!("--{}", other.kind()),
    }
}

/// Twice the limit or twice what is needed, in whole dollars or in thousands of tokens.
fn raised_amount(limit: Limit, needed: i64) -> String {
    let doubled = limit.size().max(needed).saturating_mul(2) as u64;
    match limit {
        Limit::Usd(_) => safe_number(doubled.div_ceil(NANOS_PER_DOLLAR)).to_string(),
        Limit::Tokens(_) => format!("{}k --tokens", safe_number(doubled.div_ceil(1000))),
    }
}

/// A positive number, raised by a hundredth at a time until `without_retry_words` leaves it as it is.
fn safe_number(at_least: u64) -> u64 {
    let mut number = at_least.max(1);
    while has_retry_words(&number.to_string()) {
        number += number.div_ceil(100);
    }
    number
}

/// A project's name for a shell. Empty quotes break up what would make an agent retry.
fn shell_word(name: &str) -> String {
    match shlex::try_quote(name) {
        Ok(plain) if !has_retry_words(name) => plain.into_owned(),
        _ => {
            let quoted = format!("'{}'", name.replace('\'', r"'\''"));
            break_up_retry_words(&quoted, "''")
        }
    }
}
