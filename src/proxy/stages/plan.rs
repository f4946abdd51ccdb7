//! Turns an agent's request into the one that goes up: its stored edits first, then the planner's.

use std::sync::Arc;

use http::{HeaderValue, header};

use crate::dialect::{Dialect, Fault, Rewriter, Rewritten};
use crate::digest::Digest;
use crate::ledger::{Caller, ConversationHead};
use crate::planner::{
    self, Backend, Fingerprint, Lever, Mode, ModelRules, Plan, PlanInputs, Policy, Retrieved, View,
};
use crate::pricing::estimate::rough_tokens;
use crate::proxy::call::{NewEdits, PendingSummary, Planned, Planning, PreparedCall};
use crate::proxy::net::agent::Problem;
use crate::proxy::net::headers;
use crate::proxy::request::{Identity, Parsed, Readable};
use crate::proxy::state::code_index::CodeIndex;
use crate::proxy::state::conversations::{Conversation, Conversations, SharedConversation};
use crate::proxy::state::learned::Learned;
use crate::proxy::state::pauses::Pauses;
use crate::proxy::worst_case::{self, Prompt};
use crate::text::printable;
use crate::time::{self, Millis};
use crate::transcript::{Kind, Transcript};

/// What planning needs besides the request.
#[derive(Clone, Copy)]
pub struct Knowledge<'a> {
    pub conversations: &'a Conversations,
    pub code_index: &'a CodeIndex,
    pub learned: &'a Learned,
    pub pauses: &'a Pauses,
}

/// A request whose prompt cannot be read goes up as it is.
pub fn unreadable(learned: &Learned, parsed: &Parsed, mut call: PreparedCall) -> PreparedCall {
    let prompt = Prompt::unplanned(rough_tokens(&parsed.received.body));
    worst_case::estimate(&mut call, parsed.root, prompt, learned);
    call
}

/// A request with its conversation, which can be planned more than once.
pub struct Planner<'a> {
    known: Knowledge<'a>,
    request: Readable<'a>,
    identity: &'a Identity,
    conversation: SharedConversation,
    unedited: PreparedCall,
    rules: ModelRules,
}

/// Finds the request's conversation. This fails if it may have stored edits that cannot be read.
pub fn begin<'a>(
    known: Knowledge<'a>,
    request: Readable<'a>,
    identity: &'a Identity,
    mut unedited: PreparedCall,
    refused: Option<Lever>,
) -> Result<Planner<'a>, Problem> {
    let conversation = find_conversation(known, request, identity)?;
    let holdout_percent = request.received.config.settings.holdout_percent.0;
    let mut locked = conversation.lock();
    complete_caller(&mut unedited.row.caller, &locked.head, holdout_percent);
    note_agent_compaction(known, &mut locked, request.transcript);
    drop(locked);
    let mut rules = model_rules(known.learned, request, &unedited.row.caller);
    rules.levers_off.extend(refused);
    Ok(Planner { known, request, identity, conversation, unedited, rules })
}

impl Planner<'_> {
    /// The conversation stays locked until what is returned has been stored.
    pub fn run(&self, new_edits: NewEdits) -> Planned<'_> {
        let Readable { root, transcript, .. } = self.request;
        let policy = self.policy(self.highest_mode(new_edits));
        let mut call = self.unedited.clone();
        let now = time::now();
        let conversation = self.conversation.lock();
        let mut plan = self.plan(&conversation, &policy, now);

        let rewriter = self.rewriter(&plan.view);
        let rewritten = rewriter.apply(&plan, self.rules.cache.scheme, &policy.trim.spare_tools);
        self.send_as(rewritten, &mut call);
        let mut summary = None;
        if !self.request.received.only_counts_tokens() {
            summary = self.pending_summary(&plan, &policy);
            let memory = &conversation.state.memory;
            let prompt = Prompt::planned(&plan, memory.ratio);
            worst_case::estimate(&mut call, root, prompt, self.known.learned);
            call.row.conversation = Some(conversation.head.id);
            call.row.starts_prompt = self.rules.is_main && starts_prompt(transcript);
            call.row.decisions.append(&mut plan.decisions);
            call.planning = Some(Arc::new(Planning {
                conversation: self.conversation.clone(),
                plan,
                rules: self.rules.clone(),
                policy,
                is_first_call: memory.calls == 0,
                counts_toward_habits: is_conversation(transcript),
            }));
        }
        Planned { call, conversation, new_edits, summary }
    }

    /// The last resort, which leaves the planner out.
    pub fn stored_edits_only(&self) -> PreparedCall {
        let Readable { root, transcript, .. } = self.request;
        let conversation = self.conversation.lock();
        let view = View::new(transcript, &conversation.edits, &self.rules);
        let spare_tools = &self.policy(Mode::Observe).trim.spare_tools;
        let cache_key = conversation.state.memory.cache_key.as_deref();
        let mut call = self.unedited.clone();
        self.send_as(self.rewriter(&view).replay(spare_tools, cache_key), &mut call);
        let prompt = Prompt::unplanned(transcript.tokens());
        worst_case::estimate(&mut call, root, prompt, self.known.learned);
        call
    }

    fn highest_mode(&self, new_edits: NewEdits) -> Mode {
        let is_held_out = self.unedited.row.caller.held_out == Some(true);
        if is_held_out || self.request.received.is_signed() {
            Mode::Observe
        } else if new_edits == NewEdits::Lossless || self.request.transcript.has_resumption_token {
            Mode::Lossless
        } else {
            Mode::Full
        }
    }

    /// The user's settings as the repository tunes them, in no higher mode than that.
    fn policy(&self, highest_mode: Mode) -> Arc<Policy> {
        let mut policy = self.request.received.config.policy.clone();
        if let Some(repository) = &self.identity.repository
            && let Some(own_trim) = &repository.trim
        {
            own_trim.tune(&mut Arc::make_mut(&mut policy).trim);
        }
        if policy.mode > highest_mode {
            Arc::make_mut(&mut policy).mode = highest_mode;
        }
        policy
    }

    fn plan(&self, conversation: &Conversation, policy: &Policy, now: Millis) -> Plan {
        let Readable { received, transcript, .. } = self.request;
        let Conversation { edits, state, .. } = conversation;
        let mut retrieved = Retrieved::default();
        if policy.mode == Mode::Full && !received.only_counts_tokens() {
            let found =
                self.known.code_index.ask(&received.config, self.identity, transcript, edits);
            retrieved = found.unwrap_or_default();
        }
        let habits = self.known.learned.habits();
        let inputs = PlanInputs { rules: &self.rules, policy, habits: &habits, now };
        planner::plan(transcript, edits, &state.memory, inputs, &retrieved)
    }

    fn rewriter<'a>(&'a self, view: &'a View) -> Rewriter<'a> {
        let Readable { dialect, root, transcript, .. } = self.request;
        Rewriter::new(dialect, root, transcript, view)
    }

    /// Puts a rewrite into the call, unless a signature covers the body.
    fn send_as(&self, mut rewritten: Rewritten, call: &mut PreparedCall) {
        let Readable { received, dialect, root, .. } = self.request;
        if received.is_signed() {
            return;
        }
        let reports_usage_anyway = received.address.host() == "openrouter.ai";
        if !reports_usage_anyway && self.rules.allows(Lever::UsageRequests) {
            call.hide_usage = dialect.ask_for_usage(root, &mut rewritten.splices);
        }
        if !rewritten.splices.is_empty() {
            call.set_body(rewritten.splices.apply(&received.body).into());
            headers::add_betas(&mut call.outgoing.headers, &rewritten.betas);
        }
        if call.hide_usage {
            let uncompressed = HeaderValue::from_static("identity");
            call.outgoing.headers.insert(header::ACCEPT_ENCODING, uncompressed);
        }
    }

    fn pending_summary(&self, plan: &Plan, policy: &Policy) -> Option<PendingSummary> {
        let job = plan.summary_job.clone()?;
        let Readable { received, transcript, .. } = self.request;
        let model = policy.compaction.summary_model.as_ref().unwrap_or(&transcript.model);
        let path = received.outgoing.uri.path_and_query().map_or("", |path| path.as_str());
        let request = self.rewriter(&plan.view).summary_request(&job, &received.body, path, model);
        Some(PendingSummary { request, job, conversation: self.conversation.clone() })
    }
}

fn find_conversation(
    known: Knowledge,
    Readable { received, transcript, .. }: Readable,
    identity: &Identity,
) -> Result<SharedConversation, Problem> {
    let may_have_edits = || {
        let history = &transcript.items[..transcript.newest_start()];
        let has_results = history.iter().any(|item| item.kind == Kind::Result);
        let has_index = || known.code_index.root_for(&received.config, identity).is_some();
        !history.is_empty() && (has_results || has_index())
    };
    let fingerprint = Fingerprint::of(transcript);
    known.conversations.find(identity, fingerprint, time::now(), may_have_edits).map_err(|error| {
        let message = format!(
            "Without its edits this conversation would lose its cache, and may lose its thinking, so Bursar stopped the call: {error:#}. `bursar purge --all` gives up all edits. New conversations still work."
        );
        tracing::warn!("{}", printable(&message));
        Problem::new(Fault::Unavailable, message)
    })
}

/// An agent that compacts starts a new conversation. The old one's last request explains the miss,
/// and its cache needs no more renewals.
fn note_agent_compaction(
    known: Knowledge,
    conversation: &mut Conversation,
    transcript: &Transcript,
) {
    if conversation.state.memory.previous.is_some() {
        return;
    }
    let Some(earlier) = known.conversations.predecessor(&conversation.head) else { return };
    // Waiting for a second conversation's lock could deadlock.
    let Some(earlier) = earlier.try_lock() else { return };
    if let Some(previous) = &earlier.state.memory.previous
        && previous.is_replaced_by(transcript)
    {
        conversation.state.memory.predecessor_size = Some(previous.prompt);
        known.pauses.end(earlier.head.id);
    }
}

/// Fills in what the request did not say of its caller.
fn complete_caller(caller: &mut Caller, head: &ConversationHead, holdout_percent: u8) {
    if caller.session.is_empty() {
        caller.session.clone_from(&head.session);
    }
    if caller.project.is_empty() {
        caller.project.clone_from(&head.project);
    }
    if holdout_percent > 0 {
        caller.held_out = Some(Digest::of(&caller.session).0 % 100 < holdout_percent.into());
    }
}

fn model_rules(learned: &Learned, request: Readable, caller: &Caller) -> ModelRules {
    let Readable { received, transcript, .. } = request;
    let mut levers_off = learned.levers_off(&received.route.upstream, &transcript.model);
    if received.only_counts_tokens() {
        levers_off.push(Lever::Markers);
    }
    ModelRules {
        allows_own_calls: !caller.subscription,
        is_main: caller.subagent.is_empty(),
        levers_off,
        ..ModelRules::new(&received.config.prices, &transcript.model, backend(request, caller))
    }
}

fn backend(Readable { received, dialect, transcript, .. }: Readable, caller: &Caller) -> Backend {
    let model = &transcript.model;
    let is_openais_api = || {
        let is_at_openai =
            received.route.upstream == "openai" || received.address.host() == "api.openai.com";
        is_at_openai && !caller.subscription && received.config.prices.is_by_openai(model)
    };
    match dialect {
        Dialect::Anthropic => Backend::Anthropic,
        Dialect::Chat | Dialect::Responses if is_openais_api() => Backend::OpenAi,
        Dialect::Chat if model.contains("claude") => Backend::Router,
        Dialect::Chat | Dialect::Responses | Dialect::Gemini => Backend::Plain,
    }
}

/// Not a one-off request, such as for a title.
fn is_conversation(transcript: &Transcript) -> bool {
    transcript.turns() > 0 || transcript.has_tools()
}

/// Whether the user has just written something.
fn starts_prompt(transcript: &Transcript) -> bool {
    let has_prompt = transcript.newest().iter().any(|item| item.kind == Kind::Prompt);
    let is_from_user = has_prompt && !transcript.is_mid_task();
    is_from_user && is_conversation(transcript)
}
