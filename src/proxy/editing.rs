//! Turns an agent's request into the one that goes up: stored edits first, then the planner's.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::conversations::{Conversation, Shared};
use super::identity::Identity;
use super::receive::Received;
use super::trip::{Order, Turn};
use super::worst_case::Prompt;
use super::{Problem, Proxy, headers, panics};
use crate::budget::{self, Refusal, Verdict};
use crate::dialect::{Dialect, Fault, Rewriter, Rewritten};
use crate::digest::Digest;
use crate::json::Value;
use crate::ledger::{LockWait, Purpose, Update};
use crate::planner::{
    self, Backend, Fingerprint, Lever, Mode, ModelRules, Plan, PlanInputs, Policy, View,
};
use crate::time;
use crate::transcript::{Kind, Transcript};

/// A request that could be read.
pub struct Parsed<'a> {
    pub received: &'a Arc<Received>,
    pub identity: &'a Identity,
    pub dialect: Dialect,
    pub root: Value<'a>,
    pub transcript: &'a Transcript<'a>,
    /// A lever that the provider has just refused.
    pub without: Option<Lever>,
}

impl Parsed<'_> {
    fn rewriter<'a>(&'a self, view: &'a View) -> Rewriter<'a> {
        Rewriter::new(self.dialect, self.root, self.transcript, view)
    }

    fn is_signed(&self) -> bool {
        headers::signs_body(&self.received.outgoing.headers)
    }

    /// Puts a rewrite into the order, unless a signature covers the body.
    fn send_as(&self, mut rewritten: Rewritten, terms: &ModelRules, order: &mut Order) {
        if self.is_signed() {
            return;
        }
        let reports_anyway = self.received.address.host() == "openrouter.ai";
        order.hide_usage = !reports_anyway
            && terms.allows(Lever::UsageRequests)
            && self.dialect.ask_for_usage(self.root, &mut rewritten.splices);
        if !rewritten.splices.is_empty() {
            order.set_body(rewritten.splices.apply(&self.received.body).into());
            headers::add_betas(&mut order.outgoing.headers, &rewritten.betas);
        }
        if order.hide_usage {
            let identity = http::HeaderValue::from_static("identity");
            order.outgoing.headers.insert(http::header::ACCEPT_ENCODING, identity);
        }
    }
}

impl Proxy {
    /// `plain` makes the order as it would be without edits. Whatever fails, the stored edits go up,
    /// or else nothing does.
    pub(super) fn edit(
        self: &Arc<Self>,
        parsed: &Parsed,
        plain: impl Fn() -> Order,
    ) -> Result<Order, Problem> {
        let shared = self.find_conversation(parsed)?;
        let begin = || {
            let mut order = plain();
            name_caller(&mut order, &shared.lock());
            order
        };
        for new_edits in [true, false] {
            match panics::contain("plan", || self.plan(parsed, &shared, begin(), new_edits)) {
                Some(Ok(order)) => return Ok(order),
                Some(Err(error)) => {
                    tracing::warn!("making no new edits to this request: {error:#}")
                }
                None => {}
            }
        }
        let (mut order, conversation) = (begin(), shared.lock());
        let terms = self.terms(parsed, &order);
        let view = View::new(parsed.transcript, &conversation.edits, &terms);
        let spare_tools = &self.policy(parsed, Mode::Observe).trim.spare_tools;
        let cache_key = conversation.state.memory.cache_key.as_deref();
        parsed.send_as(parsed.rewriter(&view).replay(spare_tools, cache_key), &terms, &mut order);
        self.set_demand(&mut order, parsed.root, Prompt::unplanned(parsed.transcript.tokens()));
        Ok(order)
    }

    fn find_conversation(&self, parsed: &Parsed) -> Result<Shared, Problem> {
        let Parsed { received, identity, transcript, .. } = *parsed;
        let may_have_edits = || {
            let history = &transcript.items[..transcript.newest()];
            history.iter().any(|item| item.kind == Kind::Result)
                || !history.is_empty() && self.index_of(&received.config, identity).is_some()
        };
        let fingerprint = Fingerprint::of(transcript);
        let found = self.conversations.find(
            &self.ledger,
            identity,
            fingerprint,
            time::now(),
            may_have_edits,
        );
        found.map_err(|error| {
            let message = format!(
                "Without its edits this conversation would lose its cache, and may lose its thinking, so Bursar stopped the call: {error:#}. `bursar purge --all` gives up all edits. New conversations still work."
            );
            tracing::warn!("{}", crate::text::printable(&message));
            (Fault::Unavailable, message)
        })
    }

    fn plan(
        self: &Arc<Self>,
        parsed: &Parsed,
        shared: &Shared,
        mut order: Order,
        new_edits: bool,
    ) -> Result<Order> {
        let Parsed { received, identity, root, transcript, .. } = *parsed;
        let (now, counting) = (time::now(), order.call.purpose == Purpose::Free);
        let ceiling = match () {
            () if parsed.is_signed() || order.call.caller.held_out == Some(true) => Mode::Observe,
            () if new_edits && !transcript.redeems_token => Mode::Full,
            () => Mode::Lossless,
        };
        let (policy, terms) = (self.policy(parsed, ceiling), self.terms(parsed, &order));
        let mut conversation = shared.lock();
        if conversation.state.memory.previous.is_none() {
            self.note_agent_compaction(&mut conversation, transcript);
        }
        let retrieved = (policy.mode == Mode::Full && !counting)
            .then(|| self.retrieve(&received.config, identity, transcript, &conversation.edits));
        let habits = self.learned.habits();
        let mut plan = planner::plan(
            transcript,
            &conversation.edits,
            &conversation.state.memory,
            PlanInputs { rules: &terms, policy: &policy, habits: &habits, now },
            &retrieved.flatten().unwrap_or_default(),
        );

        let rewritten =
            parsed.rewriter(&plan.view).apply(&plan, terms.cache.scheme, &policy.trim.spare_tools);
        parsed.send_as(rewritten, &terms, &mut order);
        order.refusal = brake(received, transcript).filter(|_| !counting);
        if counting || order.refusal.is_some() {
            return Ok(order);
        }

        self.set_demand(&mut order, root, Prompt::planned(&plan, conversation.state.memory.ratio));
        order.call.conversation = Some(conversation.head.id);
        order.call.starts_prompt =
            order.call.caller.subagent.is_empty() && starts_prompt(transcript);
        order.call.decisions.append(&mut plan.decisions);
        let summary = plan.summary_job.clone().map(|job| {
            let model = policy.compaction.summary_model.as_ref().unwrap_or(&transcript.model);
            let path = received.outgoing.uri.path_and_query().map_or("", |path| path.as_str());
            (parsed.rewriter(&plan.view).summary_request(&job, &received.body, path, model), job)
        });

        self.conversations.remember(&conversation.head, shared);
        self.pauses.end(conversation.head.id);
        if new_edits {
            self.commit(&mut conversation, &plan, &mut order)?;
            self.conversations.remember(&conversation.head, shared);
        } else {
            conversation.keep_unsaved(&plan.new_edits);
        }
        if let Some((request, job)) = summary {
            conversation.state.memory.summary_under_way = true;
            self.summarise(&order, request, job, shared.clone());
        }
        let first_call = conversation.state.memory.calls == 0;
        drop(conversation);
        order.turn = Some(Turn {
            conversation: shared.clone(),
            plan,
            terms,
            policy,
            first_call,
            shows_habits: is_conversation(transcript),
        });
        Ok(order)
    }

    /// Stores what a plan leaves out and changes. The call's hold shares that transaction.
    fn commit(
        &self,
        conversation: &mut Conversation,
        plan: &Plan,
        order: &mut Order,
    ) -> Result<()> {
        let room = u64::from(order.received.config.settings.storage.originals_mb) << 20;
        let bytes: u64 = plan.originals.iter().map(|original| original.text.len() as u64).sum();
        ensure!(bytes <= room, "what it would leave out does not fit in storage.originals_mb");
        plan.originals
            .iter()
            .try_for_each(|original| self.originals.store(&original.id, &original.text))?;
        self.upkeep.note_stored(bytes);
        let reserve = |update: Update| self.reserve(order, Some(update), true, LockWait::Brief);
        if let Verdict::Go(output) = conversation.store(&self.ledger, &plan.new_edits, reserve)? {
            order.granted = Some(output);
        }
        let memory = &mut conversation.state.memory;
        memory.summary_failed |= plan.summary_too_long;
        memory.ready_summary.take_if(|_| {
            plan.summary_too_long
                || plan.summary_job.is_some()
                || plan.new_edits.iter().any(|edit| edit.slot() == planner::Slot::Summary)
        });
        Ok(())
    }

    fn policy(&self, parsed: &Parsed, ceiling: Mode) -> Arc<Policy> {
        let mut policy = parsed.received.config.policy.clone();
        if let Some(own) =
            parsed.identity.root.as_ref().and_then(|root| self.config.repository(root).trim.clone())
        {
            own.tune(&mut Arc::make_mut(&mut policy).trim);
        }
        if policy.mode > ceiling {
            Arc::make_mut(&mut policy).mode = ceiling;
        }
        policy
    }

    fn terms(&self, parsed: &Parsed, order: &Order) -> ModelRules {
        let (received, model, caller) =
            (parsed.received, &parsed.transcript.model, &order.call.caller);
        let prices = &received.config.prices;
        let at_openai =
            received.route.upstream == "openai" || received.address.host() == "api.openai.com";
        let backend = match parsed.dialect {
            Dialect::Anthropic => Backend::Anthropic,
            Dialect::Chat | Dialect::Responses
                if prices.is_by_openai(model) && at_openai && !caller.subscription =>
            {
                Backend::OpenAi
            }
            Dialect::Chat if model.contains("claude") => Backend::Router,
            _ => Backend::Plain,
        };
        let mut off = self.learned.levers_off(&received.route.upstream, model);
        off.extend(parsed.without);
        off.extend((order.call.purpose == Purpose::Free).then_some(Lever::Markers));
        ModelRules {
            allows_own_calls: !caller.subscription,
            is_main: caller.subagent.is_empty(),
            levers_off: off,
            ..ModelRules::new(prices, model, backend)
        }
    }

    /// An agent that compacts starts a new conversation. Its session's last request explains the miss.
    fn note_agent_compaction(&self, conversation: &mut Conversation, transcript: &Transcript) {
        let Some(earlier) = self.conversations.predecessor(&conversation.head) else { return };
        let previous = earlier.try_lock().and_then(|earlier| earlier.state.memory.previous.clone());
        if let Some(previous) = previous.filter(|previous| previous.is_replaced_by(transcript)) {
            conversation.state.memory.predecessor_size = Some(previous.prompt);
            self.pauses.end(earlier.try_lock().map_or(0, |earlier| earlier.head.id));
        }
    }
}

/// Fills in what the request did not say of its caller.
fn name_caller(order: &mut Order, conversation: &Conversation) {
    let (caller, head) = (&mut order.call.caller, &conversation.head);
    for (name, known) in
        [(&mut caller.session, &head.session), (&mut caller.project, &head.project)]
    {
        if name.is_empty() {
            name.clone_from(known);
        }
    }
    let holdout = order.received.config.settings.holdout_percent.0;
    caller.held_out = (holdout > 0).then(|| Digest::of(&caller.session).0 % 100 < holdout.into());
}

/// Not a one-off request, such as for a title.
fn is_conversation(transcript: &Transcript) -> bool {
    transcript.turns() > 0 || transcript.items.iter().any(|item| item.kind == Kind::Tool)
}

fn starts_prompt(transcript: &Transcript) -> bool {
    let newest = &transcript.items[transcript.newest()..];
    is_conversation(transcript)
        && newest.iter().any(|item| item.kind == Kind::Prompt)
        && newest.iter().all(|item| item.kind != Kind::Result)
}

fn brake(received: &Received, transcript: &Transcript) -> Option<Refusal> {
    let limit = received.config.settings.budgeting.brake_repeats?.get().max(2);
    let (tool, repeats) = budget::repeats_at_end(transcript);
    (repeats >= limit).then_some(Refusal::Loop { tool, repeats })
}
