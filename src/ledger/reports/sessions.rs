//! Finds sessions.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{Connection, Row, named_params};
use serde::Serialize;

use super::filter::Filter;
use crate::attribution::Harness;
use crate::digest::Digest;
use crate::ledger::database::Ledger;
use crate::ledger::runs;
use crate::ledger::sql::{column_indexes, query_all, query_all_indexed, query_first};
use crate::time::Millis;

const MAX_FOUND: usize = 10;
const SESSION_COLUMNS: &str =
    "id, project, name, agent, title, branch, started, ended, held_out, model, tools, instructions";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Session {
    #[serde(skip)]
    pub id: i64,
    pub project: String,
    #[serde(skip)]
    pub name: String,
    pub agent: String,
    pub title: Option<String>,
    /// Of its latest call on a branch, or empty.
    pub branch: String,
    pub tags: Vec<String>,
    #[serde(rename = "started_ms")]
    pub started: Millis,
    #[serde(rename = "ended_ms")]
    pub ended: Millis,
    pub held_out: Option<bool>,
    pub model: Option<String>,
    #[serde(skip)]
    pub harness: Option<Harness>,
}

impl Ledger {
    /// The sessions whose name starts with that text, newest first. An exact name hides the others.
    pub fn find_sessions(&self, start: &str, project: Option<&str>) -> Result<Vec<Session>> {
        let last_character = u32::from(char::MAX);
        let sql = format!(
            "SELECT {SESSION_COLUMNS} FROM sessions
            WHERE name >= :start AND name < :start || char({last_character})
                AND project = coalesce(:project, project)
                AND (EXISTS (SELECT 1 FROM totals WHERE session = id AND requests > 0)
                    OR EXISTS (SELECT 1 FROM refusals WHERE session = sessions.id))
            ORDER BY name = :start DESC, ended DESC LIMIT {MAX_FOUND}"
        );
        let values = named_params! { ":start": start, ":project": project };
        let mut found = self.read(|db| query_all_indexed(db, &sql, values, read_session))?;
        let is_exact = |session: &Session| session.name == start;
        if !start.is_empty() && found.first().is_some_and(is_exact) {
            found.retain(is_exact);
        }
        for session in &mut found {
            let tags = self.read(|db| runs::tags_by_session(db, Some(session.id)))?;
            session.tags = tags.into_values().flatten().collect();
        }
        Ok(found)
    }

    /// When the first call began, if there is one.
    pub fn first_activity(&self) -> Result<Option<Millis>> {
        let sql = "SELECT at FROM calls ORDER BY id LIMIT 1";
        self.read(|db| query_first(db, sql, [], |row| row.get("at")))
    }

    /// When the last of the filter's sessions was last active, within the filter's span.
    pub fn last_activity(&self, filter: &Filter) -> Result<Option<Millis>> {
        let sql = format!(
            "SELECT max(min(ended, :until - 1)) AS last FROM sessions
            WHERE ended >= :since AND started < :until AND {}",
            filter.condition_on("id")
        );
        let values = named_params! {
            ":since": filter.since,
            ":until": filter.until,
            ":project": filter.project,
            ":session": filter.session,
        };
        Ok(self.read(|db| query_first(db, &sql, values, |row| row.get("last")))?.flatten())
    }

    /// The name of a session with a sub-agent whose name starts with that text.
    pub fn session_with_subagent(&self, start: &str) -> Result<Option<String>> {
        let sql = "SELECT name FROM totals JOIN sessions ON id = session
            WHERE subagent <> '' AND instr(subagent, ?) = 1 LIMIT 1";
        self.read(|db| query_first(db, sql, [start], |row| row.get("name")))
    }

    /// Each project that was active since then, with its latest session that is not only imported.
    pub fn latest_sessions(&self, since: Millis) -> Result<Vec<(String, String)>> {
        // `max` makes SQLite take the name from the latest row.
        let sql = "SELECT project, name, max(ended) AS latest FROM sessions
            WHERE ended >= ? AND (EXISTS (SELECT 1 FROM totals WHERE session = id AND (imported = 0 OR requests > imported))
                OR EXISTS (SELECT 1 FROM refusals WHERE session = sessions.id))
            GROUP BY project";
        let read_names = |row: &Row| Ok((row.get("project")?, row.get("name")?));
        self.read(|db| query_all(db, sql, [since], read_names))
    }
}

pub fn by_id(db: &Connection, id: i64) -> Result<Option<Session>> {
    let sql = format!("SELECT {SESSION_COLUMNS} FROM sessions WHERE id = ?");
    Ok(query_all_indexed(db, &sql, [id], read_session)?.pop())
}

/// The sessions that the filter lets through, by id.
pub fn matching(db: &Connection, filter: &Filter) -> Result<HashMap<i64, Session>> {
    let condition = filter.condition_on("id");
    let sql = format!(
        "SELECT {SESSION_COLUMNS} FROM sessions WHERE +ended >= :since AND started < :until AND {condition}"
    );
    let values = named_params! {
        ":since": filter.since,
        ":until": filter.until,
        ":project": filter.project,
        ":session": filter.session,
    };
    let sessions = query_all_indexed(db, &sql, values, read_session)?;
    let mut tags = runs::tags_by_session(db, None)?;
    let tagged = |session: Session| Session {
        tags: tags.remove(&session.id).unwrap_or_default(),
        ..session
    };
    Ok(sessions.into_iter().map(tagged).map(|session| (session.id, session)).collect())
}

column_indexes!(SessionColumns {
    id,
    project,
    name,
    agent,
    title,
    branch,
    started,
    ended,
    held_out,
    model,
    tools,
    instructions
});

fn read_session(row: &Row, columns: &SessionColumns) -> rusqlite::Result<Session> {
    let tools: Option<Digest> = row.get(columns.tools)?;
    let instructions: Option<Digest> = row.get(columns.instructions)?;
    Ok(Session {
        id: row.get(columns.id)?,
        project: row.get(columns.project)?,
        name: row.get(columns.name)?,
        agent: row.get(columns.agent)?,
        title: row.get(columns.title)?,
        branch: row.get(columns.branch)?,
        tags: Vec::new(),
        started: row.get(columns.started)?,
        ended: row.get(columns.ended)?,
        held_out: row.get(columns.held_out)?,
        model: row.get(columns.model)?,
        harness: tools
            .zip(instructions)
            .map(|(tools, instructions)| Harness { tools, instructions }),
    })
}
