//! `bursar budget set` and `bursar budget remove`

use anyhow::{Result, ensure};

use crate::budget::{self, Budget, Origin, Period, Scope};
use crate::cli::books::Books;
use crate::cli::output::line;
use crate::insight::{self, BudgetStatus};
use crate::settings::{Repository, similar};
use crate::time;

pub fn set(books: &Books, budget: &Budget) -> Result<()> {
    let replaced = books.ledger.set_budget(budget)?.filter(|old| old != budget);
    let in_place_of =
        replaced.map(|old| format!(" It replaces one of {}{}.", old.rate(), manner(&old)));
    line(&format!(
        "Set a budget of {budget}{}.{}",
        manner(budget),
        in_place_of.unwrap_or_default()
    ));

    let in_files = books.budgets_in_files()?;
    for other in books.ledger.budgets(&in_files)? {
        let is_beside = other.scope == budget.scope && other.is_like(budget);
        if is_beside && other.warn_only != budget.warn_only {
            tell_of_neighbour(&other);
        }
    }
    let statuses = insight::budget_statuses(&books.ledger, &books.config, &in_files, time::now())?;
    let is_low =
        |status: &BudgetStatus| status.standing.budget == *budget && status.alert.is_some();
    if statuses.iter().any(is_low) {
        line("Little or none of it is left; see `bursar budget list`.");
    }
    tell_of_unknown_project(books, &budget.scope)
}

pub(super) fn manner(budget: &Budget) -> &'static str {
    if budget.warn_only {
        ", which only warns"
    } else if budget.strict {
        ", with strict holds"
    } else {
        ""
    }
}

fn tell_of_neighbour(other: &Budget) {
    let does = if other.warn_only { "warns" } else { "stops calls" };
    let remedy = match other.origin {
        Origin::Command => format!(
            "To be rid of it, run `{}`{}",
            budget::remove_command(other),
            if other.warn_only { "" } else { ", and set this one again" }
        ),
        _ => format!("It is in {}", file_of(other)),
    };
    line(&format!("The budget of {} still {does}. {remedy}.", other.rate()));
}

fn tell_of_unknown_project(books: &Books, scope: &Scope) -> Result<()> {
    let Scope::Project(name) = scope else { return Ok(()) };
    let sessions = books.ledger.latest_sessions(0)?;
    let known: Vec<&str> = sessions
        .iter()
        .map(|(project, _)| project.as_str())
        .filter(|name| !name.is_empty())
        .collect();
    if known.is_empty() || known.contains(&name.as_str()) {
        return Ok(());
    }
    let hint = match similar(name, known.into_iter()) {
        Some(near) => format!("The nearest name so far is {near}."),
        None => "`bursar report` lists the projects so far.".into(),
    };
    line(&format!("No call has come from that project yet. {hint}"));
    Ok(())
}

pub fn remove(books: &Books, scope: &Scope, per: Option<Period>, warn_only: bool) -> Result<()> {
    let is_meant = |budget: &Budget| budget.is_meant_by(scope, per, warn_only);
    let mut stored = books.ledger.budgets(&[])?;
    stored.retain(is_meant);
    let mut in_files = books.budgets_in_files()?;
    in_files.retain(is_meant);
    ensure!(
        !stored.is_empty() || !in_files.is_empty(),
        "there is no such budget for {scope}; `bursar budget list` shows them all"
    );
    for budget in &stored {
        books.ledger.remove_budget(budget)?;
        line(&format!("Removed the budget of {budget}{}.", manner(budget)));
    }
    for budget in in_files {
        let file = file_of(&budget);
        ensure!(!stored.is_empty(), "the budget of {budget} is in {file}; remove it there");
        line(&format!("The budget of {budget} in {file} still holds."));
    }
    Ok(())
}

fn file_of(budget: &Budget) -> &'static str {
    if budget.origin == Origin::Repository { Repository::FILE } else { "config.toml" }
}
