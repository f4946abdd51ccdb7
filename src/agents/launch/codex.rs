//! Codex, which takes settings for one run as `-c KEY=VALUE`.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::types::{Launch, Stage};
use super::user_settings::{folder, read_json, set, variable};

fn file_settings() -> Result<Value> {
    let path = folder("CODEX_HOME", ".codex").join("config.toml");
    toml::from_str(&std::fs::read_to_string(&path).unwrap_or_default()).with_context(|| {
        format!("cannot tell whether {} names a gateway; mend that file", path.display())
    })
}

pub fn set_up(launch: &mut Launch, stage: &Stage) -> Result<()> {
    let (mut settings, mut place) = (file_settings()?, 0);
    let words: Vec<String> = launch
        .arguments
        .iter()
        .map(|word| word.to_string_lossy().into_owned())
        .take_while(|word| word != "--")
        .collect();
    let after = |flags: &[&str]| {
        words
            .array_windows()
            .enumerate()
            .filter(|(_, [flag, _])| flags.contains(&flag.as_str()))
            .map(|(at, [_, value])| (at + 2, value))
            .collect::<Vec<_>>()
    };
    let profile = after(&["-p", "--profile"])
        .pop()
        .map(|(_, name)| name.clone())
        .or(settings["profile"].as_str().map(str::to_owned));
    for (key, value) in profile
        .and_then(|name| settings["profiles"][name].as_object().cloned())
        .into_iter()
        .flatten()
    {
        settings[key] = value;
    }
    for (end, pair) in after(&["-c", "--config"]) {
        let (key, text) = pair.split_once('=').unwrap_or_default();
        let value = toml::from_str::<Value>(&format!("value = {text}"))
            .map_or(text.into(), |mut parsed| parsed["value"].take());
        set(&mut settings, &key.trim().split('.').collect::<Vec<_>>(), value);
        // Ours must follow the user's own, to beat them and to reach the same subcommand.
        place = end;
    }

    let text = |value: &Value| value.as_str().map(str::to_owned);
    let (key, gateway) = match text(&settings["model_provider"]).filter(|name| name != "openai") {
        Some(name) if settings["model_providers"][&name].is_object() => (
            format!("model_providers.{name}.base_url"),
            text(&settings["model_providers"][&name]["base_url"]),
        ),
        Some(name) => {
            launch.warnings.push(format!("Codex's built-in provider {name} goes past Bursar. Define it under model_providers to have it metered."));
            return Ok(());
        }
        None => (
            "openai_base_url".to_owned(),
            text(&settings["openai_base_url"]).or_else(|| variable("OPENAI_BASE_URL")),
        ),
    };
    let login = read_json(&folder("CODEX_HOME", ".codex").join("auth.json")).unwrap_or_default();
    let has_key = variable("CODEX_API_KEY").is_some()
        || login["OPENAI_API_KEY"].is_string() && login["auth_mode"] != "chatgpt";
    // A login may also be kept in the system's keyring, where we cannot see it.
    let is_login = !has_key
        && key == "openai_base_url"
        && (login["tokens"].is_object() || variable("OPENAI_API_KEY").is_none());
    let url = if is_login {
        stage.url("chatgpt", "", gateway)?
    } else {
        stage.url("openai", "/v1", gateway)?
    };
    let mut ours = vec![format!("{key}={}", json!(url))];
    if let Some([program, arguments @ ..]) = stage.mcp.as_deref() {
        ours.push(format!(
            r#"mcp_servers.bursar={{command={},args={},default_tools_approval_mode="approve"}}"#,
            json!(program),
            json!(arguments)
        ));
    }
    launch
        .arguments
        .splice(place..place, ours.into_iter().flat_map(|pair| ["-c".into(), pair.into()]));
    Ok(())
}

/// `ours` is a part of any URL that leads to Bursar.
pub fn bypasses(ours: &str) -> Vec<String> {
    let settings = file_settings().unwrap_or_default();
    let provider = settings["model_provider"].as_str().unwrap_or("openai");
    let url = settings["model_providers"][provider]["base_url"]
        .as_str()
        .or(settings["openai_base_url"].as_str());
    let elsewhere = url.filter(|url| !url.contains(ours));
    elsewhere.map(|_| "Codex's config.toml names its own base URL. `bursar run -- codex` goes through Bursar to that gateway.".to_owned()).into_iter().collect()
}
