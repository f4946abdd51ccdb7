//! Updates the conversation and the journal before the agent has the end of its answer, and then
//! queues the call's row.

use std::sync::Arc;

use crate::dialect::Reply;
use crate::ledger::{Ending, Purpose};
use crate::planner::{
    self, Decision, Failure, Lever, NO_FLEX, Occasion, Record, Reported, Stopped,
};
use crate::pricing::estimate::assumed_ratio;
use crate::proxy::booking::Booking;
use crate::proxy::call::{FinishedCall, Planning, PreparedCall};
use crate::proxy::panics;
use crate::time::Millis;

pub fn run(booking: &Arc<Booking>, mut finished: FinishedCall) {
    let unbooked = booking.rows.expect_row();
    panics::contain("settle", || {
        let FinishedCall { call, reply } = &mut finished;
        if reply.input_reported && call.row.purpose == Purpose::Agent {
            booking.learned.note_usage(call, &reply.usage.tokens);
        }
        if let Some(planning) = call.planning.clone() {
            update_conversation(booking, call, &planning, reply);
        }
        booking.note_in_journal(&finished);
    });
    booking.book_later(finished, unbooked);
}

fn update_conversation(
    booking: &Booking,
    call: &mut PreparedCall,
    planning: &Planning,
    reply: &Reply,
) {
    let Planning { conversation, plan, rules, caller, counts_toward_habits, .. } = planning;
    let mut conversation = conversation.lock();
    conversation.untold.clear();
    let reached_model = reply.input_reported || call.row.ending == Ending::Complete;
    if !reached_model {
        return;
    }
    let occasion = Occasion { conversation: conversation.head.id, now: call.row.at() };
    let memory = &mut conversation.state.memory;
    let ratio = memory.ratio.unwrap_or_else(|| assumed_ratio(&call.row.model));
    let reported = reported(call, planning, reply, ratio);
    let mut settlement = planner::settle(memory, plan.forecast.clone(), &reported, rules);
    let number = memory.calls;
    drop(conversation);

    // A saving is claimed only against usage that the provider reported.
    if !reply.input_reported {
        settlement.savings = Default::default();
        settlement.miss = None;
    }
    let records = &booking.records;
    if *counts_toward_habits {
        records.note_call(caller, number, reply.calls_tool, settlement.wait);
    }
    if let Some(verdict) = settlement.findings.verdict {
        records.note_verdict(&caller.key, verdict);
    }
    let stops = records.update(&caller.key, |record| settlement.enter_in(record, occasion));
    call.row.decisions.extend(settlement.findings.failure.map(explain));
    call.row.decisions.extend(stops);
    if let Some(expected) = call.waited_to_read.filter(|_| reply.input_reported) {
        let read = reply.usage.tokens.cache_read;
        let check = |record: &mut Record| check_staggering(record, expected, read, occasion.now);
        call.row.decisions.extend(records.update(&caller.key, check));
    }
    if call.asks_for_flex && reply.input_reported && !reported.is_flex {
        let reason = format!("{NO_FLEX} the provider does not say that it served the call there");
        call.row.decisions.push(Decision { lever: Lever::Flex, reason });
    }
    call.row.wait_ms = settlement.wait.map(|wait| wait.duration);
    call.row.savings = settlement.savings;
    call.row.miss = settlement.miss;
    if reply.input_reported {
        booking.pauses.begin(call, planning);
    }
}

/// A wait that does not bring the cache read is lost time.
fn check_staggering(record: &mut Record, expected: u64, read: u64, now: Millis) -> Option<Stopped> {
    if planner::reads_as_predicted(read, expected) {
        record.note_prediction_held(Lever::Staggering);
        return None;
    }
    let reason = format!(
        "a sub-agent that waited should have read {expected} cached tokens, and read {read}"
    );
    record.note_failure(Lever::Staggering, &reason, false, now)
}

fn explain(Failure { lever, reason, is_certain }: Failure) -> Decision {
    let outcome = if is_certain { "which is no accident" } else { "which may be an accident" };
    Decision { lever, reason: format!("{reason}, {outcome}") }
}

fn reported(call: &PreparedCall, planning: &Planning, reply: &Reply, ratio: f64) -> Reported {
    let tokens = if reply.input_reported { reply.usage.tokens } else { call.expected_prompt };
    let uses_server_tools = reply.usage.web_searches + reply.usage.file_searches > 0;
    let billed_one_prompt = reply.input_reported && !uses_server_tools;
    Reported {
        tokens,
        context: reply.context_tokens.or(billed_one_prompt.then(|| tokens.prompt())),
        factor: planning.rules.price.factor(&reply.usage, call.row.at()),
        is_flex: reply.usage.tier.as_deref() == Some("flex"),
        calls_tool: reply.calls_tool,
        cleared_results: reply.cleared_results,
        thinking_dropped: reply.thinking_dropped,
        thinking: reply.thinking_tokens(ratio),
    }
}
