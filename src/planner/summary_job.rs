//! A summary for the proxy to have written while the conversation goes on.

use super::edit::{Change, Edit};
use super::memory::ReadySummary;
use crate::digest::Digest;
use crate::pricing::Tokens;
use crate::pricing::estimate::rough_tokens;

/// What a summary is taken to have before it is written.
pub const EXPECTED_SUMMARY_TOKENS: u64 = 4000;

#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    /// Any model, from the turns as text.
    Model,
    /// The providers' own compactions, after which thinking holds.
    Anthropic,
    OpenAi,
}

impl Author {
    /// `earlier` are the summaries that stay before a model's.
    pub(super) fn change(
        self,
        written: String,
        way_back: String,
        mut earlier: Vec<String>,
    ) -> Change {
        match self {
            Self::Model => {
                earlier.push(format!(
                    "[bursar: a summary of earlier turns, which were removed. {way_back}]\n{written}"
                ));
                Change::Summary(earlier)
            }
            Self::Anthropic => Change::SignedSummary(written),
            Self::OpenAi => Change::Compacted {
                item: written,
                text: format!("[bursar: earlier turns were compacted. {way_back}]"),
                carry: Vec::new(),
            },
        }
    }
}

#[derive(Clone)]
pub struct SummaryJob {
    /// The index of the first item that stays.
    pub first_kept: usize,
    pub author: Author,
    /// The turns as text, if the author is a model.
    pub material: Option<String>,
    /// In the provider's tokens.
    pub expected_bill: Tokens,
    /// Why it should pay, unless the context limit forces it.
    pub early_reason: Option<String>,
    /// The provider's tokens for each rough one.
    pub(super) ratio: f64,
    /// What the summary's edit is keyed by.
    pub(super) place: Digest,
    pub(super) preamble: Digest,
    /// The earlier summaries that stay.
    pub(super) earlier: Vec<String>,
    pub(super) way_back: String,
}

impl SummaryJob {
    /// `written` is a model's summary, or the JSON of a provider's. `size` is in the provider's
    /// tokens, for one that cannot be measured by its text.
    pub fn finish(self, written: &str, size: Option<u64>) -> ReadySummary {
        let Self { author, place, preamble, earlier, way_back, .. } = self;
        let change = author.change(written.to_owned(), way_back, earlier);
        let rough = |text: &String| rough_tokens(text.as_bytes());
        let readable = match &change {
            Change::Summary(summaries) => summaries.iter().map(rough).sum(),
            Change::Compacted { text, .. } => rough(text),
            _ => rough_tokens(written.as_bytes()),
        };
        let tokens = readable + (size.unwrap_or(0) as f64 / self.ratio) as u64;
        let is_early = self.early_reason.is_some();
        ReadySummary { edit: Edit::new(place, change, tokens), preamble, is_early }
    }
}
