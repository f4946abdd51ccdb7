//! `bursar service`

mod definition;
mod manager;
mod supervisor;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use self::definition::{Definition, MARK};
use self::manager::Manager;
use super::reported::Reported;
use super::run::proxy::{health, is_listening, running};
use super::{connect, output};
use crate::agents::{Egress, variable};
use crate::home::{Home, write_private};
use crate::settings::{Config, Overrides};

/// What a service needs of the shell that installs it, besides the company's proxy and CA.
const INHERITED: [&str; 4] = ["PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "BURSAR_LOG"];
const START_WAIT: Duration = Duration::from_secs(10);
const START_POLL: Duration = Duration::from_millis(50);

/// Keep the proxy running all day, under systemd or launchd
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bursar service install && bursar connect claude")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// By default, launchd on macOS and systemd elsewhere
    #[arg(long, global = true)]
    manager: Option<Manager>,
    /// The proxy's port [default: 2877]
    #[arg(long, global = true, value_name = "N", env = "BURSAR_PORT")]
    port: Option<u16>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start it now and at each login, with this shell's HTTP proxy and CA
    Install {
        /// Print the definition, and change nothing
        #[arg(long)]
        print: bool,
    },
    /// Say whether it is installed and running. The exit status is 0 only if it is both
    Status,
    /// Replace the proxy with a new one. Calls under way end in the old one
    Restart,
    /// Stop it, once the calls under way have ended, and delete its definition
    Remove,
    /// What the manager starts
    #[command(hide = true)]
    Run,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let manager = args.manager.unwrap_or_default();
    let port = || {
        let overrides =
            Overrides { port: args.port.or(manager.installed_port()), ..Overrides::default() };
        Config::load(home, &overrides).map(|config| config.settings.port)
    };
    match args.action {
        Action::Install { print } => install(manager, home, args.port, print),
        Action::Status => status(manager, home, port()?),
        Action::Restart => restart(manager, home, port()?),
        Action::Remove => remove(manager, home),
        Action::Run => {
            let config =
                Config::load(home, &Overrides { port: args.port, ..Overrides::default() })?;
            supervisor::run(&lasting_path()?, home, config.settings.port)
        }
    }
}

/// The path that this program was called by, since an upgrade may leave a link and move its target.
fn lasting_path() -> Result<PathBuf> {
    let real = std::env::current_exe()?.canonicalize()?;
    let called = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    // Joined to a folder, an absolute path stays as it is.
    let candidates = std::env::split_paths(&search_path).map(|folder| folder.join(&called));
    let leads_here =
        |path: &PathBuf| path.is_absolute() && path.canonicalize().is_ok_and(|path| path == real);
    Ok(candidates.into_iter().find(leads_here).unwrap_or(real))
}

fn definition(home: &Home, port_flag: Option<u16>) -> Result<Definition> {
    let program = lasting_path()?.display().to_string();
    let mut command = vec![program, "service".into(), "run".into()];
    command.extend(port_flag.map(|port| format!("--port={port}")));
    let mut environment = Egress::of_process().network().clone();
    environment
        .extend(INHERITED.iter().filter_map(|name| Some((name.to_string(), variable(name)?))));
    if variable("BURSAR_HOME").is_some() {
        environment.insert("BURSAR_HOME".into(), home.data.display().to_string());
    }
    Ok(Definition { command, environment, log: home.service_log() })
}

fn install(manager: Manager, home: &Home, port_flag: Option<u16>, only_prints: bool) -> Result<()> {
    let port =
        Config::load(home, &Overrides { port: port_flag, ..Overrides::default() })?.settings.port;
    ensure!(port != 0, "a service needs a port that stays the same; give --port");
    let text = manager.text(&definition(home, port_flag)?);
    if only_prints {
        output::raw(text.as_bytes());
        return Ok(());
    }
    let file = manager.file();
    check_is_ours(&file)?;
    manager.check_is_there()?;
    let earlier = proxy_id(home, port);
    ensure!(
        earlier.is_some() || !is_listening(port),
        "port {port} is taken by another program; stop that, or set another `port` in config.toml"
    );
    let waits_for_port = earlier.is_some() && !manager.is_active();
    crate::home::private_folder(&home.data)?;
    // For its owner alone, since a company proxy's URL may hold a password.
    write_private(&file, text.as_bytes())
        .with_context(|| format!("cannot write {}", file.display()))?;
    output::line(&format!("Wrote {}", file.display()));
    manager.start()?;
    if waits_for_port {
        output::line(&format!(
            "Another Bursar has port {port}. The service takes over when that one ends."
        ));
        return Ok(());
    }
    let base = wait_for_new_proxy(manager, home, port, earlier)?;
    output::line(&format!(
        "Bursar is running at {base}, and starts at each login. Next: bursar connect AGENT"
    ));
    Ok(())
}

fn check_is_ours(file: &Path) -> Result<()> {
    let is_foreign = std::fs::read_to_string(file).is_ok_and(|text| !text.contains(MARK));
    ensure!(!is_foreign, "Bursar did not write {}; move that file away first", file.display());
    Ok(())
}

fn proxy_id(home: &Home, port: u16) -> Option<u64> {
    health(&running(home, port)?).ok()?["pid"].as_u64()
}

/// Returns its base URL.
fn wait_for_new_proxy(
    manager: Manager,
    home: &Home,
    port: u16,
    earlier: Option<u64>,
) -> Result<String> {
    let deadline = Instant::now() + START_WAIT;
    while Instant::now() < deadline {
        let is_new = proxy_id(home, port).is_some_and(|id| Some(id) != earlier);
        if let Some(base) = running(home, port).filter(|_| is_new) {
            return Ok(base);
        }
        std::thread::sleep(START_POLL);
    }
    bail!("no new proxy has come up on port {port}; the cause is in {}", manager.log(home))
}

fn status(manager: Manager, home: &Home, port: u16) -> Result<()> {
    let file = manager.file();
    let is_active = file.exists() && manager.is_active();
    let proxy = running(home, port).and_then(|base| Some((health(&base).ok()?, base)));
    output::line(&match (file.exists(), is_active) {
        (false, _) => "service: not installed; run `bursar service install`".to_owned(),
        (true, false) => format!(
            "service: installed as {}, and stopped; run `bursar service install`",
            file.display()
        ),
        (true, true) => format!("service: running, from {}", file.display()),
    });
    output::line(&match &proxy {
        Some((health, base)) => {
            format!("proxy: version {} at {base}", health["version"].as_str().unwrap_or("?"))
        }
        None if is_listening(port) => format!(
            "proxy: port {port} has another program, or a Bursar with another home, a token or TLS"
        ),
        None => format!("proxy: none answers on port {port}"),
    });
    if file.exists() {
        output::line(&format!("log: {}", manager.log(home)));
    }
    let agents = Vec::from_iter(connect::connected(home).map(|agent| agent.command()));
    output::line(&format!(
        "connected: {}",
        if agents.is_empty() { "no agent".into() } else { agents.join(", ") }
    ));
    if is_active && proxy.is_some() { Ok(()) } else { Err(Reported::FAILURE.into()) }
}

fn restart(manager: Manager, home: &Home, port: u16) -> Result<()> {
    ensure!(manager.is_active(), "the service is not running; run `bursar service install`");
    let earlier = proxy_id(home, port);
    manager.reload()?;
    let base = wait_for_new_proxy(manager, home, port, earlier)?;
    output::line(&format!("A new proxy is running at {base}. Calls under way end in the old one."));
    Ok(())
}

fn remove(manager: Manager, home: &Home) -> Result<()> {
    let file = manager.file();
    if !file.exists() {
        output::line("The service is not installed.");
        return Ok(());
    }
    check_is_ours(&file)?;
    manager.remove()?;
    output::line("The service is removed. Calls under way will still end.");
    for name in connect::connected(home).map(|agent| agent.command()) {
        output::note(&format!(
            "{name} still points at it, and will fail. Run: bursar disconnect {name}"
        ));
    }
    Ok(())
}
