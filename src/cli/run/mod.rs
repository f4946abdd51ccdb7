//! `bursar run`

mod bypasses;
pub mod folder;
mod json_receipt;
pub mod proxy;
mod receipt;
pub mod routes;
mod supervise;
mod this_run;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::process::Command;

use self::folder::RunFolder;
use self::routes::Routes;
use self::this_run::Run;
use super::books::Books;
use super::reported::Reported;
use super::{output, team};
use crate::agents::{self, Invocation, LaunchContext};
use crate::budget::Dollars;
use crate::digest::Digest;
use crate::home::Home;
use crate::planner::{Mode, Tier};
use crate::retrieval;
use crate::settings::{self, ModeScope, Repository};

const RUN_DIGITS: usize = 8;
/// The first that neither `sysexits.h`, nor a shell, nor a known agent gives.
const STOPPED_BY_CAP: u8 = 79;

/// Run an agent, or any command, through Bursar, and print its bill at the end
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bursar run -- claude\n  bursar run --budget 2 --tag nightly --json receipt.json -- codex exec 'fix the tests'\n  bursar run --tier flex -- codex exec -m gpt-6.1-sol 'update the docs'\n  bursar run --mode observe -- python my_agent.py"
)]
pub struct Args {
    /// By default, the name of the repository's folder
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// What Bursar may change in this run [default: the project's mode]
    #[arg(long, env = "BURSAR_MODE")]
    mode: Option<Mode>,
    /// The service tier for this run [default: the project's tier]
    #[arg(long, env = "BURSAR_TIER")]
    tier: Option<Tier>,
    /// A cap in dollars for this run, on top of all other budgets. If it stops a call, the exit status is 79
    #[arg(long, value_name = "USD", allow_negative_numbers = true)]
    budget: Option<Dollars>,
    /// A tag for `bursar report --by tag`; give it again for more
    #[arg(long = "tag", value_name = "TAG", value_parser = parse_tag)]
    tags: Vec<String>,
    /// Write the receipt to this file
    #[arg(long, value_name = "FILE", value_parser = parse_file)]
    json: Option<PathBuf>,
    /// Start the agent even if some of its calls will go past Bursar, and so past a budget
    #[arg(long)]
    allow_bypass: bool,
    /// The proxy's port [default: 2877]
    #[arg(long, value_name = "N", env = "BURSAR_PORT")]
    port: Option<u16>,
    /// claude, codex, gemini, opencode, aider or any other command, with its arguments
    #[arg(value_name = "AGENT", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn parse_tag(text: &str) -> Result<String, String> {
    let tag = text.trim();
    if tag.is_empty() {
        return Err("a tag needs a name, as in --tag refactoring".into());
    }
    Ok(agents::clipped_name(tag))
}

fn parse_file(text: &str) -> Result<PathBuf, &'static str> {
    if text == "-" {
        Err("the standard output is the agent's; give a file")
    } else {
        Ok(text.into())
    }
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    if let Some(file) = &args.json {
        json_receipt::prepare(file)?;
    }
    let opened = team::join_by_variable(home).and_then(|()| Books::open(home));
    let books = opened.inspect_err(|error| {
        if let Some(file) = &args.json {
            drop(json_receipt::write_failure(file, error));
        }
    })?;
    let here = std::env::current_dir()?;
    let project = match &args.project {
        Some(name) => agents::clipped_name(name),
        None => books.project_at(&here).map(|project| project.name).unwrap_or_default(),
    };
    let mut run = Run {
        name: format!("run-{}", &Digest::random().short()[..RUN_DIGITS]),
        project,
        folder: here,
        tags: args.tags.clone(),
        cap: args.budget.map(|Dollars(usd)| usd),
        bypasses: Vec::new(),
        goes_on_in_background: false,
    };

    let outcome = run_agent(&args, home, &books, &mut run);
    let was_stopped = outcome.is_ok() && close(&books, &run);
    let status = match &outcome {
        Ok(_) if was_stopped => STOPPED_BY_CAP,
        Ok(status) => *status,
        Err(error) => error.downcast_ref().map_or(1, |Reported { status }| *status),
    };
    if let Some(file) = &args.json {
        json_receipt::write(file, &books, &run, &outcome, status, was_stopped)?;
    }
    outcome?;
    if status == 0 { Ok(()) } else { Err(Reported { status }.into()) }
}

/// Returns the agent's exit status.
fn run_agent(args: &Args, home: &Home, books: &Books, run: &mut Run) -> Result<u8> {
    let invocation = Invocation::parse(args.command.clone(), run.folder.clone());
    let routing = invocation.routing()?;
    run.bypasses.clone_from(&routing.bypasses);
    let repository = books.repository_at(&run.folder);
    bypasses::announce(books, run, &repository, args.allow_bypass)?;

    let mut folder = RunFolder::new(home, &run.name)?;
    register(home, books, run)?;
    let port = args.port.unwrap_or(books.config.settings.port);
    let base = folder.find_or_start_proxy(home, port, &routing.egress)?;
    let routes = Routes::new(home, &books.config, &base, Some(&run.project), Some(&run.name))
        .in_mode(args.mode)
        .in_tier(args.tier);
    let context = LaunchContext {
        routing: &routing,
        urls: routes.urls(&routing)?,
        mcp: mcp_server(home, &run.folder),
        ceiling_tokens: ceiling(books, run, &repository, args.mode),
        scratch: &folder.path,
    };
    let launch = agents::launch(&invocation, &context)?;
    for warning in &launch.warnings {
        output::note(warning);
    }
    if let Err(error) = receipt::warn_of_budget(books, run, &repository) {
        output::note(&format!("cannot read the budgets: {error:#}"));
    }

    let words = &invocation.surroundings.command;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).args(launch.arguments);
    command.envs(invocation.assignments).envs(launch.environment).env("BURSAR_SESSION", &run.name);
    command.env_remove(team::URL_VARIABLE);
    let status = supervise::run(command)?;
    if books.config.membership.is_some() {
        settle_with_team(books, run, &base);
    }
    if agents::is_used_in_background(&folder.path) {
        folder.hand_on()?;
        run.goes_on_in_background = true;
    }
    Ok(status)
}

/// Tells the proxy and the ledger of the run.
fn register(home: &Home, books: &Books, run: &Run) -> Result<()> {
    // The proxy cannot find the folder of a program that it does not know.
    std::os::unix::fs::symlink(&run.folder, home.folder_of_run(&run.name))?;
    if let Some(cap) = run.cap {
        settings::set_cap_of_run(home, &run.name, cap)?;
    }
    if !run.tags.is_empty() {
        books.ledger.tag_run(&run.name, &run.tags)?;
    }
    Ok(())
}

fn ceiling(books: &Books, run: &Run, repository: &Repository, mode: Option<Mode>) -> Option<u64> {
    let of_repository = repository.mode;
    let scope = ModeScope { of_run: mode, of_repository, project: run.project.clone() };
    let may_compact = books.config.mode_for(&scope) == Mode::Full;
    books.config.settings.compaction.ceiling_tokens.filter(|_| may_compact)
}

/// A job's machine may be gone once the run ends, with all that waits in its outbox.
fn settle_with_team(books: &Books, run: &Run, proxy_url: &str) {
    let settled = receipt::wait_for_booking(books, &run.name)
        .and_then(|()| proxy::settle_with_team(proxy_url));
    if let Err(error) = settled {
        output::note(&format!(
            "{error:#}. What the team lacks is sent by the next run here, or by `bursar team send`"
        ));
    }
}

/// Prints the receipt, and returns whether the cap has stopped a call.
fn close(books: &Books, run: &Run) -> bool {
    if let Err(error) = receipt::print(books, run) {
        output::note(&format!("cannot read the bill: {error:#}"));
    }
    run.was_stopped_by_cap(books).unwrap_or_else(|error| {
        output::note(&format!("cannot tell whether the cap has stopped a call: {error:#}"));
        false
    })
}

/// Its definitions cost tokens on every call, so it is offered only where there is an index.
fn mcp_server(home: &Home, here: &Path) -> Option<Vec<String>> {
    let root = retrieval::root_for(home, here);
    let has_index = retrieval::indexes(home).iter().any(|index| index.serves(&root));
    if !has_index || retrieval::program().is_err() {
        return None;
    }
    let mut command = vec!["env".to_owned()];
    // Agents pass few variables on to their servers.
    if std::env::var_os("BURSAR_HOME").is_some() {
        command.push(format!("BURSAR_HOME={}", home.data.display()));
    }
    command.push(std::env::current_exe().ok()?.display().to_string());
    command.push("mcp".into());
    command.push(format!("--root={}", root.display()));
    Some(command)
}
