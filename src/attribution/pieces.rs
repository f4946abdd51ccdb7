//! A whole prompt as a list of labelled pieces, in the order in which it was sent.

use super::label::{Label, Source};
use super::{parts, waste};
use crate::planner::{Block, Part, View};
use crate::transcript::Transcript;

/// Room for the few blocks that have several labels.
const EXTRA_PIECES: usize = 8;

/// A stretch of the prompt under one label.
pub struct Piece {
    pub label: Label,
    /// By our own count.
    pub tokens: u64,
    /// No earlier call carried it.
    pub is_new: bool,
    /// It is a repeated read, or a whole-file rewrite.
    pub is_wasted: bool,
    /// It belongs to an earlier topic.
    pub is_stale: bool,
}

impl Piece {
    /// Old history, which a poll by that tool has had read once more.
    pub fn of_poll(tool: &str, tokens: u64) -> Self {
        let label = Label::new(Source::Polling, tool, "");
        Self { label, tokens, is_new: false, is_wasted: false, is_stale: false }
    }
}

pub fn pieces(
    transcript: &Transcript,
    view: &View,
    blocks: &[Block],
    first_call: bool,
) -> Vec<Piece> {
    let waste = waste::find(transcript);
    let stale = transcript.preamble_len()..waste.topic_start;
    let mut pieces = Vec::with_capacity(blocks.len() + EXTRA_PIECES);
    for block in blocks {
        let item = &transcript.items[block.item];
        let is_in_newest_turn = item.turn > 0 && item.turn == transcript.turns();
        pieces.extend(parts::of_block(block, item, view).into_iter().map(|part| Piece {
            label: part.label,
            tokens: part.tokens,
            is_new: first_call || is_in_newest_turn,
            is_wasted: waste.is_wasted[block.item] && block.part == Part::Item,
            is_stale: stale.contains(&block.item),
        }));
    }
    if pieces.is_empty() || transcript.remote_history {
        let label = Label::new(Source::Other, "history held by the provider", "");
        return vec![Piece { label, tokens: 1, is_new: false, is_wasted: false, is_stale: false }];
    }
    pieces
}
