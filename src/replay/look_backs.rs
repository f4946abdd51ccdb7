//! Estimates when an agent would have gone back for hidden text: when its recorded turn uses a line
//! or a code name that stood only there. Each time costs one more call, and the text is carried on.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use crate::digest::Digest;
use crate::money::Money;
use crate::planner::{ModelRules, Step};
use crate::pricing::Tokens;
use crate::transcript::{Item, Kind, Transcript};

const MIN_LINE_BYTES: usize = 24;
const MIN_NAME_BYTES: usize = 8;
/// The output of the call that asks again.
const ASKING_TOKENS: u64 = 150;

pub struct LookBacks {
    /// The items in which each line and name stands, in order.
    holders: HashMap<Digest, Vec<usize>>,
    /// The items that the agent has gone back for.
    fetched: BTreeSet<usize>,
}

/// What look-backs mean for one call.
pub struct LookBackEstimate {
    /// Its answer needed hidden text.
    pub went_back: bool,
    /// That of going back, and of carrying what was fetched before.
    pub cost: Money,
}

impl LookBacks {
    pub fn new(whole: &Transcript) -> Self {
        let mut holders: HashMap<Digest, Vec<usize>> = HashMap::new();
        for (index, item) in whole.items.iter().enumerate() {
            if item.kind == Kind::Thinking {
                continue;
            }
            for text in texts(item) {
                for term in code_names(&text).chain(long_lines(&text)) {
                    let items = holders.entry(Digest::of(term)).or_default();
                    if items.last() != Some(&index) {
                        items.push(index);
                    }
                }
            }
        }
        Self { holders, fetched: BTreeSet::new() }
    }

    pub fn judge(
        &mut self,
        request: &Transcript,
        answer: &[Item],
        step: &Step,
        rules: &ModelRules,
    ) -> LookBackEstimate {
        let needed = self.needed(request, answer, step);
        let went_back = !needed.is_empty();
        let provider_tokens = |indices: &BTreeSet<usize>| {
            let rough: u64 = indices.iter().map(|&index| request.items[index].tokens).sum();
            (rough as f64 * step.ratio) as u64
        };
        let carried = provider_tokens(&self.fetched);
        let mut extra = Tokens { cache_read: carried, ..Tokens::default() };
        if went_back {
            extra += Tokens {
                cache_read: step.tokens.prompt() + carried,
                cache_write: provider_tokens(&needed) + ASKING_TOKENS,
                output: ASKING_TOKENS,
                ..Tokens::default()
            };
        }
        self.fetched.extend(needed);
        LookBackEstimate { went_back, cost: rules.cost(extra) }
    }

    /// The items that the agent would have had to fetch to give this answer.
    fn needed(&self, request: &Transcript, answer: &[Item], step: &Step) -> BTreeSet<usize> {
        let mut needed = BTreeSet::new();
        for item in answer.iter().filter(|item| item.kind != Kind::Thinking) {
            for text in texts(item) {
                let mut terms: Vec<&str> = code_names(&text).collect();
                if item.kind == Kind::Call {
                    terms.extend(long_lines(&text));
                }
                needed.extend(
                    terms.iter().filter_map(|term| self.hidden_holder(term, request, step)),
                );
            }
        }
        needed
    }

    /// The request's newest item that holds the term, unless the model can still see it in any.
    fn hidden_holder(&self, term: &str, request: &Transcript, step: &Step) -> Option<usize> {
        let all = self.holders.get(&Digest::of(term))?;
        let in_request = &all[..all.partition_point(|&index| index < request.items.len())];
        let is_visible =
            in_request.iter().rev().any(|&index| self.shows(index, term, request, step));
        if is_visible { None } else { in_request.last().copied() }
    }

    fn shows(&self, index: usize, term: &str, request: &Transcript, step: &Step) -> bool {
        let view = &step.plan.view;
        let item = &request.items[index];
        if view.intact(index, item) || view.is_carried(item) || self.fetched.contains(&index) {
            return true;
        }
        if view.summarised(index, item) {
            return false;
        }
        if view.cleared_by_provider(index) {
            return (index..request.items.len()).any(|later| view.note_says(later, term));
        }
        view.new_texts(request, index).iter().flatten().any(|text| text.contains(term))
    }
}

/// The item's texts, and the strings in its arguments.
fn texts<'a>(item: &Item<'a>) -> impl Iterator<Item = Cow<'a, str>> {
    let arguments = item.arguments.descendants().filter(|value| value.is_string());
    item.texts.iter().copied().chain(arguments).map(|text| text.text())
}

/// The long words in snake case or camel case.
fn code_names(text: &str) -> impl Iterator<Item = &str> {
    let starts_part = |byte: u8| byte == b'_' || byte.is_ascii_uppercase();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(move |word| word.len() >= MIN_NAME_BYTES && word.bytes().skip(1).any(starts_part))
}

/// The longer lines, less any line number.
fn long_lines(text: &str) -> impl Iterator<Item = &str> {
    let is_margin = |c: char| c.is_ascii_digit() || c.is_whitespace() || matches!(c, ':' | '→');
    let bare = text.lines().map(move |line| line.trim_start_matches(is_margin).trim_end());
    bare.filter(|line| line.len() >= MIN_LINE_BYTES)
}
