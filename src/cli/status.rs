//! `bursar status`

use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;

use super::books::Books;
use super::output;
use super::report::footer::marked_cost;
use crate::agents::Project;
use crate::budget;
use crate::home::Home;
use crate::ledger::{Accounts, Filter};
use crate::money::Money;
use crate::time;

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

pub fn run(args: Args, home: &Home) -> Result<()> {
    let books = Books::open(home)?;
    let told: serde_json::Value = match args.stdin {
        true => serde_json::from_reader(std::io::stdin().take(1 << 20)).unwrap_or_default(),
        false => Default::default(),
    };
    let folder = told["cwd"].as_str().map(PathBuf::from).or(std::env::current_dir().ok());
    let here = folder.and_then(|folder| Project::of(&folder, &books.config.settings.projects));
    let (now, session, named) =
        (time::now(), told["session_id"].as_str(), std::env::var("BURSAR_SESSION").ok());
    let of_session = session.map(|session| books.ledger.project_of(session)).transpose()?.flatten();
    let project =
        args.project.or(of_session).or(here.map(|project| project.name)).unwrap_or_default();
    let session = named.as_deref().or(session);

    let today = books.ledger.total(&Filter {
        project: Some(project.clone()),
        session: None,
        since: time::start_of_day(now, &books.config.zone),
    })?;
    let mut parts = vec![format!("{} {} today", output::project(&project), marked_cost(&today))];
    if let Some(session) = session {
        parts.push(format!(
            "session {}",
            marked_cost(
                &books
                    .ledger
                    .total(&Filter { session: Some(session.into()), ..Filter::default() })?
            )
        ));
    }
    if today.saved.net() != Money::ZERO {
        parts.push(format!("saved ~{}", today.saved.net()));
    }
    parts.extend(tightest_budget(&books, &project, session.unwrap_or_default())?);
    output::line(&parts.join(" · "));
    Ok(())
}

/// As "$3.20 left of $5.00 per day".
pub fn tightest_budget(books: &Books, project: &str, session: &str) -> Result<Option<String>> {
    let (all, accounts) =
        (books.ledger.budgets(&super::books::outside(books))?, Accounts::new(project, session));
    let standings = budget::covering(&all, project)
        .map(|budget| books.ledger.standing(budget, &accounts, time::now(), &books.config.zone));
    let unspent =
        |standing: &budget::Standing| (standing.budget.limit.size() - standing.spent).max(0);
    let share = |standing: &budget::Standing| {
        unspent(standing) as f64 / standing.budget.limit.size().max(1) as f64
    };
    let tightest = standings
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .min_by(|one, other| share(one).total_cmp(&share(other)));
    Ok(tightest.map(|standing| {
        let limit = standing.budget.limit;
        format!(
            "{} left of {} {}",
            limit.show(unspent(&standing)),
            limit.show(limit.size()),
            standing.budget.per.phrase()
        )
    }))
}
