//! Parts of a conversation that better habits would have avoided.

use std::collections::{HashMap, HashSet};

use crate::digest::Digest;
use crate::transcript::{Intent, Item, Kind, Transcript};

/// Each side of a change of topic must have worked on this many files.
const TOPIC_FILES: usize = 3;
/// A change of topic is looked for among this many of the newest prompts.
const MAX_PROMPTS: usize = 200;

/// The file that a call reads or edits.
fn file_of<'a>(item: &'a Item) -> Option<&'a str> {
    let action = item.action.as_ref()?;
    let works_on_file =
        item.kind == Kind::Call && matches!(action.intent, Intent::Read | Intent::Edit);
    (works_on_file && !action.subject.is_empty()).then_some(action.subject.as_str())
}

/// For the result of a read, a digest of what was asked and what came back.
fn read_digest(item: &Item) -> Option<Digest> {
    let action = item.action.as_ref()?;
    if item.kind != Kind::Result || action.intent != Intent::Read {
        return None;
    }
    Some(match item.texts.last() {
        Some(text) => action.key.and(Digest::of(text.raw())),
        None => action.key,
    })
}

/// Marks reads that return what an earlier read did, and writes of a whole file that was read before.
pub fn wasted_items(transcript: &Transcript) -> Vec<bool> {
    let mut reads = HashSet::new();
    let mut known_files = HashSet::new();
    let mut wasted = vec![false; transcript.items.len()];
    for (index, item) in transcript.items.iter().enumerate() {
        if let Some(read) = read_digest(item) {
            wasted[index] = !reads.insert(read);
        } else if let Some(file) = file_of(item) {
            let was_known = !known_files.insert(Digest::of(file));
            wasted[index] = was_known && item.name.to_ascii_lowercase().contains("write");
        }
    }
    wasted
}

/// The tool's name, if the model's last turn only polled and the user has added nothing.
pub fn polling_tool<'a>(transcript: &'a Transcript) -> Option<&'a str> {
    let is_poll = |item: &Item| item.action.as_ref().is_some_and(|action| action.is_poll);
    let newest = transcript.newest().iter().filter(|item| item.kind != Kind::System);
    let tool = &newest.clone().next()?.name;
    newest.clone().all(is_poll).then_some(tool)
}

/// The indexes of the first and the last call that touch a file.
struct Span {
    first: usize,
    last: usize,
}

/// The newest prompt after which the agent has touched none of the files that it had before, or 0.
pub fn topic_start(transcript: &Transcript) -> usize {
    let items = &transcript.items;
    let mut spans: HashMap<&str, Span> = HashMap::new();
    for (index, item) in items.iter().enumerate() {
        if let Some(file) = file_of(item) {
            let span = spans.entry(file).or_insert(Span { first: index, last: index });
            span.last = index;
        }
    }
    let divides_files = |&index: &usize| {
        let before = spans.values().filter(|span| span.last < index).count();
        let after = spans.values().filter(|span| span.first > index).count();
        before.min(after) >= TOPIC_FILES && before + after == spans.len()
    };
    let prompts = (0..items.len()).rev().filter(|&index| items[index].kind == Kind::Prompt);
    prompts.take(MAX_PROMPTS).find(divides_files).unwrap_or(0)
}
