//! Fits a recording's rough token counts to the usage that was reported.

use super::recording::Recording;
use crate::pricing::estimate::assumed_ratio;
use crate::transcript::Transcript;

/// A prompt must grow by more than this many rough tokens for its growth to give a ratio.
const MIN_GROWTH_TOKENS: f64 = 1000.0;
const MIN_RATIO: f64 = 0.7;

/// The size of a prompt for which the log has the provider's count.
struct Sample {
    call: usize,
    rough: f64,
    reported: f64,
}

impl Sample {
    /// The rough tokens that the log leaves out.
    fn missing(&self, ratio: f64) -> f64 {
        self.reported / ratio - self.rough
    }
}

/// The index of each turn's first item.
pub fn turn_starts(whole: &Transcript) -> Vec<usize> {
    let items = &whole.items;
    (1..items.len()).filter(|&index| items[index].turn > items[index - 1].turn).collect()
}

/// Gives the items the sizes that the reported usage implies, and returns the provider's tokens
/// for each rough one. What a log leaves out goes to the system prompt and to the model's turns,
/// never to tool output, which would flatter the saving.
pub fn fit(recording: &Recording, whole: &mut Transcript, starts: &[usize]) -> f64 {
    let samples = samples(recording, whole, starts);
    let ratio = ratio(&samples, assumed_ratio(&recording.model));
    let mut added = 0.0;
    for (index, sample) in samples.iter().enumerate() {
        let holder;
        let missing;
        if index == 0 {
            holder = whole.preamble_len().saturating_sub(1);
            missing = sample.missing(ratio);
        } else {
            holder = starts[sample.call - 1];
            // What is added stays for all later calls, so it must fit the smallest of them.
            missing =
                samples[index..].iter().map(|later| later.missing(ratio)).fold(f64::MAX, f64::min);
        }
        whole.items[holder].tokens += (missing - added).max(0.0) as u64;
        added = missing.max(added);
    }
    ratio
}

fn samples(recording: &Recording, whole: &Transcript, starts: &[usize]) -> Vec<Sample> {
    let mut samples = Vec::new();
    for (index, (call, &start)) in recording.calls.iter().zip(starts).enumerate() {
        if let Some(reported @ 1..) = call.prompt {
            let rough = whole.items[..start].iter().map(|item| item.tokens as f64).sum();
            samples.push(Sample { call: index, rough, reported: reported as f64 });
        }
    }
    samples
}

/// Goes by the prompt's growth, which does not depend on a system prompt that the log lacks.
fn ratio(samples: &[Sample], assumed: f64) -> f64 {
    match samples {
        [first, .., last] if last.rough > first.rough + MIN_GROWTH_TOKENS => {
            let measured = (last.reported - first.reported) / (last.rough - first.rough);
            measured.clamp(MIN_RATIO, assumed)
        }
        _ => assumed,
    }
}
