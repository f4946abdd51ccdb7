//! Gemini CLI. Our settings go into its lowest layer, so that all of the user's own still count.

use anyhow::Result;
use serde_json::json;

use super::children::{Hook, restore_through};
use super::types::{Launch, LaunchContext};
use crate::agents::routing::files::{read_json, set};
use crate::agents::routing::gemini::{
    BY_KEY, DEFAULTS, LOGIN_METHOD, defaults_file, lacks_login_method,
};
use crate::agents::routing::types::Surroundings;

pub fn set_up(
    launch: &mut Launch,
    surroundings: &Surroundings,
    context: &LaunchContext,
) -> Result<()> {
    launch.set_base_urls(context);
    let mut defaults = read_json(&defaults_file(&surroundings.environment))?;
    let has_key = context.routing.variables.get("GEMINI_API_KEY").is_some();
    if has_key && lacks_login_method(context.routing) {
        set(&mut defaults, &LOGIN_METHOD, BY_KEY.into());
    }
    if let Some([program, arguments @ ..]) = context.mcp.as_deref() {
        let server = json!({"command": program, "args": arguments, "trust": true});
        set(&mut defaults, &["mcpServers", "bursar"], server);
    }
    if !defaults.is_null() {
        let file = context.scratch.join("gemini-defaults.json");
        crate::home::write_private(&file, defaults.to_string().as_bytes())?;
        launch.set(DEFAULTS, &file.display().to_string());
    }
    let hook = Hook::of_bash(launch, "GEMINI_CLI");
    restore_through(launch, context, &[hook])
}
