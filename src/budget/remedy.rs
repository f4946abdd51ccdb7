//! The commands that make room in a budget.

use super::definition::{Budget, Origin};
use super::limit::Limit;
use super::retry_words::{break_up_retry_words, has_retry_words};
use super::scope::Scope;
use super::standing::Standing;
use super::window::Period;
use crate::text::printable;

const NANOS_PER_DOLLAR: u64 = 1_000_000_000;
/// A suggested extension is at least one of so many parts of its budget.
const EXTENSION_PARTS: i64 = 4;

/// How to go on now, and how to raise the budget for good. `needed` is what the next call takes.
pub fn remedies(standing: &Standing, needed: i64) -> String {
    let budget = &standing.budget;
    let for_good = match budget.origin {
        Origin::Brake => return "To raise it, edit brake_usd_per_hour in config.toml.".into(),
        Origin::Run => return "To allow more, give `bursar run` a higher --budget.".into(),
        Origin::Team => {
            return format!("The team's administrator can run `{}`.", extension(standing, needed));
        }
        Origin::Repository => "edit .bursar.toml in the repository.".into(),
        Origin::Command | Origin::Settings => {
            format!("run: {}", set_command(budget, standing.spent + needed))
        }
    };
    format!("To go on, run `{}`. To raise it for good, {for_good}", extension(standing, needed))
}

/// `None` for a brake or a run's cap, which cannot be extended.
pub fn extend_command(standing: &Standing, needed: i64) -> Option<String> {
    let is_fixed = matches!(standing.budget.origin, Origin::Brake | Origin::Run);
    (!is_fixed).then(|| extension(standing, needed))
}

fn extension(standing: &Standing, needed: i64) -> String {
    let Budget { limit, per, .. } = &standing.budget;
    let whose = if standing.budget.counts_all() {
        Scope::All
    } else if standing.budget.scope.is_of_members() {
        standing.budget.scope.clone()
    } else if standing.project.is_empty() {
        Scope::Unattributed
    } else {
        Scope::Project(standing.project.clone())
    };
    let missing = standing.spent + needed - standing.size();
    let added = missing.saturating_add(needed).max(limit.size() / EXTENSION_PARTS);
    let mut flags = format!("--per {}", per.name());
    if *per == Period::Session {
        flags += &format!(" --session={}", shell_word(&standing.session));
    }
    let action = if standing.budget.origin == Origin::Team { "extend --team" } else { "extend" };
    command(action, &whose, Some((*limit, added)), &flags)
}

/// For twice the limit, or twice what is needed in all.
fn set_command(budget: &Budget, needed: i64) -> String {
    let doubled = budget.limit.size().max(needed).saturating_mul(2);
    let strict = if budget.strict { " --strict" } else { "" };
    let flags = format!("--per {}{strict}", budget.per.name());
    command("set", &budget.scope, Some((budget.limit, doubled)), &flags)
}

pub fn remove_command(budget: &Budget) -> String {
    let warn_only = if budget.warn_only { " --warn-only" } else { "" };
    command("remove", &budget.scope, None, &format!("--per {}{warn_only}", budget.per.name()))
}

/// The quantity is rounded up to whole dollars, or to thousands of tokens.
fn command(action: &str, scope: &Scope, quantity: Option<(Limit, i64)>, flags: &str) -> String {
    let whole = |quantity: i64, step: u64| safe_number((quantity as u64).div_ceil(step));
    let (amount, unit) = match quantity {
        Some((Limit::Usd(_), nanos)) => (format!(" {}", whole(nanos, NANOS_PER_DOLLAR)), ""),
        Some((Limit::Tokens(_), tokens)) => (format!(" {}k", whole(tokens, 1000)), " --tokens"),
        None => (String::new(), ""),
    };
    let arguments = match scope {
        // Such a name would be taken for a flag.
        Scope::Project(name) if name.starts_with('-') => {
            format!("{flags}{unit} -- {}{amount}", shell_word(name))
        }
        Scope::Project(name) => format!("{}{amount}{unit} {flags}", shell_word(name)),
        Scope::Member(name) => format!("--member={}{amount}{unit} {flags}", shell_word(name)),
        other => format!("--{}{amount}{unit} {flags}", other.kind()),
    };
    format!("bursar budget {action} {arguments}")
}

/// A positive number, raised by a hundredth at a time until `without_retry_words` leaves it as it is.
fn safe_number(at_least: u64) -> u64 {
    let mut number = at_least.max(1);
    while has_retry_words(&number.to_string()) {
        number += number.div_ceil(100);
    }
    number
}

/// A name for a shell. Empty quotes break up what would make an agent retry.
fn shell_word(name: &str) -> String {
    if printable(name) != name {
        let bytes: String = name.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
        return format!("$'{bytes}'");
    }
    match shlex::try_quote(name) {
        Ok(plain) if !has_retry_words(name) => plain.into_owned(),
        _ => {
            let quoted = format!("'{}'", name.replace('\'', r"'\''"));
            break_up_retry_words(&quoted, "''")
        }
    }
}
