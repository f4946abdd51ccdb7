//! Notices an agent that goes round in circles.

use crate::digest::Digest;
use crate::planner::trim::after_header;
use crate::transcript::{Item, Kind, Transcript};

/// The newest tool, and how many turns in a row have ended in the same calls with the same results.
pub fn repeats_at_end(transcript: &Transcript) -> (String, u32) {
    let is_words =
        |item: &Item| item.kind == Kind::Prompt && !item.text().trim_start().starts_with('<');
    let outcome = |turn: &[Item]| {
        let results = turn.iter().filter(|item| item.kind == Kind::Result);
        let digests = results.filter_map(|item| {
            Some(item.action.as_ref()?.key.and(Digest::of(after_header(&item.text()))))
        });
        digests.reduce(Digest::and).filter(|_| !turn.iter().any(is_words))
    };
    let mut outcomes =
        transcript.items.chunk_by(|one, next| one.turn == next.turn).rev().map(outcome);
    let repeats = outcomes
        .next()
        .flatten()
        .map_or(0, |newest| 1 + outcomes.take_while(|earlier| *earlier == Some(newest)).count());
    let tool = transcript.items.iter().rfind(|item| item.kind == Kind::Result);
    (tool.map_or(String::new(), |item| item.name.to_string()), repeats as u32)
}
