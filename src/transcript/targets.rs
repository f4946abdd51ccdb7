//! A call's whole command and path, for the user's rules. They may hold secrets, so no action keeps them.

use super::arguments::{command_of, fenced_command, path_of, string_literals};
use super::item::{Item, Kind};
use super::tool_class::ToolClass;
use crate::json::Document;

/// Each is empty if the call has none.
#[derive(Default)]
pub struct Targets {
    pub command: String,
    /// Its file, or the folder that its command runs in.
    pub path: String,
}

impl Targets {
    pub fn of(call: &Item) -> Self {
        if call.kind == Kind::Answer {
            let command = fenced_command(&call.text()).unwrap_or_default().to_owned();
            return Self { command, ..Self::default() };
        }
        let text = call.arguments.text();
        let parsed = Document::parse(text.as_bytes()).ok();
        let arguments = parsed.as_ref().map_or(call.arguments, Document::root);
        let in_script = || {
            let is_script = ToolClass::of(&call.name) == ToolClass::Script;
            is_script.then(|| string_literals(&text).collect::<Vec<_>>().join("\n"))
        };
        let command = command_of(arguments).or_else(in_script).unwrap_or_default();
        let folder = arguments.get("workdir").or(arguments.get("dir_path"));
        Self { command, path: folder.string().unwrap_or_else(|| path_of(arguments)) }
    }
}
