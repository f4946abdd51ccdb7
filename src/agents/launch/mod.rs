//! How each agent is pointed at Bursar for one run. No file of the user's is written.

mod claude;
mod codex;
mod gemini;
mod opencode;
mod types;
mod user_settings;

use std::ffi::OsString;

use anyhow::Result;

use types::Launch;
pub use types::Stage;
use user_settings::variable;

use super::agent::Agent;

pub fn launch(agent: Option<Agent>, arguments: Vec<OsString>, stage: &Stage) -> Result<Launch> {
    let mut launch = Launch { arguments, ..Launch::default() };
    match agent {
        Some(Agent::ClaudeCode) => claude::set_up(&mut launch, stage)?,
        Some(Agent::Codex) => codex::set_up(&mut launch, stage)?,
        Some(Agent::Gemini) => gemini::set_up(&mut launch, stage)?,
        Some(Agent::Opencode) => opencode::set_up(&mut launch, stage)?,
        Some(Agent::Aider) | None => set_usual_variables(&mut launch, stage)?,
    }
    // Tools differ in which of the two they read.
    let listed = ["NO_PROXY", "no_proxy"].map(variable);
    let mut hosts: Vec<&str> = Vec::new();
    for host in listed
        .iter()
        .flatten()
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .chain(["127.0.0.1", "localhost"])
    {
        hosts
            .extend((!host.is_empty() && !hosts.contains(&host) && hosts != ["*"]).then_some(host));
    }
    launch.environment.extend(["NO_PROXY", "no_proxy"].map(|name| (name, hosts.join(","))));
    Ok(launch)
}

/// Those that the official SDKs and LiteLLM read.
fn set_usual_variables(launch: &mut Launch, stage: &Stage) -> Result<()> {
    let groups: [(&str, &str, &[&'static str]); 4] = [
        ("anthropic", "", &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"]),
        ("openai", "/v1", &["OPENAI_BASE_URL", "OPENAI_API_BASE"]),
        ("gemini", "", &["GOOGLE_GEMINI_BASE_URL"]),
        ("gemini", "/v1beta", &["GEMINI_API_BASE"]),
    ];
    for (upstream, version, names) in groups {
        for name in names {
            let own = variable(name).or_else(|| names.iter().find_map(|name| variable(name)));
            launch.environment.push((name, stage.url(upstream, version, own)?));
        }
    }
    Ok(())
}

/// The agents' own settings that would take them past a base URL in the environment, with remedies.
pub fn bypasses(port: u16) -> Vec<String> {
    let ours = format!(":{port}/");
    [claude::bypasses(&ours), codex::bypasses(&ours), gemini::bypasses()].concat()
}
