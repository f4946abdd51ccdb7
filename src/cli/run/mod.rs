//! `bursar run`

pub mod proxy;
mod receipt;
pub mod routes;
mod supervise;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::process::Command;

use self::routes::Routes;
use super::books::Books;
use super::output;
use super::reported::Reported;
use crate::agents::{self, Agent, LaunchContext};
use crate::digest::Digest;
use crate::home::{Home, private_folder};
use crate::planner::{Mode, Tier};
use crate::retrieval;
use crate::settings::ModeScope;

const RUN_DIGITS: usize = 8;

/// Run an agent, or any command, through Bursar, and print its bill at the end
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bursar run -- claude\n  bursar run --project shop --tag nightly -- codex exec 'fix the tests'\n  bursar run --tier flex -- codex exec -m gpt-6.1-sol 'update the docs'\n  bursar run --mode observe -- python my_agent.py"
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
    /// A tag for `bursar report --by tag`; give it again for more
    #[arg(long = "tag", value_name = "TAG", value_parser = parse_tag)]
    tags: Vec<String>,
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

pub fn run(mut args: Args, home: &Home) -> Result<()> {
    let books = Books::open(home)?;
    let here = std::env::current_dir()?;
    let program = args.command.remove(0);
    let agent = Agent::ALL.into_iter().find(|agent| agent.is_program(&program));
    let project = match &args.project {
        Some(name) => agents::clipped_name(name),
        None => books.project_at(&here).map(|project| project.name).unwrap_or_default(),
    };
    let run = format!("run-{}", &Digest::random().short()[..RUN_DIGITS]);
    if !args.tags.is_empty() {
        books.ledger.tag_run(&run, &args.tags)?;
    }
    let port = args.port.unwrap_or(books.config.settings.port);
    let (base, lease) = proxy::find_or_start(home, port)?;

    let scratch = Scratch::new(home, &run, &here)?;
    let repository = books.repository_at(&here);
    let scope =
        ModeScope { of_run: args.mode, of_repository: repository.mode, project: project.clone() };
    let may_compact = books.config.mode_for(&scope) == Mode::Full;
    let routes =
        Routes::new(home, &base, Some(&project), Some(&run)).in_mode(args.mode).in_tier(args.tier);
    let route = |upstream: &str, gateway: Option<String>| routes.url(upstream, gateway);
    let context = LaunchContext {
        route: &route,
        mcp: mcp_server(home, &here),
        ceiling_tokens: books.config.settings.compaction.ceiling_tokens.filter(|_| may_compact),
        scratch: &scratch.0,
    };
    let launch = agents::launch(agent, args.command, &context)?;
    for warning in &launch.warnings {
        output::note(warning);
    }

    if let Err(error) = receipt::warn_of_budget(&books, &project, &run, &repository) {
        output::note(&format!("cannot read the budgets: {error:#}"));
    }

    let mut command = Command::new(&program);
    command.args(launch.arguments).envs(launch.environment).env("BURSAR_SESSION", &run);
    let status = supervise::run(command)?;

    drop(lease);
    // The run may have changed the repository's budgets.
    let repository = books.repository_at(&here);
    if let Err(error) = receipt::print(&books, &project, &run, &repository) {
        output::note(&format!("cannot read the bill: {error:#}"));
    }
    if status == 0 { Ok(()) } else { Err(Reported { status }.into()) }
}

/// The folder of the run's own files, which goes when the run ends.
struct Scratch(PathBuf);

impl Scratch {
    fn new(home: &Home, run: &str, here: &Path) -> Result<Self> {
        let scratch = Self(home.run(run));
        private_folder(&scratch.0)?;
        // The proxy cannot find the folder of a program that it does not know.
        std::os::unix::fs::symlink(here, home.folder_of_run(run))?;
        Ok(scratch)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        drop(std::fs::remove_dir_all(&self.0));
    }
}

/// Its definitions cost tokens on every call, so it is offered only where there is an index.
fn mcp_server(home: &Home, here: &Path) -> Option<Vec<String>> {
    let root = retrieval::root_for(home, here);
    let has_index = retrieval::indexes(home).iter().any(|index| index.root == root);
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
