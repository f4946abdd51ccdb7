//! Finds the conversation that a request belongs to, and keeps recent ones in memory.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::fit::{Fit, belongs_to};
use crate::digest::Digest;
use crate::ledger::{ConversationHead, Ledger, Search, Update};
use crate::planner::{Change, Decision, Edit, Edits, Fingerprint, Memory, Simulation, TieKind};
use crate::proxy::net::peer::Peer;
use crate::proxy::request::Identity;
use crate::time::{self, Millis};

const MAX_IN_MEMORY: usize = 128;

/// Stored as JSON after each call.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub memory: Memory,
    /// What Bursar would have done, in `observe` mode.
    pub simulation: Option<Simulation>,
}

#[derive(Default)]
pub struct Conversation {
    pub head: ConversationHead,
    pub edits: Edits,
    pub state: State,
    /// The connection by which we know the agent's process.
    pub peer: Option<Arc<Peer>>,
    /// The reasons for edits that are stored, while no call with them has left.
    pub untold: Vec<Decision>,
    /// What came of a side call, for the next request's row to tell.
    pub news: Option<Decision>,
    /// Edits in use that the ledger does not have yet.
    unsaved: Vec<Arc<Edit>>,
    /// The identity of the ledger file that has all the others.
    stored_in: Digest,
}

pub type SharedConversation = Arc<Mutex<Conversation>>;

impl Conversation {
    /// Puts edits to use that cannot be stored now.
    pub fn keep_unsaved(&mut self, edits: &[Arc<Edit>]) {
        self.edits.insert_all(edits);
        self.unsaved.extend_from_slice(edits);
    }

    /// Whether all that it would store says only what has gone up unchanged.
    pub fn has_only_wholes_with(&self, new_edits: &[Arc<Edit>]) -> bool {
        self.unsaved.iter().chain(new_edits).all(|edit| edit.change == Change::Whole)
    }

    fn all_edits(&self) -> Vec<Arc<Edit>> {
        self.edits.iter().cloned().collect()
    }

    fn load(&mut self, ledger: &Ledger, head: &ConversationHead) -> Result<()> {
        let (edits, state) = ledger.load_conversation(head.id)?;
        let state: State =
            state.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        if state.memory.calls > self.state.memory.calls {
            self.state = state;
        }
        self.stored_in = ledger.file_identity()?;
        self.head = head.clone();
        self.edits = edits;
        self.edits.insert_all(&self.unsaved);
        Ok(())
    }
}

struct InMemory {
    /// A copy, which can be read while the conversation is locked.
    head: ConversationHead,
    conversation: SharedConversation,
    /// The ledger's outside changes when it last had this revision.
    current_at: Option<Digest>,
}

/// Its methods block.
pub struct Conversations {
    ledger: Arc<Ledger>,
    by_id: Mutex<HashMap<i64, InMemory>>,
}

pub struct Found {
    pub conversation: SharedConversation,
    /// The conversation that the agent has left for it, by a rewind.
    pub left: Option<i64>,
}

/// The known conversation that fits a request best.
struct Closest {
    fit: Fit,
    head: ConversationHead,
    conversation: SharedConversation,
}

impl Conversations {
    pub fn new(ledger: Arc<Ledger>) -> Self {
        Self { ledger, by_id: Mutex::default() }
    }

    /// The request's conversation. A new one is not remembered until [`Self::remember`], and a
    /// request that `only_looks` always gets a new one, so that it changes nothing.
    /// If the store cannot be read, this fails for a request that `may_have_edits` in it.
    pub fn find(
        &self,
        identity: &Identity,
        fingerprint: Fingerprint,
        only_looks: bool,
        may_have_edits: impl Fn() -> bool,
    ) -> Result<Found> {
        let now = time::now();
        let found = |conversation| Ok(Found { conversation, left: None });
        let Closest { fit, head, conversation } = match self.closest(identity, &fingerprint) {
            Ok(Some(closest)) => closest,
            Err(error) if may_have_edits() => return Err(error),
            Ok(None) | Err(_) => return found(start(identity, fingerprint, now, None)),
        };
        let mut known = conversation.lock();
        let is_callers = match fit.kind {
            TieKind::Continues => belongs_to(&head, identity),
            TieKind::Branches => fit.in_session,
            TieKind::SameStart => fit.in_session || known.state.memory.calls == 0,
        };
        let is_same = is_callers && fit.is_alike;
        // A rewind is a fork, so that the branch that it leaves can be taken up again as it was.
        let is_rewind = fit.kind == TieKind::Branches
            && fingerprint.turn_count() < head.fingerprint.turn_count();
        let changes_it = is_same && !only_looks;
        if changes_it && !is_rewind {
            known.head.fingerprint = fingerprint.stored(Some(&known.head.fingerprint));
            // A clock that is set back must not make a conversation look old enough to expire.
            known.head.used = now.max(known.head.used);
            return found(conversation.clone());
        }
        if fit.kind == TieKind::SameStart && !is_same {
            return found(start(identity, fingerprint, now, None));
        }
        let left = changes_it.then_some(head.id);
        let state = if fit.is_alike { known.state.clone() } else { State::default() };
        let parent = Parent { head, edits: known.all_edits(), state };
        Ok(Found { conversation: start(identity, fingerprint, now, Some(parent)), left })
    }

    /// Of these places, the ones whose items have gone up in the request's conversation.
    pub fn sent_among(
        &self,
        identity: &Identity,
        fingerprint: &Fingerprint,
        mut places: Vec<Digest>,
    ) -> Vec<Digest> {
        let Ok(Some(closest)) = self.closest(identity, fingerprint) else { return Vec::new() };
        let edits = &closest.conversation.lock().edits;
        places.retain(|place| edits.has_gone_up(*place));
        places
    }

    /// Fails if none is found and the ledger could not be read.
    fn closest(&self, identity: &Identity, fingerprint: &Fingerprint) -> Result<Option<Closest>> {
        let mut unreadable = None;
        let candidates = match self.next_in_session(identity, fingerprint) {
            Some(head) => vec![head],
            None => {
                let session = identity.agent_session.as_deref();
                let search = Search { scope: &identity.scope, session, fingerprint };
                let mut candidates = Vec::new();
                match self.ledger.candidates(&search) {
                    Ok(stored) => candidates = stored,
                    Err(error) => unreadable = Some(error),
                }
                self.add_unstored(&search, &mut candidates);
                candidates
            }
        };
        let fitting = candidates
            .into_iter()
            .filter_map(|head| Some((Fit::of(&head, identity, fingerprint)?, head)));
        match fitting.max_by_key(|(fit, _)| *fit) {
            Some((fit, head)) => Ok(Some(Closest { conversation: self.loaded(&head)?, fit, head })),
            None => unreadable.map_or(Ok(None), Err),
        }
    }

    /// The usual case: the request carries on from a conversation in memory that is up to date.
    fn next_in_session(
        &self,
        identity: &Identity,
        fingerprint: &Fingerprint,
    ) -> Option<ConversationHead> {
        identity.agent_session.as_ref()?;
        let carries_on = |head: &ConversationHead| {
            let is_alike = head.fingerprint.has_tools == fingerprint.has_tools;
            // A longer history may have come by way of a fork.
            let adds_one_turn = fingerprint.turn_count() == head.fingerprint.turn_count() + 1;
            let tie = (is_alike && adds_one_turn).then(|| fingerprint.tie(&head.fingerprint));
            tie.flatten().is_some_and(|tie| tie.kind == TieKind::Continues && tie.has_end)
        };
        let by_id = self.by_id.lock();
        let own = by_id.values().filter(|known| belongs_to(&known.head, identity));
        let mut fitting = own.filter(|known| carries_on(&known.head));
        let known = fitting.next()?;
        if fitting.next().is_some() {
            return None;
        }
        let head = known.head.clone();
        let current_at = known.current_at;
        drop(by_id);
        self.is_current(&head, current_at)?.then_some(head)
    }

    fn is_current(&self, head: &ConversationHead, current_at: Option<Digest>) -> Option<bool> {
        let changes = self.ledger.outside_changes();
        if changes.is_some() && changes == current_at {
            return Some(true);
        }
        let is_current = self.ledger.revision_of(head.id).ok()? == Some(head.revision);
        if is_current && let Some(known) = self.by_id.lock().get_mut(&head.id) {
            known.current_at = changes;
        }
        Some(is_current)
    }

    /// Adds the conversations in memory that the search would find if the ledger were up to date.
    fn add_unstored(&self, search: &Search, stored: &mut Vec<ConversationHead>) {
        for InMemory { head, .. } in self.by_id.lock().values() {
            let matches_search = head.fingerprint.opening == search.fingerprint.opening
                || search.session == Some(&head.session);
            let is_as_new =
                |other: &ConversationHead| other.id == head.id && other.used >= head.used;
            if matches_search && !stored.iter().any(is_as_new) {
                stored.push(head.clone());
            }
        }
    }

    fn loaded(&self, head: &ConversationHead) -> Result<SharedConversation> {
        let unloaded =
            || InMemory { head: head.clone(), conversation: Arc::default(), current_at: None };
        let shared = self.by_id.lock().entry(head.id).or_insert_with(unloaded).conversation.clone();
        let mut conversation = shared.lock();
        // Another proxy on the same ledger may have added edits.
        if conversation.head.id != head.id || conversation.head.revision != head.revision {
            conversation.load(&self.ledger, head)?;
        }
        drop(conversation);
        Ok(shared)
    }

    /// Makes room by forgetting the oldest conversations that no call is using.
    pub fn remember(&self, head: &ConversationHead, conversation: &SharedConversation) {
        let mut by_id = self.by_id.lock();
        let current_at = by_id.get(&head.id).and_then(|known| known.current_at);
        by_id.insert(
            head.id,
            InMemory { head: head.clone(), conversation: conversation.clone(), current_at },
        );
        while by_id.len() > MAX_IN_MEMORY {
            let idle = by_id.values().filter(|known| Arc::strong_count(&known.conversation) == 1);
            let Some(oldest) = idle.min_by_key(|known| known.head.used) else { break };
            let id = oldest.head.id;
            by_id.remove(&id);
        }
    }

    /// The project of the session's latest conversation that had one.
    pub fn project_of(&self, session: &str) -> Option<String> {
        let by_id = self.by_id.lock();
        let heads = by_id.values().map(|known| &known.head).filter(|head| head.session == session);
        // One in memory has taken over any project that the ledger had.
        let Some(latest) = heads.max_by_key(|head| (!head.project.is_empty(), head.used)) else {
            drop(by_id);
            return self.ledger.project_of(session).ok()?;
        };
        Some(latest.project.clone()).filter(|project| !project.is_empty())
    }

    /// The session's latest conversation before `head`, if that one is in memory.
    pub fn predecessor(&self, head: &ConversationHead) -> Option<SharedConversation> {
        let by_id = self.by_id.lock();
        let others = by_id.values().filter(|other| other.head.id != head.id);
        let of_session = others.filter(|other| is_same_session(&other.head, head));
        let latest =
            of_session.max_by_key(|other| (other.head.fingerprint.has_turns(), other.head.used))?;
        Some(latest.conversation.clone())
    }

    /// Has `write` store the new edits, and only then puts them to use.
    pub fn store<T>(
        &self,
        conversation: &mut Conversation,
        new_edits: &[Arc<Edit>],
        write: impl FnOnce(Update) -> Result<T>,
    ) -> Result<T> {
        let ledger_file = self.ledger.file_identity()?;
        let ledger_was_replaced = conversation.stored_in != ledger_file;
        if ledger_was_replaced {
            conversation.unsaved = conversation.all_edits();
            conversation.stored_in = ledger_file;
        }
        let edits = [&conversation.unsaved, new_edits].concat();
        let mut head = conversation.head.clone();
        if !edits.is_empty() {
            head.revision = Digest::random().0 as i64;
        }
        let written = write(Update { head: &head, edits: &edits })?;
        conversation.head = head;
        conversation.unsaved = Vec::new();
        conversation.edits.insert_all(new_edits);
        Ok(written)
    }

    /// Forgets edits that the provider refused.
    pub fn take_back(&self, conversation: &SharedConversation, edits: &[Arc<Edit>]) {
        let mut conversation = conversation.lock();
        for edit in edits {
            conversation.edits.remove(edit);
        }
        if let Err(error) = self.ledger.forget_edits(conversation.head.id, edits) {
            tracing::warn!("cannot take back refused edits: {error:#}");
        }
    }
}

/// What a fork inherits: it starts with all that was sent before it.
struct Parent {
    head: ConversationHead,
    edits: Vec<Arc<Edit>>,
    state: State,
}

fn start(
    identity: &Identity,
    fingerprint: Fingerprint,
    now: Millis,
    parent: Option<Parent>,
) -> SharedConversation {
    let mut conversation = Conversation::default();
    let mut session = identity.agent_session.clone();
    let mut earlier = None;
    if let Some(Parent { head, edits, state }) = parent {
        session.get_or_insert(head.session);
        conversation.state = state;
        conversation.state.memory.summary_under_way = false;
        conversation.keep_unsaved(&edits);
        if !edits.is_empty() {
            earlier = Some(head.fingerprint);
        }
    }
    conversation.head = ConversationHead {
        id: (Digest::random().0 >> 1) as i64,
        scope: identity.scope.clone(),
        project: identity.caller.project.clone(),
        session: session.unwrap_or_else(|| Digest::random().short()),
        subagent: identity.caller.subagent.clone(),
        used: now,
        revision: 0,
        fingerprint: fingerprint.stored(earlier.as_ref()),
    };
    Arc::new(Mutex::new(conversation))
}

fn is_same_session(one: &ConversationHead, other: &ConversationHead) -> bool {
    one.scope == other.scope && one.session == other.session && one.subagent == other.subagent
}
