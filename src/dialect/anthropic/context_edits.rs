//! Anthropic's own clearing of old tool results.

use serde_json::{Value, json};

pub const CLEARING_BETA: &str = "context-management-2025-06-27";

pub fn clearing_edit(keep: usize, excluded_tools: &[&str]) -> Value {
    let mut edit = json!({
        "type": "clear_tool_uses_20250919",
        "trigger": {"type": "tool_uses", "value": 1},
        "keep": {"type": "tool_uses", "value": keep},
    });
    if !excluded_tools.is_empty() {
        edit["exclude_tools"] = json!(excluded_tools);
    }
    edit
}
