//! `bursar status`

use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::books::Books;
use super::output;
use super::report::footer::marked_cost;
use crate::budget::{self, Standing};
use crate::home::Home;
use crate::ledger::{Accounts, Filter};
use crate::money::Money;
use crate::time;

const MAX_INPUT_BYTES: u64 = 1 << 20;

/// Print one line for a shell prompt or a status line: today's cost, saving and budget
#[derive(clap::Args)]
#[command(
    after_help = "In Claude Code's settings.json:\n  \"statusLine\": {\"type\": \"command\", \"command\": \"bursar status --stdin\"}"
)]
pub struct Args {
    /// By default, the project of the current folder
    #[arg(long, value_name = "P")]
    project: Option<String>,
    /// Take the session and the folder from Claude Code's JSON on standard input
    #[arg(long)]
    stdin: bool,
}

/// What Claude Code tells its status line.
#[derive(Default)]
struct Input {
    folder: Option<PathBuf>,
    session: Option<String>,
}

impl Input {
    fn read() -> Self {
        let stdin = std::io::stdin().take(MAX_INPUT_BYTES);
        let json: Value = serde_json::from_reader(stdin).unwrap_or_default();
        Self {
            folder: json["cwd"].as_str().map(PathBuf::from),
            session: json["session_id"].as_str().map(str::to_owned),
        }
    }

    /// The one that the session was booked to, or else the folder's.
    fn project(&self, books: &Books) -> Result<Option<String>> {
        if let Some(session) = &self.session
            && let Some(project) = books.ledger.project_of(session)?
        {
            return Ok(Some(project));
        }
        let folder = self.folder.clone().or(std::env::current_dir().ok());
        let project = folder.and_then(|folder| books.project_at(&folder));
        Ok(project.map(|project| project.name))
    }
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let books = Books::open(home)?;
    let input = if args.stdin { Input::read() } else { Input::default() };
    let project = args.project.or(input.project(&books)?).unwrap_or_default();
    let session = std::env::var("BURSAR_SESSION").ok().or(input.session);

    let today = books.ledger.total(&Filter {
        project: Some(project.clone()),
        session: None,
        since: time::start_of_day(time::now(), &books.config.zone),
    })?;
    let mut parts = vec![format!("{} {} today", output::project(&project), marked_cost(&today))];
    if session.is_some() {
        let total =
            books.ledger.total(&Filter { session: session.clone(), ..Filter::default() })?;
        parts.push(format!("session {}", marked_cost(&total)));
    }
    if today.saved.net() != Money::ZERO {
        parts.push(format!("saved ~{}", today.saved.net()));
    }
    parts.extend(tightest_budget(&books, &project, &session.unwrap_or_default())?);
    output::line(&parts.join(" · "));
    Ok(())
}

/// As "$3.20 left of $5.00 per day".
pub fn tightest_budget(books: &Books, project: &str, session: &str) -> Result<Option<String>> {
    let all = books.ledger.budgets(&books.budgets_in_files())?;
    let accounts = Accounts::new(project, session);
    let mut standings = Vec::new();
    for budget in budget::covering(&all, project) {
        standings.push(books.ledger.standing(
            budget,
            &accounts,
            time::now(),
            &books.config.zone,
        )?);
    }
    let tightest =
        standings.iter().min_by(|one, other| unspent_share(one).total_cmp(&unspent_share(other)));
    let Some(tightest) = tightest else { return Ok(None) };
    let limit = tightest.budget.limit;
    let left = limit.show(unspent(tightest));
    let size = limit.show(limit.size());
    Ok(Some(format!("{left} left of {size} {}", tightest.budget.per.phrase())))
}

fn unspent(standing: &Standing) -> i64 {
    (standing.budget.limit.size() - standing.spent).max(0)
}

fn unspent_share(standing: &Standing) -> f64 {
    unspent(standing) as f64 / standing.budget.limit.size().max(1) as f64
}
