//! A summary for the proxy to have written while the conversation goes on.

use super::edit::{Change, Edit};
use super::memory::ReadySummary;
use crate::digest::Digest;
use crate::pricing::estimate::rough_tokens;

#[derive(Clone)]
pub struct SummaryJob {
    /// The index of the first item that stays.
    pub first_kept: usize,
    /// The turns as text for a model to summarise; `None` asks for the provider's signed compaction.
    pub material: Option<String>,
    /// What the summary's edit is keyed by.
    pub(super) place: Digest,
    pub(super) preamble: Digest,
    /// The earlier summaries that stay.
    pub(super) earlier: Vec<String>,
    pub(super) way_back: String,
}

impl SummaryJob {
    /// `written` is a model's summary, or the JSON of a signed compaction block.
    pub fn finish(self, written: &str) -> ReadySummary {
        ReadySummary { preamble: self.preamble, edit: self.edit(written) }
    }

    fn edit(self, written: &str) -> Edit {
        let Self { place, way_back, .. } = self;
        if self.material.is_none() {
            let tokens = rough_tokens(written.as_bytes());
            return Edit { place, change: Change::SignedSummary(written.to_owned()), tokens };
        }
        let mut summaries = self.earlier;
        summaries.push(format!(
            "[bursar: a summary of earlier turns, which were removed. {way_back}]\n{written}"
        ));
        let tokens = summaries.iter().map(|text| rough_tokens(text.as_bytes())).sum();
        Edit { place, change: Change::Summary(summaries), tokens }
    }
}
