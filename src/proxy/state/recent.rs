//! What a project's recent calls to a model tell of its next one.

use std::collections::{HashMap, VecDeque};

use parking_lot::Mutex;

use crate::budget::{ASSUMED_ANSWER, ENOUGH_ANSWERS};
use crate::pricing::Tokens;
use crate::proxy::call::PreparedCall;
use crate::time::{self, HOUR, Millis};

const MAX_KEPT: usize = 1024;
const KEPT_ANSWERS: usize = 50;
/// An excess also ends with time, since refused calls could never make it fade.
const EXCESS_LASTS: Millis = HOUR;

/// By project and model.
#[derive(Default)]
pub struct Recent(Mutex<HashMap<(String, String), Seen>>);

#[derive(Default)]
struct Seen {
    /// In tokens, oldest first.
    answers: VecDeque<u64>,
    excess_of_text: Excess,
    excess_of_others: Excess,
}

/// How far prompts have exceeded our count. It fades with each call.
#[derive(Default)]
struct Excess {
    tokens: u64,
    at: Millis,
}

impl Excess {
    fn now(&self) -> u64 {
        if (time::now() - self.at).abs() < EXCESS_LASTS { self.tokens } else { 0 }
    }
}

impl Seen {
    /// That a document was larger than counted says nothing of plain text.
    fn excess_like(&mut self, call: &PreparedCall) -> &mut Excess {
        if call.is_all_text { &mut self.excess_of_text } else { &mut self.excess_of_others }
    }
}

fn key(call: &PreparedCall) -> (String, String) {
    (call.row.caller.project.clone(), call.row.model.clone())
}

impl Recent {
    /// Notes a call whose usage was reported.
    pub fn note(&self, call: &PreparedCall, used: &Tokens) {
        let mut all = self.0.lock();
        if all.len() >= MAX_KEPT {
            all.clear();
        }
        let seen = all.entry(key(call)).or_default();
        seen.answers.push_back(used.output);
        if seen.answers.len() > KEPT_ANSWERS {
            seen.answers.pop_front();
        }
        let excess = seen.excess_like(call);
        let tokens = used.prompt().saturating_sub(call.prompt_with_margin);
        *excess = Excess { tokens: tokens.max(excess.now() * 9 / 10), at: time::now() };
    }

    /// The tokens by which this call's prompt may exceed our count.
    pub fn excess(&self, call: &PreparedCall) -> u64 {
        self.0.lock().get_mut(&key(call)).map_or(0, |seen| seen.excess_like(call).now())
    }

    pub fn longest_answer(&self, call: &PreparedCall) -> u64 {
        let all = self.0.lock();
        let Some(Seen { answers, .. }) = all.get(&key(call)) else { return ASSUMED_ANSWER };
        let assumed = (answers.len() < ENOUGH_ANSWERS).then_some(ASSUMED_ANSWER);
        answers.iter().copied().chain(assumed).max().unwrap_or_default()
    }
}
