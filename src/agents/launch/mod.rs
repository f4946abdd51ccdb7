//! How each agent is pointed at Bursar for one run. No file of the user's is written.

mod claude;
mod codex;
mod gemini;
mod opencode;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::Agent;

/// What a launch needs from Bursar.
pub struct Stage<'a> {
    /// The base URL for an upstream. A second argument is the URL that the agent would use without us.
    pub route: &'a dyn Fn(&str, Option<String>) -> Result<String>,
    /// The program and arguments of our MCP server, where it would help.
    pub mcp: Option<Vec<String>>,
    /// A folder for files that last as long as the run.
    pub scratch: &'a Path,
}

#[derive(Default)]
pub struct Launch {
    pub arguments: Vec<OsString>,
    pub environment: Vec<(&'static str, String)>,
    /// Ways in which the agent may get round Bursar.
    pub warnings: Vec<String>,
}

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

impl Stage<'_> {
    /// A gateway's URL holds its version already.
    fn url(&self, upstream: &str, version: &str, gateway: Option<String>) -> Result<String> {
        let version = if gateway.is_some() { "" } else { version };
        Ok((self.route)(upstream, gateway)? + version)
    }
}

/// The agents' own settings that would take them past a base URL in the environment, with remedies.
pub fn bypasses(port: u16) -> Vec<String> {
    let ours = format!(":{port}/");
    [claude::bypasses(&ours), codex::bypasses(&ours), gemini::bypasses()].concat()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The folder that a variable names, or else the usual one in the user's home.
fn folder(name: &str, usual: &str) -> PathBuf {
    variable(name)
        .map_or_else(|| std::env::home_dir().unwrap_or_default().join(usual), PathBuf::from)
}

/// An agent's settings, which may have comments. A missing file is an empty one.
fn read_json(path: &Path) -> Result<Value> {
    let text = std::fs::read(path)
        .ok()
        .and_then(crate::text::decode)
        .filter(|text| !text.trim().is_empty());
    let settings = text.map(|text| json5::from_str(&text)).transpose();
    Ok(settings
        .with_context(|| {
            format!("cannot tell whether {} names a gateway; mend that file", path.display())
        })?
        .unwrap_or_default())
}

/// Sets a value deep in some settings, whatever stood in the way.
fn set(settings: &mut Value, path: &[&str], value: Value) {
    *path.iter().fold(settings, |inner, key| {
        if !inner.is_object() {
            *inner = Value::Null;
        }
        &mut inner[*key]
    }) = value;
}
