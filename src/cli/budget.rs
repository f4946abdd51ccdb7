//! `bursar budget`

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::json;

use super::books::{Books, outside};
use super::output::{self, Table, line};
use crate::agents;
use crate::budget::{Budget, Dollars, Limit, Origin, Period, Scope, TokenCount};
use crate::home::Home;
use crate::insight::{self, BudgetStatus};
use crate::settings::{Repository, nearest};
use crate::time;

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
    /// For each project that has no budget of its own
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
    fn or_project(&self, project: Option<&String>) -> Result<Scope> {
        let flags = [
            (self.each, Scope::Each),
            (self.all, Scope::All),
            (self.unattributed, Scope::Unattributed),
        ];
        match (
            flags.into_iter().find(|(given, _)| *given),
            project.filter(|name| !name.trim().is_empty()),
        ) {
            (Some((_, scope)), None) => Ok(scope),
            (None, Some(name)) => Ok(Scope::Project(agents::name(name))),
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
            let limit = match tokens {
                true => amount.parse().map(|TokenCount(count)| Limit::Tokens(count)),
                false => amount.parse().map(|Dollars(usd)| Limit::Usd(usd)),
            };
            let limit = limit.map_err(|why| anyhow!(why))?;
            set(
                &books,
                Budget {
                    scope: scope.or_project(words.first())?,
                    limit,
                    per,
                    warn_only,
                    origin: Origin::Command,
                },
            )
        }
        Action::List { json } => list(&books, json),
        Action::Remove { project, scope, per } => {
            remove(&books, &scope.or_project(project.as_ref())?, per)
        }
    }
}

fn set(books: &Books, budget: Budget) -> Result<()> {
    books.ledger.set_budget(&budget)?;
    line(&format!(
        "Set a budget of {budget}{}.",
        if budget.warn_only { ", which only warns" } else { "" }
    ));
    let known = books.ledger.latest_sessions(0)?;
    let names =
        || known.iter().map(|(project, _)| project.as_str()).filter(|name| !name.is_empty());
    if let Scope::Project(name) = &budget.scope
        && let Some(near) = nearest(name, names()).filter(|_| names().all(|known| known != name))
    {
        line(&format!(
            "No call has come from that project yet. The nearest name so far is {near}."
        ));
    }
    Ok(())
}

fn remove(books: &Books, scope: &Scope, per: Option<Period>) -> Result<()> {
    let matching = |budgets: Vec<Budget>| {
        budgets
            .into_iter()
            .filter(|budget| budget.scope == *scope && per.is_none_or(|per| per == budget.per))
            .collect::<Vec<_>>()
    };
    let (stored, from_files) = (matching(books.ledger.budgets(&[])?), matching(outside(books)));
    ensure!(
        !stored.is_empty() || !from_files.is_empty(),
        "there is no such budget for {scope}; `bursar budget list` shows them all"
    );
    for budget in &stored {
        books.ledger.remove_budget(budget)?;
        line(&format!("Removed the budget of {budget}."));
    }
    for budget in from_files {
        let file =
            if budget.origin == Origin::Repository { Repository::FILE } else { "config.toml" };
        ensure!(!stored.is_empty(), "the budget of {budget} is in {file}; remove it there");
        line(&format!("The budget of {budget} in {file} still holds."));
    }
    Ok(())
}

fn list(books: &Books, json: bool) -> Result<()> {
    let (now, zone) = (time::now(), &books.config.zone);
    let (statuses, quotas) = (
        insight::budget_statuses(&books.ledger, &outside(books), now, zone)?,
        books.ledger.quotas(now)?,
    );
    if json {
        return output::json(&json!({"budgets": statuses, "quotas": quotas}));
    }
    let mut table =
        Table::new(2, &["for", "per", "limit", "spent", "reserved", "left", "resets", "runs out"]);
    for status in &statuses {
        let (standing, budget) = (&status.standing, &status.standing.budget);
        let amounts = [budget.limit.size(), standing.spent, standing.reserved, standing.left()]
            .map(|quantity| budget.limit.show(quantity));
        let when = |at: Option<i64>| {
            at.map_or(
                "-".into(),
                |at| if at <= now { "now".into() } else { time::to_minute(at, zone) },
            )
        };
        table.row(
            [holder(status), budget.per.name().into()]
                .into_iter()
                .chain(amounts)
                .chain([when(standing.window.end), when(status.runs_out)]),
        );
    }
    if statuses.is_empty() {
        line("No budgets. Set one with: bursar budget set PROJECT 5 --per day");
    } else {
        table.print();
        output::paragraph(&format!(
            "Times are in {}. \"Runs out\" goes by the last hour's rate.",
            zone.iana_name().unwrap_or("local time")
        ));
    }
    for quota in quotas {
        let resets = quota
            .resets
            .map_or(String::new(), |at| format!(", and resets at {}", time::to_minute(at, zone)));
        line(&format!(
            "Subscription at {}: {:.0}% of the {} window is used{resets}.",
            quota.upstream, quota.used_percent, quota.window
        ));
    }
    Ok(())
}

fn holder(status: &BudgetStatus) -> String {
    let budget = &status.standing.budget;
    let name = status
        .project
        .as_deref()
        .map_or(budget.scope.to_string(), |name| output::project(name).to_owned());
    let notes = [
        status.session.as_ref().map(|session| format!("session {}", crate::text::clip(session, 9))),
        (budget.origin == Origin::Brake).then(|| "brake".into()),
        (budget.scope == Scope::Each && status.project.is_some() && budget.origin != Origin::Brake)
            .then(|| "default".into()),
        (budget.origin == Origin::Repository).then(|| Repository::FILE.into()),
        budget.warn_only.then(|| "warns only".into()),
    ];
    let notes: Vec<String> = notes.into_iter().flatten().collect();
    if notes.is_empty() { name } else { format!("{name} ({})", notes.join(", ")) }
}
