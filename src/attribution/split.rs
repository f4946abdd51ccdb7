//! Splits a bill.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::label::{Label, Source};
use super::{harness, parts, waste};

use crate::digest::Digest;
use crate::money::{Money, apportion};
use crate::planner::{Block, Part, View};
use crate::pricing::{Costs, Tokens};
use crate::transcript::{Kind, Transcript};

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
    /// The digests of the tools and of the instruction files.
    pub harness: Option<(Digest, Digest)>,
}

/// What a call was billed, and the bytes of its thinking, answer and tool arguments.
#[derive(Clone, Copy)]
pub struct Bill {
    pub tokens: Tokens,
    pub costs: Costs,
    pub reasoning: u64,
    pub output_bytes: [u64; 3],
}

/// A stretch of the prompt under one label.
struct Piece {
    label: Label,
    tokens: u64,
    is_new: bool,
    wasted: bool,
    stale: bool,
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
        let shares = (share != Share::default()).then_some((label, share));
        Self { shares: shares.into_iter().collect(), ..Self::default() }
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
        let (tokens, costs) = (bill.tokens, bill.costs);
        let rough: Vec<u64> = pieces.iter().map(|piece| piece.tokens).collect();
        let sizes: Vec<u64> =
            apportion(tokens.prompt() as i64, &rough).into_iter().map(|size| size as u64).collect();

        // A provider reads the start of a prompt from its cache, and writes what follows.
        let mut left = sizes.clone();
        let [read, written, uncached] =
            [tokens.cache_read, tokens.written(), tokens.input].map(|mut class| {
                let take = |size: &mut u64| {
                    let taken = class.min(*size);
                    (class, *size) = (class - taken, *size - taken);
                    taken
                };
                left.iter_mut().map(take).collect::<Vec<u64>>()
            });
        let prices =
            [(costs.cache_read, &read), (costs.cache_write, &written), (costs.input, &uncached)]
                .map(|(cost, tokens)| apportion(cost.0, tokens));

        let mut shares: BTreeMap<Label, Share> = BTreeMap::new();
        let (mut makeup, mut stale) = (vec![0; Source::ALL.len()], Money::ZERO);
        let output_rate = costs.output.0 as f64 / tokens.output.max(1) as f64;
        for (at, piece) in pieces.into_iter().enumerate() {
            let cost = Money(prices.iter().map(|class| class[at]).sum());
            makeup[piece.label.source as usize] += sizes[at];
            let is_rewrite = piece.wasted && piece.label.source == Source::ToolArguments;
            let share = shares.entry(piece.label).or_default();
            share.cost += cost;
            share.cache_read += read[at];
            share.cache_write += written[at];
            share.input += uncached[at];
            if piece.is_new {
                (share.items, share.size) = (share.items + 1, share.size + sizes[at]);
            }
            if piece.wasted {
                // The model also had to write those arguments, in the call before this one.
                let writing =
                    if is_rewrite && piece.is_new { sizes[at] as f64 * output_rate } else { 0.0 };
                share.waste += cost + Money(writing as i64);
            }
            if piece.stale {
                stale += cost;
            }
        }
        for path in newly_used(transcript, view) {
            shares.entry(Label::new(Source::RetrievedCode, path, "")).or_default().uses += 1;
        }
        add_output(&mut shares, bill);
        shares.retain(|_, share| *share != Share::default());
        Self {
            shares: shares.into_iter().collect(),
            makeup,
            stale,
            harness: harness::harness(transcript),
        }
    }
}

fn pieces(transcript: &Transcript, view: &View, blocks: &[Block], first_call: bool) -> Vec<Piece> {
    let (items, wasted) = (&transcript.items, waste::wasted_items(transcript));
    let stale = transcript.preamble()..waste::topic_start(transcript);
    let mut pieces = Vec::with_capacity(blocks.len() + 8);
    for block in blocks {
        let item = &items[block.item];
        let parts = match block.part {
            Part::Item => parts::parts(item, block.tokens),
            Part::Note => parts::note_parts(view, block),
            Part::Summary => vec![(Label::new(Source::Bursar, "summary", ""), block.tokens)],
        };
        pieces.extend(parts.into_iter().map(|(label, tokens)| Piece {
            label,
            tokens,
            is_new: first_call || item.turn > 0 && item.turn == transcript.turns(),
            wasted: wasted[block.item] && block.part == Part::Item,
            stale: stale.contains(&block.item),
        }));
    }
    if pieces.is_empty() || transcript.remote_history {
        let label = Label::new(Source::Other, "history held by the provider", "");
        pieces = vec![Piece { label, tokens: 1, is_new: false, wasted: false, stale: false }];
    }
    pieces
}

/// The attached files that the model's last turn is the first to name since they were attached.
fn newly_used<'a>(transcript: &'a Transcript, view: &'a View) -> impl Iterator<Item = &'a str> {
    let attachments = (0..transcript.items.len()).flat_map(|at| {
        view.attached(at).iter().filter_map(move |part| Some((at, part.path.as_deref()?)))
    });
    let is_first_use = |&(at, path): &(usize, &str)| {
        let names_it = |item: &&crate::transcript::Item| {
            item.kind == Kind::Call
                && memchr::memmem::find(item.arguments.raw(), path.as_bytes()).is_some()
        };
        transcript.items[at..]
            .iter()
            .find(names_it)
            .is_some_and(|call| call.turn == transcript.turns())
    };
    attachments.filter(is_first_use).map(|(_, path)| path)
}

fn add_output(shares: &mut BTreeMap<Label, Share>, bill: &Bill) {
    let (output, [thought, answer, arguments]) = (bill.tokens.output, bill.output_bytes);
    // Where reasoning is not reported, its share of the bytes stands in.
    let thinking = match bill.reasoning {
        0 if thought > 0 => output * thought / (thought + answer + arguments),
        reported => reported.min(output),
    };
    let rest = apportion((output - thinking) as i64, &[arguments, answer]);
    let counts = [thinking, rest[0] as u64, rest[1] as u64];
    let sources = [Source::Thinking, Source::ToolArguments, Source::Answers];
    for ((source, count), cost) in
        sources.into_iter().zip(counts).zip(apportion(bill.costs.output.0, &counts))
    {
        let share = shares.entry(Label::new(source, "new output", "")).or_default();
        (share.output, share.cost) = (count, Money(cost));
    }
    shares.entry(Label::new(Source::Other, "server tool fees", "")).or_default().cost +=
        bill.costs.fees;
}
