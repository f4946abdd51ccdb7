//! The labels of an item.

use super::label::{Label, Source};
use super::sections::sections;
use crate::digest::Digest;
use crate::memo::Memo;
use crate::money::apportion;
use crate::planner::{Block, View};
use crate::transcript::{Intent, Item, Kind};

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
