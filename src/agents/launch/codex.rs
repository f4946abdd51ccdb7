//! Codex, which takes settings for one run as `-c KEY=VALUE`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::types::{Launch, LaunchContext};
use super::user_settings::{folder, read_json, set, unreadable, variable};

const OPENAI_URL_KEY: &str = "openai_base_url";
const CEILING_KEY: &str = "model_auto_compact_token_limit";

pub fn set_up(launch: &mut Launch, context: &LaunchContext) -> Result<()> {
    let words = launch.options();
    let overrides = flag_values(&words, &["-c", "--config"]);
    let mut settings = file_settings()?;
    apply_profile(&mut settings, &words);
    for given in &overrides {
        apply_override(&mut settings, given.value);
    }

    let base_url = match text(&settings["model_provider"]).filter(|name| name != "openai") {
        None => BaseUrl {
            key: OPENAI_URL_KEY.to_owned(),
            gateway: text(&settings[OPENAI_URL_KEY]).or_else(|| variable("OPENAI_BASE_URL")),
        },
        Some(name) if settings["model_providers"][&name].is_object() => BaseUrl {
            key: format!("model_providers.{name}.base_url"),
            gateway: text(&settings["model_providers"][&name]["base_url"]),
        },
        Some(name) => {
            launch.warnings.push(format!(
                "Codex's built-in provider {name} goes past Bursar. Define it under model_providers to have it metered."
            ));
            return Ok(());
        }
    };
    let is_on_login = base_url.key == OPENAI_URL_KEY && uses_chatgpt_login();
    let url = if is_on_login {
        context.url("chatgpt", "", base_url.gateway)?
    } else {
        context.url("openai", "/v1", base_url.gateway)?
    };

    let mut our_overrides = vec![format!("{}={}", base_url.key, json!(url))];
    let needs_ceiling = is_on_login && settings[CEILING_KEY].is_null();
    if let Some(ceiling) = context.ceiling_tokens.filter(|_| needs_ceiling) {
        our_overrides.push(format!("{CEILING_KEY}={ceiling}"));
    }
    if let Some([program, arguments @ ..]) = context.mcp.as_deref() {
        our_overrides.push(format!(
            r#"mcp_servers.bursar={{command={},args={},default_tools_approval_mode="approve"}}"#,
            json!(program),
            json!(arguments)
        ));
    }
    // Ours must follow the user's own, to beat them and to reach the same subcommand.
    let place = overrides.last().map_or(0, |given| given.index + 1);
    let our_arguments = our_overrides.into_iter().flat_map(|pair| ["-c".into(), pair.into()]);
    launch.arguments.splice(place..place, our_arguments);
    Ok(())
}

/// The setting that holds the base URL of the provider in use, and what the user has put there.
struct BaseUrl {
    key: String,
    gateway: Option<String>,
}

/// What follows a flag, after `=` or as the next word, and the index of the word that holds it.
struct FlagValue<'a> {
    index: usize,
    value: &'a str,
}

fn flag_values<'a>(words: &'a [String], flags: &[&str]) -> Vec<FlagValue<'a>> {
    let mut values = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let attached = word.split_once('=').filter(|(flag, _)| flags.contains(flag));
        if let Some((_, value)) = attached {
            values.push(FlagValue { index, value });
        } else if let Some(value) = words.get(index + 1).filter(|_| flags.contains(&word.as_str()))
        {
            values.push(FlagValue { index: index + 1, value });
        }
    }
    values
}

fn codex_home() -> PathBuf {
    folder("CODEX_HOME", ".codex")
}

fn file_settings() -> Result<Value> {
    let path = codex_home().join("config.toml");
    let text = std::fs::read_to_string(&path).unwrap_or_default();
    toml::from_str(&text).with_context(|| unreadable(&path))
}

fn apply_profile(settings: &mut Value, words: &[String]) {
    let by_flag = flag_values(words, &["-p", "--profile"]).pop().map(|given| given.value);
    let Some(name) = by_flag.or(settings["profile"].as_str()) else { return };
    let profile = settings["profiles"][name].as_object().cloned().unwrap_or_default();
    for (key, value) in profile {
        settings[key] = value;
    }
}

/// `pair` is `KEY=VALUE`. A value that is not TOML counts as a string.
fn apply_override(settings: &mut Value, pair: &str) {
    let (key, text) = pair.split_once('=').unwrap_or_default();
    let value = match toml::from_str::<Value>(&format!("value = {text}")) {
        Ok(mut parsed) => parsed["value"].take(),
        Err(_) => text.into(),
    };
    let path: Vec<&str> = key.trim().split('.').collect();
    set(settings, &path, value);
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn uses_chatgpt_login() -> bool {
    let login = read_json(&codex_home().join("auth.json")).unwrap_or_default();
    let has_stored_key = login["OPENAI_API_KEY"].is_string() && login["auth_mode"] != "chatgpt";
    if has_stored_key || variable("CODEX_API_KEY").is_some() {
        return false;
    }
    // A login may also be kept in the system's keyring, where we cannot see it.
    login["tokens"].is_object() || variable("OPENAI_API_KEY").is_none()
}

/// `ours` is a part of any URL that leads to Bursar.
pub fn bypass(ours: &str) -> Option<String> {
    let settings = file_settings().unwrap_or_default();
    let provider = settings["model_provider"].as_str().unwrap_or("openai");
    let providers_url = settings["model_providers"][provider]["base_url"].as_str();
    let url = providers_url.or(settings[OPENAI_URL_KEY].as_str())?;
    if url.contains(ours) {
        return None;
    }
    Some("Codex's config.toml names its own base URL. `bursar run -- codex` goes through Bursar to that gateway.".to_owned())
}
