//! Where each agent's calls would go, if it were started here without `bursar run`.

use std::collections::BTreeSet;
use std::net::TcpStream;

use crate::agents::{self, Agent, ENVIRONMENT, Surroundings, Target};
use crate::home::Home;
use crate::proxy::Route;
use crate::settings::{Address, Config, names_loopback};

/// Several agents may read one variable, which is then named once.
#[derive(Default)]
pub struct Findings {
    /// Settings that lead to a Bursar that is not running.
    pub dead_ends: BTreeSet<String>,
    pub notes: BTreeSet<String>,
}

pub fn check(home: &Home, config: &Config) -> Findings {
    let mut findings = Findings::default();
    for agent in Agent::ALL {
        let surroundings = Surroundings::plain(agent.command(), std::env::current_dir().ok());
        let routing = match agents::routing_of(Some(agent), &surroundings) {
            Ok(routing) => routing,
            Err(error) => {
                findings
                    .notes
                    .insert(format!("`bursar run -- {}` would stop: {error:#}", agent.command()));
                continue;
            }
        };
        findings.notes.extend(routing.bypasses);
        for base_url in routing.base_urls {
            if let Target::Gateway { url, origin } = &base_url.target
                && let Ok(address) = Address::try_from(url.clone())
            {
                Named { agent, setting: &base_url.setting, address, origin }.check(
                    home,
                    config,
                    &mut findings,
                );
            }
        }
    }
    findings
}

/// A base URL that the user has set.
struct Named<'a> {
    agent: Agent,
    setting: &'a str,
    address: Address,
    origin: &'a str,
}

impl Named<'_> {
    fn check(&self, home: &Home, config: &Config, findings: &mut Findings) {
        let Self { agent, setting, address, origin } = self;
        let name = agent.command();
        let place = address.authority();
        let is_local = names_loopback(address.host()) && address.0.port().is_some();
        let is_dead = is_local && TcpStream::connect(place).is_err();
        let is_bursar =
            is_local && config.upstreams.contains_key(&Route::parse(address.0.path()).upstream);
        let is_in_file = *origin != ENVIRONMENT;
        let who = if is_in_file { name } else { "agents" };
        let dead_end = format!("{origin} points {who} at {place}, where nothing listens");
        if is_bursar && is_dead {
            let is_connected = is_in_file && home.connection(agent.name()).exists();
            let way_out = if is_connected {
                format!("run `bursar disconnect {name}`")
            } else {
                "remove that URL".into()
            };
            findings
                .dead_ends
                .insert(format!("{dead_end}; run `bursar service install`, or {way_out}"));
        } else if is_dead {
            findings.notes.insert(dead_end);
        } else if is_in_file && !is_bursar {
            let what = match agent {
                Agent::ClaudeCode | Agent::Aider => {
                    format!("sets {setting}, which beats the environment")
                }
                _ => format!("names a gateway for {setting}"),
            };
            findings.notes.insert(format!(
                "{origin} {what}. `bursar run -- {name}` goes through Bursar to that gateway."
            ));
        }
    }
}
