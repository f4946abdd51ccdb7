//! `bursar connect` and `bursar disconnect`

use anyhow::{Context, Result, bail, ensure};

use super::output;
use super::run::proxy::{is_listening, local_url, running, set_up_of};
use super::run::routes::Routes;
use crate::agents::connect::{self, Connection, FileChange};
use crate::agents::{self, Agent, Routing, Surroundings, Target};
use crate::home::Home;
use crate::settings::{Config, Overrides};

/// Point an agent's own settings at Bursar, for editors and for every shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bursar service install && bursar connect claude")]
pub struct Args {
    /// claude, codex, gemini, opencode or aider
    #[arg(value_parser = parse_agent)]
    agent: Agent,
    /// Make the change without asking
    #[arg(long, short)]
    yes: bool,
    /// The proxy's port [default: 2877]
    #[arg(long, value_name = "N", env = "BURSAR_PORT")]
    port: Option<u16>,
}

/// Restore the settings that `bursar connect` changed
#[derive(clap::Args)]
pub struct DisconnectArgs {
    /// claude, codex, gemini, opencode or aider
    #[arg(value_parser = parse_agent)]
    agent: Agent,
    /// Has no effect, as this command does not ask
    #[arg(long, short, hide = true)]
    yes: bool,
}

fn parse_agent(text: &str) -> Result<Agent, &'static str> {
    let name = text.trim().to_lowercase();
    let agent = Agent::named(&name).or(Agent::started_by(&name));
    agent.ok_or(
        "give claude, codex, gemini, opencode or aider; `bursar env` has the variables for others",
    )
}

pub fn connected(home: &Home) -> impl Iterator<Item = Agent> {
    Agent::ALL.into_iter().filter(|agent| home.connection(agent.name()).exists())
}

pub fn connect(Args { agent, yes, port }: Args, home: &Home) -> Result<()> {
    let name = agent.command();
    let config = Config::load(home, &Overrides::default())?;
    let port = port.unwrap_or(config.settings.port);
    ensure!(port != 0, "a connection needs a port that stays the same; give --port");
    let base = local_url(port);
    let surroundings = Surroundings::plain(name, None);
    let routing = agents::routing_of(Some(agent), &surroundings)?;
    for bypass in &routing.bypasses {
        output::note(bypass);
    }
    ensure!(!routing.base_urls.is_empty(), "{name} cannot be connected, so nothing was changed");
    let record = home.connection(agent.name());
    if Connection::load(&record)?.is_some() {
        ensure!(
            outside(&routing, &base).next().is_none(),
            "{name} is connected, and does not point at {base}; run `bursar disconnect {name}` first"
        );
        output::line(&format!("{name} is connected already."));
        return Ok(());
    }

    let urls = Routes::new(home, &config, &base, None, None).urls(&routing)?;
    let (connection, changes) = connect::plan(agent, &surroundings, &routing, &urls)?;
    connection.described().iter().for_each(|line| output::line(line));
    output::paragraph(connect::reminder(agent));
    check_proxy(home, port, &routing, name)?;
    if !yes && !output::is_confirmed()? {
        bail!("nothing was changed; answer y, or add --yes");
    }
    // The record comes first, so that a change that fails halfway can be taken back.
    connection.store(&record)?;
    let written = changes.iter().try_for_each(FileChange::write);
    written.with_context(|| {
        format!("{name} is not connected; run `bursar disconnect {name}` before you try again")
    })?;
    output::line(&format!(
        "Connected. Restart {name}; `bursar disconnect {name}` takes this back."
    ));

    for (setting, origin) in outside(&agents::routing_of(Some(agent), &surroundings)?, &base) {
        output::note(&format!(
            "{origin} overrides the URL for {setting}, so those calls still go past Bursar."
        ));
    }
    Ok(())
}

/// The settings that do not lead to the proxy, each with where it comes from.
fn outside<'a>(routing: &'a Routing, base: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    routing.base_urls.iter().filter_map(move |base_url| match &base_url.target {
        Target::Gateway { url, .. } if url.starts_with(&format!("{base}/")) => None,
        Target::Gateway { origin, .. } => Some((base_url.setting.as_str(), origin.as_str())),
        Target::Upstream { .. } => Some((base_url.setting.as_str(), "something")),
    })
}

fn check_proxy(home: &Home, port: u16, routing: &Routing, name: &str) -> Result<()> {
    let variables = Vec::from_iter(routing.egress.network().keys().map(String::as_str)).join(", ");
    let with_variables = if variables.is_empty() {
        variables
    } else {
        format!(", with {variables} set as {name} has them")
    };
    let Some(base) = running(home, port) else {
        ensure!(
            !is_listening(port),
            "port {port} has another program, or a Bursar with another home, a token or TLS; give --port, and the same to `bursar service install`"
        );
        output::line(&format!(
            "No proxy is running, and {name} will not work without one. Run `bursar service install`{with_variables}."
        ));
        return Ok(());
    };
    let is_alike =
        set_up_of(home, &base).is_some_and(|set_up| routing.egress.has_network_of(&set_up.egress));
    ensure!(
        is_alike || !routing.egress.has_proxy(),
        "{name} uses a company proxy that the running Bursar does not. Run `bursar service install`{with_variables}"
    );
    if routing.egress.has_proxy() {
        output::line("Wherever the company's proxy is named, NO_PROXY must have 127.0.0.1.");
    }
    Ok(())
}

pub fn disconnect(DisconnectArgs { agent, yes: _ }: DisconnectArgs, home: &Home) -> Result<()> {
    let name = agent.command();
    let record = home.connection(agent.name());
    let Some(connection) = Connection::load(&record)? else {
        output::line(&format!(
            "{name} was not connected from this home, so nothing was changed. `bursar doctor` shows where it points."
        ));
        return Ok(());
    };
    for change in connection.undo()? {
        change.write()?;
        let action = if change.after.is_some() { "Restored" } else { "Removed" };
        output::line(&format!("{action} {}", change.path.display()));
    }
    connection.remove_folders();
    std::fs::remove_file(record)?;
    output::paragraph(&format!("Disconnected. Restart {name}."));
    Ok(())
}
