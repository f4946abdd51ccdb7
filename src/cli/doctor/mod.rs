//! `bursar doctor`

mod routes;

use anyhow::{Result, bail, ensure};

use super::output;
use super::reported::Reported;
use super::run::proxy::{demands_token, health, running};
use super::team::Team;
use crate::agents::{Egress, Project};
use crate::home::Home;
use crate::ledger::Ledger;
use crate::proxy::Client;
use crate::settings::{Config, Membership, ModeScope, Overrides, Repository};
use crate::text::counted;
use crate::{retrieval, time};

const STALE_PRICES_DAYS: i64 = 60;

/// Check the set-up, and say how to mend what is wrong. It calls no provider
#[derive(clap::Args)]
pub struct Args {
    /// The proxy's port [default: 2877]
    #[arg(long, value_name = "N", env = "BURSAR_PORT")]
    port: Option<u16>,
}

struct Check {
    name: &'static str,
    /// What was found, or the problem with its remedy.
    outcome: Result<String>,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let config = Config::load(home, &Overrides { port: args.port, ..Overrides::default() });
    let mut checks = vec![
        Check { name: "settings", outcome: settings(&config) },
        Check { name: "ledger", outcome: ledger(home) },
    ];
    if let Ok(config) = &config {
        checks.extend([
            Check { name: "project", outcome: project(home, config) },
            Check { name: "port", outcome: port(home, config) },
            Check { name: "prices", outcome: prices(config) },
            Check { name: "certificates", outcome: certificates(config) },
            Check { name: "index", outcome: index(home, config) },
        ]);
        let of_team = |membership: &Membership| Check { name: "team", outcome: team(membership) };
        checks.extend(config.membership.as_deref().map(of_team));
    }
    let found = config.as_ref().map(|config| routes::check(home, config)).unwrap_or_default();
    let dead_ends = found.dead_ends.iter().map(|problem| Err(anyhow::anyhow!("{problem}")));
    checks.extend(dead_ends.map(|outcome| Check { name: "agents", outcome }));

    for Check { name, outcome } in &checks {
        match outcome {
            Ok(found) => output::line(&format!("ok       {name}: {found}")),
            Err(error) => output::line(&format!("PROBLEM  {name}: {error:#}")),
        }
    }
    for note in &found.notes {
        output::line(&format!("note     agents: {note}"));
    }
    if config.is_ok() && found.notes.is_empty() && found.dead_ends.is_empty() {
        output::line("ok       agents: no setting of theirs was found that would go past Bursar");
    }
    let has_problem = checks.iter().any(|check| check.outcome.is_err());
    if has_problem { Err(Reported::FAILURE.into()) } else { Ok(()) }
}

fn settings(config: &Result<Config>) -> Result<String> {
    let config = config.as_ref().map_err(|error| anyhow::anyhow!("{error:#}"))?;
    if let Some(folder) = config.settings.projects.keys().find(|folder| folder.is_relative()) {
        bail!("{folder:?} under [projects] matches no folder; start it with / or ~/");
    }
    Ok("valid".into())
}

/// The current folder's project, its `.bursar.toml`, and the mode that its calls get.
fn project(home: &Home, config: &Config) -> Result<String> {
    let here = std::env::current_dir()?;
    let Some(project) = Project::of(&here, &config.settings.projects) else {
        return Ok("none in this folder".into());
    };
    let repository = Repository::load(&project.root);
    if let Some(complaint) = repository.complaint() {
        bail!("{complaint}");
    }
    let scope = ModeScope { of_run: None, of_repository: repository.mode, project: project.name };
    // A proxy that is up may have been started in a mode of its own.
    let health = running(home, config.settings.port).and_then(|base| health(&base).ok());
    let mode =
        health.and_then(|mut health| serde_json::from_value(health["mode_flag"].take()).ok());
    let mode = Config::load(home, &Overrides { mode, ..Overrides::default() })?.mode_for(&scope);
    Ok(format!("{}, in {mode} mode unless a run has its own", output::project(&scope.project)))
}

fn ledger(home: &Home) -> Result<String> {
    let ledger = Ledger::open(home)?;
    ledger.check()?;
    let total = ledger.total(&Default::default())?;
    ensure!(
        total.unpriced == 0,
        "{} without a price; run `bursar prices update`, or set prices and run `bursar prices reprice`",
        counted(total.unpriced, "call")
    );
    Ok(format!("sound and writable, with {}", counted(total.requests, "call")))
}

fn team(membership: &Membership) -> Result<String> {
    let team = Team::at(&membership.url)?;
    Ok(format!("{} at {}", team.about.member, membership.url.place()))
}

fn port(home: &Home, config: &Config) -> Result<String> {
    let port = config.settings.port;
    if let Some(base) = running(home, port) {
        return Ok(format!("Bursar is running at {base}"));
    }
    if demands_token(port) {
        return Ok(format!(
            "{port} has a Bursar that demands a token; `bursar run` starts its own"
        ));
    }
    let is_free = std::net::TcpListener::bind(("127.0.0.1", port)).is_ok();
    ensure!(
        is_free,
        "{port} is taken by another program, or by a Bursar with another home or with TLS; set another `port` in config.toml"
    );
    Ok(format!("{port} is free; `bursar run` or `bursar serve` starts the proxy"))
}

fn prices(config: &Config) -> Result<String> {
    let date = &config.prices.date;
    let dated = time::start_of_date(date.parse()?, &config.zone).unwrap_or_default();
    let days = (time::now() - dated) / time::DAY;
    ensure!(days <= STALE_PRICES_DAYS, "they are {days} days old; run `bursar prices update`");
    Ok(format!("{}, as of {date}", counted(config.prices.models().count() as u64, "model")))
}

fn certificates(config: &Config) -> Result<String> {
    let network = &config.settings.network;
    Egress::of_process().check()?;
    let system = rustls_native_certs::load_native_certs().certs.len();
    Client::new(network)?;
    ensure!(
        system > 0 || network.ca_file.is_some(),
        "the system has none; install its ca-certificates package, or set network.ca_file"
    );
    let own = if network.ca_file.is_some() { ", and those in network.ca_file" } else { "" };
    Ok(format!("{system} from the system{own}"))
}

fn index(home: &Home, config: &Config) -> Result<String> {
    let mut all = retrieval::indexes(home);
    all.retain(|index| !index.is_copy);
    if all.is_empty() {
        return Ok("none; `bursar index` makes one for the current repository".into());
    }
    retrieval::program()?;
    for index in &all {
        let root = index.root.display();
        ensure!(index.root.is_dir(), "{root} is gone; run `bursar index --remove {root}`");
        ensure!(
            index.model.is_some() || config.settings.retrieval.model == "none",
            "{root} has no vectors; run `bursar index {root}` with a network"
        );
    }
    Ok(counted(all.len() as u64, "project"))
}
