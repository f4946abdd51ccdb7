//! Splits the bills of a logged conversation. A log lacks parts of each prompt, so sizes come from the
//! usage: what a prompt has grown by is shared among the items that are new in it.

use super::label::{Label, Source};
use super::logged_item::LoggedItem;
use super::split::{Attribution, Bill, output_shares};
use super::tally::{SummedShare, Tally};
use super::waste::FileHistory;
use crate::money::{Money, apportion};
use crate::pricing::{Costs, OutputBytes, Usage};
use crate::transcript::Kind;

const NOT_LOGGED: &str = "not in the log";
/// New items are stretched or squeezed by up to this factor. Beyond it, something else has come or gone.
const MAX_STRETCH: u64 = 2;

/// The tokens under one label: of one new item, or of all older ones.
#[derive(Clone, Copy)]
struct Stretch {
    label: usize,
    source: Source,
    tokens: u64,
    /// The part that is repeated reads, or whole-file rewrites.
    wasted_share: f64,
    is_preamble: bool,
}

#[derive(Default)]
pub struct History {
    tally: Tally,
    /// What the last call carried, in the order in which the labels first came.
    carried: Vec<Stretch>,
    /// Where each label is in that, by its number.
    positions: Vec<Option<usize>>,
    last_prompt: u64,
    new: Vec<Stretch>,
    /// Marked by the size of the conversation before each prompt.
    files: FileHistory<u64>,
    /// The tool that the newest input comes from, if all of it is polls.
    polling_tool: Option<String>,
}

impl History {
    /// Forgets the conversation, and keeps the sums.
    pub fn restart(&mut self) {
        *self = Self { tally: std::mem::take(&mut self.tally), ..Self::default() };
    }

    /// `ratio` is the provider's tokens for each rough one.
    pub fn add_input(&mut self, items: Vec<LoggedItem>, ratio: f64) {
        let newest = || items.iter().filter(|item| item.kind != Kind::System);
        let only_polls = newest().all(|item| item.polling_tool.is_some());
        self.polling_tool =
            newest().next().filter(|_| only_polls).and_then(|item| item.polling_tool.clone());
        for item in items {
            if item.kind == Kind::Prompt {
                let earlier = self.carried.iter().filter(|stretch| !stretch.is_preamble);
                self.files.add_prompt(earlier.map(|stretch| stretch.tokens).sum());
            }
            self.add(item, ratio);
        }
    }

    /// Output that the log does not show is thinking.
    pub fn add_answer(&mut self, items: Vec<LoggedItem>, usage: &Usage, ratio: f64) {
        let mut hidden = thinking_tokens(&items, usage, ratio);
        for mut item in items {
            if item.kind == Kind::Thinking
                && let Some(part) = item.parts.first_mut()
            {
                part.tokens = (std::mem::take(&mut hidden) as f64 / ratio) as u64;
            }
            self.add(item, ratio);
        }
    }

    fn add(&mut self, item: LoggedItem, ratio: f64) {
        let wasted_share = f64::from(self.files.add(item.file_use));
        let is_preamble = self.last_prompt == 0 && matches!(item.kind, Kind::Tool | Kind::System);
        for part in item.parts {
            let stretch = self.stretch(part.label, (part.tokens as f64 * ratio) as u64);
            self.new.push(Stretch { wasted_share, is_preamble, ..stretch });
        }
    }

    fn stretch(&mut self, label: Label, tokens: u64) -> Stretch {
        let source = label.source;
        Stretch {
            label: self.tally.number_of(label),
            source,
            tokens,
            wasted_share: 0.0,
            is_preamble: false,
        }
    }

    /// Passes a call that is not charged here.
    pub fn pass(&mut self, usage: &Usage) {
        self.fit_to(usage.tokens.prompt());
        self.carry_new_items();
    }

    /// The shares are summed for [`Self::take_shares`], and are not in what is returned.
    pub fn charge(
        &mut self,
        usage: &Usage,
        costs: Costs,
        answer: &[LoggedItem],
        ratio: f64,
    ) -> Attribution {
        self.fit_to(usage.tokens.prompt());
        let tokens_of = |kind: Kind| {
            answer.iter().filter(|item| item.kind == kind).map(LoggedItem::tokens).sum()
        };
        let output_bytes = OutputBytes {
            thinking: 0,
            answer: tokens_of(Kind::Answer),
            arguments: tokens_of(Kind::Call),
        };
        let reasoning = thinking_tokens(answer, usage, ratio);
        let bill = Bill { tokens: usage.tokens, costs, reasoning, output_bytes };
        let attribution = self.charge_prompt(&bill);
        for (label, tokens, cost) in output_shares(&bill) {
            let label = self.tally.number_of(label);
            let share = self.tally.share_of(label);
            share.output += tokens;
            share.cost += cost;
        }
        self.carry_new_items();
        attribution
    }

    pub fn take_shares(&mut self) -> Vec<SummedShare> {
        self.tally.take()
    }

    fn charge_prompt(&mut self, bill: &Bill) -> Attribution {
        let tally = &mut self.tally;
        let mut left = tally.begin_call(bill);
        let mut makeup = vec![0; Source::ALL.len()];
        let polling = self
            .polling_tool
            .as_ref()
            .map(|tool| tally.number_of(Label::new(Source::Polling, tool, "")));
        let mut carried_cost = 0.0;
        for stretch in self.carried.iter().filter(|stretch| stretch.tokens > 0) {
            makeup[stretch.source as usize] += stretch.tokens;
            let cost = tally.charge(polling.unwrap_or(stretch.label), stretch.tokens, &mut left);
            carried_cost += cost;
            if polling.is_none() && stretch.wasted_share > 0.0 {
                tally.add_waste(stretch.label, cost * stretch.wasted_share);
            }
        }
        let carried_tokens: u64 = makeup.iter().sum();
        for stretch in self.new.iter().filter(|stretch| stretch.tokens > 0) {
            makeup[stretch.source as usize] += stretch.tokens;
            let cost = tally.charge(stretch.label, stretch.tokens, &mut left);
            let writing = bill.cost_of_writing(stretch.source, stretch.tokens).0 as f64;
            tally.add_waste(stretch.label, (cost + writing) * stretch.wasted_share);
            let share = tally.share_of(stretch.label);
            share.items += 1;
            share.size += stretch.tokens;
        }
        let stale_tokens = self.files.topic_start().filter(|_| polling.is_none()).unwrap_or(0);
        let stale_share = stale_tokens.min(carried_tokens) as f64 / carried_tokens.max(1) as f64;
        Attribution {
            makeup,
            stale: Money((carried_cost * stale_share) as i64),
            ..Attribution::default()
        }
    }

    /// Makes the carried and the new stretches add up to the prompt.
    fn fit_to(&mut self, prompt: u64) {
        let logged: u64 = self.new.iter().map(|stretch| stretch.tokens).sum();
        let growth = prompt.saturating_sub(self.last_prompt);
        let is_first = self.last_prompt == 0;
        let lacks_preamble =
            is_first && self.new.iter().all(|stretch| stretch.source != Source::ToolDefinitions);
        let most = if lacks_preamble { logged } else { logged * MAX_STRETCH };
        if growth > most {
            let source = if is_first { Source::SystemPrompt } else { Source::Other };
            let stretch = self.stretch(Label::new(source, NOT_LOGGED, ""), growth - logged);
            self.new.insert(0, Stretch { is_preamble: is_first, ..stretch });
        } else if growth > 0 && growth * MAX_STRETCH >= logged {
            scale(self.new.iter_mut().collect(), growth);
        } else {
            self.shrink_by((self.last_prompt + logged).saturating_sub(prompt));
        }
        self.last_prompt = prompt;
    }

    /// Something has left the prompt, and the log does not say what. Thinking is the likeliest, and the
    /// preamble the least likely.
    fn shrink_by(&mut self, mut excess: u64) {
        let groups: [fn(&Stretch) -> bool; 3] = [
            |stretch| stretch.source == Source::Thinking,
            |stretch| !stretch.is_preamble,
            |_| true,
        ];
        for is_in_group in groups {
            let all = self.carried.iter_mut().chain(&mut self.new);
            let group: Vec<&mut Stretch> =
                all.filter(|stretch| stretch.tokens > 0 && is_in_group(stretch)).collect();
            let tokens: u64 = group.iter().map(|stretch| stretch.tokens).sum();
            let taken = excess.min(tokens);
            scale(group, tokens - taken);
            excess -= taken;
            if excess == 0 {
                return;
            }
        }
    }

    fn carry_new_items(&mut self) {
        for new in self.new.drain(..).filter(|new| new.tokens > 0) {
            self.positions.resize(self.positions.len().max(new.label + 1), None);
            let position = *self.positions[new.label].get_or_insert(self.carried.len());
            let Some(old) = self.carried.get_mut(position) else {
                self.carried.push(new);
                continue;
            };
            let wasted =
                old.wasted_share * old.tokens as f64 + new.wasted_share * new.tokens as f64;
            old.tokens += new.tokens;
            old.wasted_share = wasted / old.tokens as f64;
        }
    }
}

/// Gives the stretches so many tokens in all, in their present proportions.
fn scale(stretches: Vec<&mut Stretch>, tokens: u64) {
    let weights: Vec<u64> = stretches.iter().map(|stretch| stretch.tokens).collect();
    for (stretch, tokens) in stretches.into_iter().zip(apportion(tokens as i64, &weights)) {
        stretch.tokens = tokens as u64;
    }
}

fn thinking_tokens(answer: &[LoggedItem], usage: &Usage, ratio: f64) -> u64 {
    let is_thinking = |item: &&LoggedItem| item.kind == Kind::Thinking;
    if usage.reasoning > 0 || !answer.iter().any(|item| is_thinking(&item)) {
        return usage.reasoning;
    }
    let visible: u64 =
        answer.iter().filter(|item| !is_thinking(item)).map(LoggedItem::tokens).sum();
    usage.tokens.output.saturating_sub((visible as f64 * ratio) as u64)
}
