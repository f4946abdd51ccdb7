//! Makes a call's row from what was sent and what came back.

use std::sync::Arc;

use tokio::task::block_in_place;

use super::activity::Busy;
use super::bookkeeper::Entry;
use super::learned::prompt_tokens;
use super::receive::Received;
use super::trip::{Order, Turn};
use super::{Proxy, panics};
use crate::attribution::{Attribution, Bill, Label, Source};
use crate::dialect::{Endpoint, Reply};
use crate::json::Document;
use crate::ledger::{Call, Ending, Estimate, Purpose};
use crate::money::Money;
use crate::planner::{self, Decision, Lever, Mode, Plan, PlanInputs, Policy, Reported};
use crate::pricing::estimate::tiktoken_tokens;
use crate::pricing::{Costs, PriceTable, Tokens, Usage};
use crate::transcript::Transcript;

impl Proxy {
    /// Updates the conversation at once, and leaves the slow part to another thread.
    pub(super) fn settle(self: &Arc<Self>, mut order: Order, reply: Reply) {
        let busy = self.books.unbooked.begin();
        let fault = panics::contain("settle", || {
            let fault = self.update_conversation(&mut order, &reply);
            self.note_finished(&order, &reply);
            fault
        });
        let proxy = self.clone();
        tokio::spawn(async move {
            let _turn = proxy.limits.attributing.acquire().await;
            block_in_place(|| proxy.hand_over(order, &reply, fault.flatten(), busy));
        });
    }

    /// Keeps the reported usage where it survives a crash, before the agent learns of the call's end.
    fn note_finished(&self, order: &Order, reply: &Reply) {
        if let Some(usage) = known_usage(order, reply) {
            let mut call = order.call.clone();
            let bill = bill(&mut call, &order.received, (usage, false), reply);
            attribute_whole(&mut call, &bill);
            drop(self.owner.journal.note(&call));
        }
    }

    fn hand_over(&self, mut order: Order, reply: &Reply, fault: Option<Decision>, busy: Busy) {
        let off = fault.map(|fault| self.turn_off(&order.call.upstream, &order.call.model, fault));
        order.call.decisions.extend(off);
        let usage = known_usage(&order, reply).map(|usage| (usage, false)).unwrap_or_else(|| {
            let estimate = panics::contain("estimate", || self.estimate_usage(&order, reply));
            (estimate.unwrap_or(order.expected.into()), true)
        });
        let bill = bill(&mut order.call, &order.received, usage, reply);
        let attribute = || self.attribute(&mut order, &bill, reply);
        if panics::contain("attribute", attribute).flatten().is_none() {
            attribute_whole(&mut order.call, &bill);
        }
        let state =
            order.turn.and_then(|turn| serde_json::to_string(&turn.conversation.lock().state).ok());
        self.books.queue(Entry { call: order.call, state, budgets: order.budgets, _busy: busy });
    }

    /// Returns a lever that misbehaved.
    fn update_conversation(&self, order: &mut Order, reply: &Reply) -> Option<Decision> {
        if reply.input_reported && order.call.purpose == Purpose::Agent {
            self.learned.note_usage(
                &order.worst_case.model,
                order.received.endpoint.dialect(),
                &order.body,
                order.counted,
                &reply.usage.tokens,
            );
        }
        let turn = order
            .turn
            .as_ref()
            .filter(|_| reply.input_reported || order.call.ending == Ending::Complete)?;
        let tokens = if reply.input_reported { reply.usage.tokens } else { order.expected };
        let uses_server_tools = reply.usage.web_searches + reply.usage.file_searches > 0;
        let seen = Reported {
            tokens,
            context: reply
                .context_tokens
                .or((reply.input_reported && !uses_server_tools).then(|| tokens.prompt())),
            factor: turn.terms.price.factor(&reply.usage, order.call.at()),
            calls_tool: reply.calls_tool,
            cleared_results: reply.cleared_results,
            thinking_dropped: reply.thinking_dropped,
        };
        let mut conversation = turn.conversation.lock();
        let account = planner::settle(
            &mut conversation.state.memory,
            turn.plan.forecast.clone(),
            &seen,
            &turn.terms,
        );
        if turn.shows_habits && turn.terms.is_main {
            self.learned.note_call(conversation.state.memory.calls, reply.calls_tool, account.wait);
        }
        drop(conversation);
        // A saving is claimed only against usage that the provider reported.
        if reply.input_reported {
            (order.call.savings, order.call.miss) = (account.savings, account.miss);
            self.begin_pause(order);
        }
        order.call.wait_ms = account.wait.map(|wait| wait.duration);
        account.fault
    }

    /// Splits the bill by source, if the request could be read.
    fn attribute(&self, order: &mut Order, bill: &Bill, reply: &Reply) -> Option<()> {
        let Order { received, call, turn, .. } = order;
        let turn = turn.as_ref().filter(|_| bill.tokens.total() > 0)?;
        let document = Document::parse(&received.body).ok()?;
        let transcript =
            received.endpoint.dialect()?.read(document.root(), received.outgoing.uri.path());
        let Plan { view, blocks, .. } = &turn.plan;
        call.attribution = Attribution::of(&transcript, view, blocks, turn.first_call, bill);
        if turn.policy.mode == Mode::Observe && turn.terms.priced {
            self.simulate(turn, &transcript, call, reply);
        }
        Some(())
    }

    /// What the provider reported, with our own count in place of what it did not. Blocks.
    fn estimate_usage(&self, order: &Order, reply: &Reply) -> Usage {
        let (call, mut usage) = (&order.call, reply.usage.clone());
        let ratio = self.learned.calibration(&order.worst_case.model);
        if !reply.input_reported {
            let size = prompt_tokens(order.received.endpoint.dialect(), &order.body) as f64 * ratio;
            // The provider's clearing removes text that the body still holds.
            let is_cleared =
                order.turn.as_ref().is_some_and(|turn| turn.plan.forecast.provider_clears);
            let factor =
                if is_cleared { 1.0 } else { size / order.expected.prompt().max(1) as f64 };
            usage.tokens = Tokens { output: usage.tokens.output, ..order.expected.scaled(factor) };
        }
        if !reply.output_reported && !reply.text.is_empty() {
            let kept_share =
                reply.text.len() as f64 / reply.output_bytes.iter().sum::<u64>().max(1) as f64;
            let written = (tiktoken_tokens(&reply.text) as f64 * ratio / kept_share).ceil() as u64;
            usage.tokens.output = usage
                .tokens
                .output
                .max(written.min(call.lowered_output_limit.unwrap_or(order.worst_case.max_output)));
        }
        usage
    }

    /// Runs the planner in `full` mode beside a conversation that it does not touch.
    fn simulate(&self, turn: &Turn, transcript: &Transcript, call: &mut Call, reply: &Reply) {
        let mut conversation = turn.conversation.lock();
        if conversation.state.memory.touched {
            return;
        }
        let (policy, habits) =
            (Policy { mode: Mode::Full, ..Policy::clone(&turn.policy) }, self.learned.habits());
        let at =
            PlanInputs { rules: &turn.terms, policy: &policy, habits: &habits, now: call.at() };
        let (tokens, simulation) =
            (call.usage.tokens, conversation.state.simulation.get_or_insert_default());
        let step = simulation.step(
            transcript,
            at,
            Some(reply.context_tokens.unwrap_or(tokens.prompt())),
            tokens.output,
            reply.calls_tool,
        );
        (call.savings, call.observed) = (step.settlement.savings, true);
        call.decisions.extend(step.plan.decisions);
    }

    /// What to book if this proxy dies before the call ends.
    pub(super) fn crash_estimate(&self, order: &Order, output_limit: u64) -> Estimate {
        let input = order.expected.input + self.learned.excess(&order.worst_case.model);
        let tokens = Tokens { input, ..order.expected };
        let mut call = Call { usage: tokens.into(), estimated: true, ..order.call.clone() };
        let costs = price(&mut call, None, &order.received.config.prices);
        attribute_whole(&mut call, &Bill { tokens, costs, reasoning: 0, output_bytes: [0; 3] });
        Estimate { call, output_limit, output_rate: order.worst_case.per_output.cost }
    }
}

/// The usage to book, unless some of it must be estimated.
fn known_usage(order: &Order, reply: &Reply) -> Option<Usage> {
    let (call, endpoint) = (&order.call, order.received.endpoint);
    let was_cut = matches!(call.ending, Ending::CutOff | Ending::ClientGone);
    // On a path that we do not know, only a whole answer without usage shows a call to be free.
    let generates =
        matches!(endpoint, Endpoint::Generate(_)) || was_cut && call.purpose != Purpose::Free;
    let nothing_came = !reply.input_reported && reply.output_bytes == [0; 3];
    let waived = reply.failed && reply.usage.charged == Some(Money::ZERO);
    // Fetching a stored response shows its usage again.
    let is_lookup = order.outgoing.method != http::Method::POST;
    if is_lookup
        || waived
        || reply.declined
        || matches!(endpoint, Endpoint::Count(_))
        || nothing_came && (call.ending == Ending::Error || !generates)
    {
        return Some(Usage::default());
    }
    (reply.input_reported && (reply.output_reported || !generates)).then(|| reply.usage.clone())
}

/// Gives a row its usage, with whether that is an estimate, and its price.
fn bill(call: &mut Call, received: &Received, usage: (Usage, bool), reply: &Reply) -> Bill {
    (call.usage, call.estimated) = usage;
    if received.endpoint == Endpoint::Other && call.ending != Ending::Crashed {
        call.purpose = if call.usage == Usage::default() { Purpose::Free } else { Purpose::Agent };
    }
    let costs = price(call, reply.model.as_deref(), &received.config.prices);
    let Usage { tokens, reasoning, .. } = call.usage;
    Bill { tokens, costs, reasoning, output_bytes: reply.output_bytes }
}

/// Prices a call by the model that answered. Budgets fall back to the model that was asked for.
fn price(call: &mut Call, answered_by: Option<&str>, prices: &PriceTable) -> Costs {
    let asked = prices.costs(&call.model, &call.usage, call.at());
    if let Some(model) = answered_by {
        call.model = crate::agents::name(model);
    }
    let costs = prices.costs(&call.model, &call.usage, call.at());
    call.cost = costs.map(|costs| costs.total());
    call.charge = costs.or(asked).unwrap_or_default().total();
    call.fees = costs.unwrap_or_default().fees;
    costs.unwrap_or_default()
}

/// For a call that is not split by source. Our own calls count against the lever that made them.
fn attribute_whole(call: &mut Call, bill: &Bill) {
    let (label, lever) = match call.purpose {
        Purpose::Renewal => (Label::new(Source::Bursar, "renewals", ""), Some(Lever::Renewals)),
        Purpose::Summary => {
            (Label::new(Source::Bursar, "summary calls", ""), Some(Lever::Summaries))
        }
        _ if call.ending == Ending::Crashed => {
            (Label::new(Source::Other, "calls cut off by a crash", ""), None)
        }
        _ => (Label::new(Source::Other, "requests not read", ""), None),
    };
    call.attribution = Attribution::whole(label, bill);
    lever.into_iter().for_each(|lever| call.savings.add(lever, -bill.costs.total()));
}
