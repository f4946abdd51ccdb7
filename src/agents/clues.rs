//! What a request says of its sender.

use std::path::PathBuf;

use http::HeaderMap;

use super::agent::Agent;
use super::folder::{codex_workspace, folder_in_prompt};
use super::name::name;
use crate::json::Value;
use crate::transcript::{Kind, Transcript};

/// What a request says of its sender.
#[derive(Clone, Debug, Default)]
pub struct Clues {
    pub agent: Option<Agent>,
    /// The request came through a library that this agent uses, as other programs do.
    pub perhaps: Option<Agent>,
    /// The first word of the user agent.
    pub client: String,
    pub session: Option<String>,
    pub subagent: Option<String>,
    pub folder: Option<PathBuf>,
    /// The caller is logged in to a subscription, and pays no price per token.
    pub subscription: bool,
}

pub fn recognise(headers: &HeaderMap, root: Value, transcript: Option<&Transcript>) -> Clues {
    let header = |key: &str| {
        headers
            .get(key)
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .filter(|value| !value.is_empty())
    };
    let first = |keys: &[&str]| keys.iter().find_map(|key| header(key)).map(|value| name(&value));
    let holds = |key: &str, word: &str| {
        header(key).is_some_and(|value| value.to_lowercase().contains(word))
    };
    let agent = match () {
        () if holds("user-agent", "opencode") || header("x-opencode-session-id").is_some() => {
            Some(Agent::Opencode)
        }
        () if holds("user-agent", "claude-cli") || header("x-claude-code-session-id").is_some() => {
            Some(Agent::ClaudeCode)
        }
        () if holds("user-agent", "codex") || holds("originator", "codex") => Some(Agent::Codex),
        () if holds("user-agent", "geminicli") => Some(Agent::Gemini),
        () if holds("user-agent", "aider") => Some(Agent::Aider),
        () => None,
    };
    let own_session = first(&[
        "x-claude-code-session-id",
        "x-opencode-session-id",
        "session-id",
        "session_id",
        "x-session-id",
    ])
    .or_else(|| crate::dialect::session_of(root).map(|session| name(&session)));
    let parent = first(&["x-parent-session-id"]);
    let subagent = first(&["x-claude-code-agent-id"])
        .or(parent.as_ref().and(own_session.clone()))
        .or_else(|| {
            first(&["x-codex-parent-thread-id", "x-openai-subagent"])
                .and(first(&["thread-id", "x-openai-subagent"]))
        })
        .or_else(|| transcript.filter(|_| agent == Some(Agent::Gemini)).and_then(gemini_subagent));
    let user_agent = header("user-agent").unwrap_or_default();
    Clues {
        agent,
        perhaps: (holds("user-agent", "litellm") || holds("user-agent", "openai/python"))
            .then_some(Agent::Aider),
        client: crate::text::clip(user_agent.split(['/', ' ']).next().unwrap_or_default(), 40),
        session: parent.or(own_session),
        subagent,
        folder: transcript
            .and_then(folder_in_prompt)
            .or_else(|| codex_workspace(&header("x-codex-turn-metadata")?)),
        subscription: holds("authorization", "sk-ant-oat")
            || holds("anthropic-beta", "oauth-")
            || header("chatgpt-account-id").is_some(),
    }
}

/// Gemini CLI's sub-agents send no id, but they alone have this tool.
fn gemini_subagent(transcript: &Transcript) -> Option<String> {
    transcript.items.iter().find(|item| item.kind == Kind::Tool && item.name == "complete_task")?;
    Some(transcript.items.iter().find(|item| item.kind == Kind::Prompt)?.digest.short())
}
