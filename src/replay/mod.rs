//! Prices recorded conversations offline, with Bursar and without, by the live proxy's own planner.

mod look_backs;
mod recording;
mod recordings;
mod sizes;
mod trace;

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

pub use recording::{ClientCache, RecordedCall, Recording};
pub use recordings::Recorder;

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
use recording::Billed;

/// A call that was billed less than this share of its modelled cost did not miss as it was modelled to.
const CACHE_WAS_WARM_BELOW: f64 = 0.6;

pub struct Replayer<'a> {
    pub prices: &'a PriceTable,
    pub policy: &'a Policy,
    /// In place of what each recording says.
    pub model: Option<String>,
    pub client_cache: Option<ClientCache>,
    pub pauses: bool,
    /// The agent has a subscription login, and not an API key.
    pub subscription: bool,
    /// The time whose prices count, for calls that are not priced as of their own.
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
    /// The models whose calls were left out.
    pub unpriced_models: BTreeSet<String>,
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

    /// `None` if no call has a price. `visit` sees each call with its request and its time.
    pub fn replay(
        &mut self,
        recording: &Recording,
        mut visit: impl FnMut(&Transcript, &Step, Millis),
    ) -> Option<Outcome> {
        let mut learned = std::mem::take(&mut self.learned);
        let mut outcome =
            self.replay_turns(recording, &mut learned, &mut visit).unwrap_or_default();
        for billed in &recording.side_calls {
            let model = self.model.as_ref().unwrap_or(&billed.model);
            match self.prices.costs(model, &billed.usage, billed.at.unwrap_or(self.priced_at)) {
                Some(costs) => outcome.add(&Outcome {
                    calls: 1,
                    direct_usd: costs.total(),
                    ..Outcome::default()
                }),
                None => drop(learned.unpriced_models.insert(model.clone())),
            }
        }
        self.learned = learned;
        (outcome.calls > 0).then_some(outcome)
    }

    fn replay_turns(
        &self,
        recording: &Recording,
        learned: &mut Learned,
        visit: &mut impl FnMut(&Transcript, &Step, Millis),
    ) -> Option<Outcome> {
        let document = Document::parse(&recording.body).ok()?;
        let mut whole = recording.dialect.read(document.root(), "");
        whole.has_cache_key = true;
        whole.unclear_markers = false;
        whole.takes_compaction = true;
        let starts = sizes::turn_starts(&whole);
        let ratio = sizes::fit(recording, &mut whole, &starts);

        let mut simulation = Simulation::default();
        let mut look_backs = LookBacks::new(&whole);
        let mut request =
            Transcript { items: Vec::new(), model: self.model(recording).into(), ..whole.clone() };
        let mut outcome = Outcome::default();
        let is_main = !recording.is_subagent;
        let record = learned.records.entry((request.model.clone(), is_main)).or_default();
        if is_main {
            record.habits = learned.habits.clone();
        }
        learned.conversations += 1;
        let began = learned.now + HOUR;
        let has_usage = recording.calls.iter().any(|call| call.billed.is_some());
        let mut since_start = 0;
        for (&start, call) in starts.iter().zip(&recording.calls) {
            request.items.extend_from_slice(&whole.items[request.items.len()..start]);
            if let Some(billed) = call.billed.as_ref().filter(|_| self.model.is_none()) {
                request.model.clone_from(&billed.model);
            }
            let Some(rules) = self.rules(&request.model, recording, call) else {
                learned.unpriced_models.insert(request.model.clone());
                continue;
            };
            mark_as_agents_do(&mut request, self.marker_lifetime(recording, &rules));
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
            step.settlement.enter_in(record, Occasion { conversation: learned.conversations, now });

            // The recorded model saw everything, so its words show what it would have gone back for.
            let estimate = look_backs.judge(&request, answer, &step, &rules);
            replace_look_back_charge(&mut step.savings, estimate.cost);
            record.habits.note_call(simulation.memory.calls, calls_tool, step.settlement.wait);
            if let Some(billed) =
                call.billed.as_ref().and_then(|billed| self.cost_as_recorded(billed))
            {
                correct_by_bill(&mut step, billed);
            }
            let was_not_billed = self.is_as_recorded() && has_usage && call.billed.is_none();
            if !call.is_copy && !was_not_billed {
                let look_backs = estimate.went_back.into();
                outcome.add(&Outcome {
                    calls: 1,
                    look_backs,
                    direct_usd: step.direct,
                    savings: step.savings,
                });
            }
            visit(&request, &step, since_start);
        }
        learned.now = began + since_start;
        if is_main {
            learned.habits.clone_from(&record.habits);
        }
        Some(outcome)
    }

    /// Whether the calls are priced as they were made, and not as they might have been.
    fn is_as_recorded(&self) -> bool {
        self.model.is_none() && self.client_cache.is_none() && self.pauses
    }

    fn cost_as_recorded(&self, Billed { model, usage, at, .. }: &Billed) -> Option<Money> {
        let costs = self.prices.costs(model, usage, at.unwrap_or(self.priced_at));
        costs.filter(|_| self.is_as_recorded()).map(|costs| costs.total())
    }

    fn rules(&self, model: &str, recording: &Recording, call: &RecordedCall) -> Option<ModelRules> {
        let own_time =
            call.billed.as_ref().and_then(|billed| billed.at).filter(|_| self.is_as_recorded());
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
            ..ModelRules::new(self.prices, model, backend, own_time.unwrap_or(self.priced_at))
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

/// What was billed takes the place of the modelled cost. Where the provider's cache did better than
/// the modelled one, there was less to save.
fn correct_by_bill(step: &mut Step, billed: Money) {
    let share_billed = billed.usd() / step.direct.usd();
    step.direct = billed;
    if share_billed >= 1.0 {
        return;
    }
    for lever in Lever::SAVING {
        let is_of_cache = Lever::LOSSLESS.contains(&lever) && lever != Lever::Flex;
        let share_kept =
            if is_of_cache && share_billed < CACHE_WAS_WARM_BELOW { 0.0 } else { share_billed };
        let gain = step.settlement.savings.of(lever).max(Money::ZERO);
        step.savings.add(lever, gain.times(share_kept) - gain);
    }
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
