//! Parts of a conversation that better habits would have avoided.

use std::collections::{HashMap, HashSet};

use crate::digest::Digest;
use crate::transcript::{Intent, Item, Kind, Transcript};

/// Each side of a change of topic must have worked on this many files.
const TOPIC_FILES: usize = 3;

fn file<'a>(item: &'a Item) -> Option<&'a str> {
    let action = item
        .action
        .as_ref()
        .filter(|action| matches!(action.intent, Intent::Read | Intent::Edit))?;
    Some(action.subject.as_str()).filter(|subject| item.kind == Kind::Call && !subject.is_empty())
}

/// Marks reads that return what an earlier read did, and writes of a whole file that was read before.
pub fn wasted_items(transcript: &Transcript) -> Vec<bool> {
    let (mut reads, mut known_files) = (HashSet::new(), HashSet::new());
    let is_wasted = |item: &'_ Item| match (item.kind, &item.action) {
        (Kind::Result, Some(action)) if action.intent == Intent::Read => !reads.insert(
            item.texts.last().map_or(action.key, |text| action.key.and(Digest::of(text.raw()))),
        ),
        (Kind::Call, _) => file(item).is_some_and(|file| {
            !known_files.insert(Digest::of(file))
                && item.name.to_ascii_lowercase().contains("write")
        }),
        _ => false,
    };
    transcript.items.iter().map(is_wasted).collect()
}

/// The newest prompt after which the agent has touched none of the files that it had before, or 0.
pub fn topic_start(transcript: &Transcript) -> usize {
    let mut spans: HashMap<&str, (usize, usize)> = HashMap::new();
    for (at, item) in transcript.items.iter().enumerate() {
        file(item).into_iter().for_each(|file| spans.entry(file).or_insert((at, at)).1 = at);
    }
    let divides = |&at: &usize| {
        let before = spans.values().filter(|(_, last)| *last < at).count();
        let after = spans.values().filter(|(first, _)| *first > at).count();
        before.min(after) >= TOPIC_FILES && before + after == spans.len()
    };
    let prompts =
        (0..transcript.items.len()).rev().filter(|&at| transcript.items[at].kind == Kind::Prompt);
    prompts.take(200).find(divides).unwrap_or(0)
}
