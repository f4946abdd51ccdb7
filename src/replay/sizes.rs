//! Fits a recording's rough token counts to the usage that was reported.

use std::ops::Range;

use super::recording::Recording;
use crate::pricing::estimate::assumed_ratio;
use crate::transcript::{Item, Kind, Transcript};

/// A prompt must grow by more than this many tokens for its growth to give a ratio.
const MIN_GROWTH_TOKENS: f64 = 1000.0;
/// The provider's tokens for a hundred rough ones lie within this.
const RATIO_PERCENTS: Range<u32> = 70..200;

/// The index of each turn's first item.
pub fn turn_starts(whole: &Transcript) -> Vec<usize> {
    let items = &whole.items;
    (1..items.len()).filter(|&index| items[index].turn > items[index - 1].turn).collect()
}

/// Gives the items the sizes that the reported usage implies, and returns the provider's tokens
/// for each rough one. Output that a log does not show is thinking, and what its first prompt
/// lacks is the system prompt.
pub fn fit(recording: &Recording, whole: &mut Transcript, starts: &[usize]) -> f64 {
    let steps = steps(recording, &whole.items, starts);
    let ratio = ratio(&steps).unwrap_or_else(|| assumed_ratio(&recording.model));
    let rough = |tokens: u64| (tokens as f64 / ratio) as u64;
    for (step, &start) in steps.iter().zip(starts) {
        if step.thinks {
            let turn = whole.items[start..].iter_mut().take_while(|item| item.by_model);
            let mut hidden = rough(step.output).saturating_sub(step.said);
            for thinking in turn.filter(|item| item.kind == Kind::Thinking) {
                thinking.tokens = std::mem::take(&mut hidden);
            }
        }
    }
    let mut prompts = recording.calls.iter().zip(starts);
    let first =
        prompts.find_map(|(call, &start)| Some((call.prompt.filter(|size| *size > 0)?, start)));
    if let Some((reported, start)) = first {
        let logged: u64 = whole.items[..start].iter().map(|item| item.tokens).sum();
        let holder = whole.preamble_len().saturating_sub(1);
        whole.items[holder].tokens += rough(reported).saturating_sub(logged);
    }
    ratio
}

/// One turn, from a call to the next.
struct Step {
    /// As reported. The growth is unknown if a call has no usage, or if the prompt shrank.
    output: u64,
    growth: Option<u64>,
    thinks: bool,
    /// The rough tokens of what the model visibly wrote, and of what it was then sent.
    said: u64,
    read: u64,
}

fn steps(recording: &Recording, items: &[Item], starts: &[usize]) -> Vec<Step> {
    let mut steps = Vec::new();
    for (number, (call, &start)) in recording.calls.iter().zip(starts).enumerate() {
        let turn = &items[start..starts.get(number + 1).copied().unwrap_or(items.len())];
        let visible = |by_model: bool| {
            let visible = turn.iter().filter(|item| item.kind != Kind::Thinking);
            visible.filter(|item| item.by_model == by_model).map(|item| item.tokens).sum()
        };
        let next_prompt = recording.calls.get(number + 1).and_then(|next| next.prompt);
        let prompts = call.prompt.filter(|size| *size > 0).zip(next_prompt);
        steps.push(Step {
            output: call.output,
            growth: prompts.and_then(|(before, after)| after.checked_sub(before)),
            thinks: turn.iter().any(|item| item.kind == Kind::Thinking),
            said: visible(true),
            read: visible(false),
        });
    }
    steps
}

/// The ratio with which the prompt grows as the recorded one did. Growth does not depend on a
/// system prompt that the log lacks.
fn ratio(steps: &[Step]) -> Option<f64> {
    let known = || steps.iter().filter(|step| step.growth.is_some());
    let reported: f64 = known().filter_map(|step| step.growth).map(|growth| growth as f64).sum();
    let growth_at = |ratio: f64, step: &Step| {
        let said = step.said as f64 * ratio;
        let written = if step.thinks { said.max(step.output as f64) } else { said };
        written + step.read as f64 * ratio
    };
    let misfit =
        |ratio: f64| (known().map(|step| growth_at(ratio, step)).sum::<f64>() - reported).abs();
    let ratios = RATIO_PERCENTS.map(|percent| f64::from(percent) / 100.0);
    let best = ratios.min_by(|one, other| misfit(*one).total_cmp(&misfit(*other)));
    best.filter(|_| reported > MIN_GROWTH_TOKENS)
}
