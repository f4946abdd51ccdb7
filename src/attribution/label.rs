//! The names under which parts of a prompt are charged. A label never holds a body.

use serde::{Deserialize, Serialize};

use crate::text::clip;

/// The order is stored, as each call's make-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
}

impl Source {
    pub const ALL: [&str; 13] = [
        "system_prompt",
        "instruction_files",
        "skills",
        "tool_definitions",
        "user_text",
        "tool_results",
        "images",
        "retrieved_code",
        "thinking",
        "answers",
        "tool_arguments",
        "bursar",
        "other",
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize]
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
        Self { source, name: clip(name, 200), subject: clip(subject, 200) }
    }

    /// An MCP server's tools are grouped under `mcp:SERVER`.
    pub(super) fn of_tool(source: Source, tool: &str, subject: &str) -> Self {
        let mcp =
            tool.strip_prefix("mcp__").map(|rest| rest.split_once("__").unwrap_or((rest, "")));
        match mcp.or_else(|| tool.strip_prefix("mcp_")?.split_once('_')) {
            Some((server, tool)) => Self::new(source, &format!("mcp:{server}"), tool),
            None => Self::new(source, tool, subject),
        }
    }
}
