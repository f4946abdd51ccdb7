//! What the agent is working with, which no batch or summary may lose.

use std::sync::LazyLock;

use regex::Regex;

use crate::planner::draft::Draft;
use crate::transcript::{Item, Kind};

/// So many turns keep their thinking, and for as many a prompt is new.
pub const THINKING_TURNS: u32 = 10;
/// A pasted log may name any number of files.
const MAX_NAMES: usize = 32;
/// No further read is added once they have this many rough tokens.
const MAX_ASKED_TOKENS: u64 = 20_000;

/// How many turns ago the item came.
pub fn age(draft: &Draft, item: &Item) -> u32 {
    draft.transcript.turns() - item.turn
}

/// The indexes, in order, of the reads in view of the files that the user has just named.
pub fn asked_about(draft: &Draft) -> Vec<usize> {
    let Some(names) = named_files(draft) else { return Vec::new() };
    let items = draft.items();
    let mut reads: Vec<usize> = Vec::new();
    let mut tokens = 0;
    for (index, item) in items.iter().enumerate().rev() {
        let Some(call) = item.call.filter(|_| item.may_show_file()) else { continue };
        let is_named = names.is_match(&String::from_utf8_lossy(items[call].arguments.raw()));
        let is_superseded = reads.iter().any(|&later| items[later].repeats_call_of(item));
        let is_in_view = || draft.view.intact(index, item) || draft.view.is_carried(item);
        if is_named && !is_superseded && is_in_view() {
            reads.insert(0, index);
            tokens += item.tokens;
        }
        if tokens >= MAX_ASKED_TOKENS {
            break;
        }
    }
    reads
}

/// A pattern for the file names in the user's new prompts, if they have any.
fn named_files(draft: &Draft) -> Option<Regex> {
    static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\w-]+(?:\.[\w-]+)*\.[A-Za-z]\w{0,9}\b").expect("valid pattern")
    });
    let recent = draft.items().iter().rev().take_while(|item| age(draft, item) < THINKING_TURNS);
    let prompts = recent.filter(|item| item.kind == Kind::Prompt).map(Item::text);
    let mut names = Vec::new();
    // Agents put their own reminders in tags.
    for prompt in prompts.filter(|prompt| !prompt.trim_start().starts_with('<')) {
        let found = FILE_NAME.find_iter(&prompt).map(|name| regex::escape(name.as_str()));
        names.extend(found.take(MAX_NAMES - names.len()));
    }
    if names.is_empty() {
        return None;
    }
    Regex::new(&format!(r"(?-u:\b)(?:{})(?-u:\b)", names.join("|"))).ok()
}
