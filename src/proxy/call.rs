//! One upstream call, before it is admitted and after it has ended.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, header};
use parking_lot::MutexGuard;

use super::net::client::Outgoing;
use super::net::headers::AWS_EVENT_STREAM;
use super::request::{Identity, Parsed, Received};
use super::state::conversations::{Conversation, SharedConversation};
use super::state::records::CallerKind;
use crate::budget::{Budget, WorstCase};
use crate::dialect::{Dialect, Endpoint, Reply, SummaryRequest};
use crate::ledger::{Call, Caller, Purpose};
use crate::planner::{Decision, Lever, ModelRules, Plan, Policy, SummaryJob};
use crate::pricing::Tokens;
use crate::settings::ModeScope;
use crate::transcript::Transcript;

/// A call that is ready to be admitted and sent.
#[derive(Clone)]
pub struct PreparedCall {
    /// The agent's request that it stems from.
    pub received: Arc<Received>,
    pub outgoing: Outgoing,
    /// The outgoing body, decompressed.
    pub body: Bytes,
    /// Its row in the ledger, so far.
    pub row: Call,
    pub worst_case: WorstCase,
    /// Its prompt as it should be billed.
    pub expected_prompt: Tokens,
    /// The size of that prompt with our margin.
    pub prompt_with_margin: u64,
    /// Its prompt holds no attachment, and the provider adds no history to it.
    pub is_all_text: bool,
    /// It is a sub-agent's, or of an agent that has started some.
    pub expects_parallel_calls: bool,
    /// What it is taken to have written, if its client gives up and none of the answer was streamed.
    pub unseen_output: u64,
    /// The budgets from the settings, the repository and the run. The ledger has the others.
    pub file_budgets: Vec<Budget>,
    /// The roots of the checkouts that some of those come from.
    pub budgeted_checkouts: Vec<PathBuf>,
    /// The id of its first try for a hold, which is its place in the waiting line.
    pub first_id: Option<i64>,
    /// Its server has not refused an output limit of ours.
    pub may_add_output_limit: bool,
    /// Its output limit, if it has its hold already.
    pub granted_output_limit: Option<u64>,
    /// It leaves before the ledger knows of it.
    pub is_stored_late: bool,
    /// We asked for a usage chunk that the agent did not.
    pub hide_usage: bool,
    /// We asked for the flex tier, and the agent did not.
    pub asks_for_flex: bool,
    /// Flex was too slow, so all that this call costs is lost.
    pub was_given_up: bool,
    /// It waited for a sibling's answer, in order to read so many tokens from the cache.
    pub waited_to_read: Option<u64>,
    pub planning: Option<Arc<Planning>>,
}

/// The planner's part in a call.
pub struct Planning {
    pub conversation: SharedConversation,
    pub plan: Plan,
    pub rules: ModelRules,
    pub caller: CallerKind,
    pub policy: Arc<Policy>,
    pub mode_scope: ModeScope,
    pub is_first_call: bool,
    /// It tells something of the user's pauses and session lengths.
    pub counts_toward_habits: bool,
}

/// The lever that a retry goes without.
#[derive(Clone, Copy)]
pub struct Refused {
    pub lever: Lever,
    /// The provider's error was about it. Otherwise that is only a guess.
    pub is_named: bool,
}

/// What a request's earlier calls have met with.
#[derive(Clone, Copy, Default)]
pub struct Setbacks {
    pub refused: Option<Refused>,
    pub flex_was_busy: bool,
}

/// Which new edits a plan may make.
#[derive(Clone, Copy, PartialEq)]
pub enum NewEdits {
    All,
    /// None to the content, so that nothing needs storing.
    Lossless,
}

/// A call whose new edits are yet to be stored. It keeps its conversation locked until then.
pub struct Planned<'a> {
    pub call: PreparedCall,
    pub conversation: MutexGuard<'a, Conversation>,
    pub new_edits: NewEdits,
    pub summary: Option<PendingSummary>,
}

impl Planned<'_> {
    /// Whether a lever has chosen to pay now for a cache that is still there, in order to save later.
    pub fn rewrites_warm_cache(&self) -> bool {
        let Some(planning) = &self.call.planning else { return false };
        let changes_lifetime =
            self.call.row.decisions.iter().any(|decision| decision.lever == Lever::Lifetimes);
        let rewrites = planning.plan.forecast.compacts || changes_lifetime;
        rewrites && self.conversation.state.memory.cache.is_warm(crate::time::now())
    }
}

/// A summary to have written beside a call.
pub struct PendingSummary {
    pub request: SummaryRequest,
    pub job: SummaryJob,
    pub planning: Arc<Planning>,
}

/// A call whose row has its ending, with what could be read of its answer.
pub struct FinishedCall {
    pub call: PreparedCall,
    pub reply: Reply,
}

impl PreparedCall {
    fn new(received: Arc<Received>, caller: Caller, model: &str, purpose: Purpose) -> Self {
        let upstream = received.route.upstream.clone();
        let model = crate::agents::clipped_name(model);
        Self {
            outgoing: received.outgoing.clone(),
            body: received.body.clone(),
            received,
            row: Call { caller, upstream, model, purpose, ..Call::default() },
            worst_case: WorstCase::default(),
            expected_prompt: Tokens::default(),
            prompt_with_margin: 0,
            is_all_text: false,
            expects_parallel_calls: false,
            unseen_output: 0,
            file_budgets: Vec::new(),
            budgeted_checkouts: Vec::new(),
            first_id: None,
            may_add_output_limit: false,
            granted_output_limit: None,
            is_stored_late: false,
            hide_usage: false,
            asks_for_flex: false,
            was_given_up: false,
            waited_to_read: None,
            planning: None,
        }
    }

    /// The call just as the agent asked for it.
    pub fn unedited(parsed: &Parsed, identity: &Identity) -> Self {
        let received = parsed.received;
        let may_cost = match received.endpoint {
            Endpoint::Generate(_) => true,
            Endpoint::Count(_) => false,
            Endpoint::Other => parsed.model.is_some() && received.outgoing.method == Method::POST,
        };
        let paid = if received.is_probe { Purpose::Verify } else { Purpose::Agent };
        let purpose = if may_cost { paid } else { Purpose::Free };
        let model = parsed.model.as_deref().unwrap_or_default();
        let mut call = Self::new(received.clone(), identity.caller.clone(), model, purpose);
        let transcript = parsed.transcript.as_ref();
        call.is_all_text = transcript.is_some_and(Transcript::is_all_text);
        call.expects_parallel_calls = !identity.caller.subagent.is_empty()
            || transcript.is_some_and(Transcript::has_started_subagents);
        call.file_budgets = received.config.budgets();
        call.file_budgets.extend(identity.cap.clone());
        for (root, repository) in &identity.limiting_repositories {
            call.file_budgets.extend(repository.budgets(&identity.caller.project));
            call.budgeted_checkouts.push(root.clone());
        }
        call
    }

    /// A call of Bursar's own to the same upstream, for the same session and with the same credentials.
    pub fn side_call(&self, purpose: Purpose, model: &str, body: Bytes) -> Self {
        let mut outgoing = self.outgoing.clone();
        outgoing.set_body(body.clone());
        outgoing.headers.remove(header::ACCEPT_ENCODING);
        outgoing.headers.remove("idempotency-key");
        if outgoing.headers.get(header::ACCEPT).is_some_and(|kind| kind == AWS_EVENT_STREAM) {
            outgoing.headers.remove(header::ACCEPT);
        }
        let received =
            Received { outgoing, body, _claim: Arc::default(), ..Received::clone(&self.received) };
        let mut call = Self::new(Arc::new(received), self.row.caller.clone(), model, purpose);
        call.row.conversation = self.row.conversation;
        call.is_all_text = self.is_all_text;
        call.file_budgets.clone_from(&self.file_budgets);
        call
    }

    pub fn with_decisions(mut self, decisions: Vec<Decision>) -> Self {
        self.row.decisions.extend(decisions);
        self
    }

    pub fn set_body(&mut self, body: Bytes) {
        self.outgoing.set_body(body.clone());
        self.body = body;
    }

    pub fn dialect(&self) -> Option<Dialect> {
        self.received.endpoint.dialect()
    }

    /// How long the upstream may stay silent.
    pub fn idle_limit(&self) -> Duration {
        self.received.config.settings.network.idle_timeout()
    }
}
