//! Which agent a command line starts, directly or through a launcher such as `npx`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::claude;
use crate::agents::agent::Agent;
use crate::agents::routing;
use crate::agents::routing::types::{Routing, Surroundings};
use crate::agents::routing::variables::Variables;

/// Programs that hand the words after an agent's name on to it.
const LAUNCHERS: [&str; 12] = [
    "npx", "bunx", "pnpx", "uvx", "node", "python", "python3", "env", "timeout", "nice", "nohup",
    "time",
];
const SHELLS: [&str; 4] = ["sh", "bash", "zsh", "dash"];

pub struct Invocation {
    pub agent: Option<Agent>,
    pub surroundings: Surroundings,
    /// The agent's own.
    pub arguments: Vec<OsString>,
    /// What `env` was to set. It is set beforehand instead, so that it cannot undo our variables.
    pub assignments: Vec<(String, String)>,
}

impl Invocation {
    /// `words` has at least the program.
    pub fn parse(mut words: Vec<OsString>, folder: PathBuf) -> Self {
        let assignments = take_assignments(&mut words);
        let mut environment = Variables::of_process();
        for (name, value) in &assignments {
            environment.export(name, value);
        }
        let found = find_agent(&words);
        let arguments = words.split_off(found.map_or(0, |(index, _)| index) + 1);
        let texts = arguments.iter().map(|word| word.to_string_lossy().into_owned());
        let options = texts.take_while(|word| word != "--").collect();
        let surroundings =
            Surroundings { folder: Some(folder), command: words, options, environment };
        Self { agent: found.map(|(_, agent)| agent), surroundings, arguments, assignments }
    }

    pub fn routing(&self) -> Result<Routing> {
        let mut routing = routing::read(self.agent, &self.surroundings)?;
        routing.egress.check()?;
        if self.agent == Some(Agent::ClaudeCode) {
            routing.bypasses.extend(claude::bypass_by_command(&self.surroundings));
        }
        for agent in self.agents_within() {
            routing.bypasses.extend(self.check_reached_by_variables(agent)?);
        }
        Ok(routing)
    }

    /// Those that another program starts, as in `op run -- codex` or `bash -c 'make && codex'`.
    fn agents_within(&self) -> Vec<Agent> {
        if self.agent.is_some() {
            return Vec::new();
        }
        if !is_one_of(&self.surroundings.command[0], &SHELLS) {
            let words = Vec::from_iter(self.arguments.iter().map(|word| word.to_string_lossy()));
            let is_flags_value = |index: usize| {
                index > 0 && words[index - 1].starts_with("--") && words[index - 1] != "--"
            };
            let programs = (0..words.len()).filter(|&index| !is_flags_value(index));
            return programs.filter_map(|index| Agent::started_by(&words[index])).collect();
        }
        let commands =
            self.surroundings.options.iter().flat_map(|text| text.split([';', '&', '|', '\n']));
        let programs = commands.filter_map(|command| {
            command.split_whitespace().find(|word| !word.contains('=') && *word != "exec")
        });
        programs.filter_map(Agent::started_by).collect()
    }

    /// Variables are all that reaches such an agent. Returns the ways in which it goes past Bursar.
    fn check_reached_by_variables(&self, agent: Agent) -> Result<Vec<String>> {
        let name = agent.command();
        let remedy = format!("Start it directly, as in `bursar run -- {name}`");
        let Routing { base_urls, mut bypasses, variables, .. } = routing::read(
            Some(agent),
            &Surroundings { options: Vec::new(), ..self.surroundings.clone() },
        )?;
        let has_own_url = base_urls.iter().any(|url| variables.is_from_settings(&url.setting));
        ensure!(
            !has_own_url || agent != Agent::Gemini,
            "Bursar's variables would take the place of the gateway in Gemini CLI's .env. {remedy}"
        );
        if has_own_url || matches!(agent, Agent::Codex | Agent::Opencode) {
            bypasses
                .push(format!("{name} goes past Bursar when another program starts it. {remedy}."));
        }
        Ok(bypasses)
    }
}

fn is_one_of(program: &OsString, names: &[&str]) -> bool {
    Path::new(program).file_name().is_some_and(|name| names.iter().any(|known| name == *known))
}

/// The agent, and the index of its name. Only launchers, their flags and numbers may stand before it.
fn find_agent(words: &[OsString]) -> Option<(usize, Agent)> {
    for (index, word) in words.iter().enumerate() {
        if let Some(agent) = Agent::started_by(&word.to_string_lossy()) {
            return Some((index, agent));
        }
        if !is_launchers_word(&words[..index], word) {
            break;
        }
    }
    None
}

/// The flags of `env` are not, since they may undo our variables.
fn is_launchers_word(before: &[OsString], word: &OsString) -> bool {
    let is_option =
        word.to_string_lossy().starts_with(|first: char| first == '-' || first.is_ascii_digit());
    let takes_options = before.last().is_some_and(|last| !is_one_of(last, &["env"]));
    is_one_of(word, &LAUNCHERS) || (is_option && takes_options)
}

/// Those of each `env` among the launchers.
fn take_assignments(words: &mut Vec<OsString>) -> Vec<(String, String)> {
    let assignment = |word: &OsString| {
        let (name, value) =
            word.to_str()?.split_once('=').filter(|(name, _)| !name.starts_with('-'))?;
        Some((name.to_owned(), value.to_owned()))
    };
    let mut assignments = Vec::new();
    let mut index = 0;
    while index < words.len() && is_launchers_word(&words[..index], &words[index]) {
        if is_one_of(&words[index], &["env"]) {
            let own = Vec::from_iter(words[index + 1..].iter().map_while(assignment));
            words.drain(index + 1..index + 1 + own.len());
            assignments.extend(own);
        }
        index += 1;
    }
    assignments
}
