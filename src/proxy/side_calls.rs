//! The calls that Bursar makes of its own, with the agent's credentials: renewals and summaries.
//!
//! They enter the pipeline at `admit`, and their answers go to no agent.

use std::sync::Arc;

use http::StatusCode;
use tokio::task::block_in_place;

use super::Proxy;
use super::call::{PendingSummary, Planning, PreparedCall};
use super::net::headers;
use super::stages::{admit, relay, send, settle};
use super::state::pauses::Pause;
use super::state::records::CallerKind;
use super::worst_case::{self, Prompt};
use crate::budget::Origin;
use crate::dialect::{Reply, SummaryRequest};
use crate::json::{Document, Value};
use crate::ledger::Purpose;
use crate::money::Money;
use crate::planner::{
    self, Author, Decision, Lever, Occasion, ReadySummary, Renewal, Rule, SummaryJob, Verdict,
};
use crate::pricing::estimate::rough_tokens;
use crate::time::{self, Millis};

/// The status and the reply, unless a budget refuses the call or no answer comes.
async fn make_call(proxy: &Proxy, prepared: PreparedCall) -> Option<(StatusCode, Reply)> {
    let Proxy { holds, limits, booking, client, .. } = proxy;
    let call = admit::run(holds, limits, booking, prepared, || false).await.ok()?;
    let answer = send::run(client, call, std::future::pending()).await.ok()?;
    let status = answer.response.status();
    let (finished, rest) = relay::read_only(answer).await;
    settle::run(booking, finished);
    Some((status, rest.read_to_end().await))
}

pub fn start_due_renewals(proxy: &Arc<Proxy>, now: Millis) {
    for (conversation, pause) in proxy.pauses.take_due(now) {
        let proxy = proxy.clone();
        proxy.limits.side_calls.clone().spawn(async move {
            let next = renew(&proxy, pause).await;
            proxy.pauses.resume(conversation, next);
        });
    }
}

/// Renews a pause's cache if that is still right, and returns the pause if another renewal may follow.
async fn renew(proxy: &Proxy, mut pause: Pause) -> Option<Pause> {
    pause.rules.levers_off.clear();
    proxy.records.complete(&mut pause.rules, &pause.caller.key);
    let renewal = proxy.pauses.next_renewal(&pause)?;
    let call = block_in_place(|| renewal_call(proxy, &pause, &renewal))?;
    let sent = time::now();
    if sent > renewal.deadline {
        return None;
    }
    let (status, reply) = make_call(proxy, call).await?;
    let cost = pause.rules.cost(reply.usage.tokens);
    block_in_place(|| charge(proxy, &pause.caller, &pause.template, Lever::Renewals, cost));
    note_renewal(&pause, sent, cost);
    if let Some(reason) = renewal_fault(status, &reply, &renewal) {
        block_in_place(|| note_failure(proxy, &pause, &reason));
        return None;
    }
    if status != StatusCode::OK {
        return None;
    }
    pause.due = proxy.pauses.next_renewal(&pause)?.due;
    Some(pause)
}

/// `None` if the agent has exited. Blocks.
fn renewal_call(proxy: &Proxy, pause: &Pause, renewal: &Renewal) -> Option<PreparedCall> {
    let peer = pause.conversation.lock().peer.clone();
    // An agent in a container or of another user cannot be watched. The cap bounds its renewals.
    let process = peer.as_ref().and_then(|peer| peer.process());
    if process.is_some_and(|process| !process.is_running()) {
        return None;
    }
    let template = &pause.template;
    let body = template.dialect()?.renewal(&pause.request.body()?)?;
    let mut call = template.side_call(Purpose::Renewal, &template.row.model, body.into());
    // The settings may have changed during the pause.
    call.file_budgets.retain(|budget| budget.origin == Origin::Repository);
    call.file_budgets.extend(proxy.config.get().budgets());
    call.row.decisions.push(renewal.decision.clone());
    worst_case::estimate(
        &mut call,
        Value::default(),
        Prompt::known(renewal.tokens),
        &proxy.learned,
    );
    call.worst_case.max_output = 0;
    Some(call)
}

/// Why renewals do not work here, if this answer shows that.
fn renewal_fault(status: StatusCode, reply: &Reply, renewal: &Renewal) -> Option<String> {
    let read = reply.usage.tokens.cache_read;
    let expected = renewal.tokens.cache_read;
    match status {
        StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => {
            Some("the provider refused a renewal".to_owned())
        }
        StatusCode::OK if read < expected / 2 => {
            Some(format!("a renewal should have read {expected} cached tokens, and read {read}"))
        }
        _ => None,
    }
}

fn note_renewal(pause: &Pause, sent: Millis, cost: Money) {
    let memory = &mut pause.conversation.lock().state.memory;
    let agent_is_still_away = memory.calls == pause.calls;
    // One that was refused cost nothing, and renewed nothing.
    if agent_is_still_away && cost > Money::ZERO {
        planner::note_renewal(memory, sent, cost);
    }
}

fn note_failure(proxy: &Proxy, pause: &Pause, reason: &str) {
    let is_certain = pause.conversation.lock().state.memory.note_failure(Lever::Renewals);
    proxy.records.note_verdict(&pause.caller.key, Verdict { rule: Rule::Renewal, holds: false });
    proxy.records.update(&pause.caller.key, |record| {
        record.note_failure(Lever::Renewals, reason, is_certain, time::now())
    });
}

/// Enters the cost of a call of ours in the record of the lever that made it.
pub fn charge(proxy: &Proxy, caller: &CallerKind, call: &PreparedCall, lever: Lever, cost: Money) {
    let conversation = call.row.conversation.unwrap_or_default();
    let occasion = Occasion { conversation, now: time::now() };
    proxy.records.update(&caller.key, |record| record.note_saving(lever, -cost, cost, occasion));
}

/// Has a summary written beside the agent's own call, if one is due. The next request puts it to use.
pub fn start_summary(proxy: &Arc<Proxy>, beside: &PreparedCall, summary: Option<PendingSummary>) {
    let Some(PendingSummary { request, job, planning }) = summary else { return };
    let call = summary_call(beside, request, &job);
    let proxy = proxy.clone();
    proxy.limits.side_calls.clone().spawn(async move {
        let answer = ask_for_summary(&proxy, call, &planning).await;
        let status = answer.as_ref().map(|(status, _)| *status);
        let summary = answer.and_then(|(status, reply)| read_summary(job, status, &reply));
        // A busy provider has cost nothing, and is asked again.
        let has_failed = summary.is_none() && status != Some(StatusCode::TOO_MANY_REQUESTS);
        let mut conversation = planning.conversation.lock();
        if has_failed {
            let reason =
                "the call for a summary brought none, so this conversation asks for no more";
            conversation.news = Some(Decision { lever: Lever::Refusal, reason: reason.to_owned() });
        }
        let memory = &mut conversation.state.memory;
        memory.summary_under_way = false;
        memory.summary_failed = has_failed;
        memory.ready_summary = summary;
    });
}

fn summary_call(beside: &PreparedCall, request: SummaryRequest, job: &SummaryJob) -> PreparedCall {
    let SummaryRequest { model, path, body, betas } = request;
    let mut call = beside.side_call(Purpose::Summary, &model, body.into());
    call.outgoing.set_path(&path);
    // The agent's betas are for its own request and model, and another may refuse them.
    if job.material.is_some() {
        call.outgoing.headers.remove(headers::BETAS_HEADER);
    }
    headers::add_betas(&mut call.outgoing.headers, &betas);
    let occasion = match &job.early_reason {
        Some(arithmetic) => format!("it should pay: {arithmetic}"),
        None => "the context nears its limit".to_owned(),
    };
    let reason = format!("asked {model} for a summary of the old turns, as {occasion}");
    call.row.decisions.push(Decision { lever: Lever::Summaries, reason });
    call
}

async fn ask_for_summary(
    proxy: &Proxy,
    mut call: PreparedCall,
    planning: &Planning,
) -> Option<(StatusCode, Reply)> {
    block_in_place(|| {
        let body = call.body.clone();
        let document = Document::parse(&body).ok();
        let root = document.as_ref().map(Document::root).unwrap_or_default();
        worst_case::estimate(
            &mut call,
            root,
            Prompt::unplanned(rough_tokens(&body)),
            &proxy.learned,
        );
    });
    let (status, reply) = make_call(proxy, call.clone()).await?;
    let costs = call.received.config.prices.costs(&call.row.model, &reply.usage, time::now());
    let cost = costs.unwrap_or_default().total();
    block_in_place(|| {
        planning.conversation.lock().state.memory.saved.add(Lever::Summaries, -cost);
        charge(proxy, &planning.caller, &call, Lever::Summaries, cost);
    });
    Some((status, reply))
}

fn read_summary(job: SummaryJob, status: StatusCode, reply: &Reply) -> Option<ReadySummary> {
    let succeeded = status == StatusCode::OK && reply.complete && !reply.failed;
    if !succeeded {
        return None;
    }
    let written = match job.author {
        Author::Model => Some(reply.answer()).filter(|summary| !summary.trim().is_empty())?,
        Author::Anthropic | Author::OpenAi => reply.compaction.as_deref()?,
    };
    // OpenAI's is encrypted, so only the usage tells its size.
    let output = reply.usage.tokens.output.saturating_sub(reply.usage.reasoning);
    let size = (job.author == Author::OpenAi).then_some(output);
    Some(job.finish(written, size))
}
