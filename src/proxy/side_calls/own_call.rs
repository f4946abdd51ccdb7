//! Makes one call of ours, and charges it to its lever.

use http::StatusCode;

use crate::dialect::Reply;
use crate::money::Money;
use crate::planner::{Lever, Occasion};
use crate::proxy::Proxy;
use crate::proxy::call::PreparedCall;
use crate::proxy::stages::{admit, relay, send, settle};
use crate::proxy::state::records::CallerKind;
use crate::time;

/// The status and the reply, unless a budget refuses the call or no answer comes.
pub async fn make_call(proxy: &Proxy, prepared: PreparedCall) -> Option<(StatusCode, Reply)> {
    let Proxy { holds, limits, booking, client, .. } = proxy;
    let call = admit::run(holds, limits, booking, prepared, || false).await.ok()?;
    let answer = send::run(client, call, std::future::pending()).await.ok()?;
    let status = answer.response.status();
    let (finished, rest) = relay::read_only(answer).await;
    settle::run(booking, finished);
    Some((status, rest.read_to_end().await))
}

/// Enters the cost of a call of ours in the record of the lever that made it.
pub fn charge(proxy: &Proxy, caller: &CallerKind, call: &PreparedCall, lever: Lever, cost: Money) {
    let conversation = call.row.conversation.unwrap_or_default();
    let occasion = Occasion { conversation, now: time::now() };
    proxy.records.update(&caller.key, |record| record.note_saving(lever, -cost, cost, occasion));
}
