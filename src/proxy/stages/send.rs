//! Sends a call, and waits for the head of its answer. A call that gets none is settled here.

use std::sync::Arc;

use http::Response;

use crate::dialect::Fault;
use crate::ledger::Ending;
use crate::planner::Mode;
use crate::proxy::call::{Planning, PreparedCall};
use crate::proxy::net::agent::{Problem, Stop};
use crate::proxy::net::client::{Client, SendError, was_never_served};
use crate::proxy::net::dialer::ProxyFailure;
use crate::proxy::net::headers;
use crate::proxy::net::upstream_body::UpstreamBody;
use crate::proxy::open_call::{Answer, OpenCall};

/// The call is given up as soon as `agent_gone` is ready.
pub async fn run(
    client: &Client,
    call: OpenCall,
    agent_gone: impl Future<Output = ()>,
) -> Result<Answer, Stop> {
    let outcome = wait_for_head(client, call.prepared(), agent_gone).await;
    conclude(call, outcome)
}

/// `None` if the agent has gone.
pub async fn wait_for_head(
    client: &Client,
    call: &PreparedCall,
    agent_gone: impl Future<Output = ()>,
) -> Option<Outcome> {
    tokio::select! {
        outcome = exchange(client, call) => Some(outcome),
        () = agent_gone => None,
    }
}

pub fn conclude(mut call: OpenCall, outcome: Option<Outcome>) -> Result<Answer, Stop> {
    match outcome {
        Some(Ok(mut response)) => {
            let first_byte_ms = call.elapsed();
            let row = call.row_mut();
            row.status = Some(response.status().as_u16());
            row.first_byte_ms = Some(first_byte_ms);
            row.quotas = headers::quotas(&row.upstream, response.headers());
            headers::strip_hop_by_hop(response.headers_mut());
            Ok(Answer { call, response })
        }
        Some(Err(NoAnswer { ending, problem })) => {
            tracing::warn!("{}", problem.message);
            call.abort(ending);
            Err(problem.into())
        }
        None => {
            call.abort(Ending::ClientGone);
            Err(Stop::NobodyWaits)
        }
    }
}

pub type Outcome = Result<Response<UpstreamBody>, NoAnswer>;

pub struct NoAnswer {
    ending: Ending,
    problem: Problem,
}

async fn exchange(client: &Client, call: &PreparedCall) -> Outcome {
    let mut outgoing = call.outgoing.clone();
    // Last of all, since each earlier stage may change the body.
    if let Some(signer) = &call.received.signer {
        let unsent = |problem| NoAnswer { ending: Ending::Error, problem };
        signer.sign(&mut outgoing).await.map_err(unsent)?;
    }
    let sending = tokio::time::timeout(call.idle_limit(), client.send(outgoing));
    let (sent, ()) = tokio::join!(sending, find_agents_process(call));
    match sent {
        Ok(Ok(response)) => Ok(response),
        Ok(Err(error)) => Err(unreachable(call, error)),
        Err(_elapsed) => Err(silent(call)),
    }
}

fn unreachable(call: &PreparedCall, error: SendError) -> NoAnswer {
    let ending = if was_never_served(&error) { Ending::Error } else { Ending::CutOff };
    let error = anyhow::Error::new(error);
    let cause = error.root_cause().to_string();
    let remedy = if error.root_cause().is::<ProxyFailure>() {
        "Check HTTPS_PROXY or HTTP_PROXY, and its password"
    } else if cause.contains("CaUsedAsEndEntity") {
        "That server needs a certificate that is not a CA's"
    } else if cause.contains("certificate") {
        "Name your company's CA as network.ca_file in config.toml"
    } else {
        "Check the network and the upstream's URL"
    };
    let message = format!("Bursar got no answer from {}: {cause}. {remedy}.", upstream_of(call));
    NoAnswer { ending, problem: Problem::new(Fault::Unreachable, message) }
}

fn silent(call: &PreparedCall) -> NoAnswer {
    let message = format!(
        "Bursar heard nothing from {} for {} s. Raise network.idle_timeout_seconds if it needs longer.",
        upstream_of(call),
        call.idle_limit().as_secs()
    );
    NoAnswer { ending: Ending::CutOff, problem: Problem::new(Fault::Silent, message) }
}

fn upstream_of(call: &PreparedCall) -> String {
    format!("{} ({})", call.row.upstream, call.received.address.host())
}

/// Finds the agent's process while its connection is open, so that renewals can end with it.
async fn find_agents_process(call: &PreparedCall) {
    let Some(planning) = call.planning.as_deref().filter(|planning| may_be_renewed(planning))
    else {
        return;
    };
    let conversation = planning.conversation.clone();
    let peer = call.received.peer.clone();
    let is_known = conversation.lock().peer.as_ref().is_some_and(|known| Arc::ptr_eq(known, &peer));
    if is_known {
        return;
    }
    let search = tokio::task::spawn_blocking(move || {
        peer.process();
        conversation.lock().peer = Some(peer);
    });
    drop(search.await);
}

fn may_be_renewed(Planning { rules, policy, counts_toward_habits, .. }: &Planning) -> bool {
    let is_wanted = policy.mode > Mode::Observe && policy.cache.renewals;
    let is_main_conversation = rules.is_main && *counts_toward_habits;
    is_wanted && is_main_conversation && rules.allows_own_calls
}
