//! One upstream call, from its reservation to its row. However it ends, it is booked once.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Response;
use hyper::body::Incoming;

use super::conversations::Shared;
use super::receive::Received;
use super::{Outgoing, Problem, Proxy, headers};
use crate::budget::{Budget, Refusal, WorstCase};
use crate::dialect::{Fault, Reply};
use crate::json::{Document, Splices};
use crate::ledger::{Call, Caller, Ending};
use crate::planner::{Decision, Lever, ModelRules, Plan, Policy};
use crate::pricing::Tokens;

/// A call that is ready to be admitted and sent.
pub struct Order {
    /// The agent's request that it stems from.
    pub received: Arc<Received>,
    pub outgoing: Outgoing,
    /// The outgoing body, decompressed.
    pub body: Bytes,
    /// Its row so far.
    pub call: Call,
    pub worst_case: WorstCase,
    /// Its prompt as it should be billed, and its size with our margin.
    pub expected: Tokens,
    pub counted: u64,
    /// Those from outside the ledger.
    pub budgets: Vec<Budget>,
    pub refusal: Option<Refusal>,
    /// Its output limit, if it has its hold already.
    pub granted: Option<u64>,
    /// We asked for a usage chunk that the agent did not.
    pub hide_usage: bool,
    pub turn: Option<Turn>,
}

/// The planner's part in a call.
pub struct Turn {
    pub conversation: Shared,
    pub plan: Plan,
    pub terms: ModelRules,
    pub policy: Arc<Policy>,
    pub first_call: bool,
    /// It tells something of the user's pauses and session lengths.
    pub shows_habits: bool,
}

impl Order {
    pub fn new(received: &Arc<Received>, caller: Caller, model: &str) -> Self {
        let call = Call {
            caller,
            upstream: received.route.upstream.clone(),
            model: crate::agents::name(model),
            ..Call::default()
        };
        Self {
            received: received.clone(),
            outgoing: received.outgoing.clone(),
            body: received.body.clone(),
            call,
            worst_case: WorstCase::default(),
            expected: Tokens::default(),
            counted: 0,
            budgets: Vec::new(),
            refusal: None,
            granted: None,
            hide_usage: false,
            turn: None,
        }
    }

    pub fn set_body(&mut self, body: Bytes) {
        self.outgoing.set_body(body.clone());
        self.body = body;
    }

    fn lower_output_limit(&mut self, tokens: u64) {
        let body = self.body.clone();
        let (Some(dialect), Ok(document)) =
            (self.received.endpoint.dialect(), Document::parse(&body))
        else {
            return;
        };
        let (by_openai, mut splices) =
            (self.received.config.prices.is_by_openai(&self.call.model), Splices::default());
        dialect.limit_output(document.root(), tokens, by_openai, &mut splices);
        self.set_body(splices.apply(&body).into());
        self.call.lowered_output_limit = Some(tokens);
        let reason = format!(
            "lowered the output limit from {} to {tokens} tokens, which is what the budget still buys",
            self.worst_case.max_output
        );
        self.call.decisions.push(Decision { lever: Lever::Budget, reason });
    }
}

pub struct Trip {
    pub proxy: Arc<Proxy>,
    /// Taken when the call is booked.
    order: Option<Order>,
    pub idle_limit: Duration,
    started: Instant,
}

impl Trip {
    pub async fn depart(
        proxy: &Arc<Proxy>,
        mut order: Order,
        abandoned: impl Fn() -> bool,
    ) -> Result<Self, Option<Refusal>> {
        let output = proxy.admit(&mut order, abandoned).await?;
        if output < order.worst_case.max_output {
            order.lower_output_limit(output);
        }
        let idle_limit = order.received.config.settings.network.idle_timeout();
        Ok(Self { proxy: proxy.clone(), order: Some(order), idle_limit, started: Instant::now() })
    }

    /// `None` once the call has been booked.
    pub fn order(&self) -> Option<&Order> {
        self.order.as_ref()
    }

    pub fn explain(&mut self, decision: Decision) {
        self.order.iter_mut().for_each(|order| order.call.decisions.push(decision.clone()));
    }

    /// Waits for the head of the answer. A call that gets none is booked here.
    pub async fn send(&mut self) -> Result<Response<Incoming>, Problem> {
        let Some(order) = &mut self.order else {
            return Err((Fault::Internal, "The call has already ended.".into()));
        };
        let sending =
            tokio::time::timeout(self.idle_limit, self.proxy.client.send(order.outgoing.clone()));
        let (sent, ()) = tokio::join!(sending, async {
            if let Some(turn) = &order.turn {
                turn.find_process(&order.received.peer).await;
            }
        });
        let (upstream, host) = (&order.call.upstream, order.received.address.host());
        let (ending, fault, message) = match sent {
            Ok(Ok(mut response)) => {
                order.call.status = Some(response.status().as_u16());
                order.call.first_byte_ms = Some(self.started.elapsed().as_millis() as i64);
                order.call.quotas = headers::quotas(upstream, response.headers());
                headers::strip_hop_by_hop(response.headers_mut());
                return Ok(response);
            }
            Ok(Err(error)) => {
                let ending = if error.is_connect() { Ending::Error } else { Ending::CutOff };
                let cause = anyhow::Error::new(error).root_cause().to_string();
                let remedy = if cause.contains("certificate") {
                    "Name your company's CA as network.ca_file in config.toml"
                } else {
                    "Check the network and the upstream's URL"
                };
                (
                    ending,
                    Fault::Unreachable,
                    format!("Bursar got no answer from {upstream} ({host}): {cause}. {remedy}."),
                )
            }
            Err(_) => {
                let seconds = self.idle_limit.as_secs();
                (
                    Ending::CutOff,
                    Fault::Silent,
                    format!(
                        "Bursar heard nothing from {upstream} ({host}) for {seconds} s. Raise network.idle_timeout_seconds if it needs longer."
                    ),
                )
            }
        };
        tracing::warn!("{message}");
        self.end(ending);
        Err((fault, message))
    }

    pub fn end(&mut self, ending: Ending) {
        self.finish(ending, Reply::default());
    }

    /// Settles the call in memory now, and has it booked. Later calls of this do nothing.
    pub fn finish(&mut self, ending: Ending, reply: Reply) {
        if let Some(mut order) = self.order.take() {
            (order.call.ending, order.call.duration_ms) =
                (ending, self.started.elapsed().as_millis() as i64);
            self.proxy.settle(order, reply);
        }
    }
}

impl Drop for Trip {
    fn drop(&mut self) {
        self.end(Ending::Crashed);
    }
}
