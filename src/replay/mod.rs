//! Prices recorded conversations offline, with Bursar and without, by the live proxy's own planner.

mod claude_code;
mod codex;
mod fields;
pub mod files;
mod look_backs;
mod recording;
mod sizes;
#[cfg(test)]
mod tests;
mod trace;

use serde::Serialize;

pub use recording::{ClientCache, RecordedCall, Recording};

use crate::json::Document;
use crate::money::Money;
use crate::planner::{
    Backend, Habits, Lever, ModelRules, PlanInputs, Policy, Savings, Scheme, Simulation, Step,
};
use crate::pricing::PriceTable;
use crate::time::Millis;
use crate::transcript::{Kind, Lifetime, Transcript};
use look_backs::LookBacks;

pub struct Replayer<'a> {
    pub prices: &'a PriceTable,
    pub policy: &'a Policy,
    /// In place of what each recording says.
    pub model: Option<String>,
    pub client_cache: Option<ClientCache>,
    pub pauses: bool,
    /// Learned from one recording to the next, as the proxy would.
    pub habits: Habits,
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
        (self.calls, self.look_backs) =
            (self.calls + other.calls, self.look_backs + other.look_backs);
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
        let backend = match self.prices.find(&model)?.provider.as_deref() {
            Some("anthropic") => Backend::Anthropic,
            Some("openai") => Backend::OpenAi,
            _ => Backend::Plain,
        };
        let rules = ModelRules {
            is_main: !recording.is_subagent,
            ..ModelRules::new(self.prices, &model, backend)
        };
        let document = Document::parse(&recording.body).ok()?;
        let mut whole = recording.dialect.read(document.root(), "");
        (whole.model, whole.has_cache_key, whole.unclear_markers) = (model, true, false);
        let starts = sizes::turn_starts(&whole);
        let ratio = recording.fit(&mut whole, &starts);
        let lifetime = match self.client_cache.unwrap_or(recording.client_cache) {
            _ if rules.cache.scheme != Scheme::Markers => None,
            ClientCache::Short => Some(Lifetime::Short),
            ClientCache::Long => Some(Lifetime::Long),
            ClientCache::None => None,
        };

        let (mut simulation, mut outcome, mut now) = (Simulation::default(), Outcome::default(), 0);
        let mut look_backs = LookBacks::new(&whole);
        let mut request = Transcript { items: Vec::new(), ..whole.clone() };
        for (&start, call) in starts.iter().zip(&recording.calls) {
            request.items.extend_from_slice(&whole.items[request.items.len()..start]);
            mark_as_agents_do(&mut request, lifetime);
            now = if self.pauses { call.at.max(now) } else { now + 1 };
            let answer = || whole.items[start..].iter().take_while(|item| item.by_model);
            let written = answer()
                .filter(|item| item.kind != Kind::Thinking)
                .map(|item| item.tokens)
                .sum::<u64>();
            let calls_tool = answer().any(|item| item.kind == Kind::Call);
            let at = PlanInputs { rules: &rules, policy: self.policy, habits: &self.habits, now };
            let prompt = (request.tokens() as f64 * ratio) as u64;
            let mut step =
                simulation.step(&request, at, Some(prompt), call.output.max(written), calls_tool);

            // The recorded model saw everything, so its words show what it would have gone back for.
            let (went_back, cost) = look_backs.judge(&request, answer(), &step, &rules.price);
            step.settlement.savings.0[Lever::LookBacks as usize] = -cost;
            if rules.is_main {
                self.habits.note_call(simulation.memory.calls, calls_tool, step.settlement.wait);
            }
            outcome.add(&Outcome {
                calls: 1,
                look_backs: went_back.into(),
                direct_usd: step.direct,
                savings: step.settlement.savings,
            });
            visit(&request, &step, now);
        }
        Some(outcome)
    }
}

/// At the end of the system prompt, and of the last two messages from the user's side.
fn mark_as_agents_do(request: &mut Transcript, lifetime: Option<Lifetime>) {
    let (preamble, turns) = (request.preamble(), request.turns());
    request.items.iter_mut().for_each(|item| item.marker = None);
    let end_of = |turn: Option<u32>| request.items.iter().rposition(|item| Some(item.turn) == turn);
    for at in [preamble.checked_sub(1), end_of(turns.checked_sub(1)), end_of(Some(turns))]
        .into_iter()
        .flatten()
    {
        request.items[at].marker = lifetime;
    }
}
