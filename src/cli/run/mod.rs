//! `bursar run`

pub mod proxy;
mod receipt;

use std::ffi::OsString;
use std::io::{ErrorKind, IsTerminal};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use anyhow::Result;
use rustix::process::{Pid, Signal, kill_process};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

use super::books::Books;
use super::output;
use super::reported::Reported;
use crate::agents::{self, Agent, Project, Stage};
use crate::digest::Digest;
use crate::home::Home;
use crate::retrieval;

/// Run an agent, or any command, through Bursar, and print its bill at the end
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bursar run -- claude\n  bursar run --project shop -- codex exec 'fix the tests'\n  bursar run -- python my_agent.py"
)]
pub struct Args {
    /// By default, the name of the repository's folder
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// The proxy's port [default: 2877]
    #[arg(long, value_name = "N", env = "BURSAR_PORT")]
    port: Option<u16>,
    /// claude, codex, gemini, opencode, aider or any other command, with its arguments
    #[arg(value_name = "AGENT", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(mut args: Args, home: &Home) -> Result<()> {
    let (books, here, program) =
        (Books::open(home)?, std::env::current_dir()?, args.command.remove(0));
    let agent = Agent::ALL
        .into_iter()
        .find(|agent| Path::new(&program).file_stem().is_some_and(|name| name == agent.command()));
    let project = args
        .project
        .as_deref()
        .map(agents::name)
        .or(Project::of(&here, &books.config.settings.projects).map(|project| project.name))
        .unwrap_or_default();
    let session = format!("run-{}", &Digest::random().short()[..8]);
    let (base, lease) =
        proxy::find_or_start(home, args.port.unwrap_or(books.config.settings.port))?;

    crate::home::private_folder(&home.runs())?;
    let (prefix, scratch) =
        (proxy::prefix(&base, Some(&project), Some(&session)), tempfile::tempdir_in(home.runs())?);
    let route = |upstream: &str, gateway: Option<String>| {
        proxy::route(home, &base, &prefix, upstream, gateway)
    };
    let launch = agents::launch(
        agent,
        args.command,
        &Stage { route: &route, mcp: mcp_server(home, &here), scratch: scratch.path() },
    )?;
    launch.warnings.iter().for_each(|warning| output::note(warning));
    let mut command = Command::new(&program);
    command.args(launch.arguments).envs(launch.environment).env("BURSAR_SESSION", &session);
    let status = match tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(supervise(command))
    {
        Ok(status) => status,
        Err(error) => {
            output::note(&format!(
                "cannot run {}: {error}. Check that it is installed and on the PATH.",
                program.display()
            ));
            return Err(
                Reported(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }).into()
            );
        }
    };

    drop(lease);
    drop(
        receipt::print(&books, &project, &session)
            .inspect_err(|error| output::note(&format!("cannot read the bill: {error:#}"))),
    );
    if status == 0 { Ok(()) } else { Err(Reported(status).into()) }
}

/// Its definitions cost tokens on every call, so it is offered only where there is an index.
fn mcp_server(home: &Home, here: &Path) -> Option<Vec<String>> {
    let root = retrieval::root_for(home, here);
    retrieval::indexed(home).iter().find(|index| index.root == root)?;
    retrieval::program().ok()?;
    // Agents pass few variables on to their servers.
    let own_home =
        std::env::var_os("BURSAR_HOME").map(|_| format!("BURSAR_HOME={}", home.data.display()));
    let command = [
        std::env::current_exe().ok()?.display().to_string(),
        "mcp".into(),
        format!("--root={}", root.display()),
    ];
    Some(["env".to_owned()].into_iter().chain(own_home).chain(command).collect())
}

/// Passes signals on, and returns the exit status as a shell would give it.
async fn supervise(mut command: Command) -> std::io::Result<u8> {
    let [interrupt, quit, terminate, hang_up] = [
        SignalKind::interrupt(),
        SignalKind::quit(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ]
    .map(signal);
    let (mut interrupt, mut quit, mut terminate, mut hang_up) =
        (interrupt?, quit?, terminate?, hang_up?);
    let mut child = command.spawn()?;
    let pid = child.id().and_then(|pid| Pid::from_raw(pid as i32));
    // A terminal sends its keys' signals to the child itself, and twice may mean "quit".
    let has_terminal = std::io::stdin().is_terminal() || std::io::stderr().is_terminal();
    loop {
        let passed_on = tokio::select! {
            status = child.wait() => return status.map(|status| status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8),
            _ = interrupt.recv() => (!has_terminal).then_some(Signal::INT),
            _ = quit.recv() => (!has_terminal).then_some(Signal::QUIT),
            _ = terminate.recv() => Some(Signal::TERM),
            _ = hang_up.recv() => Some(Signal::HUP),
        };
        pid.zip(passed_on).map(|(pid, signal)| kill_process(pid, signal));
    }
}
