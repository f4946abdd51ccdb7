//! Claude Code. A base URL in its settings beats the environment, and `--settings` beats both.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::types::{Launch, LaunchContext};
use super::user_settings::{folder, read_json, set, variable};

const BASE_URL: &str = "ANTHROPIC_BASE_URL";
const TOOL_SEARCH: &str = "ENABLE_TOOL_SEARCH";
/// With none of these it is on a login, where Bursar asks for no summary.
const KEYS: [&str; 2] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
const WINDOW: &str = "CLAUDE_CODE_AUTO_COMPACT_WINDOW";
/// Claude Code takes no lower one.
pub const LEAST_CEILING: u64 = 100_000;
const CLOUD_SWITCHES: [&str; 3] =
    ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];

/// The one that counts most comes first.
fn files() -> [PathBuf; 3] {
    [
        ".claude/settings.local.json".into(),
        ".claude/settings.json".into(),
        folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
    ]
}

pub fn set_up(launch: &mut Launch, context: &LaunchContext) -> Result<()> {
    let mut given = take_settings(launch)?;
    let mut layers = vec![given.clone()];
    for file in files() {
        layers.push(read_json(&file)?);
    }
    let in_effect = |name: &str| in_settings(&layers, name).or_else(|| variable(name));

    let gateway = in_effect(BASE_URL).filter(|url| !url.is_empty());
    let url = context.url("anthropic", "", gateway)?;
    launch.environment.push((BASE_URL, url.clone()));
    // Some versions load every tool's schema once the base URL is not Anthropic's own.
    if in_effect(BASE_URL).is_none() && in_effect(TOOL_SEARCH).is_none() {
        launch.environment.push((TOOL_SEARCH, "true".into()));
    }

    if let Some(ceiling) = context.ceiling_tokens {
        let has_setting = |name: &str| layers.iter().any(|layer| !layer[name].is_null());
        let has_key =
            KEYS.into_iter().any(|key| in_effect(key).is_some()) || has_setting("apiKeyHelper");
        let has_own_window = in_effect(WINDOW).is_some() || has_setting("autoCompactWindow");
        if !has_key && !has_own_window {
            hand_over_ceiling(launch, ceiling);
        }
    }

    let mut our_arguments = Vec::new();
    if let Some([program, arguments @ ..]) = context.mcp.as_deref() {
        let servers = json!({"mcpServers": {"bursar": {"command": program, "args": arguments}}});
        our_arguments.push(format!("--mcp-config={servers}"));
        allow_our_tools(&mut given);
    }
    if in_settings(&layers, BASE_URL).is_some() || !given.is_null() {
        set(&mut given, &["env", BASE_URL], url.into());
        // In a private file, since the user's own settings may hold a key.
        let file = context.scratch.join("claude-settings.json");
        crate::home::write_private(&file, given.to_string().as_bytes())?;
        our_arguments.push(format!("--settings={}", file.display()));
    }
    launch.arguments.splice(..0, our_arguments.into_iter().map(OsString::from));
    launch.warnings.extend(cloud_warnings());
    Ok(())
}

fn hand_over_ceiling(launch: &mut Launch, ceiling: u64) {
    launch.environment.push((WINDOW, ceiling.max(LEAST_CEILING).to_string()));
    if ceiling < LEAST_CEILING {
        launch.warnings.push(format!(
            "Claude Code takes no ceiling below {LEAST_CEILING} tokens, so it gets that in place of your ceiling_tokens."
        ));
    }
}

/// A variable, from the first layer of settings that has it.
fn in_settings(layers: &[Value], name: &str) -> Option<String> {
    layers.iter().find_map(|layer| layer["env"][name].as_str()).map(str::to_owned)
}

fn allow_our_tools(settings: &mut Value) {
    let mut allowed = settings["permissions"]["allow"].as_array().cloned().unwrap_or_default();
    allowed.push("mcp__bursar".into());
    set(settings, &["permissions", "allow"], allowed.into());
}

/// Removes the user's own `--settings`, which is JSON or a file, and returns its content.
fn take_settings(launch: &mut Launch) -> Result<Value> {
    let words = launch.options();
    let is_flag = |word: &String| word == "--settings" || word.starts_with("--settings=");
    let Some(index) = words.iter().position(is_flag) else { return Ok(Value::Null) };
    let attached = words[index].strip_prefix("--settings=");
    let next_word = words.get(index + 1).map_or("", String::as_str);
    let value = attached.unwrap_or(next_word);

    let is_json = value.trim_start().starts_with('{');
    ensure!(
        is_json || Path::new(value).is_file(),
        "--settings needs JSON or a file, and {value:?} is neither"
    );
    let last = if attached.is_some() { index } else { index + 1 };
    launch.arguments.drain(index..=last);
    if is_json { Ok(json5::from_str(value)?) } else { read_json(Path::new(value)) }
}

fn cloud_warnings() -> impl Iterator<Item = String> {
    let is_on = |name: &&str| variable(name).is_some_and(|value| value != "0");
    CLOUD_SWITCHES.into_iter().filter(is_on).map(|name| {
        format!("{name} sends Claude Code's calls past Bursar. Unset it to have them metered.")
    })
}

/// `ours` is a part of any URL that leads to Bursar.
pub fn bypasses(ours: &str) -> Vec<String> {
    let mut warnings = Vec::new();
    for file in files() {
        let settings = read_json(&file).unwrap_or_default();
        if settings["env"][BASE_URL].as_str().is_some_and(|url| !url.contains(ours)) {
            warnings.push(format!(
                "{} sets {BASE_URL}, which beats the environment. `bursar run -- claude` goes through Bursar to that gateway.",
                file.display()
            ));
        }
    }
    warnings.extend(cloud_warnings());
    warnings
}
