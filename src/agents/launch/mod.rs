//! How each agent is pointed at Bursar for one run. No file of the user's is written.

mod claude;
mod codex;
mod gemini;
mod opencode;
mod sdk;
mod types;
mod user_settings;

use std::ffi::OsString;

use anyhow::Result;

pub use claude::LEAST_CEILING;
use types::Launch;
pub use types::LaunchContext;
pub use user_settings::variable;

use super::agent::Agent;

/// Tools differ in which of the two they read.
const NO_PROXY: [&str; 2] = ["NO_PROXY", "no_proxy"];

pub fn launch(
    agent: Option<Agent>,
    arguments: Vec<OsString>,
    context: &LaunchContext,
) -> Result<Launch> {
    let mut launch = Launch { arguments, ..Launch::default() };
    match agent {
        Some(Agent::ClaudeCode) => claude::set_up(&mut launch, context)?,
        Some(Agent::Codex) => codex::set_up(&mut launch, context)?,
        Some(Agent::Gemini) => gemini::set_up(&mut launch, context)?,
        Some(Agent::Opencode) => opencode::set_up(&mut launch, context)?,
        Some(Agent::Aider) | None => sdk::set_up(&mut launch, context)?,
    }
    let hosts = unproxied_hosts();
    for name in NO_PROXY {
        launch.environment.push((name, hosts.clone()));
    }
    Ok(launch)
}

/// The user's own list, with this machine added. A lone `*` covers every host already.
fn unproxied_hosts() -> String {
    let lists = NO_PROXY.map(variable);
    let listed = lists.iter().flatten().flat_map(|list| list.split(',')).map(str::trim);
    let mut hosts = Vec::new();
    for host in listed.chain(["127.0.0.1", "localhost"]) {
        if hosts == ["*"] {
            break;
        }
        if !host.is_empty() && !hosts.contains(&host) {
            hosts.push(host);
        }
    }
    hosts.join(",")
}

/// The agents' own settings that would take them past a base URL in the environment, with remedies.
pub fn bypasses(port: u16) -> Vec<String> {
    let ours = format!(":{port}/");
    let mut bypasses = claude::bypasses(&ours);
    bypasses.extend(codex::bypass(&ours));
    bypasses.extend(gemini::bypass());
    bypasses
}
