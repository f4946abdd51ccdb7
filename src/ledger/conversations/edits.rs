//! The edit store: each conversation, its edits, and what the planner remembers of it.

use std::sync::Arc;

use anyhow::Result;
use rusqlite::{Connection, Row, named_params, params};

use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::sql::{column_indexes, execute, query_all, query_all_indexed, query_first};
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
    pub fingerprint: &'a Fingerprint,
}

impl Ledger {
    /// The latest conversations of the same session, and those that open with the same words: the
    /// ones that end or begin with a turn of the request, and the latest that have no turn yet.
    pub fn candidates(&self, search: &Search) -> Result<Vec<ConversationHead>> {
        let sql = "SELECT id, scope, project, session, subagent, used, revision, outline
            FROM conversations WHERE id IN (
                SELECT id FROM (SELECT id FROM conversations INDEXED BY conversations_by_last_turn
                    WHERE opening = :opening AND last_turn IN (SELECT value FROM json_each(:turns))
                    ORDER BY used DESC LIMIT 256)
                UNION SELECT id FROM (SELECT id FROM conversations INDEXED BY conversations_by_first_turn
                    WHERE opening = :opening AND first_turn IN (SELECT value FROM json_each(:turns))
                    ORDER BY used DESC LIMIT 256)
                UNION SELECT id FROM (SELECT id FROM conversations INDEXED BY conversations_by_last_turn
                    WHERE opening = :opening AND last_turn IS NULL AND scope = :scope
                    ORDER BY used DESC LIMIT 64)
                UNION SELECT id FROM (SELECT id FROM conversations
                    WHERE session = :session AND opening = :opening ORDER BY used DESC LIMIT 16)
                UNION SELECT id FROM (SELECT id FROM conversations
                    WHERE session = :session ORDER BY used DESC LIMIT 16))";
        let values = named_params! {
            ":opening": search.fingerprint.opening,
            ":turns": serde_json::to_string(search.fingerprint.turns())?,
            ":scope": search.scope,
            ":session": search.session,
        };
        self.read(|db| query_all_indexed(db, sql, values, read_head))
    }

    /// The project that a session's latest conversation had, if any had one.
    pub fn project_of(&self, session: &str) -> Result<Option<String>> {
        let sql = "SELECT project FROM conversations
            WHERE session = ? AND project <> '' ORDER BY used DESC LIMIT 1";
        self.quick_read(|db| query_first(db, sql, [session], |row| row.get("project")))
    }

    /// A conversation's edits, and its memory as JSON.
    pub fn load_conversation(&self, id: i64) -> Result<(Edits, Option<String>)> {
        self.read(|db| {
            let edits = load_edits(db, id)?;
            let sql = "SELECT memory FROM memories WHERE conversation = ?";
            let memory = query_first(db, sql, [id], |row| row.get("memory"))?;
            Ok((edits, memory))
        })
    }

    /// Each has its origin, if that was stored.
    pub fn edits_with_origins(&self, conversation: i64) -> Result<Vec<Edit>> {
        let sql = "SELECT edit, origin FROM edits WHERE conversation = ?";
        let read = |row: &Row| Ok((row.get("edit")?, row.get("origin")?));
        let stored: Vec<(String, Option<String>)> =
            self.read(|db| query_all(db, sql, [conversation], read))?;
        let parse = |(edit, origin): (String, Option<String>)| {
            let origin = origin.and_then(|json| serde_json::from_str(&json).ok());
            Ok(Edit { origin, ..serde_json::from_str(&edit)? })
        };
        stored.into_iter().map(parse).collect()
    }

    pub fn revision_of(&self, conversation: i64) -> Result<Option<i64>> {
        let sql = "SELECT revision FROM conversations WHERE id = ?";
        self.quick_read(|db| query_first(db, sql, [conversation], |row| row.get("revision")))
    }

    /// Takes back edits that the provider refused.
    pub fn forget_edits(&self, conversation: i64, edits: &[Arc<Edit>]) -> Result<()> {
        let sql = "DELETE FROM edits WHERE (conversation, place, slot) = (?, ?, ?)";
        self.write(LockWait::Long, |db| {
            for edit in edits {
                execute(db, sql, params![conversation, edit.place, edit.slot() as u8])?;
            }
            Ok(())
        })
    }

    pub fn store_memory(&self, conversation: i64, memory: &str, now: Millis) -> Result<()> {
        let sql = "REPLACE INTO memories (conversation, saved, memory) VALUES (?, ?, ?)";
        self.write(LockWait::Brief, |db| execute(db, sql, params![conversation, now, memory]))?;
        Ok(())
    }
}

column_indexes!(HeadColumns { id, scope, project, session, subagent, used, revision, outline });

fn read_head(row: &Row, columns: &HeadColumns) -> rusqlite::Result<ConversationHead> {
    let fingerprint_json = row.get_ref(columns.outline)?.as_str()?;
    Ok(ConversationHead {
        id: row.get(columns.id)?,
        scope: row.get(columns.scope)?,
        project: row.get(columns.project)?,
        session: row.get(columns.session)?,
        subagent: row.get(columns.subagent)?,
        used: row.get(columns.used)?,
        revision: row.get(columns.revision)?,
        fingerprint: serde_json::from_str(fingerprint_json).unwrap_or_default(),
    })
}

fn load_edits(db: &Connection, conversation: i64) -> Result<Edits> {
    let sql = "SELECT edit FROM edits WHERE conversation = ?";
    let stored: Vec<String> = query_all(db, sql, [conversation], |row| row.get("edit"))?;
    let edits: Vec<Edit> =
        stored.iter().map(|json| serde_json::from_str(json)).collect::<Result<_, _>>()?;
    Ok(edits.into())
}

pub fn store(db: &Connection, update: Update) -> Result<()> {
    store_head(db, update.head)?;
    for edit in update.edits {
        store_edit(db, update.head.id, edit)?;
    }
    Ok(())
}

fn store_head(db: &Connection, head: &ConversationHead) -> Result<()> {
    let sql = "REPLACE INTO conversations (id, scope, project, session, subagent,
            opening, first_turn, last_turn, used, revision, outline)
        VALUES (:id, :scope, :project, :session, :subagent,
            :opening, :first_turn, :last_turn, :used, :revision, :outline)";
    let own_turns = head.fingerprint.own_turns();
    let values = named_params! {
        ":id": head.id,
        ":scope": head.scope,
        ":project": head.project,
        ":session": head.session,
        ":subagent": head.subagent,
        ":opening": head.fingerprint.opening,
        ":first_turn": own_turns.first(),
        ":last_turn": own_turns.last(),
        ":used": head.used,
        ":revision": head.revision,
        ":outline": serde_json::to_string(&head.fingerprint)?,
    };
    execute(db, sql, values)?;
    Ok(())
}

fn store_edit(db: &Connection, conversation: i64, edit: &Edit) -> Result<()> {
    let sql = "REPLACE INTO edits (conversation, place, slot, edit, origin)
        VALUES (:conversation, :place, :slot, :edit, :origin)";
    let values = named_params! {
        ":conversation": conversation,
        ":place": edit.place,
        ":slot": edit.slot() as u8,
        ":edit": serde_json::to_string(edit)?,
        ":origin": edit.origin.as_ref().map(serde_json::to_string).transpose()?,
    };
    execute(db, sql, values)?;
    Ok(())
}
