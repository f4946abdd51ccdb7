//! Turns an agent's request into the one that goes up: its stored edits first, then the planner's.

mod rules;

use std::sync::Arc;

use http::{HeaderValue, header};

use crate::agents::project_secrets;
use crate::dialect::{CacheChoice, Fault, Rewriter, Rewritten};
use crate::digest::Digest;
use crate::ledger::{Call, Caller, ConversationHead};
use crate::planner::{
    self, Decision, Fingerprint, Lever, Memory, Mode, ModelRules, NO_FLEX, Plan, PlanInputs,
    Policy, ProviderClearing, Record, Retrieved, Tier, View,
};
use crate::proxy::call::{NewEdits, PendingSummary, Planned, Planning, PreparedCall, Setbacks};
use crate::proxy::net::agent::Problem;
use crate::proxy::net::headers;
use crate::proxy::request::{Identity, Parsed, Readable};
use crate::proxy::state::code_index::CodeIndex;
use crate::proxy::state::conversations::{Conversation, Conversations, SharedConversation};
use crate::proxy::state::learned::Learned;
use crate::proxy::state::pauses::Pauses;
use crate::proxy::state::records::{CallerKind, Records};
use crate::proxy::worst_case::{self, Prompt};
use crate::settings::ModeScope;
use crate::time;
use crate::transcript::{Item, Kind, Transcript};
use rules::{caller_kind, model_rules, obstacle_to_flex};

/// What planning needs besides the request.
#[derive(Clone, Copy)]
pub struct Knowledge<'a> {
    pub conversations: &'a Conversations,
    pub code_index: &'a CodeIndex,
    pub learned: &'a Learned,
    pub records: &'a Records,
    pub pauses: &'a Pauses,
}

/// For a probe, and for a request whose prompt cannot be read.
pub fn as_it_is(learned: &Learned, parsed: &Parsed, mut call: PreparedCall) -> PreparedCall {
    let prompt = Prompt::of_body(&parsed.received.body, parsed.root);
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
    caller: CallerKind,
    record: Record,
    mode_scope: ModeScope,
}

/// Finds the request's conversation. This fails if it may have stored edits that cannot be read.
pub fn begin<'a>(
    known: Knowledge<'a>,
    request: Readable<'a>,
    identity: &'a Identity,
    mut unedited: PreparedCall,
    setbacks: Setbacks,
) -> Result<Planner<'a>, Problem> {
    let conversation = find_conversation(known, request, identity)?;
    let holdout_percent = request.received.config.settings.holdout_percent.0;
    let mut locked = conversation.lock();
    complete_caller(&mut unedited.row.caller, &locked.head, holdout_percent);
    if !request.received.only_counts_tokens() {
        note_agent_compaction(known, &mut locked, request.transcript);
    }
    let caller = caller_kind(request, identity, &unedited.row);
    let mut rules = model_rules(request, &unedited.row.caller, setbacks.refused);
    rules.is_coding_agent = caller.is_coding_agent;
    known.records.complete(&mut rules, &caller.key);
    rules.history_is_bound = note_binding(&mut locked.head.fingerprint, &rules, request.transcript);
    drop(locked);
    let record = known.records.of(&caller);
    let mode_scope = ModeScope {
        of_run: request.received.route.mode,
        of_repository: identity.repository.as_ref().and_then(|repository| repository.mode),
        project: unedited.row.caller.project.clone(),
    };
    let mut planner = Planner {
        known,
        request,
        identity,
        conversation,
        unedited,
        rules,
        caller,
        record,
        mode_scope,
    };
    planner.choose_tier(setbacks.flex_was_busy);
    Ok(planner)
}

impl Planner<'_> {
    /// The conversation stays locked until what is returned has been stored.
    pub fn run(&self, new_edits: NewEdits) -> Planned<'_> {
        let Readable { root, transcript, .. } = self.request;
        let mut policy = self.policy(self.highest_mode(new_edits));
        if new_edits == NewEdits::Lossless {
            Arc::make_mut(&mut policy).cannot_store = true;
        }
        let mut call = self.unedited.clone();
        let conversation = self.conversation.lock();
        let memory = &conversation.state.memory;
        let mut plan = self.plan(&conversation, &policy);

        let rewritten = self.rewriter(&plan.view).apply(&plan, self.rules.cache.scheme);
        self.send_as(rewritten, &mut call, &policy, memory);
        let mut summary = None;
        if !self.request.received.only_counts_tokens() {
            let prompt = Prompt::planned(&plan, memory);
            worst_case::estimate(&mut call, root, prompt, self.known.learned);
            call.row.conversation = Some(conversation.head.id);
            call.row.turn = Some(transcript.turns());
            call.row.starts_prompt = self.rules.is_main && starts_prompt(transcript);
            call.row.decisions.append(&mut plan.decisions);
            let planning = Arc::new(Planning {
                conversation: self.conversation.clone(),
                plan,
                rules: self.rules.clone(),
                caller: self.caller.clone(),
                policy,
                mode_scope: self.mode_scope.clone(),
                is_first_call: memory.calls == 0,
                counts_toward_habits: transcript.is_conversation(),
            });
            summary = self.pending_summary(&planning);
            call.planning = Some(planning);
        }
        Planned { call, conversation, new_edits, summary }
    }

    /// The same with no rewrite of the cache, for a call that could not pay for one.
    pub fn run_without_rewrites(&mut self, new_edits: NewEdits) -> Planned<'_> {
        self.rules.levers_off.extend([Lever::Clearing, Lever::Summaries, Lever::Lifetimes]);
        let reason = "left the cache as it is, since the budget has no room for a rewrite".into();
        self.unedited.row.decisions.push(Decision { lever: Lever::Budget, reason });
        self.run(new_edits)
    }

    /// The row that the call will have.
    pub fn row(&self) -> &Call {
        &self.unedited.row
    }

    /// Has the call's row say why it went without the edits that were planned.
    pub fn note_failure(&mut self, error: &anyhow::Error) {
        let reason = format!("sent the request without its new edits: {error:#}");
        self.unedited.row.decisions.push(Decision { lever: Lever::Refusal, reason });
    }

    /// The last resort, which leaves the planner out.
    pub fn stored_edits_only(&self) -> PreparedCall {
        let Readable { root, transcript, .. } = self.request;
        let conversation = self.conversation.lock();
        let memory = &conversation.state.memory;
        let policy = self.policy(Mode::Observe);
        let view = View::new(transcript, &conversation.edits, &self.rules);
        let clearing =
            ProviderClearing::of(transcript, &view, &policy.trim.spare_tools, &self.rules.verdicts);
        let rewritten = self.rewriter(&view).replay(clearing.as_ref(), memory.cache_key.as_deref());
        let mut call = self.unedited.clone();
        self.send_as(rewritten, &mut call, &policy, memory);
        let prompt = Prompt::unplanned(transcript.tokens());
        worst_case::estimate(&mut call, root, prompt, self.known.learned);
        call
    }

    fn choose_tier(&mut self, flex_was_busy: bool) {
        let Readable { received, .. } = self.request;
        let tier = received.config.tier_for(received.route.tier, &self.mode_scope.project);
        if tier != Tier::Flex || received.only_counts_tokens() {
            return;
        }
        let policy = self.policy(self.highest_mode(NewEdits::All));
        let memory = &mut self.conversation.lock().state.memory;
        if flex_was_busy {
            memory.flex_was_busy = Some(time::now());
        }
        let obstacle = obstacle_to_flex(self.request, &self.rules, policy.mode);
        if obstacle.is_none() {
            self.rules.tier = planner::choose_tier(memory, self.inputs(&policy));
        }
        let reason = match obstacle {
            Some(obstacle) if memory.calls == 0 => format!("{NO_FLEX} {obstacle}"),
            None if flex_was_busy => format!("{NO_FLEX} that did not take the call"),
            None if self.rules.levers_off.contains(&Lever::Flex) => {
                format!("{NO_FLEX} the provider refused it")
            }
            None if self.rules.tier != Tier::Flex && memory.calls == 0 => {
                format!("{NO_FLEX} the stop-loss has turned it off")
            }
            None if self.rules.tier == Tier::Flex && memory.tier() != Tier::Flex => {
                format!("asked for the flex tier, at {} times the price", self.rules.factor())
            }
            _ => return,
        };
        self.unedited.row.decisions.push(Decision { lever: Lever::Flex, reason });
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
        let Readable { received, transcript, .. } = self.request;
        let mode = received.config.mode_for(&self.mode_scope);
        let mut policy = received.config.policy_in(mode.min(highest_mode));
        if let Some(repository) = &self.identity.repository
            && let Some(own_trim) = &repository.trim
        {
            own_trim.tune(&mut Arc::make_mut(&mut policy).trim);
        }
        if let Some(checkout) = &self.identity.checkout
            && transcript.newest().iter().any(Item::is_recall)
        {
            Arc::make_mut(&mut policy).secrets.known = project_secrets(checkout);
        }
        policy
    }

    fn inputs<'a>(&'a self, policy: &'a Policy) -> PlanInputs<'a> {
        PlanInputs { rules: &self.rules, policy, record: &self.record, now: time::now() }
    }

    fn plan(&self, conversation: &Conversation, policy: &Policy) -> Plan {
        let Readable { received, transcript, .. } = self.request;
        let Conversation { edits, state, .. } = conversation;
        let mut retrieved = Retrieved::default();
        let may_attach = policy.mode == Mode::Full
            && self.inputs(policy).allows(Lever::Retrieval, &state.memory);
        if may_attach && !received.only_counts_tokens() {
            let found =
                self.known.code_index.ask(&received.config, self.identity, transcript, edits);
            retrieved = found.unwrap_or_default();
        }
        planner::plan(transcript, edits, &state.memory, self.inputs(policy), &retrieved)
    }

    fn rewriter<'a>(&'a self, view: &'a View) -> Rewriter<'a> {
        let Readable { dialect, root, transcript, .. } = self.request;
        Rewriter::new(dialect, root, transcript, view)
    }

    /// Puts a rewrite into the call, unless a signature covers the body.
    fn send_as(
        &self,
        mut rewritten: Rewritten,
        call: &mut PreparedCall,
        policy: &Policy,
        memory: &Memory,
    ) {
        let Readable { received, dialect, root, .. } = self.request;
        if received.is_signed() {
            return;
        }
        let reports_usage_anyway = received.address.host() == "openrouter.ai";
        if !reports_usage_anyway && self.inputs(policy).allows(Lever::UsageRequests, memory) {
            call.hide_usage = dialect.ask_for_usage(root, &mut rewritten.splices);
        }
        call.may_add_output_limit = self.inputs(policy).allows(Lever::OutputLimits, memory);
        if self.rules.tier == Tier::Flex {
            dialect.ask_for_flex(root, &mut rewritten.splices);
            call.asks_for_flex = true;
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

    fn pending_summary(&self, planning: &Arc<Planning>) -> Option<PendingSummary> {
        let Planning { plan, policy, .. } = &**planning;
        let job = plan.summary_job.clone()?;
        let Readable { received, transcript, .. } = self.request;
        let model = policy.compaction.summary_model.as_ref().unwrap_or(&transcript.model);
        let path = received.outgoing.uri.path_and_query().map_or("", |path| path.as_str());
        let by_openai = received.config.prices.is_by_openai(model);
        let rewriter = self.rewriter(&plan.view);
        let cache = CacheChoice { key: plan.cache_key.as_deref(), tier: self.rules.tier };
        let request = rewriter.summary_request(&job, cache, &received.body, path, model, by_openai);
        Some(PendingSummary { request, job, planning: planning.clone() })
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
    let only_looks = received.only_counts_tokens();
    let found = known.conversations.find(identity, fingerprint, only_looks, may_have_edits);
    let found = found.map_err(|error| {
        let message = format!(
            "Without its edits this conversation would lose its cache, and may lose its thinking, so Bursar stopped the call: {error:#}. `bursar purge --all` gives up all edits. New conversations still work."
        );
        tracing::warn!("{message}");
        Problem::new(Fault::Unavailable, message)
    })?;
    if let Some(left) = found.left {
        known.pauses.end(left);
    }
    Ok(found.conversation)
}

/// Returns whether the history may hold bound thinking, which it does for good once a model that
/// binds has had a turn. Of a history that began without us, we cannot tell who wrote its thinking.
fn note_binding(
    fingerprint: &mut Fingerprint,
    rules: &ModelRules,
    transcript: &Transcript,
) -> bool {
    let may_have_been_bound = || rules.has_binding_siblings() && transcript.has_thinking();
    let is_bound =
        rules.binds_thinking() || fingerprint.is_bound.unwrap_or_else(may_have_been_bound);
    fingerprint.is_bound = Some(is_bound);
    is_bound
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

/// Whether the user has just written something.
fn starts_prompt(transcript: &Transcript) -> bool {
    let has_prompt = transcript.newest().iter().any(|item| item.kind == Kind::Prompt);
    let is_from_user = has_prompt && !transcript.is_mid_task();
    is_from_user && transcript.is_conversation()
}
