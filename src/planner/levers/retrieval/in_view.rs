//! What the agent has seen already.

use crate::planner::draft::Draft;
use crate::planner::edit::{Change, Slot};

/// Shorter lines are too common to tell whether a chunk is in view.
const MIN_DISTINCTIVE_LINE_BYTES: usize = 20;

/// Whether any of the agent's calls has named the file.
pub fn has_been_to(draft: &Draft, path: &str) -> bool {
    draft.items().iter().any(|item| item.is_call_naming(path))
}

pub fn text_in_view(draft: &Draft) -> String {
    let mut seen = String::new();
    for (index, item) in draft.items().iter().enumerate() {
        if draft.view.intact(index, item) {
            let values = item.texts.iter().copied().chain(item.arguments.descendants());
            seen.extend(values.map(|value| value.text()));
        }
        if index >= draft.view.first_kept()
            && let Some(Change::Note { text, .. }) = draft.view.change(index, Slot::Note)
        {
            seen.push_str(text);
        }
    }
    seen
}

/// Whether most of a chunk's lines are in view. It goes by lines, since agents number those that they read.
pub fn is_in_view(chunk: &str, seen: &str) -> bool {
    let mut lines: Vec<&str> = chunk.lines().map(str::trim).collect();
    let is_distinctive = |line: &&str| line.len() >= MIN_DISTINCTIVE_LINE_BYTES;
    if lines.iter().any(is_distinctive) {
        lines.retain(is_distinctive);
    }
    let is_seen = |line: &&&str| memchr::memmem::find(seen.as_bytes(), line.as_bytes()).is_some();
    2 * lines.iter().filter(is_seen).count() > lines.len()
}
