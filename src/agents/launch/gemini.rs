//! Gemini CLI. Our settings go into its lowest layer, so that all of the user's own still count.

use anyhow::Result;
use serde_json::json;

use super::types::{Launch, Stage};
use super::user_settings::{folder, read_json, set, variable};

const BASE_URL: &str = "GOOGLE_GEMINI_BASE_URL";
const DEFAULTS: &str = "GEMINI_CLI_SYSTEM_DEFAULTS_PATH";
const BY_KEY: &str = "gemini-api-key";

pub fn set_up(launch: &mut Launch, stage: &Stage) -> Result<()> {
    launch.environment.push((BASE_URL, stage.url("gemini", "", variable(BASE_URL))?));
    let usual = if cfg!(target_os = "macos") {
        "/Library/Application Support/GeminiCli"
    } else {
        "/etc/gemini-cli"
    };
    let mut defaults =
        read_json(variable(DEFAULTS).unwrap_or(format!("{usual}/system-defaults.json")).as_ref())?;
    // With a base URL it refuses to start unless some settings name the way to log in.
    if variable("GEMINI_API_KEY").is_some()
        && defaults["security"]["auth"]["selectedType"].is_null()
    {
        set(&mut defaults, &["security", "auth", "selectedType"], BY_KEY.into());
    }
    if let Some([program, arguments @ ..]) = stage.mcp.as_deref() {
        set(
            &mut defaults,
            &["mcpServers", "bursar"],
            json!({"command": program, "args": arguments, "trust": true}),
        );
    }
    if !defaults.is_null() {
        let file = stage.scratch.join("gemini-defaults.json");
        crate::home::write_private(&file, defaults.to_string().as_bytes())?;
        launch.environment.push((DEFAULTS, file.display().to_string()));
    }
    launch.warnings.extend(bypasses());
    Ok(())
}

pub fn bypasses() -> Vec<String> {
    let settings =
        read_json(&folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json")).unwrap_or_default();
    let login =
        settings["security"]["auth"]["selectedType"].as_str().filter(|login| *login != BY_KEY);
    login.map(|login| format!("Gemini CLI logs in by {login}, which goes past Bursar. Choose an API key with its /auth command.")).into_iter().collect()
}
