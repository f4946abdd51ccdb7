//! `bursar budget`

use anyhow::{Result, anyhow, bail, ensure};
use jiff::tz::TimeZone;
use serde_json::json;

use super::books::Books;
use super::output::{self, Table, line};
use crate::agents;
use crate::budget::{Budget, Dollars, Limit, Origin, Period, Scope, TokenCount};
use crate::home::Home;
use crate::insight::{self, BudgetStatus};
use crate::ledger::Quota;
use crate::settings::{Repository, nearest};
use crate::text::clip;
use crate::time::{self, Millis};

const MAX_SESSION_CHARS: usize = 9;

const EXAMPLES: &str = "\
Examples:
  bursar budget set shop 5                      $5 a day for the project \"shop\"
  bursar budget set --each 2 --per session      $2 a session, in any project without its own
  bursar budget set --all 20m --tokens --per week --warn-only
  bursar budget remove shop";

/// Set, list and remove budgets. A running proxy follows at once
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set a budget, in place of any like it
    #[command(override_usage = "bursar budget set <PROJECT|--each|--all|--unattributed> <AMOUNT> [OPTIONS]", after_help = EXAMPLES)]
    Set {
        /// The project, unless a flag gives the scope, and the amount
        #[arg(value_name = "PROJECT AMOUNT", required = true, num_args = 1..=2, allow_negative_numbers = true)]
        words: Vec<String>,
        #[command(flatten)]
        scope: ScopeFlags,
        /// Days, weeks from Monday and months follow the clock in your time zone
        #[arg(long, default_value = "day")]
        per: Period,
        /// The amount is in tokens of all classes, not in US dollars
        #[arg(long)]
        tokens: bool,
        /// Warn, but stop no call
        #[arg(long)]
        warn_only: bool,
    },
    /// Show what is spent, reserved and left
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Remove a project's or a scope's budgets
    Remove {
        project: Option<String>,
        #[command(flatten)]
        scope: ScopeFlags,
        /// Only those of this period
        #[arg(long)]
        per: Option<Period>,
    },
}

#[derive(clap::Args)]
#[group(multiple = false)]
struct ScopeFlags {
    /// For each project that has no budget of its own for that period and unit
    #[arg(long)]
    each: bool,
    /// For all traffic together
    #[arg(long)]
    all: bool,
    /// For calls that belong to no project
    #[arg(long)]
    unattributed: bool,
}

impl ScopeFlags {
    fn given(&self) -> Option<Scope> {
        if self.each {
            Some(Scope::Each)
        } else if self.all {
            Some(Scope::All)
        } else if self.unattributed {
            Some(Scope::Unattributed)
        } else {
            None
        }
    }

    fn or_project(&self, project: Option<&String>) -> Result<Scope> {
        let project = project.filter(|name| !name.trim().is_empty());
        match (self.given(), project) {
            (Some(scope), None) => Ok(scope),
            (None, Some(name)) => Ok(Scope::Project(agents::clipped_name(name))),
            _ => bail!(
                "name either a project or one of --each, --all and --unattributed, as in: bursar budget set shop 5"
            ),
        }
    }
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let books = Books::open(home)?;
    match args.action.unwrap_or(Action::List { json: false }) {
        Action::Set { mut words, scope, per, tokens, warn_only } => {
            let amount = words.pop().unwrap_or_default();
            let limit = parse_limit(&amount, tokens)?;
            let scope = scope.or_project(words.first())?;
            set(&books, Budget { scope, limit, per, warn_only, origin: Origin::Command })
        }
        Action::List { json } => list(&books, json),
        Action::Remove { project, scope, per } => {
            remove(&books, &scope.or_project(project.as_ref())?, per)
        }
    }
}

fn parse_limit(amount: &str, in_tokens: bool) -> Result<Limit> {
    let limit = if in_tokens {
        amount.parse().map(|TokenCount(count)| Limit::Tokens(count))
    } else {
        amount.parse().map(|Dollars(usd)| Limit::Usd(usd))
    };
    limit.map_err(|why| anyhow!(why))
}

fn set(books: &Books, budget: Budget) -> Result<()> {
    books.ledger.set_budget(&budget)?;
    let only_warns = if budget.warn_only { ", which only warns" } else { "" };
    line(&format!("Set a budget of {budget}{only_warns}."));

    let sessions = books.ledger.latest_sessions(0)?;
    let known: Vec<&str> = sessions
        .iter()
        .map(|(project, _)| project.as_str())
        .filter(|name| !name.is_empty())
        .collect();
    let Scope::Project(name) = &budget.scope else { return Ok(()) };
    if !known.contains(&name.as_str())
        && let Some(near) = nearest(name, known.into_iter())
    {
        line(&format!(
            "No call has come from that project yet. The nearest name so far is {near}."
        ));
    }
    Ok(())
}

fn remove(books: &Books, scope: &Scope, per: Option<Period>) -> Result<()> {
    let is_meant =
        |budget: &Budget| budget.scope == *scope && per.is_none_or(|per| per == budget.per);
    let mut stored = books.ledger.budgets(&[])?;
    stored.retain(is_meant);
    let mut in_files = books.budgets_in_files();
    in_files.retain(is_meant);
    ensure!(
        !stored.is_empty() || !in_files.is_empty(),
        "there is no such budget for {scope}; `bursar budget list` shows them all"
    );
    for budget in &stored {
        books.ledger.remove_budget(budget)?;
        line(&format!("Removed the budget of {budget}."));
    }
    for budget in in_files {
        let file =
            if budget.origin == Origin::Repository { Repository::FILE } else { "config.toml" };
        ensure!(!stored.is_empty(), "the budget of {budget} is in {file}; remove it there");
        line(&format!("The budget of {budget} in {file} still holds."));
    }
    Ok(())
}

fn list(books: &Books, json: bool) -> Result<()> {
    let now = time::now();
    let zone = &books.config.zone;
    let statuses = insight::budget_statuses(&books.ledger, &books.budgets_in_files(), now, zone)?;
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
    let mut table =
        Table::new(&["for", "per"], &["limit", "spent", "reserved", "left", "resets", "runs out"]);
    for status in statuses {
        let standing = &status.standing;
        let limit = standing.budget.limit;
        table.row([
            holder(status),
            standing.budget.per.name().into(),
            limit.show(limit.size()),
            limit.show(standing.spent),
            limit.show(standing.reserved),
            limit.show(standing.left()),
            when(standing.window.end),
            when(status.runs_out),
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
