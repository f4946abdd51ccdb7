//! Decides what to send for one request.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::forecast::{Forecast, forecast};
use super::{Attached, Retrieved};
use super::{
    Block, Change, Edit, Edits, Habits, Lever, Mark, Memory, Mode, ModelRules, Policy, Slot,
    SummaryJob, View,
};
use super::{attach, clear, first_sight, markers, pauses, summary};
use crate::digest::Digest;
use crate::money::Money;
use crate::pricing::Tokens;
use crate::pricing::estimate::{assumed_ratio, rough_tokens};
use crate::time::Millis;
use crate::transcript::{Kind, ToolClass, Transcript};

/// Everything outside the conversation that a decision depends on.
#[derive(Clone, Copy)]
pub struct PlanInputs<'a> {
    pub rules: &'a ModelRules,
    pub policy: &'a Policy,
    pub habits: &'a Habits,
    pub now: Millis,
}

/// Something the planner did, with its arithmetic.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    pub lever: Lever,
    pub reason: String,
}

/// Text that is left out, and must be stored before the request leaves.
pub struct Original {
    pub id: String,
    pub text: String,
}

pub struct Plan {
    pub view: View,
    pub blocks: Vec<Block>,
    pub marks: Vec<Mark>,
    pub cache_key: Option<String>,
    pub new_edits: Vec<Arc<Edit>>,
    pub originals: Vec<Original>,
    pub decisions: Vec<Decision>,
    pub summary_job: Option<SummaryJob>,
    /// No more summaries should be asked of a model that wrote one too long to use.
    pub summary_too_long: bool,
    pub forecast: Forecast,
}

/// A plan under way, which each lever adds to.
pub(super) struct Draft<'a> {
    pub transcript: &'a Transcript<'a>,
    pub memory: &'a Memory,
    pub at: PlanInputs<'a>,
    pub view: View,
    pub new_edits: Vec<Arc<Edit>>,
    pub originals: Vec<Original>,
    pub decisions: Vec<Decision>,
    /// The items that have never gone up.
    pub fresh: Vec<usize>,
    pub looks_back: bool,
    /// The summary that a model wrote is no smaller than what it would replace.
    pub summary_too_long: bool,
}

impl Draft<'_> {
    pub fn edit(&mut self, at: usize, change: Change, tokens: u64) {
        let edit = Arc::new(Edit { place: self.transcript.items[at].place, change, tokens });
        self.view.apply(self.transcript, at, edit.clone());
        self.new_edits.push(edit);
    }

    pub fn explain(&mut self, lever: Lever, reason: String) {
        self.decisions.push(Decision { lever, reason });
    }

    /// The provider's tokens for each rough one.
    pub fn ratio(&self) -> f64 {
        self.memory.ratio.unwrap_or_else(|| assumed_ratio(&self.transcript.model))
    }

    pub fn real(&self, rough: u64) -> u64 {
        (rough as f64 * self.ratio()) as u64
    }

    pub fn cost(&self, rough: Tokens) -> Money {
        self.at.rules.price.cost(rough.scaled(self.ratio()))
    }

    /// Sets text aside for storing, and returns its id.
    pub fn keep_original(&mut self, text: String) -> String {
        let id = original_id(&text);
        self.originals.push(Original { id: id.clone(), text });
        id
    }

    /// How the agent gets a stored original, given the tools that it has.
    pub fn route(&self, id: &str) -> String {
        let items = &self.transcript.items;
        let has_shell = items.iter().any(|item| {
            item.sent_as_text
                || matches!(item.kind, Kind::Tool | Kind::Call)
                    && matches!(ToolClass::of(&item.name), ToolClass::Shell | ToolClass::Script)
        });
        match has_shell {
            true => {
                format!("Saved as {}/{id}.txt (also: bursar expand {id})", self.at.policy.originals)
            }
            false => format!("The user can print it with: bursar expand {id}"),
        }
    }

    /// The item that a note may follow: the newest from the user's side, if it has never gone up.
    pub fn note_place(&self) -> Option<usize> {
        let items = &self.transcript.items;
        let last = items.iter().rposition(|item| item.kind != Kind::System)?;
        (self.fresh.contains(&last) && !self.transcript.results_only).then_some(last)
    }

    /// Appends text to the newest turn, followed by the texts of the `carried` items.
    pub fn append_note(
        &mut self,
        at: usize,
        text: &str,
        carried: &[usize],
        mut attached: Vec<Attached>,
    ) {
        let items = &self.transcript.items;
        let (mut all, mut carry, mut tokens) = match self.view.edit(at, Slot::Note) {
            Some(Edit {
                change: Change::Note { text, carry, attached: earlier }, tokens, ..
            }) => {
                attached.extend(earlier.iter().cloned());
                (format!("{text}\n"), carry.clone(), *tokens)
            }
            _ => (String::new(), Vec::new(), 4),
        };
        all.push_str(text);
        carry.extend(carried.iter().map(|&at| items[at].place));
        tokens +=
            rough_tokens(text.as_bytes()) + carried.iter().map(|&at| items[at].tokens).sum::<u64>();
        self.edit(at, Change::Note { text: all, carry, attached }, tokens);
    }
}

pub fn original_id(text: &str) -> String {
    Digest::of(text).short()
}

pub fn plan(
    transcript: &Transcript,
    edits: &Edits,
    memory: &Memory,
    at: PlanInputs,
    retrieved: &Retrieved,
) -> Plan {
    let view = View::new(transcript, edits, at.rules);
    let is_fresh = |&at: &usize| {
        matches!(transcript.items[at].kind, Kind::Result | Kind::Prompt)
            && view.edit(at, Slot::First).is_none()
    };
    let fresh = (transcript.newest()..transcript.items.len()).filter(is_fresh).collect();
    let (new_edits, originals, decisions) = Default::default();
    let mut draft = Draft {
        transcript,
        memory,
        at,
        view,
        new_edits,
        originals,
        decisions,
        fresh,
        looks_back: false,
        summary_too_long: false,
    };

    let mut summary_job = None;
    clear::return_newest(&mut draft);
    first_sight::notice_look_backs(&mut draft);
    if at.policy.mode == Mode::Full && !transcript.remote_history {
        first_sight::trim_results(&mut draft);
        summary::adopt_ready(&mut draft);
        clear::consider(&mut draft);
        summary_job = summary::consider(&mut draft);
        first_sight::point_to_copies(&mut draft);
        attach::attach(&mut draft, retrieved);
    }
    summary::carry_user_words(&mut draft);
    first_sight::finish(&mut draft);

    let blocks = draft.view.blocks(transcript);
    let placed = markers::place(&mut draft, &blocks);
    let marks = pauses::choose_lifetimes(&mut draft, &blocks, placed.clone());
    let cache_key = markers::cache_key(&draft, &blocks);
    let forecast = forecast(&draft, &blocks, &placed, &marks, cache_key.clone());
    let Draft { view, new_edits, originals, decisions, summary_too_long, .. } = draft;
    Plan {
        summary_too_long,
        view,
        blocks,
        marks,
        cache_key,
        new_edits,
        originals,
        decisions,
        summary_job,
        forecast,
    }
}
