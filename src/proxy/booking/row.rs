//! Completes a call's row from what was sent and what came back.

use http::Method;

use super::cost;
use crate::agents::{Agent, Title};
use crate::attribution::{Attribution, Bill};
use crate::dialect::{Endpoint, Reply};
use crate::json::Document;
use crate::ledger::{Call, Ending, Purpose};
use crate::money::Money;
use crate::planner::{Lever, Mode, Plan, PlanInputs, Policy, RealUsage, Tier};
use crate::pricing::estimate::{assumed_ratio, rough_tokens, tiktoken_tokens};
use crate::pricing::{Tokens, Usage};
use crate::proxy::call::{FinishedCall, Planning, PreparedCall};
use crate::proxy::panics;
use crate::proxy::request::Received;
use crate::proxy::state::learned::{Learned, prompt_tokens};
use crate::proxy::state::records::Records;
use crate::transcript::Transcript;

/// The row with its cost and without its sources. What is not reported is counted roughly, to be quick.
pub fn provisional(FinishedCall { call, reply }: &FinishedCall) -> Call {
    let known = known_usage(call, reply);
    let estimated = known.is_none();
    let usage = known.unwrap_or_else(|| {
        let kept_text = rough_tokens(reply.text.as_bytes()) as f64 * assumed_ratio(&call.row.model);
        completed_usage(call, reply, || call.expected_prompt, || kept_text)
    });
    let mut row = Call { usage, estimated, ..call.row.clone() };
    let bill = bill(&mut row, &call.received, reply);
    cost::attribute_whole(&mut row, &bill);
    row
}

/// Gives the row its usage, its cost and its sources. A panic costs it details, never its cost. Blocks.
pub fn complete(call: &mut PreparedCall, reply: &Reply, learned: &Learned, records: &Records) {
    let known = known_usage(call, reply);
    call.row.estimated = known.is_none();
    call.row.usage = known
        .or_else(|| panics::contain("estimate", || estimate_usage(call, reply, learned)))
        .unwrap_or(call.expected_prompt.into());
    let bill = bill(&mut call.row, &call.received, reply);
    if call.was_given_up {
        call.row.savings.add(Lever::Flex, -bill.costs.total());
    }
    let by_source = panics::contain("attribute", || attribute(call, &bill, reply, records));
    if by_source.flatten().is_none() {
        cost::attribute_whole(&mut call.row, &bill);
    }
}

/// The usage to book, unless some of it must be estimated.
fn known_usage(call: &PreparedCall, reply: &Reply) -> Option<Usage> {
    if costs_nothing(call, reply) {
        return Some(Usage::default());
    }
    let is_renewal = call.row.purpose == Purpose::Renewal;
    let may_have_written = !is_renewal && (generates(call) || reply.has_output());
    let has_all_output = reply.knows_output() || !may_have_written;
    (reply.input_reported && has_all_output).then(|| reply.usage.clone())
}

fn generates(call: &PreparedCall) -> bool {
    // On a path that we do not know, only a whole answer without usage shows a call to be free.
    let was_cut = matches!(call.row.ending, Ending::CutOff | Ending::ClientGone);
    let may_have_generated = was_cut && call.row.purpose != Purpose::Free;
    matches!(call.received.endpoint, Endpoint::Generate(_)) || may_have_generated
}

fn costs_nothing(call: &PreparedCall, reply: &Reply) -> bool {
    // Fetching a stored response shows its usage again.
    let is_free_request =
        call.outgoing.method != Method::POST || call.received.only_counts_tokens();
    let was_waived = reply.failed && reply.usage.charged == Some(Money::ZERO);
    let hides_usage = reply.gave_zero_prompt && call.row.ending != Ending::Error;
    let has_usage = reply.input_reported || hides_usage;
    let nothing_came = !has_usage && !reply.has_output();
    let nothing_was_due = call.row.ending == Ending::Error || !generates(call);
    let model_never_ran = nothing_came && nothing_was_due;
    is_free_request || was_waived || reply.declined || model_never_ran
}

fn estimate_usage(call: &PreparedCall, reply: &Reply, learned: &Learned) -> Usage {
    let ratio = learned.calibration(&call.worst_case.model);
    let kept_text = || tiktoken_tokens(&reply.text) as f64 * ratio;
    completed_usage(call, reply, || estimate_prompt(call, ratio), kept_text)
}

/// What the provider reported, with our own count of the prompt or of the reply's text where it did not.
fn completed_usage(
    call: &PreparedCall,
    reply: &Reply,
    prompt: impl FnOnce() -> Tokens,
    kept_text: impl FnOnce() -> f64,
) -> Usage {
    let mut usage = reply.usage.clone();
    if !reply.input_reported {
        usage.tokens = Tokens { output: usage.tokens.output, ..prompt() };
        if call.asks_for_flex {
            usage.tier = Some(Tier::Flex.to_string());
        }
    }
    if reply.knows_output() {
        return usage;
    }
    let limit = call.row.lowered_output_limit.unwrap_or(call.worst_case.max_output);
    if !reply.text.is_empty() {
        let kept_share = reply.text.len() as f64 / reply.output_bytes.total().max(1) as f64;
        let written = (kept_text() / kept_share).ceil() as u64;
        usage.tokens.output = usage.tokens.output.max(written.min(limit));
    } else if call.row.ending == Ending::ClientGone {
        usage.tokens.output = usage.tokens.output.max(call.unseen_output.min(limit));
    }
    usage
}

/// `ratio` is the model's tokens for each of tiktoken's.
fn estimate_prompt(call: &PreparedCall, ratio: f64) -> Tokens {
    // The provider's clearing removes text that the body still holds.
    let forecast = call.planning.as_ref().map(|planning| &planning.plan.forecast);
    let is_cleared = forecast.is_some_and(|forecast| forecast.provider_clearing.is_some());
    if is_cleared || call.dialect().is_none() {
        return call.expected_prompt;
    }
    let size = prompt_tokens(call.dialect(), &call.body) as f64 * ratio;
    call.expected_prompt.scaled(size / call.expected_prompt.prompt().max(1) as f64)
}

/// Prices a row that has its usage.
fn bill(row: &mut Call, received: &Received, reply: &Reply) -> Bill {
    // On a path that we do not know, the usage tells what the call was.
    if received.endpoint == Endpoint::Other && row.ending != Ending::Crashed {
        row.purpose = if row.usage == Usage::default() { Purpose::Free } else { Purpose::Agent };
    }
    row.answer = reply.id;
    row.error_type = reply.error_type.clone().or(row.error_type.take());
    let costs = cost::price(row, reply.model.as_deref(), &received.config.prices);
    let Usage { tokens, reasoning, .. } = row.usage;
    Bill { tokens, costs, reasoning, output_bytes: reply.output_bytes }
}

/// Splits the bill by source. `None` if there is nothing to split it by.
fn attribute(call: &mut PreparedCall, bill: &Bill, reply: &Reply, records: &Records) -> Option<()> {
    let PreparedCall { received, row, planning, .. } = call;
    let planning = planning.as_ref()?;
    if bill.tokens.total() == 0 {
        return None;
    }
    let document = Document::parse(&received.body).ok()?;
    let transcript =
        received.endpoint.dialect()?.read(document.root(), received.outgoing.uri.path());
    let Plan { view, blocks, .. } = &planning.plan;
    row.attribution = Attribution::of(&transcript, view, blocks, planning.is_first_call, bill);
    let may_give_title = planning.rules.is_main && (planning.is_first_call || row.starts_prompt);
    if may_give_title && received.config.settings.titles {
        row.title = Title::of_call(&transcript, reply, Agent::named(&row.caller.agent).is_some());
    }
    if planning.policy.mode == Mode::Observe && planning.rules.priced {
        simulate(row, planning, &transcript, reply, records);
    }
    Some(())
}

/// Runs the planner in `full` mode beside a conversation that it does not touch.
fn simulate(
    row: &mut Call,
    planning: &Planning,
    transcript: &Transcript,
    reply: &Reply,
    records: &Records,
) {
    let record = records.of(&planning.caller);
    let mut conversation = planning.conversation.lock();
    if conversation.state.memory.touched {
        return;
    }
    let policy = Policy { mode: Mode::Full, ..Policy::clone(&planning.policy) };
    let inputs =
        PlanInputs { rules: &planning.rules, policy: &policy, record: &record, now: row.at() };
    let tokens = row.usage.tokens;
    let prompt = reply.context_tokens.unwrap_or(tokens.prompt());
    let usage = RealUsage {
        prompt: Some(prompt),
        output: tokens.output,
        thinking: reply.thinking_tokens(conversation.state.memory.ratio.unwrap_or(1.0)),
        calls_tool: reply.calls_tool,
    };
    let simulation = conversation.state.simulation.get_or_insert_default();
    let step = simulation.step(transcript, inputs, usage);
    row.savings = step.savings;
    row.observed = true;
    row.decisions.extend(step.plan.decisions);
}
