//! A conversation's fingerprint, by which a later request is recognised as part of it.
//!
//! It goes by the model's turns, which agents resend unchanged even when they rewrite the rest.

use serde::{Deserialize, Serialize};

use crate::digest::Digest;
use crate::transcript::{Item, Kind, Transcript};

/// The fingerprints of older turns are dropped, but for those at the start.
const MAX_TURNS: usize = 96;
const FIRST_TURNS: usize = 32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Fingerprint {
    /// The user's words before the model's first turn.
    pub opening: Digest,
    /// A side request, as for a title or a routing decision, may quote a conversation but has no tools.
    pub has_tools: bool,
    turns: Vec<u32>,
    /// How many turns came with the first request and may be examples that all sessions share.
    examples: usize,
    /// The last item.
    end: Digest,
    /// The item before each turn, where an earlier request must have ended.
    #[serde(skip)]
    earlier_ends: Vec<Digest>,
}

/// How a request stands to a known conversation, from the weakest tie to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tie {
    /// The same opening request, which may as well start another conversation.
    SameStart,
    /// A rewind or a fork.
    Branches { shared_turns: usize },
    /// A next request, or a repeat. It `has_end` if it holds that conversation's last words.
    Continues { shared_turns: usize, has_end: bool },
}

impl Fingerprint {
    pub fn of(transcript: &Transcript) -> Self {
        let items = &transcript.items;
        let before_first_turn = items.iter().take_while(|item| item.turn == 0);
        let prompts = before_first_turn.filter(|item| item.kind == Kind::Prompt);
        let turns: Vec<u32> =
            items.chunk_by(|one, next| one.turn == next.turn).filter_map(turn_digest).collect();
        let has_results = items.iter().any(|item| item.kind == Kind::Result);
        Self {
            opening: prompts.fold(Digest::default(), |sum, item| sum.and(item.digest)),
            has_tools: transcript.has_tools(),
            examples: if has_results { 0 } else { turns.len() },
            end: items.last().map_or(Digest::default(), |item| item.place),
            earlier_ends: items
                .array_windows()
                .filter(|[item, next]| next.turn > item.turn)
                .map(|[item, _]| item.place)
                .collect(),
            turns,
        }
    }

    pub fn has_turns(&self) -> bool {
        !self.turns.is_empty()
    }

    pub fn tie(&self, known: &Self) -> Option<Tie> {
        let has = |turn: &u32| self.turns.iter().rev().any(|own| own == turn);
        let shared_turns = known.turns.iter().filter(|turn| has(turn)).count();
        let has_last_turn = known.turns.last().is_none_or(has);
        let has_end = self.earlier_ends.contains(&known.end);
        let continues = Tie::Continues { shared_turns, has_end };

        let shares_more_than_examples = known.turns.iter().skip(known.examples).any(has);
        if shares_more_than_examples {
            return Some(if has_last_turn { continues } else { Tie::Branches { shared_turns } });
        }
        if self.opening != known.opening {
            return None;
        }
        let adds_turn = self.turns.last().is_some_and(|last| !known.turns.contains(last));
        if adds_turn && has_last_turn {
            return Some(continues);
        }
        let is_identical = self.turns == known.turns && self.end == known.end;
        is_identical.then_some(Tie::SameStart)
    }

    /// This fingerprint in the form to store, as the next request of `earlier` if there is one.
    pub fn stored(mut self, earlier: Option<&Self>) -> Self {
        if let Some(earlier) = earlier {
            self.examples = earlier.examples.min(self.turns.len());
        }
        if self.turns.len() > MAX_TURNS {
            let latest_start = self.turns.len() - (MAX_TURNS - FIRST_TURNS);
            self.turns.drain(FIRST_TURNS..latest_start);
            self.examples = self.examples.min(FIRST_TURNS);
        }
        self
    }
}

/// Of what the model said in one turn. Its thinking is left out, since agents drop that at times.
fn turn_digest(turn: &[Item]) -> Option<u32> {
    let said = turn.iter().filter(|item| item.by_model && item.kind != Kind::Thinking);
    let digest = said.map(|item| item.place).reduce(Digest::and)?;
    Some(digest.0 as u32)
}
