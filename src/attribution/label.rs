//! The names under which parts of a prompt are charged. A label never holds a body.

use serde::{Deserialize, Serialize};
use strum::{EnumCount, IntoStaticStr, VariantNames};

use crate::text::clip;

/// An MCP server's tools are grouped under this and the server's name.
pub const MCP_PREFIX: &str = "mcp:";
/// The name under which what a call writes is charged.
pub const NEW_OUTPUT: &str = "new output";
const MAX_NAME_LENGTH: usize = 200;

/// The order is stored, as each call's make-up.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    EnumCount,
    IntoStaticStr,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Source {
    SystemPrompt,
    InstructionFiles,
    Skills,
    ToolDefinitions,
    UserText,
    ToolResults,
    Images,
    RetrievedCode,
    Thinking,
    Answers,
    ToolArguments,
    Bursar,
    Other,
    /// The history, in a call that was made only to see what a poll returned.
    Polling,
}

impl Source {
    pub const ALL: [&str; Self::COUNT] = *Self::VARIANTS.as_array().expect("a name for each");

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Three levels: a source, then a tool, server or file, then a file or command.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Label {
    pub source: Source,
    pub name: String,
    pub subject: String,
}

impl Label {
    pub fn new(source: Source, name: &str, subject: &str) -> Self {
        Self { source, name: clip(name, MAX_NAME_LENGTH), subject: clip(subject, MAX_NAME_LENGTH) }
    }

    /// An MCP tool goes under its server, and has no room for a subject.
    pub(super) fn of_tool(source: Source, tool: &str, subject: &str) -> Self {
        match split_mcp_name(tool) {
            Some((server, tool)) => Self::new(source, &format!("{MCP_PREFIX}{server}"), tool),
            None => Self::new(source, tool, subject),
        }
    }
}

/// The server and the tool in `mcp__SERVER__TOOL` or `mcp_SERVER_TOOL`.
fn split_mcp_name(name: &str) -> Option<(&str, &str)> {
    if let Some(rest) = name.strip_prefix("mcp__") {
        return Some(rest.split_once("__").unwrap_or((rest, "")));
    }
    name.strip_prefix("mcp_")?.split_once('_')
}
