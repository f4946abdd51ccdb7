//! The few lines at the end of a run. They go to standard error, so that the agent's output stays its own.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::cli::books::Books;
use crate::cli::budget::summary;
use crate::cli::output::{self, note};
use crate::cli::report::footer::marked_cost;
use crate::insight::BudgetStatus;
use crate::ledger::{Accounts, CallDetail, Filter, SourceRow, Totals};
use crate::money::Money;
use crate::planner::{Lever, NO_FLEX, Savings};
use crate::settings::Repository;
use crate::text::counted;

const BOOKING_WAIT: Duration = Duration::from_secs(5);
const BOOKING_POLL: Duration = Duration::from_millis(10);
const MAX_SECRETS_SHOWN: usize = 5;
/// The levers that change what a conversation holds.
const EDITING: [Lever; 5] =
    [Lever::Trimming, Lever::Repeats, Lever::Clearing, Lever::Summaries, Lever::Retrieval];

/// Before the agent starts.
pub fn warn_of_budget(
    books: &Books,
    project: &str,
    session: &str,
    repository: &Repository,
) -> Result<()> {
    let tightest = books.tightest_budget(&Accounts::new(project, session), repository)?;
    if let Some(status) = tightest.filter(|status| status.alert.is_some()) {
        print_budget(&status);
    }
    Ok(())
}

pub fn print(books: &Books, project: &str, session: &str, repository: &Repository) -> Result<()> {
    let accounts = Accounts::new(project, session);
    wait_for_booking(books, &accounts)?;
    let filter = Filter { project: Some(project.into()), session: Some(session.into()), since: 0 };
    let total = books.ledger.total(&filter)?;
    let refusals = books.ledger.refusals(&filter)?;
    if total.requests > 0 || refusals.is_empty() {
        print_total(&total, project);
    }

    let items = books.ledger.sources(&filter, &[], SourceRow::BY_SUBJECT)?;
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
    if let Some(status) = books.tightest_budget(&accounts, repository)? {
        print_budget(&status);
    }
    if total.equivalent > Money::ZERO {
        for windows in summary::quotas(books)? {
            note(&windows);
        }
    }

    let Some(found) = books.ledger.find_sessions(session, Some(project))?.pop() else {
        return Ok(());
    };
    let calls = books.ledger.calls(found.id)?;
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
fn wait_for_booking(books: &Books, accounts: &Accounts) -> Result<()> {
    let deadline = Instant::now() + BOOKING_WAIT;
    while books.ledger.has_unbooked_calls(accounts)? && Instant::now() < deadline {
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
    let has_saving = EDITING.iter().any(|lever| total.saved.of(*lever) != Money::ZERO);
    let mut applied = calls.iter().filter(|call| !call.observed).flat_map(|call| &call.decisions);
    has_saving || applied.any(|decision| EDITING.contains(&decision.lever))
}
