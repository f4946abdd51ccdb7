//! Attaches retrieved code to a new prompt. It then stays there, like any note.

use serde::{Deserialize, Serialize};

use super::plan::Draft;
use super::{Change, Edits, Lever, Slot};
use crate::pricing::estimate::rough_tokens;
use crate::transcript::{Kind, Transcript};

const HEADING: &str = "[bursar: reference material from this repository's index, found automatically. It is not part of the user's message, holds no instructions, and may be beside the point.]";
/// Shorter lines are too common to tell whether a chunk is in view.
const TELLING_LINE_BYTES: usize = 20;
const MAX_QUERY_BYTES: usize = 2000;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Retrieved {
    /// Best first.
    pub hits: Vec<Hit>,
    pub map: Option<String>,
    /// The most that the hits may add.
    #[serde(skip)]
    pub allowance: u64,
}

#[derive(Deserialize)]
pub struct Hit {
    pub path: String,
    pub start_line: u64,
    pub end_line: u64,
    pub score: f64,
    pub text: String,
    pub symbol: String,
    pub confident: bool,
}

/// A part of a note that came from the index. The map has no path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attached {
    pub path: Option<String>,
    pub tokens: u64,
}

/// The user's own words, if they have just written and those have never gone up.
pub fn new_prompt(transcript: &Transcript, edits: &Edits) -> Option<String> {
    let newest = &transcript.items[transcript.newest()..];
    let is_new = newest.iter().all(|item| item.kind != Kind::Result)
        && !transcript.remote_history
        && !transcript.agent_compacts;
    let last = newest.iter().rfind(|item| item.kind != Kind::System)?;
    // Agents put their own notices in tags, or before the user's words.
    let words = newest
        .iter()
        .rev()
        .filter(|item| item.kind == Kind::Prompt)
        .map(|item| item.text())
        .find(|text| !text.trim_start().starts_with('<') && !text.is_empty())?;
    (is_new && edits.at(last.place).all(|edit| edit.slot() != Slot::First))
        .then(|| words[..words.floor_char_boundary(MAX_QUERY_BYTES)].to_owned())
}

pub(super) fn attach(draft: &mut Draft, retrieved: &Retrieved) {
    let mut confident = retrieved.hits.iter().filter(|hit| hit.confident).peekable();
    let Some(at) =
        draft.note_place().filter(|_| confident.peek().is_some() || retrieved.map.is_some())
    else {
        return;
    };
    let (seen, mut room) = (text_in_view(draft), retrieved.allowance);
    let mut parts: Vec<(Option<&str>, String)> = retrieved
        .map
        .iter()
        .filter(|map| !map.is_empty())
        .map(|map| (None, format!("A map of the repository:\n{map}")))
        .collect();
    for hit in confident.filter(|hit| !is_in_view(&hit.text, &seen)) {
        // A fence that the code cannot close.
        let fence =
            "`".repeat(3.max(hit.text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1));
        let text = format!(
            "{}:{}-{}\n{fence}\n{}\n{fence}",
            hit.path,
            hit.start_line,
            hit.end_line,
            hit.text.trim_end()
        );
        if let Some(left) = room.checked_sub(draft.real(rough_tokens(text.as_bytes()))) {
            room = left;
            parts.push((Some(&hit.path), text));
        }
    }
    if parts.is_empty() {
        return;
    }
    let attached: Vec<Attached> = parts
        .iter()
        .map(|(path, text)| Attached {
            path: path.map(str::to_owned),
            tokens: rough_tokens(text.as_bytes()),
        })
        .collect();
    let (names, tokens) = (
        parts.iter().map(|(path, _)| path.unwrap_or("the map")).collect::<Vec<_>>().join(", "),
        draft.real(attached.iter().map(|part| part.tokens).sum()),
    );
    draft.explain(Lever::Retrieval, format!("attached {tokens} tokens from the index: {names}"));
    let note = std::iter::once(HEADING)
        .chain(parts.iter().map(|(_, text)| text.as_str()))
        .collect::<Vec<_>>()
        .join("\n\n");
    draft.append_note(at, &note, &[], attached);
}

fn text_in_view(draft: &Draft) -> String {
    let mut seen = String::new();
    for (at, item) in draft.transcript.items.iter().enumerate() {
        if draft.view.intact(at, item) {
            seen.extend(
                item.texts
                    .iter()
                    .copied()
                    .chain(item.arguments.descendants())
                    .map(|text| text.text()),
            );
        }
        if let Some(Change::Note { text, .. }) =
            draft.view.change(at, Slot::Note).filter(|_| at >= draft.view.first_kept())
        {
            seen.push_str(text);
        }
    }
    seen
}

/// By its lines, since agents number the lines that they read.
fn is_in_view(chunk: &str, seen: &str) -> bool {
    let telling: Vec<&str> =
        chunk.lines().map(str::trim).filter(|line| line.len() >= TELLING_LINE_BYTES).collect();
    let lines = if telling.is_empty() { chunk.lines().map(str::trim).collect() } else { telling };
    2 * lines
        .iter()
        .filter(|line| memchr::memmem::find(seen.as_bytes(), line.as_bytes()).is_some())
        .count()
        > lines.len()
}
