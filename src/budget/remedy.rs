//! The commands that make room in a budget.

use super::definition::{Budget, Origin};
use super::limit::Limit;
use super::retry_words::{break_up_retry_words, has_retry_words};
use super::scope::Scope;
use super::standing::Standing;
use super::window::Period;

const NANOS_PER_DOLLAR: u64 = 1_000_000_000;
/// A suggested extension is at least one of so many parts of its budget.
const EXTENSION_PARTS: i64 = 4;

/// How to go on now, and how to raise the budget for good. `needed` is what the next call takes.
pub fn remedies(standing: &Standing, needed: i64) -> String {
    let budget = &standing.budget;
    let for_good = match budget.origin {
        Origin::Brake => return "To raise it, edit brake_usd_per_hour in config.toml.".into(),
        Origin::Repository => "edit .bursar.toml in the repository.".into(),
        Origin::Command | Origin::Settings => {
            format!("run: {}", set_command(budget, standing.spent + needed))
        }
    };
    format!("To go on, run `{}`. To raise it for good, {for_good}", extension(standing, needed))
}

/// `None` for a brake, which has no window to extend.
pub fn extend_command(standing: &Standing, needed: i64) -> Option<String> {
    (standing.budget.origin != Origin::Brake).then(|| extension(standing, needed))
}

fn extension(standing: &Standing, needed: i64) -> String {
    let Budget { scope, limit, per, .. } = &standing.budget;
    let is_per_session = *per == Period::Session;
    let whose = match scope {
        Scope::All if !is_per_session => Scope::All,
        _ if standing.project.is_empty() => Scope::Unattributed,
        _ => Scope::Project(standing.project.clone()),
    };
    let missing = standing.spent + needed - standing.size();
    let added = missing.saturating_add(needed).max(limit.size() / EXTENSION_PARTS);
    let mut command = format!(
        "bursar budget extend {} {} --per {}",
        scope_argument(&whose),
        amount_argument(*limit, added),
        per.name()
    );
    if is_per_session {
        command += &format!(" --session={}", shell_word(&standing.session));
    }
    command
}

/// For twice the limit, or twice what is needed in all.
fn set_command(budget: &Budget, needed: i64) -> String {
    let doubled = budget.limit.size().max(needed).saturating_mul(2);
    format!(
        "bursar budget set {} {} --per {}{}",
        scope_argument(&budget.scope),
        amount_argument(budget.limit, doubled),
        budget.per.name(),
        if budget.strict { " --strict" } else { "" }
    )
}

pub fn scope_argument(scope: &Scope) -> String {
    match scope {
        Scope::Project(name) => shell_word(name),
        other => format!("--{}", other.kind()),
    }
}

/// Rounded up to whole dollars, or to thousands of tokens.
fn amount_argument(limit: Limit, quantity: i64) -> String {
    let quantity = quantity as u64;
    match limit {
        Limit::Usd(_) => safe_number(quantity.div_ceil(NANOS_PER_DOLLAR)).to_string(),
        Limit::Tokens(_) => format!("{}k --tokens", safe_number(quantity.div_ceil(1000))),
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
