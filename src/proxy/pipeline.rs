//! The life of a request. Each stage is a file in `stages/`, and gets only what it may touch.
//!
//! receive → parse → identify → redact → plan → store → admit → send → retry → relay → settle

use std::sync::Arc;

use axum::body::Body;
use http::{Request, Response};
use hyper::body::Incoming;

use super::call::{NewEdits, PreparedCall, Setbacks};
use super::net::agent::{Agent, Stop, refuse};
use super::net::peer::Peer;
use super::net::route::Route;
use super::open_call::Answer;
use super::request::Received;
use super::stages::retry::Next;
use super::stages::{
    admit, identify, parse, plan, receive, redact, relay, retry, send, settle, store,
};
use super::{Proxy, flex, panics, side_calls};

type Outcome<T> = Result<T, Stop>;

/// Receives a request, and has it forwarded.
pub async fn handle(
    proxy: Arc<Proxy>,
    route: Route,
    peer: Arc<Peer>,
    mut request: Request<Incoming>,
) -> Response<Body> {
    let config = proxy.config.get();
    let receiving = async {
        let received = receive::run(config, &proxy.limits, route, peer, &mut request).await?;
        receive::take_over_signature(&proxy.home, &proxy.aws, received).await
    };
    let received = match receiving.await {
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
    let Proxy { limits, siblings, booking, records, conversations, team, .. } = &**proxy;
    team.hear_news(&received.config).await;
    let mut setbacks = Setbacks::default();
    let (answer, writing) = loop {
        let prepare = || prepare(proxy, &received, setbacks);
        let mut prepared = limits.run_in_turn(received.body.len(), agent, prepare).await?;
        let writing = siblings.wait_for_turn(&mut prepared).await;
        let Some(answer) = admit_and_send(proxy, prepared, agent).await? else {
            setbacks.flex_was_busy = true;
            continue;
        };
        match retry::run(records, conversations, answer, setbacks.refused).await? {
            Next::RetryWithout(lever) => setbacks.refused = Some(lever),
            Next::Relay(answer) => break (answer, writing),
        }
    };
    let (finished, tail) = relay::run(answer, agent, writing).await;
    settle::run(booking, finished);
    tail.deliver(agent).await;
    Ok(())
}

/// `None` if the flex tier did not take the call in time.
async fn admit_and_send(
    proxy: &Proxy,
    call: PreparedCall,
    agent: &mut Agent,
) -> Outcome<Option<Answer>> {
    if call.asks_for_flex {
        return flex::send_when_free(proxy, call, agent).await;
    }
    let Proxy { limits, holds, booking, client, .. } = proxy;
    let call = admit::run(holds, limits, booking, call, || agent.is_gone()).await?;
    let prepared = call.prepared();
    let head = send::wait_for_head(client, prepared, agent.gone());
    let outcome = store::catch_up_during(proxy.stores(), limits, prepared, head).await;
    send::conclude(call, outcome).map(Some)
}

/// The stages that borrow the body, and so run without an await. A retry leaves out what has failed.
fn prepare(
    proxy: &Arc<Proxy>,
    received: &Arc<Received>,
    setbacks: Setbacks,
) -> Outcome<PreparedCall> {
    let json = parse::scan(received);
    let parsed = parse::run(received, &json);
    let identity = identify::run(
        &proxy.home,
        &proxy.config,
        &proxy.conversations,
        &proxy.project_names,
        &parsed,
    );
    let secrets = redact::run(&proxy.redactions, &proxy.conversations, &parsed, &identity);
    if let Some(clean) = secrets.clean_request {
        return Ok(prepare(proxy, &clean, setbacks)?.with_decisions(secrets.findings));
    }
    let unedited = PreparedCall::unedited(&parsed, &identity).with_decisions(secrets.findings);
    admit::check_repositories(&proxy.booking, &identity, &unedited)?;
    admit::check_team(&proxy.booking, &proxy.team, &unedited)?;
    let Some(request) = parsed.readable().filter(|_| !received.is_probe) else {
        return Ok(plan::as_it_is(&proxy.learned, &parsed, unedited));
    };
    let mut planner = plan::begin(proxy.knowledge(), request, &identity, unedited, setbacks)?;
    admit::brake_loops(&proxy.booking, request, planner.row())?;
    // If that fails with all new edits, those to the content are left out, and then all of them.
    for new_edits in [NewEdits::All, NewEdits::Lossless] {
        let attempt = || {
            let planned = planner.run(new_edits);
            // A rewrite of ours must not cost the agent a call that its budgets had room for.
            if planned.rewrites_warm_cache() && !proxy.holds.has_room_for(&planned.call) {
                drop(planned);
                return store::run(proxy.stores(), planner.run_without_rewrites(new_edits));
            }
            store::run(proxy.stores(), planned)
        };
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
