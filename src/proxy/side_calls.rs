//! The calls that Bursar makes of its own, with the agent's credentials: renewals and summaries.

use std::sync::Arc;

use bytes::Bytes;
use http::header;
use tokio::task::block_in_place;

use super::conversations::Shared;
use super::identity::Peer;
use super::pauses::{Kept, Pause};
use super::receive::Received;
use super::relay::Tap;
use super::trip::{Order, Trip, Turn};
use super::worst_case::Prompt;
use super::{Proxy, headers};
use crate::dialect::{Reply, SummaryRequest};
use crate::json::Document;
use crate::ledger::Purpose;
use crate::planner::{self, Decision, Lever, Mode, ModelRules, PlanInputs, Renewal, SummaryJob};
use crate::pricing::estimate::rough_tokens;
use crate::time;

impl Order {
    /// A call of ours to the same upstream, for the same session.
    fn side_call(&self, purpose: Purpose, model: &str, body: Bytes) -> Self {
        let mut outgoing = self.outgoing.clone();
        outgoing.set_body(body.clone());
        outgoing.headers.remove(header::ACCEPT_ENCODING);
        outgoing.headers.remove("idempotency-key");
        let received =
            Received { outgoing, body, _claim: Arc::default(), ..Received::clone(&self.received) };
        let mut order = Self::new(&Arc::new(received), self.call.caller.clone(), model);
        (order.call.purpose, order.call.conversation, order.budgets) =
            (purpose, self.call.conversation, self.budgets.clone());
        order
    }
}

impl Turn {
    /// Finds the agent's process while its connection is open, so that renewals can end with it.
    pub async fn find_process(&self, peer: &Arc<Peer>) {
        if !(self.terms.is_main
            && self.terms.allows_own_calls
            && self.shows_habits
            && self.policy.mode > Mode::Observe
            && self.policy.cache.renewals)
            || self.conversation.lock().peer.as_ref().is_some_and(|known| Arc::ptr_eq(known, peer))
        {
            return;
        }
        let (conversation, peer) = (self.conversation.clone(), peer.clone());
        let search = tokio::task::spawn_blocking(move || {
            peer.process();
            conversation.lock().peer = Some(peer);
        });
        drop(search.await);
    }
}

impl Proxy {
    fn plan_renewal(
        &self,
        conversation: &Shared,
        terms: &ModelRules,
        calls: Option<u32>,
    ) -> Option<(Renewal, u32)> {
        let (config, habits) = (self.config.get(), self.learned.habits());
        let memory = &conversation.lock().state.memory;
        let renewal = planner::next_renewal(
            memory,
            PlanInputs { rules: terms, policy: &config.policy, habits: &habits, now: time::now() },
        )?;
        calls.is_none_or(|calls| calls == memory.calls).then_some((renewal, memory.calls))
    }

    /// Keeps an answered request, if renewing its cache should pay.
    pub(super) fn begin_pause(&self, order: &Order) {
        let Some((turn, id)) = order
            .turn
            .as_ref()
            .zip(order.call.conversation)
            .filter(|(turn, _)| turn.policy.mode > Mode::Observe)
        else {
            return;
        };
        if let Some((renewal, calls)) = self.plan_renewal(&turn.conversation, &turn.terms, None) {
            let pause = Pause {
                due: renewal.due,
                order: order.side_call(Purpose::Renewal, &order.call.model, Bytes::new()),
                conversation: turn.conversation.clone(),
                terms: turn.terms.clone(),
                calls,
                request: Kept::new(order.body.clone()),
            };
            self.pauses.add(id, pause);
        }
    }

    /// Renews a pause's cache if that is still right, and returns the pause if another renewal may follow.
    pub(super) async fn renew(self: &Arc<Self>, pause: Pause) -> Option<Pause> {
        let (template, upstream, model) =
            (&pause.order, &pause.order.call.upstream, &pause.order.call.model);
        let terms = ModelRules {
            levers_off: self.learned.levers_off(upstream, model),
            ..pause.terms.clone()
        };
        let (renewal, _) = self.plan_renewal(&pause.conversation, &terms, Some(pause.calls))?;
        let peer = pause.conversation.lock().peer.clone();
        // An agent in a container or of another user cannot be watched. The cap bounds its renewals.
        if block_in_place(|| peer.as_ref()?.process().map(|process| process.is_running()))
            == Some(false)
        {
            return None;
        }
        let dialect = template.received.endpoint.dialect()?;
        let body = block_in_place(|| dialect.renewal(&pause.request.body()?))?;
        let mut order = template.side_call(Purpose::Renewal, model, body.into());
        order.budgets.retain(|budget| budget.origin == crate::budget::Origin::Repository);
        order.budgets.extend(self.config.get().budgets());
        order.call.decisions.push(renewal.decision);
        self.set_demand(&mut order, Default::default(), Prompt::known(renewal.tokens));
        order.worst_case.max_output = 0;

        let sent = time::now();
        if sent > renewal.deadline {
            return None;
        }
        let (status, reply) = self.call_aside(order).await?;
        let (read, expected) = (reply.usage.tokens.cache_read, renewal.tokens.cache_read);
        let fault = match status {
            400 | 422 => "the provider refused a renewal".to_owned(),
            200 if read < expected / 2 => {
                format!("a renewal should have read {expected} cached tokens, and read {read}")
            }
            200 => {
                let mut conversation = pause.conversation.lock();
                if conversation.state.memory.calls == pause.calls {
                    planner::note_renewal(
                        &mut conversation.state.memory,
                        sent,
                        terms.price.cost(reply.usage.tokens),
                    );
                }
                drop(conversation);
                let (next, _) =
                    self.plan_renewal(&pause.conversation, &terms, Some(pause.calls))?;
                return Some(Pause { due: next.due, ..pause });
            }
            _ => return None,
        };
        block_in_place(|| {
            self.turn_off(upstream, model, Decision { lever: Lever::Renewals, reason: fault })
        });
        None
    }

    /// Has a summary written beside the agent's own call. The next request puts it to use.
    pub(super) fn summarise(
        self: &Arc<Self>,
        beside: &Order,
        request: SummaryRequest,
        job: SummaryJob,
        conversation: Shared,
    ) {
        let mut order = beside.side_call(Purpose::Summary, &request.model, request.body.into());
        let mut uri = order.outgoing.uri.clone().into_parts();
        uri.path_and_query = request.path.parse().ok().or(uri.path_and_query);
        order.outgoing.uri = uri.try_into().unwrap_or(order.outgoing.uri);
        headers::add_betas(&mut order.outgoing.headers, &request.betas);
        order.call.decisions.push(Decision {
            lever: Lever::Summaries,
            reason: format!(
                "asked {} for a summary of the old turns, as the context nears its limit",
                request.model
            ),
        });
        let (proxy, busy) = (self.clone(), self.side_calls.begin());
        tokio::spawn(async move {
            block_in_place(|| {
                let body = order.body.clone();
                let document = Document::parse(&body).ok();
                proxy.set_demand(
                    &mut order,
                    document.as_ref().map(Document::root).unwrap_or_default(),
                    Prompt::unplanned(rough_tokens(&body)),
                );
            });
            order.worst_case.least_output = None;
            let reply = proxy
                .call_aside(order)
                .await
                .filter(|(status, reply)| *status == 200 && reply.complete && !reply.failed);
            let written = reply.and_then(|(_, reply)| match job.material {
                Some(_) => Some(reply.answer().to_owned()).filter(|text| !text.trim().is_empty()),
                None => reply.compaction,
            });
            let memory = &mut conversation.lock().state.memory;
            (memory.summary_under_way, memory.summary_failed) = (false, written.is_none());
            memory.ready_summary = written.map(|written| job.finish(&written));
            drop(busy);
        });
    }

    /// The status and the reply, unless a budget refuses the call or no answer comes.
    async fn call_aside(self: &Arc<Self>, order: Order) -> Option<(u16, Reply)> {
        let mut trip = Trip::depart(self, order, || false).await.ok()?;
        let response = trip.send().await.ok()?;
        let (head, mut tap) = Tap::new(trip, response);
        while tap.next().await.is_some() {}
        Some((head.status.as_u16(), tap.reply().clone()))
    }
}
