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
    /// A model that binds its thinking may have written some of it. Release 0.1.0 did not say.
    pub is_bound: Option<bool>,
    turns: Vec<u32>,
    /// How many turns are left out after the first ones.
    dropped: usize,
    /// How many turns came with the first request and may be examples that all sessions share.
    examples: usize,
    /// The last item.
    end: Digest,
    /// The item before each turn, where an earlier request must have ended.
    #[serde(skip)]
    earlier_ends: Vec<Digest>,
}

/// How a request stands to a known conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tie {
    pub kind: TieKind,
    /// The number of the request's last turn that the conversation has too.
    pub reach: usize,
    /// The request holds the conversation's last words, and a turn after them.
    pub has_end: bool,
    /// The two share a turn that is no example.
    pub shares_own_turn: bool,
}

/// From the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TieKind {
    /// The same opening request, which may as well start another conversation.
    SameStart,
    /// A rewind or a fork.
    Branches,
    /// A next request, or a repeat.
    Continues,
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
            ..Self::default()
        }
    }

    /// The model's turns, oldest first. A stored fingerprint lacks some.
    pub fn turns(&self) -> &[u32] {
        &self.turns
    }

    pub fn turn_count(&self) -> usize {
        self.turns.len() + self.dropped
    }

    /// The turns that are no examples.
    pub fn own_turns(&self) -> &[u32] {
        let dropped_examples = self.examples.saturating_sub(FIRST_TURNS).min(self.dropped);
        self.turns.get(self.examples - dropped_examples..).unwrap_or_default()
    }

    pub fn has_turns(&self) -> bool {
        !self.turns.is_empty()
    }

    /// `self` is a request's, and `known` a stored one.
    pub fn tie(&self, known: &Self) -> Option<Tie> {
        let last_shared = self.turns.iter().rposition(|turn| known.turns.contains(turn));
        let reach = last_shared.map_or(0, |index| index + 1);
        let has_end = self.earlier_ends.contains(&known.end);
        let has = |turn: &u32| self.turns.iter().rev().any(|own| own == turn);
        let shares_own_turn = known.own_turns().iter().rev().any(has);
        let tie = |kind| Some(Tie { kind, reach, has_end, shares_own_turn });

        let has_last_turn = known.turns.last().is_none_or(has);
        if shares_own_turn {
            return tie(if has_last_turn { TieKind::Continues } else { TieKind::Branches });
        }
        if self.opening != known.opening {
            return None;
        }
        let adds_turn = reach < self.turns.len();
        if adds_turn && has_last_turn {
            return tie(TieKind::Continues);
        }
        let has_same_turns = !adds_turn && reach == known.turn_count();
        if has_same_turns && self.end == known.end { tie(TieKind::SameStart) } else { None }
    }

    /// This fingerprint in the form to store, as the next request of `earlier` if there is one.
    pub fn stored(mut self, earlier: Option<&Self>) -> Self {
        if let Some(earlier) = earlier {
            self.examples = earlier.examples.min(self.turns.len());
            self.is_bound = earlier.is_bound;
        }
        if self.turns.len() > MAX_TURNS {
            self.dropped = self.turns.len() - MAX_TURNS;
            self.turns.drain(FIRST_TURNS..FIRST_TURNS + self.dropped);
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
