//! Prices recorded conversations offline, with Bursar and without, by the live proxy's own planner.

mod claude_code;
mod codex;
mod fields;
pub mod files;
mod look_backs;
mod recording;
mod sizes;
mod trace;

use std::collections::HashMap;

use serde::Serialize;

pub use recording::{ClientCache, RecordedCall, Recording};

use crate::json::Document;
use crate::money::Money;
use crate::planner::{
    Backend, Habits, Lever, Mode, ModelRules, Occasion, PlanInputs, Policy, RealUsage, Record,
    Savings, Scheme, Simulation, Step, Tier,
};
use crate::pricing::PriceTable;
use crate::time::{HOUR, Millis};
use crate::transcript::{Item, Kind, Lifetime, Transcript};
use look_backs::LookBacks;

pub struct Replayer<'a> {
    pub prices: &'a PriceTable,
    pub policy: &'a Policy,
    /// In place of what each recording says.
    pub model: Option<String>,
    pub client_cache: Option<ClientCache>,
    pub pauses: bool,
    /// The agent has a subscription login, and not an API key.
    pub subscription: bool,
    /// The time whose prices count.
    pub priced_at: Millis,
    pub learned: Learned,
}

/// What is learned from one recording for the next, as the proxy would learn it.
#[derive(Default)]
pub struct Learned {
    habits: Habits,
    /// By model, and by whether the conversation is a main one.
    records: HashMap<(String, bool), Record>,
    conversations: i64,
    /// The recordings follow each other on this clock.
    now: Millis,
}

#[derive(Clone, Default, Serialize)]
pub struct Outcome {
    pub calls: u64,
    pub look_backs: u64,
    pub direct_usd: Money,
    #[serde(skip)]
    pub savings: Savings,
}

impl Outcome {
    pub fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.look_backs += other.look_backs;
        self.direct_usd += other.direct_usd;
        self.savings.add_all(&other.savings);
    }
}

impl Replayer<'_> {
    pub fn model<'a>(&'a self, recording: &'a Recording) -> &'a str {
        self.model.as_ref().unwrap_or(&recording.model)
    }

    /// `None` if the model has no price. `visit` sees each call with its request and its time.
    pub fn replay(
        &mut self,
        recording: &Recording,
        mut visit: impl FnMut(&Transcript, &Step, Millis),
    ) -> Option<Outcome> {
        let model = self.model(recording).to_owned();
        let rules = self.rules(&model, recording)?;
        let lifetime = self.marker_lifetime(recording, &rules);
        let document = Document::parse(&recording.body).ok()?;
        let mut whole = recording.dialect.read(document.root(), "");
        whole.model.clone_from(&model);
        whole.has_cache_key = true;
        whole.unclear_markers = false;
        whole.takes_compaction = true;
        let starts = sizes::turn_starts(&whole);
        let ratio = sizes::fit(recording, &mut whole, &starts);

        let mut simulation = Simulation::default();
        let mut look_backs = LookBacks::new(&whole);
        let mut request = Transcript { items: Vec::new(), ..whole.clone() };
        let mut outcome = Outcome::default();
        let Learned { habits, records, conversations, now: clock } = &mut self.learned;
        let record = records.entry((model, rules.is_main)).or_default();
        if rules.is_main {
            record.habits = habits.clone();
        }
        *conversations += 1;
        let began = *clock + HOUR;
        let mut since_start = 0;
        for (&start, call) in starts.iter().zip(&recording.calls) {
            request.items.extend_from_slice(&whole.items[request.items.len()..start]);
            mark_as_agents_do(&mut request, lifetime);
            since_start = if self.pauses { call.at.max(since_start) } else { since_start + 1 };
            let now = began + since_start;

            let answer = answer_from(&whole, start);
            let calls_tool = answer.iter().any(|item| item.kind == Kind::Call);
            let prompt = (request.tokens() as f64 * ratio) as u64;
            let output = call.output.max(visible_tokens(answer));
            // The thinking has its size already, from the recorded output.
            let usage = RealUsage { prompt: Some(prompt), output, thinking: 0, calls_tool };
            let inputs = PlanInputs { rules: &rules, policy: self.policy, record, now };
            let mut step = simulation.step(&request, inputs, usage);
            step.settlement.enter_in(record, Occasion { conversation: *conversations, now });

            // The recorded model saw everything, so its words show what it would have gone back for.
            let estimate = look_backs.judge(&request, answer, &step, &rules);
            replace_look_back_charge(&mut step.savings, estimate.cost);
            record.habits.note_call(simulation.memory.calls, calls_tool, step.settlement.wait);
            outcome.add(&Outcome {
                calls: 1,
                look_backs: estimate.went_back.into(),
                direct_usd: step.direct,
                savings: step.savings,
            });
            visit(&request, &step, since_start);
        }
        *clock = began + since_start;
        if rules.is_main {
            habits.clone_from(&record.habits);
        }
        Some(outcome)
    }

    fn rules(&self, model: &str, recording: &Recording) -> Option<ModelRules> {
        let backend = match self.prices.find(model)?.provider.as_deref() {
            Some("anthropic") => Backend::Anthropic,
            Some("openai") if !self.subscription => Backend::OpenAi,
            _ => Backend::Plain,
        };
        let is_wanted = self.policy.mode > Mode::Observe && !self.subscription;
        Some(ModelRules {
            tier: if is_wanted { self.policy.tier } else { Tier::Standard },
            allows_own_calls: !self.subscription,
            is_main: !recording.is_subagent,
            ..ModelRules::new(self.prices, model, backend, self.priced_at)
        })
    }

    /// The lifetime of the agent's own markers, if it sets any.
    fn marker_lifetime(&self, recording: &Recording, rules: &ModelRules) -> Option<Lifetime> {
        if rules.cache.scheme != Scheme::Markers {
            return None;
        }
        match self.client_cache.unwrap_or(recording.client_cache) {
            ClientCache::Short => Some(Lifetime::Short),
            ClientCache::Long => Some(Lifetime::Long),
            ClientCache::None => None,
        }
    }
}

/// The model's turn that begins at `start`.
fn answer_from<'a>(whole: &'a Transcript, start: usize) -> &'a [Item<'a>] {
    let rest = &whole.items[start..];
    let length = rest.iter().take_while(|item| item.by_model).count();
    &rest[..length]
}

fn visible_tokens(answer: &[Item]) -> u64 {
    answer.iter().filter(|item| item.kind != Kind::Thinking).map(|item| item.tokens).sum()
}

/// The estimate takes the place of what the planner charged for look-backs.
fn replace_look_back_charge(savings: &mut Savings, cost: Money) {
    let planned = savings.of(Lever::LookBacks);
    savings.add(Lever::LookBacks, -planned - cost);
}

/// At the end of the system prompt, and of the last two messages from the user's side.
fn mark_as_agents_do(request: &mut Transcript, lifetime: Option<Lifetime>) {
    for item in &mut request.items {
        item.marker = None;
    }
    let end_of = |turn: u32| request.items.iter().rposition(|item| item.turn == turn);
    let preamble_end = request.preamble_len().checked_sub(1);
    let previous_end = request.turns().checked_sub(1).and_then(end_of);
    let last_end = end_of(request.turns());
    for index in [preamble_end, previous_end, last_end].into_iter().flatten() {
        request.items[index].marker = lifetime;
    }
}
