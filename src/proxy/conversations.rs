//! Finds the conversation that a request belongs to, and keeps recent ones in memory.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::identity::{Identity, Peer};
use crate::digest::Digest;
use crate::ledger::{ConversationHead, Ledger, Search, Update};
use crate::planner::{Edit, Edits, Fingerprint, Memory, Simulation, Tie};
use crate::time::Millis;

const MAX_IN_MEMORY: usize = 128;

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
    /// Edits in use that the ledger does not have yet.
    unsaved: Vec<Arc<Edit>>,
    /// The opening of the ledger that has all the others.
    stored_in: Digest,
}

pub type Shared = Arc<Mutex<Conversation>>;

impl Conversation {
    /// Has `write` store the new edits, and only then puts them to use.
    pub fn store<T>(
        &mut self,
        ledger: &Ledger,
        edits: &[Arc<Edit>],
        write: impl FnOnce(Update) -> Result<T>,
    ) -> Result<T> {
        let opening = ledger.opening()?;
        if std::mem::replace(&mut self.stored_in, opening) != opening {
            self.unsaved = self.edits.iter().cloned().collect();
        }
        let all = [&self.unsaved, edits].concat();
        let revision = if all.is_empty() { self.head.revision } else { Digest::random().0 as i64 };
        let head = ConversationHead { revision, ..self.head.clone() };
        let written = write(Update { head: &head, edits: &all })?;
        (self.head, self.unsaved) = (head, Vec::new());
        edits.iter().for_each(|edit| self.edits.insert(edit.clone()));
        Ok(written)
    }

    /// Puts edits to use that cannot be stored now.
    pub fn keep_unsaved(&mut self, edits: &[Arc<Edit>]) {
        edits.iter().for_each(|edit| self.edits.insert(edit.clone()));
        self.unsaved.extend_from_slice(edits);
    }

    fn load(&mut self, ledger: &Ledger, head: &ConversationHead) -> Result<()> {
        let (edits, state) = ledger.load_conversation(head.id)?;
        let state: State =
            state.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        if state.memory.calls > self.state.memory.calls {
            self.state = state;
        }
        (self.edits, self.head, self.stored_in) = (edits, head.clone(), ledger.opening()?);
        self.unsaved.iter().for_each(|edit| self.edits.insert(edit.clone()));
        Ok(())
    }
}

/// Each with a copy of its head, which can be read while the conversation is locked.
#[derive(Default)]
pub struct Conversations(Mutex<HashMap<i64, (ConversationHead, Shared)>>);

impl Conversations {
    /// The request's conversation. A new one is not remembered until [`Self::remember`].
    /// If the store cannot be read, this fails for a request that `may_have_edits` in it.
    pub fn find(
        &self,
        ledger: &Ledger,
        identity: &Identity,
        fingerprint: Fingerprint,
        now: Millis,
        may_have_edits: impl Fn() -> bool,
    ) -> Result<Shared> {
        let caller = &identity.caller;
        let session = identity.thread.as_deref();
        let (candidates, mut fault) = match self.next_in_session(ledger, identity, &fingerprint) {
            Some(head) => (vec![head], None),
            None => self.candidates(ledger, identity, &fingerprint),
        };
        let is_own = |head: &ConversationHead| is_own(head, identity);
        let tie = |head: &ConversationHead| {
            let in_session = session.is_some() && is_own(head);
            let tie = fingerprint
                .tie(&head.fingerprint)
                .filter(|_| head.scope == identity.scope || in_session)?;
            // Another session's conversation counts only by turns that the two share.
            (is_own(head)
                || !matches!(tie, Tie::SameStart | Tie::Continues { shared_turns: 0, .. }))
            .then_some((
                head.fingerprint.has_tools == fingerprint.has_tools,
                in_session,
                tie,
                head.used,
            ))
        };
        let best = candidates
            .iter()
            .filter_map(|head| Some((tie(head)?, head)))
            .max_by_key(|(rank, _)| *rank);

        let best = best.and_then(|(rank, head)| {
            let shared = self.loaded(ledger, head).map_err(|error| fault = Some(error)).ok()?;
            Some((rank, head, shared))
        });
        if let Some(fault) = fault.filter(|_| best.is_none() && may_have_edits()) {
            return Err(fault);
        }

        let mut fresh = Conversation::default();
        let mut name = session.map(str::to_owned);
        if let Some(((is_alike, in_session, tie, _), head, shared)) = best {
            let mut known = shared.lock();
            let is_same = match tie {
                Tie::Continues { .. } => is_own(head),
                Tie::Branches { .. } => in_session,
                Tie::SameStart => in_session || known.state.memory.calls == 0,
            };
            if is_same && is_alike {
                known.head.fingerprint = fingerprint.stored(Some(&known.head.fingerprint));
                // A clock that is set back must not make a conversation look old enough to expire.
                known.head.used = now.max(known.head.used);
                drop(known);
                return Ok(shared);
            }
            if tie != Tie::SameStart {
                // A fork starts with all that was sent before it.
                name = name.or(Some(head.session.clone()));
                fresh.state = if is_alike { known.state.clone() } else { State::default() };
                fresh.state.memory.summary_under_way = false;
                fresh.keep_unsaved(&known.edits.iter().cloned().collect::<Vec<_>>());
                fresh.head.fingerprint = head.fingerprint.clone();
            }
        }
        let earlier = (!fresh.edits.is_empty()).then_some(&fresh.head.fingerprint);
        fresh.head = ConversationHead {
            id: (Digest::random().0 >> 1) as i64,
            scope: identity.scope.clone(),
            project: caller.project.clone(),
            session: name.unwrap_or_else(|| Digest::random().short()),
            subagent: caller.subagent.clone(),
            used: now,
            revision: 0,
            fingerprint: fingerprint.stored(earlier),
        };
        Ok(Arc::new(Mutex::new(fresh)))
    }

    /// The usual case: the request carries on from a conversation in memory that is up to date.
    fn next_in_session(
        &self,
        ledger: &Ledger,
        identity: &Identity,
        fingerprint: &Fingerprint,
    ) -> Option<ConversationHead> {
        let all = identity.thread.as_ref().map(|_| self.0.lock())?;
        let mut heads = all.values().map(|(head, _)| head).filter(|head| {
            is_own(head, identity)
                && head.fingerprint.has_tools == fingerprint.has_tools
                && matches!(
                    fingerprint.tie(&head.fingerprint),
                    Some(Tie::Continues { has_end: true, .. })
                )
        });
        let only = heads.next().filter(|_| heads.next().is_none())?.clone();
        drop(all);
        (ledger.revision_of(only.id).ok()? == Some(only.revision)).then_some(only)
    }

    /// Those in the store and in memory, and why the store's are missing if they are.
    fn candidates(
        &self,
        ledger: &Ledger,
        identity: &Identity,
        fingerprint: &Fingerprint,
    ) -> (Vec<ConversationHead>, Option<anyhow::Error>) {
        let session = identity.thread.as_deref();
        let search = Search { scope: &identity.scope, session, opening: fingerprint.opening };
        let (mut candidates, fault) = match ledger.candidates(&search) {
            Ok(candidates) => (candidates, None),
            Err(error) => (Vec::new(), Some(error)),
        };
        let unstored = |head: &&ConversationHead| {
            (head.fingerprint.opening == search.opening || session == Some(&head.session))
                && !candidates.iter().any(|stored| stored.id == head.id && stored.used >= head.used)
        };
        let unstored: Vec<ConversationHead> =
            self.0.lock().values().map(|(head, _)| head).filter(unstored).cloned().collect();
        candidates.extend(unstored);
        (candidates, fault)
    }

    fn loaded(&self, ledger: &Ledger, head: &ConversationHead) -> Result<Shared> {
        let shared = self
            .0
            .lock()
            .entry(head.id)
            .or_insert_with(|| (head.clone(), Shared::default()))
            .1
            .clone();
        let mut conversation = shared.lock();
        // Another proxy on the same ledger may have added edits.
        if conversation.head.id != head.id || conversation.head.revision != head.revision {
            conversation.load(ledger, head)?;
        }
        drop(conversation);
        Ok(shared)
    }

    pub fn remember(&self, head: &ConversationHead, shared: &Shared) {
        let mut all = self.0.lock();
        all.insert(head.id, (head.clone(), shared.clone()));
        while all.len() > MAX_IN_MEMORY {
            let idle = all.values().filter(|(_, shared)| Arc::strong_count(shared) == 1);
            let Some(oldest) = idle.min_by_key(|(head, _)| head.used).map(|(head, _)| head.id)
            else {
                break;
            };
            all.remove(&oldest);
        }
    }

    /// The session's latest conversation before `head`, if that one is in memory.
    pub fn predecessor(&self, head: &ConversationHead) -> Option<Shared> {
        let all = self.0.lock();
        let same = all.values().filter(|(other, _)| {
            other.id != head.id
                && (&other.scope, &other.session, &other.subagent)
                    == (&head.scope, &head.session, &head.subagent)
        });
        same.max_by_key(|(other, _)| (other.fingerprint.has_turns(), other.used))
            .map(|(_, shared)| shared.clone())
    }
}

fn is_own(head: &ConversationHead, identity: &Identity) -> bool {
    identity.thread.as_ref().is_none_or(|session| head.session == *session)
        && head.subagent == identity.caller.subagent
        && !names_other_project(head, identity)
}

/// A session may be resumed with another base URL, but two named projects never share one.
fn names_other_project(head: &ConversationHead, identity: &Identity) -> bool {
    head.scope != identity.scope
        && !head.project.is_empty()
        && !identity.caller.project.is_empty()
        && head.scope.get(..2) == identity.scope.get(..2)
}
