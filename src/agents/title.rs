//! A session's title.

use serde::{Deserialize, Serialize};

use crate::dialect::Reply;
use crate::json::Document;
use crate::secrets::{find_secrets, withhold};
use crate::text::clip;
use crate::transcript::{Kind, Transcript};

const MAX_TITLE_CHARS: usize = 80;
/// More than a title takes is searched for secrets, since one may begin in it and end later.
const SEARCHED_BYTES: usize = 16 << 10;
/// A built-in command with fewer arguments, such as `/model opus`, only sets something.
const LEAST_TASK_WORDS: usize = 3;
/// Agents begin so what they put into the user's messages.
const AGENT_OPENINGS: [&str; 4] = [
    "# AGENTS.md instructions",
    "[Request interrupted",
    "Caveat:",
    "Base directory for this skill",
];

/// A title gives way to one of a later kind. The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TitleOrigin {
    /// The words of a request that begins no conversation.
    SideRequest = 1,
    FirstPrompt = 2,
    Agent = 3,
    User = 4,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Title {
    pub origin: TitleOrigin,
    pub text: String,
}

impl Title {
    /// The start of the text on one line, without secrets. `None` if no person would know it.
    pub fn new(origin: TitleOrigin, text: &str) -> Option<Self> {
        let command = slash_command(text);
        let text = command.as_deref().unwrap_or(text).trim();
        let is_in_tags = text.starts_with('<') && text.contains("</");
        let is_by_agent =
            is_in_tags || AGENT_OPENINGS.iter().any(|opening| text.starts_with(opening));
        if text.is_empty() || is_by_agent {
            return None;
        }
        let start = &text[..text.floor_char_boundary(SEARCHED_BYTES)];
        let start = withhold(start, &find_secrets(start, true, &[]));
        let words: Vec<&str> = start.split_whitespace().take(MAX_TITLE_CHARS).collect();
        Some(Self { origin, text: clip(&words.join(" "), MAX_TITLE_CHARS) })
    }

    /// What a call of the main agent tells. `by_agent` says that its caller is an agent that we know.
    pub fn of_call(transcript: &Transcript, reply: &Reply, by_agent: bool) -> Option<Self> {
        let is_conversation = transcript.is_conversation();
        if by_agent && !is_conversation && asks_for_title(transcript) {
            return Self::in_answer(reply.answer());
        }
        let origin =
            if is_conversation { TitleOrigin::FirstPrompt } else { TitleOrigin::SideRequest };
        let mut prompts = transcript.items.iter().filter(|item| item.kind == Kind::Prompt);
        prompts.find_map(|prompt| Self::new(origin, &prompt.text()))
    }

    /// A title comes as one short line, or in a JSON object.
    fn in_answer(answer: &str) -> Option<Self> {
        let text = match Document::parse(answer.as_bytes()) {
            Ok(json) => json.root().get("title").string()?,
            Err(_) => answer.trim().to_owned(),
        };
        let is_short_line = !text.contains('\n') && text.chars().count() <= 2 * MAX_TITLE_CHARS;
        Self::new(TitleOrigin::Agent, &text).filter(|_| is_short_line)
    }
}

/// As the user typed it. Claude Code sends its name and its arguments in tags, after a message for one
/// that is a prompt.
fn slash_command(text: &str) -> Option<String> {
    let in_tag =
        |tag: &str| Some(text.split_once(&format!("<{tag}>"))?.1.split_once("</command-")?.0);
    let arguments = in_tag("command-args").unwrap_or_default();
    let is_prompt = text.starts_with("<command-message>");
    let has_task = text.starts_with("<command-name>")
        && arguments.split_whitespace().count() >= LEAST_TASK_WORDS;
    if !is_prompt && !has_task {
        return None;
    }
    Some(format!("{} {arguments}", in_tag("command-name")?))
}

fn asks_for_title(transcript: &Transcript) -> bool {
    let mut instructions = transcript.items.iter().filter(|item| item.kind == Kind::System);
    instructions
        .any(|item| item.text().split_whitespace().take(40).any(|word| word.starts_with("title")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slash_command_is_a_title_if_it_is_a_prompt_or_names_a_task() {
        let title = |text: &str| Title::new(TitleOrigin::FirstPrompt, text).map(|title| title.text);
        let built_in = |name: &str, arguments: &str| {
            title(&format!(
                "<command-name>{name}</command-name>\n<command-args>{arguments}</command-args>"
            ))
        };
        assert_eq!(built_in("/goal", "tidy the cart").as_deref(), Some("/goal tidy the cart"));
        assert_eq!(built_in("/model", "opus"), None);
        let own = "<command-message>review</command-message>\n<command-name>/review</command-name>";
        assert_eq!(title(own).as_deref(), Some("/review"));
    }
}
