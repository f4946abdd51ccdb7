//! Where each agent keeps the settings that count in all its projects.

use anyhow::{Result, ensure};

use super::formats::Format;
use super::record::{Connection, FileChange, Wanted};
use crate::agents::agent::Agent;
use crate::agents::routing::types::{Routing, Surroundings, user_home};
use crate::agents::routing::{claude, clouds, codex, gemini, opencode};

/// `urls` has each setting of the routing, with its URL through Bursar.
pub fn plan(
    agent: Agent,
    surroundings: &Surroundings,
    routing: &Routing,
    urls: &[(String, String)],
) -> Result<(Connection, Vec<FileChange>)> {
    let has_token = routing.variables.get(clouds::BEARER_TOKEN).is_some();
    ensure!(
        !routing.egress.may_sign() || has_token,
        "its calls to Bedrock need your AWS credentials, which only `bursar run -- {}` hands to the proxy; use that, or set AWS_BEARER_TOKEN_BEDROCK",
        agent.command()
    );
    let mut variables = routing.variables_for(urls);
    if routing.egress.has_proxy() {
        variables.extend(routing.variables_for_loopback());
    }
    let in_dotenv = |path| wanted(path, Format::Dotenv, &variables, |name| vec![name]);
    Connection::plan(match agent {
        Agent::ClaudeCode => {
            let path = claude::config_folder(surroundings).join("settings.json");
            claude::check_is_plain_json(&path)?;
            vec![wanted(path, Format::Json, &variables, |name| vec!["env", name])]
        }
        Agent::Codex => {
            let path = codex::config_folder(surroundings).join("config.toml");
            vec![wanted(path, Format::Toml, urls, codex::url_key)]
        }
        Agent::Gemini => {
            let folder = gemini::config_folder(surroundings);
            // A new file would hide the one that it reads now.
            let in_use = gemini::dotenv_file(surroundings, &routing.settings, true);
            let mut files = vec![in_dotenv(in_use.unwrap_or(folder.join(".env")))];
            if gemini::lacks_login_method(routing) {
                let key = gemini::LOGIN_METHOD.map(str::to_owned).into();
                let settings = vec![(key, gemini::BY_KEY.to_owned())];
                files.push(Wanted {
                    path: folder.join("settings.json"),
                    format: Format::Json,
                    settings,
                });
            }
            files
        }
        Agent::Opencode => {
            let [plain, commented] =
                opencode::FILE_NAMES.map(|name| opencode::config_folder(surroundings).join(name));
            let path = if commented.exists() { commented } else { plain };
            vec![wanted(path, Format::Json, urls, |provider| opencode::url_key(provider).into())]
        }
        Agent::Aider => vec![in_dotenv(user_home().join(".env"))],
    })
}

fn wanted(
    path: std::path::PathBuf,
    format: Format,
    values: &[(String, String)],
    key_of: impl Fn(&str) -> Vec<&str>,
) -> Wanted {
    let setting = |(name, value): &(String, String)| {
        (key_of(name).into_iter().map(str::to_owned).collect(), value.clone())
    };
    Wanted { path, format, settings: values.iter().map(setting).collect() }
}

/// What the user must know before agreeing.
pub fn reminder(agent: Agent) -> &'static str {
    match agent {
        Agent::ClaudeCode | Agent::Opencode | Agent::Aider => {
            "These settings beat a base URL in your shell. Before you use another gateway or its key, disconnect."
        }
        Agent::Codex => {
            "After a change between a ChatGPT login and an API key, disconnect and connect again."
        }
        Agent::Gemini => {
            "Gemini CLI reads only the nearest .env, so in a project that has its own it still goes past Bursar."
        }
    }
}
