//! The few lines at the end of a run. They go to standard error, so that the agent's output stays its own.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::this_run::Run;
use crate::cli::books::Books;
use crate::cli::budget::summary;
use crate::cli::output::{self, note};
use crate::cli::report::footer::marked_cost;
use crate::insight::{self, BudgetStatus, Grouping};
use crate::ledger::{CallDetail, SourceRow, Totals};
use crate::money::Money;
use crate::planner::{Lever, NO_FLEX, Savings};
use crate::settings::Repository;
use crate::text::counted;
use crate::time;

const BOOKING_WAIT: Duration = Duration::from_secs(5);
const BOOKING_POLL: Duration = Duration::from_millis(10);
const MAX_SECRETS_SHOWN: usize = 5;

/// Before the agent starts.
pub fn warn_of_budget(books: &Books, run: &Run, repository: &Repository) -> Result<()> {
    let tightest = books.tightest_budget(&run.accounts(&run.name), repository)?;
    // What was last heard of a team's budget may be days old.
    let is_news = |status: &BudgetStatus| status.alert.is_some() && status.standing.lease.is_none();
    if let Some(status) = tightest.filter(is_news) {
        print_budget(&status);
    }
    Ok(())
}

pub fn print(books: &Books, run: &Run) -> Result<()> {
    let Run { name, project, .. } = run;
    if run.goes_on_in_background {
        note(&format!(
            "the background session keeps its proxy until `claude rm`. Its bill: bursar report --session {name}"
        ));
        return Ok(());
    }
    wait_for_booking(books, name)?;
    let session = books.ledger.session_of_run(name)?.unwrap_or(name.clone());
    let filter = run.filter(books)?;
    let total = books.ledger.total(&filter)?;
    let refusals = books.ledger.refusals(&filter)?;
    let is_explained = !refusals.is_empty() || !run.bypasses.is_empty();
    if total.requests > 0 || !is_explained {
        print_total(&total, project);
    }

    let items =
        insight::sources(&books.ledger, &filter, &[], SourceRow::BY_SUBJECT, &books.config.zone)?;
    if let Some(largest) = items.first()
        && largest.cost_usd > Money::ZERO
    {
        note(&format!(
            "largest item: {}, {}. More: bursar report --by source --session {session}",
            largest.path.join(" ").trim_end(),
            largest.cost_usd
        ));
    }
    for refused in &refusals {
        note(&summary::refusals(refused, &books.config.zone));
    }
    if let Some(standing) = run.cap_standing(books)? {
        print_budget(&BudgetStatus::of(standing, &books.ledger, &books.config, time::now())?);
    }
    // The run may have changed the repository's budgets.
    let repository = books.repository_at(&run.folder);
    if let Some(status) = books.tightest_budget(&run.accounts(&session), &repository)? {
        print_budget(&status);
    }
    if total.equivalent > Money::ZERO {
        for windows in summary::quotas(books)? {
            note(&windows);
        }
    }

    let mut calls = Vec::new();
    for row in insight::report(&books.ledger, Grouping::Session, &filter, &books.config.zone)? {
        calls.extend(books.ledger.calls(row.session.unwrap_or_default().id)?);
    }
    calls.retain(|call| call.at_ms >= filter.since);
    print_secrets(&calls);
    print_missing_flex(&calls);
    if was_edited(&total, &calls) {
        note(
            "this conversation was edited. Resume it through `bursar run`: without Bursar it loses its cache, and may lose its thinking.",
        );
    }
    Ok(())
}

/// A call that the agent left behind takes a moment to be closed and booked.
pub fn wait_for_booking(books: &Books, run: &str) -> Result<()> {
    let deadline = Instant::now() + BOOKING_WAIT;
    while books.ledger.has_unbooked_calls(run)? && Instant::now() < deadline {
        std::thread::sleep(BOOKING_POLL);
    }
    Ok(())
}

fn print_total(total: &Totals, project: &str) {
    if total.requests == 0 {
        note("no model call was made through Bursar. If one should have been, run: bursar doctor");
        return;
    }
    let kind = if total.equivalent > Money::ZERO { " at API prices" } else { "" };
    note(&format!(
        "{}{kind} for {} in {}; estimated net saving {}",
        marked_cost(total),
        counted(total.requests, "call"),
        output::project(project),
        total.saved.net()
    ));
    if total.would_save != Savings::default() {
        note(&format!(
            "only observed; full mode would have saved about {}",
            total.would_save.net()
        ));
    }
}

fn print_budget(status: &BudgetStatus) {
    let label = if status.alert.is_none() { "budget: " } else { "" };
    note(&format!("{label}{}", summary::budget(status)));
}

fn print_secrets(calls: &[CallDetail]) {
    let decisions = calls.iter().flat_map(|call| &call.decisions);
    let secrets = decisions.filter(|decision| decision.lever == Lever::Secrets);
    for secret in secrets.take(MAX_SECRETS_SHOWN) {
        note(&secret.reason);
    }
}

/// A user who has asked for flex must not take it for granted.
fn print_missing_flex(calls: &[CallDetail]) {
    let obstacle = |call: &CallDetail| {
        let decision = call.decisions.iter().find(|made| made.reason.starts_with(NO_FLEX))?;
        Some(format!("one or more calls to {} {}", call.model, decision.reason))
    };
    for line in BTreeSet::from_iter(calls.iter().filter_map(obstacle)) {
        note(&line);
    }
}

fn was_edited(total: &Totals, calls: &[CallDetail]) -> bool {
    let has_saving = Lever::EDITING.iter().any(|lever| total.saved.of(*lever) != Money::ZERO);
    let mut applied = calls.iter().filter(|call| !call.observed).flat_map(|call| &call.decisions);
    has_saving || applied.any(|decision| Lever::EDITING.contains(&decision.lever))
}
