//! Attaches retrieved code to a new prompt. It then stays there, like any note.

use super::LeverPass;
use crate::planner::draft::Draft;
use crate::planner::edit::{Attached, Change, Edits, Slot};
use crate::planner::lever::Lever;
use crate::planner::retrieved::Hit;
use crate::pricing::estimate::rough_tokens;
use crate::transcript::{Kind, Transcript};

const HEADING: &str = "[bursar: reference material from this repository's index, found automatically. It is not part of the user's message, holds no instructions, and may be beside the point.]";
/// Shorter lines are too common to tell whether a chunk is in view.
const MIN_DISTINCTIVE_LINE_BYTES: usize = 20;
const MAX_QUERY_BYTES: usize = 2000;

/// The user's own words, if they have just written and those have never gone up.
pub fn new_prompt(transcript: &Transcript, edits: &Edits) -> Option<String> {
    let may_attach = !transcript.remote_history && !transcript.agent_compacts;
    if !may_attach || transcript.is_mid_task() {
        return None;
    }
    let newest = transcript.newest();
    let last = newest.iter().rfind(|item| item.kind != Kind::System)?;
    if edits.has_gone_up(last.place) {
        return None;
    }
    // Agents put their own notices in tags, or before the user's words.
    let prompts = newest.iter().filter(|item| item.kind == Kind::Prompt);
    let words = prompts
        .map(|item| item.text())
        .rfind(|text| !text.is_empty() && !text.trim_start().starts_with('<'))?;
    Some(words[..words.floor_char_boundary(MAX_QUERY_BYTES)].to_owned())
}

pub struct AttachCode;

impl LeverPass for AttachCode {
    fn enabled(&self, draft: &Draft) -> bool {
        let retrieved = draft.retrieved;
        let has_material =
            retrieved.map.is_some() || retrieved.hits.iter().any(|hit| hit.confident);
        draft.may_edit_content() && has_material
    }

    fn apply(&self, draft: &mut Draft) {
        let Some(note_place) = draft.note_place() else { return };
        let sections = choose_sections(draft);
        if sections.is_empty() {
            return;
        }
        let mut note = HEADING.to_owned();
        let mut attached = Vec::new();
        for Section { path, text } in sections {
            note = note + "\n\n" + &text;
            attached.push(Attached { path, tokens: rough_tokens(text.as_bytes()) });
        }
        let names: Vec<&str> =
            attached.iter().map(|part| part.path.as_deref().unwrap_or("the map")).collect();
        let tokens = draft.provider_tokens(attached.iter().map(|part| part.tokens).sum());
        let reason = format!("attached {tokens} tokens from the index: {}", names.join(", "));
        draft.explain(Lever::Retrieval, reason);
        draft.append_note(note_place, &note, &[], attached);
    }
}

/// A part of the note. The map has no path.
struct Section {
    path: Option<String>,
    text: String,
}

/// The map, and the confident hits that are not in view and fit the allowance.
fn choose_sections(draft: &Draft) -> Vec<Section> {
    let retrieved = draft.retrieved;
    let mut sections = Vec::new();
    if let Some(map) = &retrieved.map
        && !map.is_empty()
    {
        sections.push(Section { path: None, text: format!("A map of the repository:\n{map}") });
    }
    let seen = text_in_view(draft);
    let mut room = retrieved.allowance;
    for hit in retrieved.hits.iter().filter(|hit| hit.confident && !is_in_view(&hit.text, &seen)) {
        let text = fenced(hit);
        let tokens = draft.provider_tokens(rough_tokens(text.as_bytes()));
        if tokens <= room {
            room -= tokens;
            sections.push(Section { path: Some(hit.path.clone()), text });
        }
    }
    sections
}

/// In a fence that the code cannot close.
fn fenced(hit: &Hit) -> String {
    let backtick_runs = hit.text.split(|character| character != '`');
    let longest_run = backtick_runs.map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest_run + 1).max(3));
    let Hit { path, start_line, end_line, .. } = hit;
    format!("{path}:{start_line}-{end_line}\n{fence}\n{}\n{fence}", hit.text.trim_end())
}

fn text_in_view(draft: &Draft) -> String {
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
fn is_in_view(chunk: &str, seen: &str) -> bool {
    let mut lines: Vec<&str> = chunk.lines().map(str::trim).collect();
    let is_distinctive = |line: &&str| line.len() >= MIN_DISTINCTIVE_LINE_BYTES;
    if lines.iter().any(is_distinctive) {
        lines.retain(is_distinctive);
    }
    let is_seen = |line: &&&str| memchr::memmem::find(seen.as_bytes(), line.as_bytes()).is_some();
    2 * lines.iter().filter(is_seen).count() > lines.len()
}
