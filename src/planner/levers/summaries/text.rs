//! Old turns as text: for a model to summarise, or as a digest.

use std::collections::BTreeSet;

use crate::transcript::{Intent, Item, Kind};

/// How much of a digest goes to each list of files, to the last steps, and to one answer among them.
const DIGEST_FILES_BYTES: usize = 1000;
const DIGEST_STEPS_BYTES: usize = 3000;
const DIGEST_ANSWER_BYTES: usize = 400;

/// The text's two ends, if it is longer than that.
fn excerpt(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let start = &text[..text.floor_char_boundary(bytes / 2)];
    let end = &text[text.ceil_char_boundary(text.len() - bytes / 2)..];
    format!("{start} [...] {end}")
}

pub fn as_text(items: &[Item], bytes_each: usize) -> String {
    let section = |item: &Item| {
        let (label, text) = match item.kind {
            Kind::Prompt => ("user".to_owned(), item.text()),
            Kind::Answer => ("assistant".to_owned(), item.text()),
            Kind::Call => {
                (format!("call {}", item.name), String::from_utf8_lossy(item.arguments.raw()))
            }
            Kind::Result => (format!("result {}", item.name), item.text()),
            _ => return None,
        };
        Some(format!("## {label}\n{}\n", excerpt(&text, bytes_each)))
    };
    items.iter().filter_map(section).collect()
}

/// What can be said of old turns without a model: the files touched, and the last steps taken.
pub fn digest(items: &[Item]) -> String {
    let files = |intent: Intent| {
        let results = items.iter().filter(|item| item.kind == Kind::Result);
        let names: BTreeSet<&str> =
            results.filter(|item| item.intent() == intent).map(Item::subject).collect();
        excerpt(&Vec::from_iter(names).join(", "), DIGEST_FILES_BYTES)
    };
    let mut steps = String::new();
    for step in items.iter().rev().filter_map(digest_step) {
        if steps.len() + step.len() > DIGEST_STEPS_BYTES {
            break;
        }
        steps.insert_str(0, &step);
    }
    let edited = files(Intent::Edit);
    let read = files(Intent::Read);
    format!("Files edited: {edited}\nFiles read: {read}\nThe last steps:\n{steps}")
}

fn digest_step(item: &Item) -> Option<String> {
    match (item.kind, &item.action) {
        (Kind::Answer, _) => {
            Some(format!("- said: {}\n", excerpt(&item.text(), DIGEST_ANSWER_BYTES)))
        }
        (Kind::Result, Some(action)) => {
            let outcome = if item.failed { " (failed)" } else { "" };
            Some(format!("- {} {}{outcome}\n", item.name, action.subject))
        }
        _ => None,
    }
}

/// The original that is stored for a summary of those items.
pub fn whole_text(items: &[Item]) -> String {
    as_text(items, usize::MAX)
}
