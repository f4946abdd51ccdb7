//! The names under which parts of a prompt are charged. A label never holds a body.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::memo::Memo;
use crate::money::apportion;
use crate::planner::{Block, View};
use crate::text::clip;
use crate::transcript::{Intent, Item, Kind, Transcript};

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
    fn of_tool(source: Source, tool: &str, subject: &str) -> Self {
        let mcp =
            tool.strip_prefix("mcp__").map(|rest| rest.split_once("__").unwrap_or((rest, "")));
        match mcp.or_else(|| tool.strip_prefix("mcp_")?.split_once('_')) {
            Some((server, tool)) => Self::new(source, &format!("mcp:{server}"), tool),
            None => Self::new(source, tool, subject),
        }
    }
}

/// The labels of an item that takes `tokens` of the prompt, with the tokens of each.
pub fn parts(item: &Item, tokens: u64) -> Vec<(Label, u64)> {
    let subject = item.subject();
    let pictures = if tokens > item.media_tokens { item.media_tokens } else { 0 };
    let words = tokens - pictures;
    let whole = |label: Label| vec![(label, words)];
    let mut parts = match item.kind {
        Kind::Tool => whole(Label::of_tool(Source::ToolDefinitions, &item.name, "")),
        Kind::System | Kind::Prompt => text_parts(item, words),
        Kind::Answer => whole(Label::new(Source::Answers, "history", "")),
        Kind::Thinking => whole(Label::new(Source::Thinking, "history", "")),
        Kind::Call => {
            let edited = if item.intent() == Intent::Edit { subject } else { "" };
            whole(Label::of_tool(Source::ToolArguments, &item.name, edited))
        }
        Kind::Result
            if item.name.to_ascii_lowercase().ends_with("skill")
                || subject.ends_with("SKILL.md") =>
        {
            whole(Label::new(Source::Skills, subject, ""))
        }
        Kind::Result if item.reads_instructions() => {
            whole(Label::new(Source::InstructionFiles, subject, ""))
        }
        Kind::Result => whole(Label::of_tool(Source::ToolResults, &item.name, subject)),
        Kind::Other => whole(Label::new(Source::Other, "unknown blocks", "")),
    };
    if pictures > 0 {
        let from = if item.kind == Kind::Result { &*item.name } else { "user" };
        parts.push((Label::new(Source::Images, from, subject), pictures));
    }
    parts
}

pub fn note_parts(view: &View, block: &Block) -> Vec<(Label, u64)> {
    let attached = view.attached(block.item);
    if attached.is_empty() {
        return vec![(Label::new(Source::Bursar, "notes", ""), block.tokens)];
    }
    let sizes = apportion(
        block.tokens as i64,
        &attached.iter().map(|part| part.tokens).collect::<Vec<_>>(),
    );
    let label = |part: &crate::planner::Attached| {
        Label::new(Source::RetrievedCode, part.path.as_deref().unwrap_or("map"), "")
    };
    attached.iter().map(label).zip(sizes.into_iter().map(|size| size as u64)).collect()
}

fn text_parts(item: &Item, tokens: u64) -> Vec<(Label, u64)> {
    static MEMO: Memo<Vec<(Label, u64)>> = Memo::new(512 << 10, |parts| {
        parts.iter().map(|(label, _)| size_of::<(Label, u64)>() + label.name.len()).sum()
    });
    let key = item.digest.and(Digest(tokens)).and(Digest((item.turn == 0).into()));
    MEMO.get(key, || split_text(item, tokens))
}

fn split_text(item: &Item, tokens: u64) -> Vec<(Label, u64)> {
    let text = item.text();
    let from_agent = item.kind == Kind::System
        || ["<system-reminder>", "<environment_context>", "<session_context>"]
            .iter()
            .any(|tag| text.trim_start().starts_with(tag));
    let own = match from_agent {
        true => Label::new(
            Source::SystemPrompt,
            if item.turn == 0 { "prompt" } else { "reminders" },
            "",
        ),
        false => Label::new(Source::UserText, "messages", ""),
    };
    let (mut labels, mut bytes): (Vec<_>, Vec<_>) =
        sections(&text).into_iter().map(|(label, range)| (label, range.len() as u64)).unzip();
    bytes.push(text.len() as u64 - bytes.iter().sum::<u64>());
    labels.push(own);
    let parts = labels.into_iter().zip(apportion(tokens as i64, &bytes));
    parts.filter(|(_, tokens)| *tokens > 0).map(|(label, tokens)| (label, tokens as u64)).collect()
}

/// The instruction files and skills that an agent has pasted into a text, by their headings.
fn sections(text: &str) -> Vec<(Label, Range<usize>)> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        let files = r"Contents of ([^\n]{1,300}?\.md)[^\n]*:$|# (AGENTS\.md) instructions for|--- Context from: ([^\n]{1,300}) ---|Instructions from: ([^\n]{1,300})";
        let skills = r"Base directory for this skill: ([^\n]{1,300})|The following skills are available|<available_skills>|<skills_instructions>";
        Regex::new(&format!("(?m)^(?:{files}|{skills})")).expect("valid pattern")
    });
    const ENDS: [&str; 6] = [
        "</system-reminder>",
        "</INSTRUCTIONS>",
        "--- End of Context",
        "</available_skills>",
        "</skills_instructions>",
        "\nSkills provide",
    ];
    let headings: Vec<_> = HEADING.captures_iter(text).take(64).collect();
    let section = |(at, heading): (usize, &regex::Captures)| {
        let start = heading.get_match().start();
        let rest =
            &text[start..headings.get(at + 1).map_or(text.len(), |next| next.get_match().start())];
        let length = ENDS.iter().filter_map(|end| rest.find(end)).min().unwrap_or(rest.len());
        let label = match (1..=4).find_map(|group| heading.get(group)) {
            Some(file) => Label::new(Source::InstructionFiles, file.as_str(), ""),
            None => Label::new(
                Source::Skills,
                heading.get(5).map_or("list of skills", |folder| folder.as_str()),
                "",
            ),
        };
        (label, start..start + length)
    };
    headings.iter().enumerate().map(section).collect()
}

/// Changes when an instruction file that the agent starts with does.
pub fn instructions_digest(transcript: &Transcript) -> Digest {
    static MEMO: Memo<Option<Digest>> = Memo::new(32 << 10, |_| 0);
    let of_files = |item: &Item| {
        let text = item.text();
        let files = sections(&text)
            .into_iter()
            .filter(|(label, _)| label.source == Source::InstructionFiles);
        // The heading holds a path, which differs between worktrees.
        let bodies = files.filter_map(|(_, range)| Some(text[range].split_once('\n')?.1));
        let undated = bodies.flat_map(str::lines).filter(|line| !line.starts_with("Today's date"));
        undated.map(Digest::of).reduce(Digest::and)
    };
    let opening = transcript.items.iter().take_while(|item| item.turn == 0);
    let texts = opening.filter(|item| matches!(item.kind, Kind::System | Kind::Prompt));
    texts
        .filter_map(|item| MEMO.get(item.digest, || of_files(item)))
        .fold(Digest::default(), Digest::and)
}
