//! OpenAI's own compaction, which keeps later reasoning valid.

use std::collections::HashSet;

use serde_json::json;

use crate::dialect::common::rewritten::{EditedRequest, raw_json};
use crate::json::Splices;
use crate::planner::View;
use crate::transcript::{InCompaction, Item, Transcript};

/// Turns the agent's request into one for a compaction of all before the item `first_kept`. It
/// differs from an earlier request only at its end, and so reads that one's cache.
pub fn ask_for_compaction(request: &EditedRequest, first_kept: usize, splices: &mut Splices) {
    let root = request.root;
    let start = request.transcript.items[first_kept].message.span().start;
    let end_of_entries = root.get("input").span().end - 1;
    splices.replace_range(start..end_of_entries, r#"{"type":"compaction_trigger"}"#);
    splices.remove_members(root, &["stream_options", "context_management", "max_output_tokens"]);
    splices.set(root, "stream", "false");
    splices.set(root, "store", "false");
}

/// Takes the compacted entries out. The others keep their bytes, and so their cache.
pub fn put_compaction(request: &EditedRequest, item: &str, text: &str, splices: &mut Splices) {
    let EditedRequest { root, transcript, view } = *request;
    let old = &transcript.items[..view.first_kept()];
    let moves = |item: &&Item| item.in_compaction == InCompaction::StaysAfter;
    let goes = |(index, item): &(usize, &Item)| view.summarised(*index, item) || moves(item);
    let starts: HashSet<usize> =
        old.iter().enumerate().filter(goes).map(|(_, item)| item.message.span().start).collect();
    splices.remove_items(root.get("input"), |entry| starts.contains(&entry.span().start));

    let mut entries = vec![note(transcript, view, text), item.to_owned()];
    entries.extend(old.iter().filter(moves).map(|item| raw_json(item.message)));
    let first_kept = transcript.items[view.first_kept()].message;
    splices.wrap(first_kept, &(entries.join(",") + ","), "");
}

/// A message with the way back, and with the results that stay word for word.
fn note(transcript: &Transcript, view: &View, text: &str) -> String {
    let mut note = text.to_owned();
    for result in view.carried_by_summary(transcript) {
        let (name, subject) = (&result.name, result.subject());
        note += &format!("\n\n[bursar: an earlier result of {name} {subject}, word for word]\n");
        note += &result.text();
    }
    let part = json!({"type": "input_text", "text": note});
    json!({"type": "message", "role": "user", "content": [part]}).to_string()
}
