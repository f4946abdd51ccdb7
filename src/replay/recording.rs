//! A recorded conversation, in one shape for every kind of log.

use super::ClientCache;
use crate::dialect::Dialect;
use crate::json::{Value, quote};
use crate::pricing::estimate::assumed_ratio;
use crate::time::Millis;
use crate::transcript::Transcript;

/// One for each of the model's turns.
#[derive(Clone, Copy, Default)]
pub struct RecordedCall {
    pub at: Millis,
    /// The reported size of its prompt.
    pub prompt: Option<u64>,
    pub output: u64,
}

pub struct Recording {
    pub name: String,
    pub model: String,
    pub dialect: Dialect,
    /// A request that holds the whole conversation, the last answer included.
    pub body: Vec<u8>,
    pub calls: Vec<RecordedCall>,
    pub client_cache: ClientCache,
    pub is_subagent: bool,
}

/// The index of each turn's first item.
pub fn turn_starts(whole: &Transcript) -> Vec<usize> {
    (1..whole.items.len()).filter(|&at| whole.items[at].turn > whole.items[at - 1].turn).collect()
}

pub fn time_of(timestamp: Value) -> Option<Millis> {
    Some(timestamp.text().parse::<jiff::Timestamp>().ok()?.as_millisecond())
}

/// A request's body from its parts, each of which is JSON already.
pub fn body(
    system_key: &str,
    system: &str,
    tools: &[u8],
    list_key: &str,
    list: &[Vec<u8>],
) -> Vec<u8> {
    // Most logs lack the system prompt. This stands in for it, and `fit` gives it its size.
    let system = quote(if system.trim().is_empty() { "(not logged)" } else { system });
    let head = format!(r#"{{"{system_key}":{system},"tools":"#);
    [head.as_bytes(), tools, format!(r#","{list_key}":["#).as_bytes(), &list.join(&b','), b"]}"]
        .concat()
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

/// A count, which a log that has been through other tools may hold as text.
pub fn count(value: Value) -> Option<u64> {
    value.count().or_else(|| value.text().trim().parse::<u32>().ok().map(u64::from))
}
