//! The edit store: each conversation, its edits, and what the planner remembers of it.

use std::sync::Arc;

use anyhow::Result;
use rusqlite::{Connection, params};

use crate::digest::Digest;
use crate::ledger::Ledger;
use crate::ledger::LockWait;
use crate::ledger::sql::all;
use crate::ledger::sql::first;
use crate::ledger::sql::run;
use crate::planner::{Edit, Edits, Fingerprint};
use crate::time::Millis;

/// A stored conversation that a request might continue.
#[derive(Clone, Debug, Default)]
pub struct ConversationHead {
    pub id: i64,
    /// The project or folder that it is confined to.
    pub scope: String,
    pub project: String,
    pub session: String,
    pub subagent: String,
    pub used: Millis,
    pub revision: i64,
    pub fingerprint: Fingerprint,
}

/// A conversation as it now stands, with the edits that are new to it.
#[derive(Clone, Copy)]
pub struct Update<'a> {
    pub head: &'a ConversationHead,
    pub edits: &'a [Arc<Edit>],
}

pub struct Search<'a> {
    pub scope: &'a str,
    pub session: Option<&'a str>,
    pub opening: Digest,
}

impl Ledger {
    /// The latest conversations of the same session, and those that open with the same words.
    pub fn candidates(&self, search: &Search) -> Result<Vec<ConversationHead>> {
        let sql = "SELECT id, scope, project, session, subagent, used, revision, outline FROM conversations WHERE id IN (
            SELECT * FROM (SELECT id FROM conversations WHERE opening = ?1 AND scope = ?2 ORDER BY used DESC LIMIT 64) UNION
            SELECT * FROM (SELECT id FROM conversations WHERE session = ?3 AND opening = ?1 ORDER BY used DESC LIMIT 16) UNION
            SELECT * FROM (SELECT id FROM conversations WHERE session = ?3 ORDER BY used DESC LIMIT 16))";
        self.read(|db| {
            all(db, sql, params![search.opening.0 as i64, search.scope, search.session], |row| {
                Ok(ConversationHead {
                    id: row.get(0)?,
                    scope: row.get(1)?,
                    project: row.get(2)?,
                    session: row.get(3)?,
                    subagent: row.get(4)?,
                    used: row.get(5)?,
                    revision: row.get(6)?,
                    fingerprint: serde_json::from_str(row.get_ref(7)?.as_str()?)
                        .unwrap_or_default(),
                })
            })
        })
    }

    /// The project that a session's latest conversation had, if any had one.
    pub fn project_of(&self, session: &str) -> Result<Option<String>> {
        let sql = "SELECT project FROM conversations WHERE session = ? AND project <> '' ORDER BY used DESC LIMIT 1";
        self.quick_read(|db| first(db, sql, [session], |row| row.get(0)))
    }

    /// A conversation's edits, and its memory as JSON.
    pub fn load_conversation(&self, id: i64) -> Result<(Edits, Option<String>)> {
        self.read(|db| {
            let stored = all(db, "SELECT edit FROM edits WHERE conversation = ?", [id], |row| {
                row.get::<_, String>(0)
            })?;
            let edits: Vec<Edit> =
                stored.iter().map(|edit| serde_json::from_str(edit)).collect::<Result<_, _>>()?;
            Ok((
                edits.into(),
                first(db, "SELECT memory FROM memories WHERE conversation = ?", [id], |row| {
                    row.get(0)
                })?,
            ))
        })
    }

    pub fn revision_of(&self, conversation: i64) -> Result<Option<i64>> {
        let sql = "SELECT revision FROM conversations WHERE id = ?";
        self.quick_read(|db| first(db, sql, [conversation], |row| row.get(0)))
    }

    /// Takes back edits that the provider refused.
    pub fn forget_edits(&self, conversation: i64, edits: &[Arc<Edit>]) -> Result<()> {
        let sql = "DELETE FROM edits WHERE (conversation, place, slot) = (?, ?, ?)";
        self.write(LockWait::Long, |db| {
            edits.iter().try_for_each(|edit| {
                run(db, sql, params![conversation, edit.place.0 as i64, edit.slot() as u8])
                    .map(drop)
            })
        })
    }

    pub fn store_memory(&self, conversation: i64, memory: &str, now: Millis) -> Result<()> {
        self.write(LockWait::Brief, |db| {
            run(db, "REPLACE INTO memories VALUES (?, ?, ?)", params![conversation, now, memory])
                .map(drop)
        })
    }
}

pub(in crate::ledger) fn store(db: &Connection, Update { head, edits }: Update) -> Result<()> {
    let (opening, fingerprint) =
        (head.fingerprint.opening.0 as i64, serde_json::to_string(&head.fingerprint)?);
    let ConversationHead { id, scope, project, session, subagent, used, revision, .. } = head;
    let values =
        params![id, scope, project, session, subagent, opening, used, revision, fingerprint];
    run(db, "REPLACE INTO conversations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
    for edit in edits {
        let values = params![
            id,
            edit.place.0 as i64,
            edit.slot() as u8,
            serde_json::to_string(edit.as_ref())?
        ];
        run(db, "REPLACE INTO edits VALUES (?, ?, ?, ?)", values)?;
    }
    Ok(())
}
