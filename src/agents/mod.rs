//! Who is calling: which agent, which session, from which folder.

mod launch;
mod process;
mod project;
mod socket;

use std::path::PathBuf;
use std::sync::LazyLock;

use http::HeaderMap;
use regex::Regex;

pub use launch::{Stage, bypasses, launch};
pub use process::Process;
pub use project::Project;

use crate::json::Value;
use crate::memo::Memo;
use crate::transcript::{Kind, Transcript};

const MAX_NAME_CHARS: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    ClaudeCode,
    Codex,
    Gemini,
    Opencode,
    Aider,
}

impl Agent {
    pub const ALL: [Self; 5] =
        [Self::ClaudeCode, Self::Codex, Self::Gemini, Self::Opencode, Self::Aider];

    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Gemini => "gemini-cli",
            _ => self.command(),
        }
    }

    pub fn command(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode => "opencode",
            Self::Aider => "aider",
        }
    }
}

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

/// A name from outside, at a length that suits a ledger.
pub fn name(text: &str) -> String {
    crate::text::clip(text, MAX_NAME_CHARS)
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

fn codex_workspace(metadata: &str) -> Option<PathBuf> {
    let metadata: serde_json::Value = serde_json::from_str(metadata).ok()?;
    metadata["workspaces"].as_object()?.keys().next().map(PathBuf::from)
}

/// The working directory, as the agent states it before the model's first turn.
fn folder_in_prompt(transcript: &Transcript) -> Option<PathBuf> {
    static MEMO: Memo<Option<PathBuf>> =
        Memo::new(64 << 10, |folder| folder.as_ref().map_or(0, PathBuf::capacity));
    const LABEL: &str = r"orking directory: /|<cwd>/|Workspace Directories:";
    static LABELLED: LazyLock<regex::bytes::Regex> =
        LazyLock::new(|| regex::bytes::Regex::new(LABEL).expect("valid pattern"));
    static FOLDER: LazyLock<Regex> = LazyLock::new(|| {
        let forms = r"(?m)^[ -]*(?:Primary w|Current w|W)orking directory: (/[^\r\n]*)|<cwd>(/[^<\r\n]*)</cwd>|Workspace Directories:\**[ \r\n]*- (/[^\r\n]*)";
        Regex::new(forms).expect("valid pattern")
    });
    let opening = || transcript.items.iter().take_while(|item| item.turn == 0);
    // The agent's own instructions count before anything that a user may have pasted.
    let of_kind = |kind: Kind| opening().filter(move |item| item.kind == kind);
    let stated_in = |text: &Value| {
        let text = LABELLED.is_match(text.raw()).then(|| text.text())?;
        let path = FOLDER.captures(&text)?.iter().skip(1).flatten().next()?.as_str().trim_end();
        (path.len() <= 4096).then(|| PathBuf::from(path))
    };
    let mut items = of_kind(Kind::System).chain(of_kind(Kind::Prompt));
    items.find_map(|item| MEMO.get(item.digest, || item.texts.iter().find_map(stated_in)))
}
