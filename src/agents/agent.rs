//! The agents that Bursar knows.

use std::path::Path;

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
            Self::Codex | Self::Opencode | Self::Aider => self.command(),
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|agent| agent.name() == name)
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

    fn package(self) -> &'static str {
        match self {
            Self::ClaudeCode => "@anthropic-ai/claude-code",
            Self::Codex => "@openai/codex",
            Self::Gemini => "@google/gemini-cli",
            Self::Opencode => "opencode-ai",
            Self::Aider => "aider-chat",
        }
    }

    /// By the path of its program, or by its package with any version.
    pub fn started_by(word: &str) -> Option<Self> {
        let is_package = |agent: Self| {
            let version = word.strip_prefix(agent.package());
            version.is_some_and(|version| version.is_empty() || version.starts_with('@'))
        };
        // A script of the user's may have a vendor's name, as `gemini.py` has.
        let is_users_script = word.ends_with(".py");
        Self::ALL
            .into_iter()
            .find(|&agent| is_package(agent) || (agent.is_program(word) && !is_users_script))
    }

    /// Whether that path names this agent's program, with any extension.
    pub fn is_program(self, path: impl AsRef<Path>) -> bool {
        path.as_ref().file_stem().is_some_and(|stem| stem == self.command())
    }
}
