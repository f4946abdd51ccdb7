//! The life of a request. Each stage is a file in `stages/`, and gets only what it may touch.
//!
//! receive → parse → identify → redact → plan → store → admit → send → retry → relay → settle

use std::sync::Arc;

use axum::body::Body;
use http::{Request, Response};
use hyper::body::Incoming;

use super::call::{NewEdits, PreparedCall, Refused};
use super::net::agent::{Agent, Stop, refuse};
use super::net::peer::Peer;
use super::net::route::Route;
use super::request::Received;
use super::stages::retry::Next;
use super::stages::{
    admit, identify, parse, plan, receive, redact, relay, retry, send, settle, store,
};
use super::{Proxy, panics, side_calls};

type Outcome<T> = Result<T, Stop>;

/// Receives a request, and has it forwarded.
pub async fn handle(
    proxy: Arc<Proxy>,
    route: Route,
    peer: Arc<Peer>,
    mut request: Request<Incoming>,
) -> Response<Body> {
    let config = proxy.config.get();
    let received = match receive::run(config, &proxy.limits, route, peer, &mut request).await {
        Ok(received) => Arc::new(received),
        Err(problem) => return refuse(request, problem),
    };
    let (mut agent, response) = Agent::new(&received.route, received.endpoint);
    // The work has a task of its own, so that it is settled even if the agent hangs up.
    proxy.limits.requests.clone().spawn(async move {
        if let Err(stop) = forward(&proxy, received, &mut agent).await {
            agent.stop(stop);
        }
    });
    response.await
}

/// Takes a request that has been received to the last byte of its answer.
async fn forward(proxy: &Arc<Proxy>, received: Arc<Received>, agent: &mut Agent) -> Outcome<()> {
    let Proxy { limits, holds, booking, client, records, conversations, .. } = &**proxy;
    let mut refused = None;
    let answer = loop {
        let prepare = || prepare(proxy, &received, refused);
        let prepared = limits.run_in_turn(received.body.len(), agent, prepare).await?;
        let call = admit::run(holds, limits, booking, prepared, || agent.is_gone()).await?;
        let answer = send::run(client, call, agent.gone()).await?;
        match retry::run(records, conversations, answer, refused).await? {
            Next::RetryWithout(lever) => refused = Some(lever),
            Next::Relay(answer) => break answer,
        }
    };
    let (finished, tail) = relay::run(answer, agent).await;
    settle::run(booking, finished);
    tail.deliver(agent).await;
    Ok(())
}

/// The stages that borrow the body, and so run without an await. A retry leaves out the `refused` lever.
fn prepare(
    proxy: &Arc<Proxy>,
    received: &Arc<Received>,
    refused: Option<Refused>,
) -> Outcome<PreparedCall> {
    let json = parse::scan(received);
    let parsed = parse::run(received, &json);
    let identity = identify::run(&proxy.home, &proxy.config, &proxy.ledger, &parsed);
    let secrets = redact::run(&proxy.redactions, &proxy.conversations, &parsed, &identity);
    if let Some(clean) = secrets.clean_request {
        return Ok(prepare(proxy, &clean, refused)?.with_decisions(secrets.findings));
    }
    let unedited = PreparedCall::unedited(&parsed, &identity).with_decisions(secrets.findings);
    let Some(request) = parsed.readable().filter(|_| !received.is_probe) else {
        return Ok(plan::as_it_is(&proxy.learned, &parsed, unedited));
    };
    let mut planner = plan::begin(proxy.knowledge(), request, &identity, unedited, refused)?;
    admit::brake_loops(request)?;
    // If that fails with all new edits, those to the content are left out, and then all of them.
    for new_edits in [NewEdits::All, NewEdits::Lossless] {
        let attempt = || store::run(proxy.stores(), planner.run(new_edits));
        match panics::try_planning(attempt) {
            Ok((call, summary)) => {
                side_calls::start_summary(proxy, &call, summary);
                return Ok(call);
            }
            Err(error) => planner.note_failure(&error),
        }
    }
    Ok(planner.stored_edits_only())
}
