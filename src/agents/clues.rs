//! What a request says of its sender.

use std::borrow::Cow;
use std::path::PathBuf;

use http::HeaderMap;

use super::agent::Agent;
use super::folder::{codex_workspace, folder_in_prompt};
use super::name::clipped_name;
use crate::json::Value;
use crate::transcript::{Kind, Transcript};

const MAX_CLIENT_CHARS: usize = 40;
/// The first that a request has counts.
const SESSION_HEADERS: [&str; 5] = [
    "x-claude-code-session-id",
    "x-opencode-session-id",
    "session-id",
    "session_id",
    "x-session-id",
];

#[derive(Clone, Debug, Default)]
pub struct Clues {
    pub agent: Option<Agent>,
    /// The request came through a library that this agent uses, as other programs do.
    pub possible_agent: Option<Agent>,
    /// The first word of the user agent.
    pub client: String,
    pub session: Option<String>,
    pub subagent: Option<String>,
    pub folder: Option<PathBuf>,
    /// The caller is logged in to a subscription, and pays no price per token.
    pub subscription: bool,
}

pub fn recognise(headers: &HeaderMap, root: Value, transcript: Option<&Transcript>) -> Clues {
    let headers = Headers(headers);
    let agent = agent(headers);
    let own_session = headers
        .first_name(&SESSION_HEADERS)
        .or_else(|| crate::dialect::session_of(root).map(|session| clipped_name(&session)));
    let parent_session = headers.first_name(&["x-parent-session-id"]);

    // A session that has a parent is a sub-agent of that parent.
    let child_session = if parent_session.is_some() { own_session.clone() } else { None };
    let mut subagent = headers
        .first_name(&["x-claude-code-agent-id"])
        .or(child_session)
        .or_else(|| codex_subagent(headers));
    if subagent.is_none() && agent == Some(Agent::Gemini) {
        subagent = transcript.and_then(gemini_subagent);
    }

    let folder = transcript
        .and_then(folder_in_prompt)
        .or_else(|| codex_workspace(&headers.text("x-codex-turn-metadata")?));
    Clues {
        agent,
        possible_agent: uses_aiders_library(headers).then_some(Agent::Aider),
        client: client(headers),
        session: parent_session.or(own_session),
        subagent,
        folder,
        subscription: has_subscription(headers),
    }
}

/// A request's headers as text. An empty one counts as missing.
#[derive(Clone, Copy)]
struct Headers<'a>(&'a HeaderMap);

impl<'a> Headers<'a> {
    fn text(self, key: &str) -> Option<Cow<'a, str>> {
        let Self(headers) = self;
        let value = headers.get(key).filter(|value| !value.is_empty())?;
        Some(String::from_utf8_lossy(value.as_bytes()))
    }

    fn has(self, key: &str) -> bool {
        self.text(key).is_some()
    }

    /// `word` is in lower case.
    fn mentions(self, key: &str, word: &str) -> bool {
        self.text(key).is_some_and(|value| value.to_lowercase().contains(word))
    }

    /// The first of these that is there, as a name for the ledger.
    fn first_name(self, keys: &[&str]) -> Option<String> {
        keys.iter().find_map(|key| self.text(key)).map(|value| clipped_name(&value))
    }
}

fn agent(headers: Headers) -> Option<Agent> {
    let calls_itself = |word: &str| headers.mentions("user-agent", word);
    if calls_itself("opencode") || headers.has("x-opencode-session-id") {
        Some(Agent::Opencode)
    } else if calls_itself("claude-cli") || headers.has("x-claude-code-session-id") {
        Some(Agent::ClaudeCode)
    } else if calls_itself("codex") || headers.mentions("originator", "codex") {
        Some(Agent::Codex)
    } else if calls_itself("geminicli") {
        Some(Agent::Gemini)
    } else if calls_itself("aider") {
        Some(Agent::Aider)
    } else {
        None
    }
}

fn uses_aiders_library(headers: Headers) -> bool {
    headers.mentions("user-agent", "litellm") || headers.mentions("user-agent", "openai/python")
}

fn client(headers: Headers) -> String {
    let user_agent = headers.text("user-agent").unwrap_or_default();
    let first_word = user_agent.split(['/', ' ']).next().unwrap_or_default();
    crate::text::clip(first_word, MAX_CLIENT_CHARS)
}

fn has_subscription(headers: Headers) -> bool {
    headers.mentions("authorization", "sk-ant-oat")
        || headers.mentions("anthropic-beta", "oauth-")
        || headers.has("chatgpt-account-id")
}

fn codex_subagent(headers: Headers) -> Option<String> {
    let is_subagent = headers.has("x-codex-parent-thread-id") || headers.has("x-openai-subagent");
    if !is_subagent {
        return None;
    }
    headers.first_name(&["thread-id", "x-openai-subagent"])
}

/// Gemini CLI's sub-agents send no id, but they alone have this tool.
fn gemini_subagent(transcript: &Transcript) -> Option<String> {
    let items = &transcript.items;
    let is_subagent =
        items.iter().any(|item| item.kind == Kind::Tool && item.name == "complete_task");
    if !is_subagent {
        return None;
    }
    let first_prompt = items.iter().find(|item| item.kind == Kind::Prompt)?;
    Some(first_prompt.digest.short())
}
