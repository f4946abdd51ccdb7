//! What goes into reading an agent's settings, and what comes out.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use super::egress::{Egress, NO_PROXY, unproxied_hosts};
use super::variables::Variables;

pub const FOUNDRY_URL: &str = "ANTHROPIC_FOUNDRY_BASE_URL";
pub const FOUNDRY_RESOURCE: &str = "ANTHROPIC_FOUNDRY_RESOURCE";

/// How an agent is started.
#[derive(Clone)]
pub struct Surroundings {
    /// `None` to leave all projects' settings out.
    pub folder: Option<PathBuf>,
    /// The program, and any words of a launcher up to the agent's name.
    pub command: Vec<OsString>,
    /// The agent's arguments before any `--`.
    pub options: Vec<String>,
    pub environment: Variables,
}

impl Surroundings {
    /// For an agent that is started in that folder with no arguments.
    pub fn plain(program: &str, folder: Option<PathBuf>) -> Self {
        let environment = Variables::of_process();
        Self { folder, command: vec![program.into()], options: Vec::new(), environment }
    }

    /// The folder that a variable names, or else the usual one in the user's home.
    pub fn folder_named(&self, variable: &str, usual: &str) -> PathBuf {
        match self.environment.get(variable) {
            Some(folder) => PathBuf::from(folder),
            None => user_home().join(usual),
        }
    }

    pub fn checkout(&self) -> Option<&Path> {
        self.folder.as_deref()?.ancestors().find(|folder| folder.join(".git").exists())
    }

    /// Runs the agent, for what only it knows. Returns its standard output and standard error.
    pub fn ask(&self, arguments: &[&str]) -> Option<(String, String)> {
        let (program, launcher_words) = self.command.split_first()?;
        let mut command = Command::new(program);
        command.args(launcher_words).args(arguments).stdin(Stdio::null());
        command.envs(self.environment.iter());
        command.current_dir(self.folder.clone().unwrap_or_else(user_home));
        let output = command.output().ok().filter(|output| output.status.success())?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Some((text(&output.stdout), text(&output.stderr)))
    }
}

pub fn user_home() -> PathBuf {
    std::env::home_dir().unwrap_or_default()
}

#[derive(Default)]
pub struct Routing {
    pub base_urls: Vec<BaseUrl>,
    /// The calls that cannot be led through Bursar, each in words and with any remedy.
    pub bypasses: Vec<String>,
    /// The variables in effect once the agent has read its files, and its settings from all of them.
    pub variables: Variables,
    pub settings: Value,
    pub egress: Egress,
    /// It uses a subscription, for which Bursar asks for no summary.
    pub is_on_login: bool,
}

impl Routing {
    pub fn add(&mut self, setting: &str, target: Target) {
        self.base_urls.push(BaseUrl { setting: setting.to_owned(), target });
    }

    /// Adds a variable that leads to `usual` unless the user has set it.
    pub fn add_variable(&mut self, name: &str, usual: Target) {
        let target = self.gateway_in(name).unwrap_or(usual);
        self.add(name, target);
    }

    /// Those that give the agent these base URLs.
    pub fn variables_for(&self, urls: &[(String, String)]) -> Vec<(String, String)> {
        let mut variables = urls.to_vec();
        // The SDKs refuse the two together.
        let has_resource = self.variables.get(FOUNDRY_RESOURCE).is_some();
        if has_resource && urls.iter().any(|(name, _)| name == FOUNDRY_URL) {
            variables.push((FOUNDRY_RESOURCE.to_owned(), String::new()));
        }
        variables
    }

    /// They keep the agent's calls to Bursar away from the company's proxy.
    pub fn variables_for_loopback(&self) -> [(String, String); 2] {
        NO_PROXY.map(|name| (name.to_owned(), unproxied_hosts(&self.variables)))
    }

    pub fn gateway_in(&self, variable: &str) -> Option<Target> {
        let url = self.variables.get(variable)?;
        Some(Target::gateway(url, self.variables.origin(variable)))
    }
}

pub struct BaseUrl {
    /// The variable that holds it, or the id of its provider in Codex and opencode.
    pub setting: String,
    pub target: Target,
}

#[derive(Clone)]
pub enum Target {
    /// One of Bursar's upstreams, and what the agent's usual URL has after the host.
    Upstream { name: &'static str, path: &'static str, aws_region: Option<String> },
    /// `origin` says where the user has named it.
    Gateway { url: String, origin: String },
}

impl Target {
    pub const fn upstream(name: &'static str, path: &'static str) -> Self {
        Self::Upstream { name, path, aws_region: None }
    }

    pub fn gateway(url: &str, origin: &str) -> Self {
        Self::Gateway { url: url.trim().to_owned(), origin: origin.to_owned() }
    }
}
