//! Gemini CLI. Our settings go into its lowest layer, so that all of the user's own still count.

use anyhow::Result;
use serde_json::{Value, json};

use super::types::{Launch, LaunchContext};
use super::user_settings::{folder, read_json, set, variable};

const BASE_URL: &str = "GOOGLE_GEMINI_BASE_URL";
const DEFAULTS: &str = "GEMINI_CLI_SYSTEM_DEFAULTS_PATH";
const USUAL_DEFAULTS: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/GeminiCli/system-defaults.json"
} else {
    "/etc/gemini-cli/system-defaults.json"
};
const BY_KEY: &str = "gemini-api-key";

pub fn set_up(launch: &mut Launch, context: &LaunchContext) -> Result<()> {
    let url = context.url("gemini", "", variable(BASE_URL))?;
    launch.environment.push((BASE_URL, url));
    let defaults_file = variable(DEFAULTS).unwrap_or(USUAL_DEFAULTS.into());
    let mut defaults = read_json(defaults_file.as_ref())?;
    // With a base URL it refuses to start unless some settings name the way to log in.
    if variable("GEMINI_API_KEY").is_some() && login_method(&defaults).is_null() {
        set(&mut defaults, &["security", "auth", "selectedType"], BY_KEY.into());
    }
    if let Some([program, arguments @ ..]) = context.mcp.as_deref() {
        let server = json!({"command": program, "args": arguments, "trust": true});
        set(&mut defaults, &["mcpServers", "bursar"], server);
    }
    if !defaults.is_null() {
        let file = context.scratch.join("gemini-defaults.json");
        crate::home::write_private(&file, defaults.to_string().as_bytes())?;
        launch.environment.push((DEFAULTS, file.display().to_string()));
    }
    launch.warnings.extend(bypass());
    Ok(())
}

fn login_method(settings: &Value) -> &Value {
    &settings["security"]["auth"]["selectedType"]
}

pub fn bypass() -> Option<String> {
    let file = folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json");
    let settings = read_json(&file).unwrap_or_default();
    let login = login_method(&settings).as_str().filter(|login| *login != BY_KEY)?;
    Some(format!(
        "Gemini CLI logs in by {login}, which goes past Bursar. Choose an API key with its /auth command."
    ))
}
