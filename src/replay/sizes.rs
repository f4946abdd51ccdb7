//! Fits a recording's rough token counts to the usage that was reported.

use super::recording::Recording;
use crate::pricing::estimate::assumed_ratio;
use crate::transcript::Transcript;

/// The index of each turn's first item.
pub fn turn_starts(whole: &Transcript) -> Vec<usize> {
    (1..whole.items.len()).filter(|&at| whole.items[at].turn > whole.items[at - 1].turn).collect()
}

impl Recording {
    /// Gives the items the sizes that the reported usage implies, and returns the provider's tokens
    /// for each rough one. What a log leaves out goes to the system prompt and to the model's turns,
    /// never to tool output, which would flatter the saving.
    pub(super) fn fit(&self, whole: &mut Transcript, starts: &[usize]) -> f64 {
        let size =
            |end: usize| whole.items[..end].iter().map(|item| item.tokens as f64).sum::<f64>();
        let reported = self.calls.iter().zip(starts).enumerate();
        let known: Vec<(usize, f64, f64)> = reported
            .filter_map(|(turn, (call, &start))| {
                Some((turn, size(start), call.prompt.filter(|prompt| *prompt > 0)? as f64))
            })
            .collect();
        let assumed = assumed_ratio(&self.model);
        let ratio = match known.as_slice() {
            [first, .., last] if last.1 > first.1 + 1000.0 => {
                ((last.2 - first.2) / (last.1 - first.1)).clamp(0.7, assumed)
            }
            _ => assumed,
        };
        let mut added = 0.0;
        for (at, &(turn, ..)) in known.iter().enumerate() {
            // What is added stays for all later calls, so it must fit the smallest of them.
            let missing = known[at..]
                .iter()
                .map(|(_, rough, real)| real / ratio - rough)
                .fold(f64::MAX, f64::min);
            let missing = if at == 0 { known[0].2 / ratio - known[0].1 } else { missing };
            let holder =
                if at == 0 { whole.preamble().saturating_sub(1) } else { starts[turn - 1] };
            whole.items[holder].tokens += (missing - added).max(0.0) as u64;
            added = missing.max(added);
        }
        ratio
    }
}
