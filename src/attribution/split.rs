//! Charges each token that a provider billed to a label.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::harness::Harness;
use super::label::{Label, NEW_OUTPUT, Source};
use super::pieces::{Piece, pieces};
use super::waste::polling_tool;
use crate::money::{Money, apportion};
use crate::planner::{Block, View};
use crate::pricing::{Costs, OutputBytes, Tokens};
use crate::transcript::Transcript;

/// One label's part of one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Share {
    pub cost: Money,
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    /// How many of its items are new in this call, and their tokens.
    pub items: u64,
    pub size: u64,
    /// The part of the cost that went on repeated reads and on whole-file rewrites.
    pub waste: Money,
    /// How many attachments' files the agent has just used for the first time since.
    #[serde(default)]
    pub uses: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Attribution {
    pub shares: Vec<(Label, Share)>,
    /// The prompt's tokens by source, in the order of [`Source::ALL`].
    pub makeup: Vec<u64>,
    /// What it cost to carry the turns of an earlier topic.
    pub stale: Money,
    pub harness: Option<Harness>,
}

/// What a call was billed, and what its output held.
#[derive(Clone, Copy)]
pub struct Bill {
    pub tokens: Tokens,
    pub costs: Costs,
    pub reasoning: u64,
    pub output_bytes: OutputBytes,
}

impl Bill {
    /// A tool's arguments were also output, in the call before the one in which they are new.
    pub(super) fn cost_of_writing(&self, source: Source, tokens: u64) -> Money {
        if source != Source::ToolArguments {
            return Money::ZERO;
        }
        let rate = self.costs.output.0 as f64 / self.tokens.output.max(1) as f64;
        Money((tokens as f64 * rate) as i64)
    }
}

impl Attribution {
    /// All of a bill under one label.
    pub fn whole(label: Label, bill: &Bill) -> Self {
        let Tokens { input, cache_read, output, .. } = bill.tokens;
        let share = Share {
            cost: bill.costs.total(),
            input,
            cache_read,
            cache_write: bill.tokens.written(),
            output,
            ..Share::default()
        };
        if share == Share::default() {
            return Self::default();
        }
        Self { shares: vec![(label, share)], ..Self::default() }
    }

    /// `first_call` says that no earlier call of this conversation was seen.
    pub fn of(
        transcript: &Transcript,
        view: &View,
        blocks: &[Block],
        first_call: bool,
        bill: &Bill,
    ) -> Self {
        let pieces = pieces(transcript, view, blocks, first_call);
        let charges = charge_prompt(&pieces, bill);

        let mut shares: BTreeMap<Label, Share> = BTreeMap::new();
        let mut makeup = vec![0; Source::ALL.len()];
        let mut stale = Money::ZERO;
        let polling_tool = polling_tool(transcript);
        for (mut piece, charge) in pieces.into_iter().zip(charges) {
            makeup[piece.label.source as usize] += charge.size;
            if let Some(tool) = polling_tool.filter(|_| !piece.is_new) {
                piece = Piece::of_poll(tool, piece.tokens);
            }
            if piece.is_stale {
                stale += charge.cost;
            }
            let waste = waste_of(&piece, &charge, bill);
            let share = shares.entry(piece.label).or_default();
            share.cost += charge.cost;
            share.cache_read += charge.cache_read;
            share.cache_write += charge.cache_write;
            share.input += charge.input;
            share.waste += waste;
            if piece.is_new {
                share.items += 1;
                share.size += charge.size;
            }
        }
        add_uses(&mut shares, transcript, view);
        for (label, tokens, cost) in output_shares(bill) {
            let share = shares.entry(label).or_default();
            share.output = tokens;
            share.cost += cost;
        }
        shares.retain(|_, share| *share != Share::default());
        Self {
            shares: shares.into_iter().collect(),
            makeup,
            stale,
            harness: Harness::of(transcript),
        }
    }
}

/// One piece's part of what was billed for the prompt.
struct Charge {
    /// Its tokens, scaled to the provider's count.
    size: u64,
    cache_read: u64,
    cache_write: u64,
    input: u64,
    cost: Money,
}

/// A charge for each piece.
fn charge_prompt(pieces: &[Piece], Bill { tokens, costs, .. }: &Bill) -> Vec<Charge> {
    let counted: Vec<u64> = pieces.iter().map(|piece| piece.tokens).collect();
    let sizes: Vec<u64> =
        apportion(tokens.prompt() as i64, &counted).into_iter().map(|size| size as u64).collect();

    // A provider reads the start of a prompt from its cache, and writes what follows.
    let mut left = sizes.clone();
    let read = take_from_start(&mut left, tokens.cache_read);
    let written = take_from_start(&mut left, tokens.written());
    let uncached = take_from_start(&mut left, tokens.input);
    let read_costs = apportion(costs.cache_read.0, &read);
    let written_costs = apportion(costs.cache_write.0, &written);
    let uncached_costs = apportion(costs.input.0, &uncached);

    let charge = |index: usize| Charge {
        size: sizes[index],
        cache_read: read[index],
        cache_write: written[index],
        input: uncached[index],
        cost: Money(read_costs[index] + written_costs[index] + uncached_costs[index]),
    };
    (0..pieces.len()).map(charge).collect()
}

/// Takes so many tokens from the first pieces that have any left, and returns how many from each.
fn take_from_start(left: &mut [u64], mut wanted: u64) -> Vec<u64> {
    let mut taken = Vec::with_capacity(left.len());
    for available in left {
        let tokens = wanted.min(*available);
        wanted -= tokens;
        *available -= tokens;
        taken.push(tokens);
    }
    taken
}

fn waste_of(piece: &Piece, charge: &Charge, bill: &Bill) -> Money {
    match (piece.is_wasted, piece.is_new) {
        (false, _) => Money::ZERO,
        (true, false) => charge.cost,
        (true, true) => charge.cost + bill.cost_of_writing(piece.label.source, charge.size),
    }
}

/// Counts the attached files that the model's last turn is the first to name since they were attached.
fn add_uses(shares: &mut BTreeMap<Label, Share>, transcript: &Transcript, view: &View) {
    for index in 0..transcript.items.len() {
        for path in view.attached(index).iter().filter_map(|part| part.path.as_deref()) {
            let first_use = transcript.items[index..].iter().find(|item| item.is_call_naming(path));
            if first_use.is_some_and(|call| call.turn == transcript.turns()) {
                shares.entry(Label::new(Source::RetrievedCode, path, "")).or_default().uses += 1;
            }
        }
    }
}

/// The output's tokens and cost by label, and the fees.
pub(super) fn output_shares(bill: &Bill) -> impl Iterator<Item = (Label, u64, Money)> + use<> {
    let parts = output_by_source(bill);
    let costs = apportion(bill.costs.output.0, &parts.map(|(_, tokens)| tokens));
    let output = parts.into_iter().zip(costs);
    let output = output.map(|((source, tokens), cost)| (source, NEW_OUTPUT, tokens, Money(cost)));
    let all = output.chain([(Source::Other, "server tool fees", 0, bill.costs.fees)]);
    all.filter(|(_, _, tokens, cost)| *tokens > 0 || *cost != Money::ZERO)
        .map(|(source, name, tokens, cost)| (Label::new(source, name, ""), tokens, cost))
}

fn output_by_source(bill: &Bill) -> [(Source, u64); 3] {
    let output = bill.tokens.output;
    let bytes = bill.output_bytes;
    // Where reasoning is not reported, its share of the bytes stands in.
    let thinking = if bill.reasoning == 0 && bytes.thinking > 0 {
        output * bytes.thinking / bytes.total()
    } else {
        bill.reasoning.min(output)
    };
    let rest = output - thinking;
    let arguments = apportion(rest as i64, &[bytes.arguments, bytes.answer])[0] as u64;
    [
        (Source::Thinking, thinking),
        (Source::ToolArguments, arguments),
        (Source::Answers, rest - arguments),
    ]
}
