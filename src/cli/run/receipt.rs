//! The few lines at the end of a run. They go to standard error, so that the agent's output stays its own.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::cli::books::Books;
use crate::cli::output::{self, note};
use crate::cli::report::footer::marked_cost;
use crate::cli::status;
use crate::ledger::{Accounts, Filter};
use crate::money::Money;
use crate::planner::Lever;
use crate::text::counted;

const BOOKING_WAIT: Duration = Duration::from_secs(5);

pub fn print(books: &Books, project: &str, session: &str) -> Result<()> {
    // A call that the agent left behind takes a moment to be closed and booked.
    let deadline = Instant::now() + BOOKING_WAIT;
    while books.ledger.has_unbooked_calls(&Accounts::new(project, session))?
        && Instant::now() < deadline
    {
        std::thread::sleep(Duration::from_millis(10));
    }
    let filter = Filter { project: Some(project.into()), session: Some(session.into()), since: 0 };
    let total = books.ledger.total(&filter)?;
    if total.requests == 0 {
        note("no model call was made through Bursar. If one should have been, run: bursar doctor");
    } else {
        let kind = if total.equivalent > Money::ZERO { " at API prices" } else { "" };
        note(&format!(
            "{}{kind} for {} in {}; estimated net saving {}",
            marked_cost(&total),
            counted(total.requests, "call"),
            output::project(project),
            total.saved.net()
        ));
    }
    if let Some(item) =
        books.ledger.sources(&filter, &[], 3)?.first().filter(|item| item.cost_usd > Money::ZERO)
    {
        note(&format!(
            "largest item: {}, {}. More: bursar report --by source --session {session}",
            item.path.join(" ").trim_end(),
            item.cost_usd
        ));
    }
    status::tightest_budget(books, project, session)?
        .inspect(|budget| note(&format!("budget: {budget}")));

    let Some(found) = books.ledger.find_sessions(session, Some(project))?.pop() else {
        return Ok(());
    };
    let calls = books.ledger.calls(found.id)?;
    let decisions = || {
        calls
            .iter()
            .flat_map(|call| call.decisions.iter().map(|decision| (call.observed, decision)))
    };
    decisions()
        .filter(|(_, decision)| decision.lever == Lever::Secrets)
        .take(5)
        .for_each(|(_, secret)| note(&secret.reason));
    let edits =
        [Lever::Trimming, Lever::Repeats, Lever::Clearing, Lever::Summaries, Lever::Retrieval];
    if edits.iter().any(|lever| total.saved.of(*lever) != Money::ZERO)
        || decisions().any(|(observed, decision)| !observed && edits.contains(&decision.lever))
    {
        note(
            "this conversation was edited. Resume it through `bursar run`: without Bursar it loses its cache, and may lose its thinking.",
        );
    }
    Ok(())
}
