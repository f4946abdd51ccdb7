//! Renews the caches of paused conversations.

use std::sync::Arc;

use http::StatusCode;
use tokio::task::block_in_place;

use super::own_call::{charge, make_call};
use crate::budget::Origin;
use crate::dialect::Reply;
use crate::json::Value;
use crate::ledger::Purpose;
use crate::money::Money;
use crate::planner::{self, Lever, Renewal, Rule, Verdict};
use crate::proxy::Proxy;
use crate::proxy::call::PreparedCall;
use crate::proxy::state::pauses::Pause;
use crate::proxy::worst_case::{self, Prompt};
use crate::time::{self, Millis};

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
    let dialect = template.dialect()?;
    let body = dialect.renewal(&pause.request.body()?)?;
    let mut call = template.side_call(Purpose::Renewal, &template.row.model, body.into());
    let path = dialect.unstreamed_path(call.outgoing.uri.path_and_query()?.as_str());
    call.outgoing.set_path(&path);
    // The settings may have changed during the pause.
    call.file_budgets.retain(|budget| matches!(budget.origin, Origin::Repository | Origin::Run));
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
        StatusCode::OK if !planner::reads_as_predicted(read, expected) => {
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
