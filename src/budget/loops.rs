//! Notices an agent that goes round in circles.

use crate::digest::Digest;
use crate::planner::trim::after_header;
use crate::transcript::{Item, Kind, Transcript};

/// The newest tool, and how many turns in a row have ended in the same calls with the same results.
pub fn repeats_at_end(transcript: &Transcript) -> (String, u32) {
    let newest_result = transcript.items.iter().rfind(|item| item.kind == Kind::Result);
    let tool = newest_result.map_or(String::new(), |item| item.name.to_string());
    (tool, count_repeats(transcript))
}

fn count_repeats(transcript: &Transcript) -> u32 {
    let turns = transcript.items.chunk_by(|one, next| one.turn == next.turn);
    let mut outcomes = turns.rev().map(outcome);
    let Some(newest) = outcomes.next().flatten() else { return 0 };
    let earlier = outcomes.take_while(|earlier| *earlier == Some(newest)).count();
    1 + earlier as u32
}

/// A digest of a turn's calls and their results. `None` if it has none, or if the user wrote in it.
fn outcome(turn: &[Item]) -> Option<Digest> {
    let results = turn.iter().filter(|item| item.kind == Kind::Result);
    let digest = results.filter_map(digest_with_call).reduce(Digest::and)?;
    if turn.iter().any(is_users_words) { None } else { Some(digest) }
}

fn digest_with_call(result: &Item) -> Option<Digest> {
    let call = result.action.as_ref()?.key;
    Some(call.and(Digest::of(after_header(&result.text()))))
}

/// What an agent adds in the user's name starts with a tag.
fn is_users_words(item: &Item) -> bool {
    item.kind == Kind::Prompt && !item.text().trim_start().starts_with('<')
}
