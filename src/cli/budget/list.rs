//! `bursar budget list`

use anyhow::Result;
use jiff::tz::TimeZone;
use serde_json::json;

use super::summary;
use crate::budget::{Origin, Scope};
use crate::cli::books::Books;
use crate::cli::output::{self, Table, line};
use crate::insight::{self, BudgetStatus};
use crate::ledger::Quota;
use crate::settings::Repository;
use crate::text::{clip, grouped};
use crate::time::{self, Millis};

const MAX_SESSION_CHARS: usize = 9;

pub fn run(books: &Books, json: bool) -> Result<()> {
    let now = time::now();
    let zone = &books.config.zone;
    let statuses =
        insight::budget_statuses(&books.ledger, &books.config, &books.budgets_in_files()?, now)?;
    let quotas = books.ledger.quotas(now)?;
    if json {
        return output::json(&json!({"budgets": statuses, "quotas": quotas}));
    }
    if statuses.is_empty() {
        line("No budgets. Set one with: bursar budget set PROJECT 5 --per day");
    } else {
        table(&statuses, now, zone).print();
        output::paragraph(&format!(
            "Times are in {}. \"Runs out\" goes by the last hour's rate.",
            zone.iana_name().unwrap_or("local time")
        ));
    }
    if books.config.membership.is_some() {
        line("The team's budgets hold too; `bursar budget list --team` shows those.");
    }
    for status in statuses.iter().filter(|status| status.alert.is_some()) {
        line(&format!("{}: {}", holder(status), summary::budget(status)));
    }
    for quota in &quotas {
        print_quota(quota, zone);
    }
    Ok(())
}

fn table(statuses: &[BudgetStatus], now: Millis, zone: &TimeZone) -> Table {
    let when = |at: Option<Millis>| match at {
        None => "-".into(),
        Some(at) if at <= now => "now".into(),
        Some(at) => time::to_minute(at, zone),
    };
    let mut table = Table::new(
        &["for", "per"],
        &["limit", "spent", "reserved", "left", "resets", "runs out", "refused"],
    );
    for status in statuses {
        let standing = &status.standing;
        let limit = standing.budget.limit;
        table.row([
            holder(status),
            standing.budget.per.name().into(),
            limit.show(standing.size()),
            limit.show(standing.spent),
            limit.show(standing.reserved),
            limit.show(standing.left()),
            when(standing.window.end),
            when(status.runs_out),
            grouped(status.refusals),
        ]);
    }
    table
}

/// Whom a budget holds, as in "shop (default, warns only)".
fn holder(status: &BudgetStatus) -> String {
    let budget = &status.standing.budget;
    let name = match &status.project {
        Some(project) => output::project(project).to_owned(),
        None => budget.scope.to_string(),
    };
    let mut notes = Vec::new();
    if let Some(session) = &status.session {
        notes.push(format!("session {}", clip(session, MAX_SESSION_CHARS)));
    }
    if budget.origin == Origin::Brake {
        notes.push("brake".into());
    } else if budget.scope == Scope::Each && status.project.is_some() {
        notes.push("default".into());
    }
    if budget.origin == Origin::Repository {
        notes.push(Repository::FILE.into());
    }
    if budget.warn_only {
        notes.push("warns only".into());
    }
    if budget.strict {
        notes.push("strict".into());
    }
    if status.standing.extended > 0 {
        notes.push(format!("extended by {}", budget.limit.show(status.standing.extended)));
    }
    if notes.is_empty() { name } else { format!("{name} ({})", notes.join(", ")) }
}

fn print_quota(quota: &Quota, zone: &TimeZone) {
    let resets = match quota.resets {
        Some(at) => format!(", and resets at {}", time::to_minute(at, zone)),
        None => String::new(),
    };
    line(&format!(
        "Subscription at {}: {:.0}% of the {} window is used{resets}.",
        quota.upstream, quota.used_percent, quota.window
    ));
}
