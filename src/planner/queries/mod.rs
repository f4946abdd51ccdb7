//! Questions about a transcript that more than one lever asks.

mod sizes;
mod working_set;

pub use sizes::{context_limit, is_large};
pub use working_set::{THINKING_TURNS, age, asked_about};

use super::draft::Draft;
use super::edit::Slot;
use super::policy::TrimPolicy;
use super::spare_rules::{PathRule, ToolRule};
use super::trim::after_header;
use crate::transcript::{Intent, Item, Kind, Targets, Transcript};

/// An earlier result is looked for so many items back, which keeps the work linear.
const SEARCHED_ITEMS: usize = 4096;
/// An agent's "file unchanged" notice is shorter than this.
const MAX_NOTICE_TOKENS: u64 = 150;

/// The results that have never gone up, and that no earlier pass has settled.
pub fn fresh_results(draft: &Draft) -> Vec<usize> {
    let mut results = draft.fresh.clone();
    results.retain(|&index| draft.items()[index].kind == Kind::Result);
    results.retain(|&index| draft.view.edit(index, Slot::First).is_none());
    results
}

/// The indexes of the items that are searched for an earlier result, newest first.
fn items_before(index: usize) -> impl Iterator<Item = usize> {
    (index.saturating_sub(SEARCHED_ITEMS)..index).rev()
}

/// Earlier results of the same call, newest first.
pub fn same_call<'a>(transcript: &'a Transcript, index: usize) -> impl Iterator<Item = usize> + 'a {
    let call_key = |index: usize| match &transcript.items[index] {
        Item { kind: Kind::Result, action: Some(action), .. } => Some(action.key),
        _ => None,
    };
    let wanted = call_key(index);
    items_before(index).filter(move |&earlier| wanted.is_some() && call_key(earlier) == wanted)
}

/// Whether two results say the same, but for the timing header that Codex puts first.
pub fn same_output(one: &Item, other: &Item) -> bool {
    let one = one.text();
    let other = other.text();
    if one == other {
        return true;
    }
    // It opens with "Chunk ID", "Script completed" or "Wall time".
    let may_have_header = one.starts_with(['C', 'S', 'W']);
    may_have_header && after_header(&one).trim_start() == after_header(&other).trim_start()
}

/// Whether the settings keep this result from being trimmed or cleared.
pub fn is_spared(draft: &Draft, result: &Item) -> bool {
    let TrimPolicy { spare_tools, spare_commands, spare_paths, .. } = &draft.policy.trim;
    if spare_tools.iter().any(|rule| rule.matches(&result.name)) {
        return true;
    }
    let has_rules = !spare_commands.is_empty() || !spare_paths.is_empty();
    let Some(call) = result.call.filter(|_| has_rules) else { return false };
    let Targets { command, path } = Targets::of(&draft.items()[call]);
    let spares_path = |rule: &PathRule| rule.matches(&path) || rule.is_named_in(&command);
    spare_commands.iter().any(|rule| rule.matches(&command)) || spare_paths.iter().any(spares_path)
}

/// Whether the provider is told to leave this tool's results alone. It goes by name only.
pub fn provider_spares(item: &Item, spare_tools: &[ToolRule]) -> bool {
    let is_clearable = item.action.as_ref().is_some_and(|action| action.has_clearable_tool);
    !is_clearable || spare_tools.iter().any(|rule| rule.matches(&item.name))
}

/// A result that holds the user's answer or instructions, and so survives any summary.
pub fn is_irreplaceable(result: &Item) -> bool {
    let name = result.name.to_ascii_lowercase();
    let is_answer_or_skill = result.intent() == Intent::Keep
        && ["question", "ask_", "user", "skill"].iter().any(|word| name.contains(word));
    is_answer_or_skill || result.reads_instructions()
}

/// The earlier read that an agent's own "file unchanged" notice points to.
pub fn read_behind_notice(transcript: &Transcript, index: usize) -> Option<usize> {
    let items = &transcript.items;
    let file = file_read_by(&items[index])?;
    if !is_unchanged_notice(&items[index]) {
        return None;
    }
    let has_text = |&earlier: &usize| !is_unchanged_notice(&items[earlier]);
    let of_same_range = same_call(transcript, index).find(has_text);
    of_same_range.or_else(|| {
        let reads_the_file = |&earlier: &usize| file_read_by(&items[earlier]) == Some(file);
        items_before(index).filter(reads_the_file).find(has_text)
    })
}

fn file_read_by<'a>(item: &'a Item) -> Option<&'a str> {
    let is_read = item.kind == Kind::Result && item.intent() == Intent::Read;
    is_read.then(|| item.subject())
}

fn is_unchanged_notice(item: &Item) -> bool {
    if item.tokens >= MAX_NOTICE_TOKENS {
        return false;
    }
    let text = item.text().to_ascii_lowercase();
    ["unchanged", "not changed", "not been modified"].iter().any(|words| text.contains(words))
}

/// Whether an edit of ours to old history would void the thinking that follows it.
pub fn has_bound_thinking(draft: &Draft) -> bool {
    let binds = draft.rules.binds_thinking() || draft.rules.history_is_bound;
    binds && draft.transcript.has_thinking()
}
