//! A budget, refusals and quotas in a few words, as several commands show them.

use anyhow::Result;
use jiff::tz::TimeZone;

use crate::budget::{Budget, Origin};
use crate::cli::books::Books;
use crate::cli::output;
use crate::insight::{Alert, BudgetStatus};
use crate::ledger::{Quota, RefusalTotal};
use crate::text::counted;
use crate::time::{self, DAY, Millis};

/// As "$3.20 left of $5.00 per day", with any alert before it and its remedy after.
pub fn budget(status: &BudgetStatus) -> String {
    let standing = &status.standing;
    let limit = standing.budget.limit;
    let alert = match status.alert {
        None => String::new(),
        Some(Alert::Warning) => format!("budget warning: {}% used, ", standing.used_percent()),
        Some(Alert::Refusing) => format!("budget refused {}: ", counted(status.refusals, "call")),
    };
    let is_teams = standing.budget.origin == Origin::Team;
    let whose = if is_teams { of_team(&standing.budget) } else { String::new() };
    let remedy = if is_teams { "for more, the administrator runs" } else { "for more" };
    let command = status.extend_command.as_ref().filter(|_| !standing.budget.warn_only);
    format!(
        "{alert}{} left of {} {}{whose}{}",
        limit.show(standing.unspent()),
        limit.show(standing.size()),
        standing.budget.per.phrase(),
        command.map(|command| format!("; {remedy}: {command}")).unwrap_or_default()
    )
}

fn of_team(budget: &Budget) -> String {
    let does = if budget.warn_only { "warning" } else { "budget" };
    format!(" (the team's {does} for {})", output::team_holder(&budget.scope))
}

pub fn refusals(refused: &RefusalTotal, zone: &TimeZone) -> String {
    format!(
        "Refused {} in {}, the last at {}. {}",
        counted(refused.refusals, "call"),
        output::project(&refused.project),
        time::to_minute(refused.last_ms, zone),
        refused.message
    )
}

/// One text for each subscription, as "anthropic quota used: 5h 42% (resets 14:00), 7d 7%".
pub fn quotas(books: &Books) -> Result<Vec<String>> {
    let now = time::now();
    let quotas = books.ledger.quotas(now)?;
    let of_upstream = |quotas: &[Quota]| {
        let windows: Vec<String> =
            quotas.iter().map(|quota| window(quota, now, &books.config.zone)).collect();
        format!("{} quota used: {}", quotas[0].upstream, windows.join(", "))
    };
    Ok(quotas.chunk_by(|one, next| one.upstream == next.upstream).map(of_upstream).collect())
}

fn window(quota: &Quota, now: Millis, zone: &TimeZone) -> String {
    let resets = quota.resets.map(|at| {
        let format = if at - now < DAY { "%H:%M" } else { "%a %H:%M" };
        format!(" (resets {})", time::zoned(at, zone).strftime(format))
    });
    format!("{} {:.0}%{}", quota.window, quota.used_percent, resets.unwrap_or_default())
}
