//! Has summaries written beside the agents' own calls.

use std::sync::Arc;

use http::StatusCode;
use tokio::task::block_in_place;

use super::own_call::{charge, make_call};
use crate::dialect::{Reply, SummaryRequest};
use crate::json::Document;
use crate::ledger::Purpose;
use crate::planner::{Author, Decision, Lever, ReadySummary, SummaryJob, reads_as_predicted};
use crate::proxy::Proxy;
use crate::proxy::call::{PendingSummary, Planning, PreparedCall};
use crate::proxy::net::headers;
use crate::proxy::worst_case::{self, Prompt};
use crate::time;

/// Has a summary written beside the agent's own call, if one is due. The next request puts it to use.
pub fn start_summary(proxy: &Arc<Proxy>, beside: &PreparedCall, summary: Option<PendingSummary>) {
    let Some(PendingSummary { request, job, planning }) = summary else { return };
    let call = summary_call(beside, request, &job);
    let proxy = proxy.clone();
    proxy.limits.side_calls.clone().spawn(async move {
        let answer = ask_for_summary(&proxy, call, &planning).await;
        if let Some((StatusCode::OK, reply)) = &answer {
            block_in_place(|| check_summarys_cache_read(&proxy, &planning, &job, reply));
        }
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
        worst_case::estimate(&mut call, root, Prompt::of_body(&body, root), &proxy.learned);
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

/// OpenAI's compaction pays only because it reads the cache.
fn check_summarys_cache_read(proxy: &Proxy, planning: &Planning, job: &SummaryJob, reply: &Reply) {
    let expected = job.expected_bill.cache_read;
    if expected == 0 {
        return;
    }
    let read = reply.usage.tokens.cache_read;
    let key = &planning.caller.key;
    if reads_as_predicted(read, expected) {
        planning.conversation.lock().state.memory.failed.retain(|lever| *lever != Lever::Summaries);
        proxy.records.update(key, |record| {
            record.note_prediction_held(Lever::Summaries);
            None
        });
        return;
    }
    let reason = format!("a compaction should have read {expected} cached tokens, and read {read}");
    let is_certain = planning.conversation.lock().state.memory.note_failure(Lever::Summaries);
    proxy.records.update(key, |record| {
        record.note_failure(Lever::Summaries, &reason, is_certain, time::now())
    });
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
