//! Claude Code. Of all that Bursar can set, only `--settings` beats its files and reaches background sessions.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::children::{Hook, restore_through};
use super::types::{Launch, LaunchContext};
use crate::agents::routing::claude::{BASE_URL, MANAGED_BY_HOST, config_folder, given_settings};
use crate::agents::routing::files::set;
use crate::agents::routing::flags;
use crate::agents::routing::types::{Routing, Surroundings};

const TOOL_SEARCH: &str = "ENABLE_TOOL_SEARCH";
const WINDOW: &str = "CLAUDE_CODE_AUTO_COMPACT_WINDOW";
const SHELL_PREFIX: &str = "CLAUDE_CODE_SHELL_PREFIX";
/// Claude Code takes no lower one.
pub const LEAST_CEILING: u64 = 100_000;
/// After any flag, these would be taken for a prompt.
const FLAGLESS_COMMANDS: [&str; 7] = ["attach", "respawn", "logs", "stop", "kill", "rm", "daemon"];
/// Runs a command, hook or MCP server. A command of the Bash tool begins with its shell's snapshot.
const RUN_COMMAND: &str = r#"case $1 in "source "*/snapshot-zsh-*) exec zsh -c "$1" ;; esac
command -v bash > /dev/null && exec bash -c "$1"
exec sh -c "$1"
"#;

fn subcommand(surroundings: &Surroundings) -> &str {
    surroundings.options.first().map_or("", String::as_str)
}

pub fn bypass_by_command(surroundings: &Surroundings) -> Option<String> {
    matches!(subcommand(surroundings), "attach" | "respawn").then(|| {
        "a background session keeps the route that it began with, so its calls are not this run's, and may go past Bursar.".into()
    })
}

pub fn set_up(
    launch: &mut Launch,
    surroundings: &Surroundings,
    context: &LaunchContext,
) -> Result<()> {
    if context.urls.is_empty() || FLAGLESS_COMMANDS.contains(&subcommand(surroundings)) {
        return Ok(());
    }
    let (mut settings, given_words) = given_settings(&surroundings.options)?;
    for words in given_words.into_iter().rev() {
        launch.arguments.drain(words);
    }
    set_variables(launch, context)?;
    for (name, value) in &launch.environment {
        set(&mut settings, &["env", name], value.as_str().into());
    }
    // The supervisor of all background sessions would keep this run's variables.
    let may_start_supervisor =
        flags::has(&surroundings.options, &["--bg", "--background", "agents"]);
    if may_start_supervisor && !surroundings.environment.is_on(MANAGED_BY_HOST) {
        launch.environment.clear();
    }

    let mut our_arguments = Vec::new();
    if let Some([program, arguments @ ..]) = context.mcp.as_deref() {
        let servers = json!({"mcpServers": {"bursar": {"command": program, "args": arguments}}});
        our_arguments.push(format!("--mcp-config={servers}"));
        allow_our_tools(&mut settings);
    }
    // In a private file, since the user's own settings may hold a key.
    let file = context.scratch.join("claude-settings.json");
    crate::home::write_private(&file, settings.to_string().as_bytes())?;
    our_arguments.push(format!("--settings={}", file.display()));
    launch.arguments.splice(..0, our_arguments.into_iter().map(OsString::from));
    Ok(())
}

fn set_variables(launch: &mut Launch, context: &LaunchContext) -> Result<()> {
    let Routing { variables, settings, is_on_login, .. } = context.routing;
    launch.set_base_urls(context);
    // Some versions load every tool's schema once the base URL is not Anthropic's own.
    let is_at_anthropic = context.urls[0].0 == BASE_URL && variables.get(BASE_URL).is_none();
    if is_at_anthropic && variables.get(TOOL_SEARCH).is_none() {
        launch.set(TOOL_SEARCH, "true");
    }
    let has_own_window =
        variables.get(WINDOW).is_some() || !settings["autoCompactWindow"].is_null();
    if let Some(ceiling) = context.ceiling_tokens.filter(|_| *is_on_login && !has_own_window) {
        hand_over_ceiling(launch, ceiling);
    }

    // The file reaches commands. The prefix also reaches hooks and MCP servers, but a sandbox may not let it run.
    let mut hooks = vec![Hook::sourced("CLAUDE_ENV_FILE")];
    if variables.get(SHELL_PREFIX).is_none() && settings["sandbox"].is_null() {
        hooks.extend(Hook::program(context, SHELL_PREFIX, "prefix", RUN_COMMAND));
    }
    restore_through(launch, context, &hooks)
}

fn hand_over_ceiling(launch: &mut Launch, ceiling: u64) {
    launch.set(WINDOW, &ceiling.max(LEAST_CEILING).to_string());
    if ceiling < LEAST_CEILING {
        launch.warnings.push(format!(
            "Claude Code takes no ceiling below {LEAST_CEILING} tokens, so it gets that in place of your ceiling_tokens."
        ));
    }
}

fn allow_our_tools(settings: &mut Value) {
    let mut allowed = settings["permissions"]["allow"].as_array().cloned().unwrap_or_default();
    allowed.push("mcp__bursar".into());
    set(settings, &["permissions", "allow"], allowed.into());
}

/// Whether a background session has the settings in a run's folder. It needs them until `claude rm`.
pub fn is_used_in_background(scratch: &Path) -> bool {
    let Some(name) = scratch.file_name().and_then(|name| name.to_str()) else { return false };
    let jobs = config_folder(&Surroundings::plain("claude", None)).join("jobs");
    let states = std::fs::read_dir(jobs).into_iter().flatten().flatten();
    let mut texts =
        states.filter_map(|job| std::fs::read_to_string(job.path().join("state.json")).ok());
    texts.any(|state| state.contains(&format!("{name}/claude-settings.json")))
}
