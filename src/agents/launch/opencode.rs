//! opencode, whose inline settings are merged over its files.

use anyhow::Result;
use serde_json::json;

use super::children::{Hook, restore_through};
use super::types::{Launch, LaunchContext};
use crate::agents::routing::files::set;
use crate::agents::routing::opencode::{INLINE, inline_settings, url_key};
use crate::agents::routing::types::Surroundings;

pub fn set_up(
    launch: &mut Launch,
    surroundings: &Surroundings,
    context: &LaunchContext,
) -> Result<()> {
    let mut inline = inline_settings(&surroundings.environment)?;
    for (provider, url) in &context.urls {
        set(&mut inline, &url_key(provider), url.as_str().into());
    }
    if let Some(command) = &context.mcp {
        set(&mut inline, &["mcp", "bursar"], json!({"type": "local", "command": command}));
    }
    if inline.is_null() {
        return Ok(());
    }
    launch.set(INLINE, &inline.to_string());
    // It takes bash where it does not know the user's shell.
    let mut hooks = vec![Hook::of_bash(launch, "OPENCODE_PID")];
    hooks.extend(Hook::of_shell(context));
    restore_through(launch, context, &hooks)
}
