//! Calls that will go past Bursar are announced, and stop a run that a budget should hold.

use anyhow::{Result, bail};

use super::this_run::Run;
use crate::budget::Budget;
use crate::cli::books::Books;
use crate::cli::output;
use crate::settings::Repository;

pub fn announce(
    books: &Books,
    run: &Run,
    repository: &Repository,
    user_insists: bool,
) -> Result<()> {
    for bypass in &run.bypasses {
        output::note(bypass);
    }
    if run.bypasses.is_empty() || user_insists {
        return Ok(());
    }
    let standings = books.standings(&run.accounts(&run.name), repository)?;
    let others = standings.into_iter().map(|standing| standing.budget);
    let mut budgets = run
        .cap
        .map(Budget::of_run)
        .into_iter()
        .chain(others)
        .chain(books.team_budgets(&run.project)?);
    let held_by = match budgets.find(|budget| !budget.warn_only) {
        Some(budget) => format!("the budget of {budget}"),
        None if repository.hides_budgets => "the budgets in .bursar.toml".to_owned(),
        None => return Ok(()),
    };
    bail!(
        "the agent was not started, since {held_by} cannot hold those calls. To start it all the same, add --allow-bypass before the `--`."
    )
}
