//! The edits that a call went up with, and what each saved.

use anyhow::Result;
use serde::Serialize;

use super::comparison::{Comparison, compare};
use crate::ledger::{CallDetail, Ledger};
use crate::money::{Money, apportion};
use crate::originals::Originals;
use crate::planner::{Change, Edit, EditOrigin, Lever, Slot};

#[derive(Serialize)]
pub struct ShownEdit {
    /// From 1, among all of its conversation's.
    pub number: usize,
    /// What was done, and to what.
    pub description: String,
    /// The number of the call that first had it. Release 0.1.0 did not record that, nor the sizes.
    pub first_call: Option<usize>,
    pub is_new: bool,
    /// A later edit has removed its item altogether.
    pub is_superseded: bool,
    pub tokens_before: Option<u64>,
    pub tokens_after: Option<u64>,
    /// Its part of its lever's estimated saving: on this call, and on all.
    pub saved_usd: Option<Money>,
    pub saved_in_all_usd: Option<Money>,
    pub comparison: Option<Comparison>,
}

/// The edits of one call's conversation, oldest first.
pub struct CallEdits {
    edits: Vec<Edit>,
    /// Those in force on the call.
    pub shown: Vec<ShownEdit>,
}

impl CallEdits {
    /// `calls` are a session's, oldest first, and `chosen` the index of one.
    pub fn of(ledger: &Ledger, calls: &[CallDetail], chosen: usize) -> Result<Self> {
        let conversation = calls[chosen].conversation.as_ref();
        let mut edits = match conversation.filter(|_| calls[chosen].purpose == "agent") {
            Some(id) => ledger.edits_with_origins(id.parse()?)?,
            None => Vec::new(),
        };
        edits.retain(|edit| !matches!(edit.change, Change::Whole | Change::Returned));
        edits.sort_by_key(|edit| {
            edit.origin
                .as_ref()
                .map(|origin| (origin.at, edit.change != Change::ThinkingCleared, origin.turn))
        });
        edits.dedup_by(join_thinking);

        let mut timeline = Timeline::new(&edits);
        let mut on_chosen = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            if call.conversation.as_ref() == conversation && call.purpose == "agent" {
                let savings = timeline.advance(index, call);
                if index == chosen {
                    on_chosen = savings;
                }
            }
        }
        let in_force: Vec<&Edit> = on_chosen.iter().map(|(index, _)| &edits[*index]).collect();
        let show = |&(index, saved): &(usize, Money)| {
            let edit = &edits[index];
            let origin = edit.origin.as_deref();
            let has_saving = origin.is_some()
                && lever_of(&edit.change).is_some()
                && calls[chosen].cost_usd.is_some();
            ShownEdit {
                number: index + 1,
                description: describe(edit),
                first_call: origin.map(|_| timeline.first_calls[index] + 1),
                is_new: origin.is_some() && timeline.first_calls[index] == chosen,
                is_superseded: in_force.iter().any(|later| supersedes(later, edit)),
                tokens_before: origin.map(|origin| origin.tokens_before),
                tokens_after: origin.map(|origin| origin.tokens_after),
                saved_usd: has_saving.then_some(saved),
                saved_in_all_usd: has_saving.then_some(timeline.saved[index]),
                comparison: None,
            }
        };
        let shown = on_chosen.iter().map(show).collect();
        Ok(Self { edits, shown })
    }

    /// Reads the originals of at most so many of the edits that are wanted.
    pub fn compare(
        &mut self,
        originals: &Originals,
        most: usize,
        is_wanted: impl Fn(&ShownEdit) -> bool,
    ) {
        for shown in self.shown.iter_mut().filter(|shown| is_wanted(shown)).take(most) {
            shown.comparison = Some(compare(&self.edits[shown.number - 1], originals));
        }
    }
}

/// All the thinking that one call cleared is shown as one edit.
fn join_thinking(next: &mut Edit, kept: &mut Edit) -> bool {
    let is_thinking =
        |edit: &Edit| matches!(edit.change, Change::ThinkingCleared | Change::Omitted);
    let time = |edit: &Edit| edit.origin.as_ref().map(|origin| origin.at);
    let joins = is_thinking(next) && is_thinking(kept) && time(next) == time(kept);
    if joins && let Some((next, kept)) = next.origin.as_ref().zip(kept.origin.as_mut()) {
        kept.tokens_before += next.tokens_before;
    }
    joins
}

/// Follows a conversation from call to call. Edits go by their indexes.
struct Timeline<'a> {
    edits: &'a [Edit],
    in_force: Vec<usize>,
    /// For each edit that has been made so far, the index of its first call.
    first_calls: Vec<usize>,
    saved: Vec<Money>,
}

impl<'a> Timeline<'a> {
    fn new(edits: &'a [Edit]) -> Self {
        Self {
            edits,
            in_force: Vec::new(),
            first_calls: Vec::new(),
            saved: vec![Money::ZERO; edits.len()],
        }
    }

    /// Returns each edit in force on the call, with what it saved there.
    fn advance(&mut self, index: usize, call: &CallDetail) -> Vec<(usize, Money)> {
        let origin = |edit: usize| self.edits[edit].origin.as_deref();
        // A rewind takes the later turns away, and their edits with them.
        let last_turn = call.turn.unwrap_or(u32::MAX);
        self.in_force.retain(|&edit| origin(edit).is_none_or(|origin| origin.turn <= last_turn));
        for edit in self.first_calls.len()..self.edits.len() {
            if origin(edit).is_some_and(|origin| origin.at > call.at_ms) {
                break;
            }
            self.first_calls.push(index);
            self.in_force.push(edit);
        }

        let mut savings: Vec<(usize, Money)> =
            self.in_force.iter().map(|&edit| (edit, Money::ZERO)).collect();
        for lever in Lever::HIDING.into_iter().chain([Lever::Retrieval]).filter(|_| !call.observed)
        {
            let is_of_lever = |(edit, _): &&mut (usize, Money)| {
                lever_of(&self.edits[*edit].change) == Some(lever)
            };
            let of_lever: Vec<_> = savings.iter_mut().filter(is_of_lever).collect();
            let weights: Vec<u64> =
                of_lever.iter().map(|(edit, _)| origin(*edit).map_or(0, changed_tokens)).collect();
            for ((edit, saved), share) in
                of_lever.into_iter().zip(apportion(call.savings.of(lever).0, &weights))
            {
                *saved = Money(share);
                self.saved[*edit] += *saved;
            }
        }
        savings
    }
}

fn changed_tokens(origin: &EditOrigin) -> u64 {
    origin.tokens_before.abs_diff(origin.tokens_after)
}

/// `None` for what only serves another edit, and is paid for out of that one's saving.
fn lever_of(change: &Change) -> Option<Lever> {
    match change {
        Change::Trimmed { .. } => Some(Lever::Trimming),
        Change::Pointer { .. } => Some(Lever::Repeats),
        Change::Cleared(_) | Change::ClearedByProvider | Change::ThinkingCleared => {
            Some(Lever::Clearing)
        }
        Change::Summary(_) | Change::SignedSummary(_) | Change::Compacted { .. } => {
            Some(Lever::Summaries)
        }
        Change::Note { attached, .. } if !attached.is_empty() => Some(Lever::Retrieval),
        _ => None,
    }
}

fn supersedes(later: &Edit, edit: &Edit) -> bool {
    let turns = later.origin.as_ref().zip(edit.origin.as_ref());
    match later.slot() {
        Slot::Removal => edit.slot() == Slot::First && later.place == edit.place,
        Slot::Summary => turns.is_some_and(|(summary, edit)| edit.turn < summary.turn),
        Slot::First | Slot::Note => false,
    }
}

fn describe(edit: &Edit) -> String {
    let call = match edit.origin.as_deref() {
        Some(origin) => format!("{} {}", origin.tool, origin.subject).trim_end().to_owned(),
        None => "a tool".to_owned(),
    };
    match &edit.change {
        Change::Trimmed { cut: true, .. } => format!("cut lines from {call}"),
        Change::Trimmed { cut: false, .. } => format!("tidied {call}"),
        Change::Pointer { .. } => format!("pointed to the earlier copy of {call}"),
        Change::Cleared(_) => format!("cleared {call}"),
        Change::ClearedByProvider => format!("had the provider clear {call}"),
        Change::ThinkingCleared | Change::Omitted => "left out old thinking".to_owned(),
        Change::Restored { .. } | Change::Recalled { .. } => {
            format!("gave removed text back to {call}")
        }
        Change::Note { attached, .. } if !attached.is_empty() => {
            let names = attached.iter().map(|part| part.path.as_deref().unwrap_or("the map"));
            format!("attached {}", Vec::from_iter(names).join(", "))
        }
        Change::Note { .. } => "added a note".to_owned(),
        Change::Summary(_) | Change::SignedSummary(_) | Change::Compacted { .. } => {
            "replaced the early turns by a summary".to_owned()
        }
        Change::Whole | Change::Returned => format!("left {call} whole"),
    }
}
