//! `bursar doctor`

use anyhow::{Result, bail, ensure};

use super::output;
use super::reported::Reported;
use super::run::proxy::running;
use crate::home::Home;
use crate::ledger::Ledger;
use crate::proxy::Client;
use crate::settings::{Config, Overrides};
use crate::text::counted;
use crate::{agents, retrieval, time};

const STALE_PRICES_DAYS: i64 = 60;

/// Check the set-up, and say how to mend what is wrong. Nothing leaves this machine
#[derive(clap::Args)]
pub struct Args {
    /// The proxy's port [default: 2877]
    #[arg(long, value_name = "N", env = "BURSAR_PORT")]
    port: Option<u16>,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let config = Config::load(home, &Overrides { port: args.port, ..Overrides::default() });
    let settings = config.as_ref().map(|config| format!("valid, in {} mode", config.settings.mode));
    let mut checks = vec![
        ("settings", settings.map_err(|error| anyhow::anyhow!("{error:#}"))),
        ("ledger", ledger(home)),
    ];
    if let Ok(config) = &config {
        checks.extend([
            ("port", port(home, config)),
            ("prices", prices(config)),
            ("certificates", certificates(config)),
            ("index", index(home, config)),
        ]);
    }
    let (bypasses, failed) = (
        agents::bypasses(config.map_or(0, |config| config.settings.port)),
        checks.iter().any(|(_, outcome)| outcome.is_err()),
    );
    for (name, outcome) in checks {
        output::line(&outcome.map_or_else(
            |error| format!("PROBLEM  {name}: {error:#}"),
            |found| format!("ok       {name}: {found}"),
        ));
    }
    bypasses.iter().for_each(|bypass| output::line(&format!("note     agents: {bypass}")));
    if bypasses.is_empty() {
        output::line("ok       agents: no setting of theirs was found that would go past Bursar");
    }
    if failed { Err(Reported(1).into()) } else { Ok(()) }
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

fn port(home: &Home, config: &Config) -> Result<String> {
    let port = config.settings.port;
    match running(home, port) {
        Some(base) => Ok(format!("Bursar is running at {base}")),
        None if std::net::TcpListener::bind(("127.0.0.1", port)).is_ok() => {
            Ok(format!("{port} is free; `bursar run` or `bursar serve` starts the proxy"))
        }
        None => bail!(
            "{port} is taken by another program, or by a Bursar with another home; set another `port` in config.toml"
        ),
    }
}

fn prices(config: &Config) -> Result<String> {
    let date = &config.prices.date;
    let days = (time::now() - time::start_of_date(date.parse()?, &config.zone).unwrap_or_default())
        / time::DAY;
    ensure!(days <= STALE_PRICES_DAYS, "they are {days} days old; run `bursar prices update`");
    Ok(format!("{}, as of {date}", counted(config.prices.models().count() as u64, "model")))
}

fn certificates(config: &Config) -> Result<String> {
    let (network, system) =
        (&config.settings.network, rustls_native_certs::load_native_certs().certs.len());
    Client::new(network)?;
    ensure!(
        system > 0 || network.ca_file.is_some(),
        "the system has none; install its ca-certificates package, or set network.ca_file"
    );
    Ok(format!(
        "{system} from the system{}",
        if network.ca_file.is_some() { ", and those in network.ca_file" } else { "" }
    ))
}

fn index(home: &Home, config: &Config) -> Result<String> {
    let all = retrieval::indexed(home);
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
