//! Estimates when an agent would have gone back for hidden text: when its recorded turn uses a line
//! or a code name that stood only there. Each time costs one more call, and the text is carried on.

use std::collections::{BTreeSet, HashMap};

use crate::digest::Digest;
use crate::money::Money;
use crate::planner::Step;
use crate::pricing::{Price, Tokens};
use crate::transcript::{Item, Kind, Transcript};

const MIN_LINE_BYTES: usize = 24;
const MIN_NAME_BYTES: usize = 8;
/// The output of the call that asks again.
const ASKING_TOKENS: u64 = 150;

pub struct LookBacks {
    /// The items in which each line and name stands, in order.
    holders: HashMap<Digest, Vec<usize>>,
    fetched: BTreeSet<usize>,
}

/// The code names in a text, and with `lines` its longer lines, less any line number.
fn terms(text: &str, lines: bool) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names = words.filter(|word| {
        word.len() >= MIN_NAME_BYTES
            && word.bytes().skip(1).any(|byte| byte == b'_' || byte.is_ascii_uppercase())
    });
    let bare = text.lines().map(|line| {
        line.trim_start_matches(|c: char| {
            c.is_ascii_digit() || c.is_whitespace() || matches!(c, ':' | '→')
        })
        .trim_end()
    });
    names.chain(bare.filter(move |line| lines && line.len() >= MIN_LINE_BYTES))
}

fn texts(item: &Item) -> Vec<String> {
    let arguments = item.arguments.descendants().filter(|value| value.is_string());
    item.texts.iter().copied().chain(arguments).map(|text| text.text().into_owned()).collect()
}

impl LookBacks {
    pub fn new(whole: &Transcript) -> Self {
        let mut holders: HashMap<Digest, Vec<usize>> = HashMap::new();
        for (at, item) in
            whole.items.iter().enumerate().filter(|(_, item)| item.kind != Kind::Thinking)
        {
            for term in texts(item).iter().flat_map(|text| terms(text, true)) {
                let items = holders.entry(Digest::of(term)).or_default();
                items.extend((items.last() != Some(&at)).then_some(at));
            }
        }
        Self { holders, fetched: BTreeSet::new() }
    }

    /// Whether `answer` needed hidden text, and what look-backs add to this call.
    pub fn judge<'a>(
        &mut self,
        request: &Transcript,
        answer: impl Iterator<Item = &'a Item<'a>>,
        step: &Step,
        price: &Price,
    ) -> (bool, Money) {
        let (view, items) = (&step.plan.view, &request.items);
        let shows = |at: usize, term: &str| {
            view.intact(at, &items[at])
                || self.fetched.contains(&at)
                || !view.summarised(at, &items[at])
                    && !view.cleared_by_provider(at)
                    && view.new_texts(request, at).iter().flatten().any(|text| text.contains(term))
        };
        let mut needed = BTreeSet::new();
        for item in answer.filter(|item| item.kind != Kind::Thinking) {
            for term in texts(item).iter().flat_map(|text| terms(text, item.kind == Kind::Call)) {
                let holders = self
                    .holders
                    .get(&Digest::of(term))
                    .map_or(&[][..], |all| &all[..all.partition_point(|&at| at < items.len())]);
                needed.extend(
                    holders.last().filter(|_| !holders.iter().rev().any(|&at| shows(at, term))),
                );
            }
        }
        let size = |set: &BTreeSet<usize>| {
            (set.iter().map(|&at| items[at].tokens).sum::<u64>() as f64 * step.ratio) as u64
        };
        let carried = size(&self.fetched);
        let mut extra = Tokens { cache_read: carried, ..Tokens::default() };
        if !needed.is_empty() {
            extra += Tokens {
                cache_read: step.tokens.prompt() + carried,
                cache_write: size(&needed) + ASKING_TOKENS,
                output: ASKING_TOKENS,
                ..Tokens::default()
            };
        }
        self.fetched.extend(&needed);
        (!needed.is_empty(), price.cost(extra))
    }
}
