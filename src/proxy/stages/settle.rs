//! Updates the conversation and the journal before the agent has the end of its answer, and then
//! queues the call's row.

use std::sync::Arc;

use crate::dialect::Reply;
use crate::ledger::{Ending, Purpose};
use crate::planner::{self, Decision, Reported};
use crate::proxy::booking::Booking;
use crate::proxy::call::{FinishedCall, Planning, PreparedCall};
use crate::proxy::panics;

pub fn run(booking: &Arc<Booking>, mut finished: FinishedCall) {
    let unbooked = booking.rows.expect_row();
    let misbehaving_lever = panics::contain("settle", || {
        let FinishedCall { call, reply } = &mut finished;
        if reply.input_reported && call.row.purpose == Purpose::Agent {
            booking.learned.note_usage(call, &reply.usage.tokens);
        }
        let misbehaving_lever = update_conversation(booking, call, reply);
        booking.note_in_journal(&finished);
        misbehaving_lever
    });
    booking.book_later(finished, misbehaving_lever.flatten(), unbooked);
}

/// Returns a lever that misbehaved.
fn update_conversation(
    booking: &Booking,
    call: &mut PreparedCall,
    reply: &Reply,
) -> Option<Decision> {
    let planning = call.planning.clone()?;
    let reached_model = reply.input_reported || call.row.ending == Ending::Complete;
    if !reached_model {
        return None;
    }
    let Planning { conversation, plan, rules, counts_toward_habits, .. } = &*planning;
    let reported = reported(call, &planning, reply);
    let mut conversation = conversation.lock();
    let memory = &mut conversation.state.memory;
    let settlement = planner::settle(memory, plan.forecast.clone(), &reported, rules);
    if *counts_toward_habits && rules.is_main {
        booking.learned.note_call(memory.calls, reply.calls_tool, settlement.wait);
    }
    drop(conversation);

    call.row.wait_ms = settlement.wait.map(|wait| wait.duration);
    // A saving is claimed only against usage that the provider reported.
    if reply.input_reported {
        call.row.savings = settlement.savings;
        call.row.miss = settlement.miss;
        booking.pauses.begin(call, &planning);
    }
    settlement.fault
}

fn reported(call: &PreparedCall, planning: &Planning, reply: &Reply) -> Reported {
    let tokens = if reply.input_reported { reply.usage.tokens } else { call.expected_prompt };
    let uses_server_tools = reply.usage.web_searches + reply.usage.file_searches > 0;
    let billed_one_prompt = reply.input_reported && !uses_server_tools;
    Reported {
        tokens,
        context: reply.context_tokens.or(billed_one_prompt.then(|| tokens.prompt())),
        factor: planning.rules.price.factor(&reply.usage, call.row.at()),
        calls_tool: reply.calls_tool,
        cleared_results: reply.cleared_results,
        thinking_dropped: reply.thinking_dropped,
    }
}
