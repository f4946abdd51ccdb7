//! How well a known conversation fits a request.

use crate::ledger::ConversationHead;
use crate::planner::{Fingerprint, Tie, TieKind};
use crate::proxy::request::Identity;
use crate::time::Millis;

/// So many of the same turns are no coincidence, even in another project.
const TELLING_TURNS: usize = 3;

/// The fields are compared in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fit {
    /// Both have tools, or neither. A side request may quote a conversation, but has none.
    pub is_alike: bool,
    /// The conversation that has come furthest with this history has the most of its edits.
    reach: usize,
    pub in_session: bool,
    pub kind: TieKind,
    has_end: bool,
    in_scope: bool,
    used: Millis,
}

impl Fit {
    /// `None` if the request must take nothing from that conversation.
    pub fn of(
        head: &ConversationHead,
        identity: &Identity,
        fingerprint: &Fingerprint,
    ) -> Option<Self> {
        let Tie { kind, mut reach, has_end, shares_own_turn } =
            fingerprint.tie(&head.fingerprint)?;
        let is_callers = belongs_to(head, identity);
        let in_session = is_callers && identity.agent_session.is_some();
        let has_same_name = !head.project.is_empty() && head.project == identity.caller.project;
        let in_scope = in_session || has_same_name || head.scope == identity.scope;
        let is_tied = if in_scope {
            // Another session's conversation counts only by turns that the two share.
            is_callers || (kind != TieKind::SameStart && reach > 0)
        } else {
            // The project has been renamed, unless two have merely begun alike.
            let has_same_session = identity.agent_session.as_ref() == Some(&head.session);
            let has_same_history = shares_own_turn && (has_end || reach >= TELLING_TURNS);
            has_same_history || (has_same_session && (has_end || shares_own_turn))
        };
        // Only the caller's own conversation can have had the newest turn before.
        if !is_callers {
            reach = reach.min(fingerprint.turn_count().saturating_sub(1));
        }
        let is_alike = head.fingerprint.has_tools == fingerprint.has_tools;
        let used = head.used;
        is_tied.then_some(Self { is_alike, reach, in_session, kind, has_end, in_scope, used })
    }
}

pub fn belongs_to(head: &ConversationHead, identity: &Identity) -> bool {
    let session_agrees = identity.agent_session.as_ref().is_none_or(|own| head.session == *own);
    let is_same_agent = session_agrees && head.subagent == identity.caller.subagent;
    is_same_agent && !names_other_project(head, identity)
}

/// A session may be resumed with another base URL, but two named projects never share a conversation.
fn names_other_project(head: &ConversationHead, identity: &Identity) -> bool {
    let both_are_named = !head.project.is_empty() && !identity.caller.project.is_empty();
    // A scope starts with "p:" if the base URL names it, and with "d:" if a folder does.
    let are_named_alike = head.scope.get(..2) == identity.scope.get(..2);
    both_are_named && are_named_alike && head.scope != identity.scope
}
