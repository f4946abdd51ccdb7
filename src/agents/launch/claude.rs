//! Claude Code. A base URL in its settings beats the environment, and `--settings` beats both.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::types::{Launch, Stage};
use super::user_settings::{folder, read_json, set, variable};

const BASE_URL: &str = "ANTHROPIC_BASE_URL";

/// The one that counts most comes first.
fn files() -> [PathBuf; 3] {
    [
        ".claude/settings.local.json".into(),
        ".claude/settings.json".into(),
        folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
    ]
}

pub fn set_up(launch: &mut Launch, stage: &Stage) -> Result<()> {
    let mut given = take_settings(&mut launch.arguments)?;
    let layers = [Ok(given.clone())]
        .into_iter()
        .chain(files().map(|file| read_json(&file)))
        .collect::<Result<Vec<_>>>()?;
    let in_settings =
        |name: &str| layers.iter().find_map(|layer| Some(layer["env"][name].as_str()?.to_owned()));
    let setting = |name: &str| in_settings(name).or_else(|| variable(name));
    let url = stage.url("anthropic", "", setting(BASE_URL).filter(|url| !url.is_empty()))?;
    launch.environment.push((BASE_URL, url.clone()));
    // Some versions load every tool's schema once the base URL is not Anthropic's own.
    if setting(BASE_URL).is_none() && setting("ENABLE_TOOL_SEARCH").is_none() {
        launch.environment.push(("ENABLE_TOOL_SEARCH", "true".into()));
    }
    let mut ours = Vec::new();
    if let Some([program, arguments @ ..]) = stage.mcp.as_deref() {
        ours.push(format!(
            "--mcp-config={}",
            json!({"mcpServers": {"bursar": {"command": program, "args": arguments}}})
        ));
        let allowed = given["permissions"]["allow"]
            .as_array()
            .into_iter()
            .flatten()
            .cloned()
            .chain(["mcp__bursar".into()])
            .collect();
        set(&mut given, &["permissions", "allow"], allowed);
    }
    if in_settings(BASE_URL).is_some() || !given.is_null() {
        set(&mut given, &["env", BASE_URL], url.into());
        // In a private file, since the user's own settings may hold a key.
        let file = stage.scratch.join("claude-settings.json");
        crate::home::write_private(&file, given.to_string().as_bytes())?;
        ours.push(format!("--settings={}", file.display()));
    }
    launch.arguments.splice(..0, ours.into_iter().map(OsString::from));
    launch.warnings.extend(clouds());
    Ok(())
}

/// Removes the user's own `--settings`, which is JSON or a file, and returns its content.
fn take_settings(arguments: &mut Vec<OsString>) -> Result<Value> {
    let words: Vec<String> = arguments
        .iter()
        .map(|word| word.to_string_lossy().into_owned())
        .take_while(|word| word != "--")
        .collect();
    let Some(at) =
        words.iter().position(|word| word == "--settings" || word.starts_with("--settings="))
    else {
        return Ok(Value::Null);
    };
    let (value, end) = words[at]
        .strip_prefix("--settings=")
        .map_or((words.get(at + 1).map_or("", String::as_str), at + 2), |value| (value, at + 1));
    anyhow::ensure!(
        value.trim_start().starts_with('{') || Path::new(value).is_file(),
        "--settings needs JSON or a file, and {value:?} is neither"
    );
    arguments.drain(at..end);
    if value.trim_start().starts_with('{') {
        Ok(json5::from_str(value)?)
    } else {
        read_json(Path::new(value))
    }
}

fn clouds() -> impl Iterator<Item = String> {
    let is_on = |name: &&str| variable(name).is_some_and(|value| value != "0");
    let clouds = ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"]
        .into_iter()
        .filter(is_on);
    clouds.map(|name| {
        format!("{name} sends Claude Code's calls past Bursar. Unset it to have them metered.")
    })
}

/// `ours` is a part of any URL that leads to Bursar.
pub fn bypasses(ours: &str) -> Vec<String> {
    let sets_url = |file: &PathBuf| {
        read_json(file).is_ok_and(|settings| {
            settings["env"][BASE_URL].as_str().is_some_and(|url| !url.contains(ours))
        })
    };
    let files = files().into_iter().filter(sets_url);
    files.map(|file| format!("{} sets {BASE_URL}, which beats the environment. `bursar run -- claude` goes through Bursar to that gateway.", file.display())).chain(clouds()).collect()
}
