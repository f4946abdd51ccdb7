//! Decides what to send for one request.

use std::sync::Arc;

use super::cache::forecast::{Forecast, forecast};
use super::cache::model::Mark;
use super::draft::{Draft, PlanInputs, SharedPrefix};
use super::edit::{Edit, Edits, Slot};
use super::lever::Decision;
use super::levers::{
    LeverPass, clearing, lifetimes, look_backs, markers, repeats, retrieval, staggering, summaries,
    trimming,
};
use super::memory::Memory;
use super::recall::Original;
use super::retrieved::Retrieved;
use super::summary_job::SummaryJob;
use super::view::{Block, View};
use crate::transcript::Transcript;

/// Each pass sees the edits of those before it. An item gets only one edit at first sight, so of the
/// passes that make those, the earliest wins.
const PASSES: &[&dyn LeverPass] = &[
    // What the agent must see whole is settled before anything is cut.
    &clearing::ReturnUnannounced,
    &clearing::ReturnNewest,
    &clearing::ReturnAll,
    &look_backs::AnswerRecalls,
    &look_backs::NoticeLookBacks,
    &trimming::TrimResults,
    // A summary is the last resort, so it is started only if clearing leaves too much.
    &summaries::AdoptReadySummary,
    &clearing::ClearOldResults,
    &summaries::StartSummary,
    // These depend on what is still in view.
    &repeats::PointToCopies,
    &retrieval::NoticeHintsFollowed,
    &retrieval::AttachHints,
    &summaries::CarryUserWords,
    &clearing::CarrySpared,
    &repeats::KeepPointersTrue,
    &look_backs::RestoreReads,
    // From here on the prompt's content is final.
    &markers::PlaceMarkers,
    &lifetimes::ChooseLifetimes,
    &markers::AddCacheKey,
    &staggering::NameSharedPrefixes,
];

pub struct Plan {
    /// The transcript with its stored and its new edits.
    pub view: View,
    pub blocks: Vec<Block>,
    pub marks: Vec<Mark>,
    pub cache_key: Option<String>,
    pub shared_prefixes: Vec<SharedPrefix>,
    pub new_edits: Vec<Arc<Edit>>,
    pub originals: Vec<Original>,
    pub decisions: Vec<Decision>,
    pub summary_job: Option<SummaryJob>,
    /// No more summaries should be asked of a model that wrote one too long to use.
    pub summary_too_long: bool,
    pub forecast: Forecast,
}

impl Plan {
    pub fn has_new_summary(&self) -> bool {
        self.new_edits.iter().any(|edit| edit.slot() == Slot::Summary)
    }

    /// Whether a ready summary has been adopted, found too long, or overtaken by the next.
    pub fn is_done_with_summary(&self) -> bool {
        self.has_new_summary() || self.summary_too_long || self.summary_job.is_some()
    }
}

pub fn plan(
    transcript: &Transcript,
    stored_edits: &Edits,
    memory: &Memory,
    inputs: PlanInputs,
    retrieved: &Retrieved,
) -> Plan {
    let mut draft = Draft::new(transcript, stored_edits, memory, inputs, retrieved);
    for pass in PASSES {
        if pass.enabled(&draft) {
            pass.apply(&mut draft);
        }
    }
    let forecast = forecast(&draft, clearing::clearable_tokens(&draft));
    let blocks = draft.take_blocks();
    draft.record_unedited_as_whole();
    Plan {
        view: draft.view,
        blocks,
        marks: draft.marks,
        cache_key: draft.cache_key,
        shared_prefixes: draft.shared_prefixes,
        new_edits: draft.new_edits,
        originals: draft.originals,
        decisions: draft.decisions,
        summary_job: draft.summary_job,
        summary_too_long: draft.summary_too_long,
        forecast,
    }
}
