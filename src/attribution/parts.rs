//! Divides one block of a prompt among its labels.

use super::label::{Label, Source};
use super::sections::sections;
use crate::digest::Digest;
use crate::memo::Memo;
use crate::money::apportion;
use crate::planner::{Block, Part, View};
use crate::transcript::{Intent, Item, Kind};

const MEMO_BYTES: usize = 512 << 10;
/// A user's message that starts with one of these was written by the agent.
const AGENT_TAGS: [&str; 3] = ["<system-reminder>", "<environment_context>", "<session_context>"];

#[derive(Clone)]
pub struct LabelledTokens {
    pub label: Label,
    pub tokens: u64,
}

/// `item` is the one that the block belongs to.
pub fn of_block(block: &Block, item: &Item, view: &View) -> Vec<LabelledTokens> {
    match block.part {
        Part::Item => of_item(item, block.tokens),
        Part::Note => of_note(view, block),
        Part::Summary => whole(Label::new(Source::Bursar, "summary", ""), block.tokens),
    }
}

fn whole(label: Label, tokens: u64) -> Vec<LabelledTokens> {
    vec![LabelledTokens { label, tokens }]
}

/// Splits `tokens` among the labels, in proportion to their weights.
fn divide(tokens: u64, labels: Vec<Label>, weights: &[u64]) -> Vec<LabelledTokens> {
    let parts = labels.into_iter().zip(apportion(tokens as i64, weights));
    parts.map(|(label, tokens)| LabelledTokens { label, tokens: tokens as u64 }).collect()
}

pub fn of_item(item: &Item, tokens: u64) -> Vec<LabelledTokens> {
    let image_tokens = if tokens > item.media_tokens { item.media_tokens } else { 0 };
    let text_tokens = tokens - image_tokens;
    let mut parts = match item.kind {
        Kind::Tool => whole(Label::of_tool(Source::ToolDefinitions, &item.name, ""), text_tokens),
        Kind::System | Kind::Prompt => of_text(item, text_tokens),
        Kind::Answer => whole(Label::new(Source::Answers, "history", ""), text_tokens),
        Kind::Thinking => whole(Label::new(Source::Thinking, "history", ""), text_tokens),
        Kind::Call => whole(call_label(item), text_tokens),
        Kind::Result => whole(result_label(item), text_tokens),
        Kind::Other => whole(Label::new(Source::Other, "unknown blocks", ""), text_tokens),
    };
    if image_tokens > 0 {
        let from = if item.kind == Kind::Result { &*item.name } else { "user" };
        let label = Label::new(Source::Images, from, item.subject());
        parts.push(LabelledTokens { label, tokens: image_tokens });
    }
    parts
}

fn call_label(call: &Item) -> Label {
    let edited_file = if call.intent() == Intent::Edit { call.subject() } else { "" };
    Label::of_tool(Source::ToolArguments, &call.name, edited_file)
}

fn result_label(result: &Item) -> Label {
    let subject = result.subject();
    let is_skill =
        result.name.to_ascii_lowercase().ends_with("skill") || subject.ends_with("SKILL.md");
    if is_skill {
        Label::new(Source::Skills, subject, "")
    } else if result.reads_instructions() {
        Label::new(Source::InstructionFiles, subject, "")
    } else {
        Label::of_tool(Source::ToolResults, &result.name, subject)
    }
}

fn of_note(view: &View, block: &Block) -> Vec<LabelledTokens> {
    let attached = view.attached(block.item);
    if attached.is_empty() {
        return whole(Label::new(Source::Bursar, "notes", ""), block.tokens);
    }
    let paths = attached.iter().map(|part| part.path.as_deref().unwrap_or("map"));
    let labels = paths.map(|path| Label::new(Source::RetrievedCode, path, "")).collect();
    let weights: Vec<u64> = attached.iter().map(|part| part.tokens).collect();
    divide(block.tokens, labels, &weights)
}

fn of_text(item: &Item, tokens: u64) -> Vec<LabelledTokens> {
    static MEMO: Memo<Vec<LabelledTokens>> = Memo::new(MEMO_BYTES, |parts| {
        parts.iter().map(|part| size_of::<LabelledTokens>() + part.label.name.len()).sum()
    });
    let is_opening = item.turn == 0;
    let key = item.digest.and(Digest(tokens)).and(Digest(is_opening.into()));
    MEMO.get(key, || split_text(item, tokens))
}

/// Each pasted section gets its part by its bytes, and the rest is the text's own.
fn split_text(item: &Item, tokens: u64) -> Vec<LabelledTokens> {
    let text = item.text();
    let mut labels = Vec::new();
    let mut bytes = Vec::new();
    for section in sections(&text) {
        labels.push(section.label);
        bytes.push(section.text.len() as u64);
    }
    let pasted_bytes: u64 = bytes.iter().sum();
    labels.push(own_label(item, &text));
    bytes.push(text.len() as u64 - pasted_bytes);
    let mut parts = divide(tokens, labels, &bytes);
    parts.retain(|part| part.tokens > 0);
    parts
}

fn own_label(item: &Item, text: &str) -> Label {
    let starts_with_tag = |tag: &&str| text.trim_start().starts_with(tag);
    let is_from_agent = item.kind == Kind::System || AGENT_TAGS.iter().any(starts_with_tag);
    if !is_from_agent {
        return Label::new(Source::UserText, "messages", "");
    }
    let name = if item.turn == 0 { "prompt" } else { "reminders" };
    Label::new(Source::SystemPrompt, name, "")
}
