//! `bursar status`

use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::books::Books;
use super::budget::summary;
use super::output;
use super::report::footer::marked_cost;
use super::selection::one_session;
use crate::home::Home;
use crate::ledger::{Accounts, Filter};
use crate::money::Money;
use crate::settings::Repository;
use crate::time;

const MAX_INPUT_BYTES: u64 = 1 << 20;

/// Print one line for a shell prompt or a status line: today's cost, saving, budget and quota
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
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let books = Books::open(home)?;
    let input = if args.stdin { Input::read() } else { Input::default() };
    let folder = input.folder.or(std::env::current_dir().ok());
    let checkout = folder.and_then(|folder| books.project_at(&folder));
    let booked_to = input.session.as_ref().map(|session| books.ledger.project_of(session));
    let of_here = booked_to.transpose()?.flatten().or(checkout.clone().map(|here| here.name));
    let project = args.project.or(of_here.clone()).unwrap_or_default();
    // This folder's budgets are not another project's.
    let checkout = checkout.filter(|_| of_here.as_ref() == Some(&project));
    let run = std::env::var("BURSAR_SESSION").ok();
    let of_run = run.as_ref().map(|run| books.ledger.session_of_run(run)).transpose()?.flatten();
    // After /clear, the agent's new session has had no call yet.
    let is_booked_to_run = of_run.is_some() && of_run == run;
    let session = input.session.filter(|_| !is_booked_to_run).or(of_run).or(run);

    let today = books.ledger.total(&Filter {
        project: Some(project.clone()),
        since: time::start_of_day(time::now(), &books.config.zone),
        ..Filter::default()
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
    let repository = checkout.map(|checkout| Repository::load(&checkout.root)).unwrap_or_default();
    if let Some(mistake) = &repository.mistake {
        parts.push(format!("mend {mistake}"));
    }
    let session = match session {
        Some(session) => session,
        None => {
            one_session(&books, "", Some(&project))?.map(|latest| latest.name).unwrap_or_default()
        }
    };
    let accounts = Accounts::new(&project, &session);
    parts.extend(books.tightest_budget(&accounts, &repository)?.as_ref().map(summary::budget));
    parts.extend(summary::quotas(&books)?);
    output::line(&parts.join(" · "));
    Ok(())
}
