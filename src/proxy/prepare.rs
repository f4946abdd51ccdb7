//! Turns an agent's request into the one that goes up: stored edits first, then the planner's.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::conversations::{Conversation, Shared};
use super::demand::Prompt;
use super::exchange::Received;
use super::identity::Identity;
use super::trip::{Order, Turn};
use super::{Proxy, headers};
use crate::budget::{self, Refusal};
use crate::context::{self, Backend, Lever, Mode, Outline, Plan, Policy, Situation, Terms};
use crate::dialect::{self, Dialect, Endpoint, Rewriter};
use crate::digest::Digest;
use crate::json::{Document, Value};
use crate::ledger::Purpose;
use crate::time;
use crate::transcript::{Kind, Transcript};

/// A request that could be read.
struct Parsed<'a> {
    received: &'a Arc<Received>,
    dialect: Dialect,
    root: Value<'a>,
    transcript: &'a Transcript<'a>,
}

impl Proxy {
    /// Blocks. `without` is a lever that the provider has just refused.
    pub(super) fn prepare(
        self: &Arc<Self>,
        received: &Arc<Received>,
        without: Option<Lever>,
    ) -> Order {
        let path = received.outgoing.uri.path();
        let document = Document::parse(&received.body).ok();
        let root = document
            .as_ref()
            .map(Document::root)
            .filter(|root| root.is_object())
            .unwrap_or_default();
        let transcript = received
            .endpoint
            .dialect()
            .filter(|_| root.exists())
            .map(|dialect| dialect.read(root, path));
        let identity = self.identify(received, root, transcript.as_ref());
        let guarded = transcript
            .as_ref()
            .filter(|_| !received.is_clean)
            .map(|transcript| self.guard_secrets(received, transcript, identity.root.as_deref()));
        let (findings, cleaned) = guarded.unwrap_or_default();
        if let Some(body) = cleaned {
            let mut clean =
                Received { body: body.into(), is_clean: true, ..Received::clone(received) };
            clean.outgoing.set_body(clean.body.clone());
            let mut order = self.prepare(&Arc::new(clean), without);
            order.call.decisions.extend(findings);
            return order;
        }
        let model = dialect::model_of(root, path)
            .or_else(|| dialect::model_in_raw(&received.body).filter(|_| !root.exists()));
        let plain = || {
            let mut order =
                Order::new(received, identity.caller.clone(), model.as_deref().unwrap_or_default());
            order.call.decisions = findings.clone();
            order.budgets = self.outside_budgets(&received.config, &identity);
            let may_cost = match received.endpoint {
                Endpoint::Generate(_) => true,
                Endpoint::Count(_) => false,
                Endpoint::Other => {
                    model.is_some() && received.outgoing.method == http::Method::POST
                }
            };
            order.call.purpose = if may_cost { Purpose::Agent } else { Purpose::Free };
            order
        };

        if let Some((dialect, transcript)) = received.endpoint.dialect().zip(transcript.as_ref()) {
            let parsed = Parsed { received, dialect, root, transcript };
            // A fault in the planner must cost no more than this request's new edits.
            for new_edits in [true, false] {
                match catch_unwind(AssertUnwindSafe(|| {
                    self.edit(&parsed, &identity, plain(), without, new_edits)
                })) {
                    Ok(Ok(order)) => return order,
                    Ok(Err(error)) => {
                        tracing::warn!("making no new edits to this request: {error:#}")
                    }
                    Err(_) => tracing::error!(
                        "making no new edits to this request, after the fault above"
                    ),
                }
            }
        }
        let mut order = plain();
        let rough = transcript.as_ref().map_or_else(
            || crate::pricing::estimate::rough_tokens(&received.body),
            Transcript::tokens,
        );
        self.set_demand(&mut order, root, Prompt::unplanned(rough));
        order
    }

    fn edit(
        self: &Arc<Self>,
        parsed: &Parsed,
        identity: &Identity,
        mut order: Order,
        without: Option<Lever>,
        new_edits: bool,
    ) -> Result<Order> {
        let Parsed { received, dialect, root, transcript } = *parsed;
        let (now, counting) = (time::now(), order.call.purpose == Purpose::Free);
        let shared =
            self.conversations.find(&self.ledger, identity, Outline::of(transcript), now)?;
        let mut conversation = shared.lock();
        let caller = &mut order.call.caller;
        if caller.session.is_empty() {
            caller.session = conversation.head.session.clone();
        }
        if caller.project.is_empty() {
            caller.project = conversation.head.project.clone();
        }
        let holdout = received.config.settings.holdout_percent.0;
        caller.held_out =
            (holdout > 0).then(|| Digest::of(&caller.session).0 % 100 < holdout.into());

        let signed = headers::signs_body(&received.outgoing.headers);
        let ceiling = match () {
            () if signed || caller.held_out == Some(true) => Mode::Observe,
            () if new_edits => Mode::Full,
            () => Mode::Lossless,
        };
        let policy = self.policy(received, identity, ceiling);
        let mut terms = self.terms(parsed, &order);
        terms.off.extend(without.into_iter().chain(counting.then_some(Lever::Markers)));
        if conversation.state.memory.previous.is_none() {
            self.note_agent_compaction(&mut conversation, transcript);
        }
        let retrieved = (policy.mode == Mode::Full && !counting)
            .then(|| self.retrieve(&received.config, identity, transcript, &conversation.edits));
        let habits = self.learned.habits();
        let mut plan = context::plan(
            transcript,
            &conversation.edits,
            &conversation.state.memory,
            Situation { terms: &terms, policy: &policy, habits: &habits, now },
            &retrieved.flatten().unwrap_or_default(),
        );

        let rewriter = Rewriter { dialect, root, transcript, view: &plan.view };
        let mut rewritten = rewriter.apply(&plan, terms.cache.scheme, &policy.trim.spare_tools);
        let reports_anyway = received.address.host() == "openrouter.ai";
        order.hide_usage = !signed
            && !reports_anyway
            && terms.allows(Lever::UsageRequests)
            && dialect.ask_for_usage(root, &mut rewritten.splices);
        if !signed && !rewritten.splices.is_empty() {
            order.set_body(rewritten.splices.apply(&received.body).into());
            headers::add_betas(&mut order.outgoing.headers, &rewritten.betas);
        }
        if order.hide_usage {
            order
                .outgoing
                .headers
                .insert(http::header::ACCEPT_ENCODING, http::HeaderValue::from_static("identity"));
        }
        if counting {
            return Ok(order);
        }

        self.commit(&shared, &mut conversation, &plan, received, new_edits)?;
        self.set_demand(&mut order, root, Prompt::planned(&plan, conversation.state.memory.ratio));
        order.refusal = brake(received, transcript);
        order.call.conversation = Some(conversation.head.id);
        order.call.starts_prompt =
            order.call.caller.subagent.is_empty() && starts_prompt(transcript);
        order.call.decisions.append(&mut plan.decisions);
        if let Some(job) = plan.summary_job.take() {
            let model = policy.compaction.summary_model.as_ref().unwrap_or(&transcript.model);
            let path = received.outgoing.uri.path_and_query().map_or("", |path| path.as_str());
            let request = Rewriter { dialect, root, transcript, view: &plan.view }.summary_request(
                &job,
                &received.body,
                path,
                model,
            );
            conversation.state.memory.summary_under_way = true;
            self.summarise(&order, request, job, shared.clone());
        }
        let first_call = conversation.state.memory.calls == 0;
        drop(conversation);
        order.turn = Some(Turn {
            conversation: shared,
            plan,
            terms,
            policy,
            first_call,
            shows_habits: is_conversation(transcript),
        });
        Ok(order)
    }

    /// Stores what a plan leaves out and changes, before the request leaves.
    fn commit(
        &self,
        shared: &Shared,
        conversation: &mut Conversation,
        plan: &Plan,
        received: &Received,
        new_edits: bool,
    ) -> Result<()> {
        self.conversations.remember(&conversation.head, shared);
        self.upkeep.end_pause(conversation.head.id);
        if !new_edits {
            conversation.keep_unsaved(&plan.new_edits);
            return Ok(());
        }
        let room = u64::from(received.config.settings.storage.originals_mb) << 20;
        let bytes: u64 = plan.originals.iter().map(|original| original.text.len() as u64).sum();
        ensure!(bytes <= room, "what it would leave out does not fit in storage.originals_mb");
        plan.originals
            .iter()
            .try_for_each(|original| self.originals.store(&original.id, &original.text))?;
        self.upkeep.note_stored(bytes);
        conversation.store(&self.ledger, &plan.new_edits)?;
        self.conversations.remember(&conversation.head, shared);
        let memory = &mut conversation.state.memory;
        memory.summary_failed |= plan.summary_too_long;
        memory.ready_summary.take_if(|_| {
            plan.summary_too_long
                || plan.summary_job.is_some()
                || plan.new_edits.iter().any(|edit| edit.slot() == context::Slot::Summary)
        });
        Ok(())
    }

    fn policy(&self, received: &Received, identity: &Identity, ceiling: Mode) -> Arc<Policy> {
        let mut policy = received.config.policy.clone();
        if let Some(own) =
            identity.root.as_ref().and_then(|root| self.config.repository(root).trim.clone())
        {
            own.tune(&mut Arc::make_mut(&mut policy).trim);
        }
        if policy.mode > ceiling {
            Arc::make_mut(&mut policy).mode = ceiling;
        }
        policy
    }

    fn terms(&self, parsed: &Parsed, order: &Order) -> Terms {
        let (received, model, caller) =
            (parsed.received, &parsed.transcript.model, &order.call.caller);
        let prices = &received.config.prices;
        let by_openai =
            prices.find(model).is_some_and(|price| price.provider.as_deref() == Some("openai"));
        let at_openai =
            received.route.upstream == "openai" || received.address.host() == "api.openai.com";
        let backend = match parsed.dialect {
            Dialect::Anthropic => Backend::Anthropic,
            Dialect::Chat | Dialect::Responses
                if by_openai && at_openai && !caller.subscription =>
            {
                Backend::OpenAi
            }
            Dialect::Chat if model.contains("claude") => Backend::Router,
            _ => Backend::Plain,
        };
        Terms {
            own_calls: !caller.subscription,
            main: caller.subagent.is_empty(),
            off: self.learned.levers_off(&received.route.upstream, model),
            ..Terms::new(prices, model, backend)
        }
    }

    /// An agent that compacts starts a new conversation. Its session's last request explains the miss.
    fn note_agent_compaction(&self, conversation: &mut Conversation, transcript: &Transcript) {
        let Some(earlier) = self.conversations.predecessor(&conversation.head) else { return };
        let previous = earlier.try_lock().and_then(|earlier| earlier.state.memory.previous.clone());
        if let Some(previous) = previous.filter(|previous| previous.is_replaced_by(transcript)) {
            conversation.state.memory.succeeds = Some(previous.prompt);
            self.upkeep.end_pause(earlier.try_lock().map_or(0, |earlier| earlier.head.id));
        }
    }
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
