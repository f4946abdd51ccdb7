//! Each `bursar run`: its sessions and its tags. A run's name will do wherever a session's does.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{Connection, Row, params};

use super::calls::call::Call;
use super::database::{Ledger, LockWait};
use super::reports::filter::Filter;
use super::sql::{execute, exists, query_all, query_first};
use crate::time::Millis;

pub fn note_call(db: &Connection, call: &Call, session: i64) -> Result<()> {
    if call.caller.run.is_empty() {
        return Ok(());
    }
    let sql = "INSERT INTO runs (run, session, started, ended) VALUES (?1, ?2, ?3, ?3)
        ON CONFLICT DO UPDATE SET started = min(started, ?3), ended = max(ended, ?3)";
    execute(db, sql, params![call.caller.run, session, call.at()])?;
    Ok(())
}

/// The tags of each session that has any, in the order of the alphabet.
pub fn tags_by_session(db: &Connection, only: Option<i64>) -> Result<HashMap<i64, Vec<String>>> {
    let sql = "SELECT DISTINCT session, tag FROM tags JOIN runs USING (run)
        WHERE session = coalesce(?, session) ORDER BY tag";
    let pairs = query_all(db, sql, [only], |row| Ok((row.get("session")?, row.get("tag")?)))?;
    Ok(grouped(pairs))
}

fn grouped<K: Eq + std::hash::Hash>(pairs: Vec<(K, String)>) -> HashMap<K, Vec<String>> {
    let mut groups: HashMap<K, Vec<String>> = HashMap::new();
    for (key, tag) in pairs {
        groups.entry(key).or_default().push(tag);
    }
    groups
}

impl Ledger {
    pub fn tag_run(&self, run: &str, tags: &[String]) -> Result<()> {
        self.write(LockWait::Long, |db| {
            for tag in tags {
                execute(db, "INSERT OR IGNORE INTO tags (run, tag) VALUES (?, ?)", [run, tag])?;
            }
            Ok(())
        })
    }

    pub fn tags_by_run(&self) -> Result<HashMap<String, Vec<String>>> {
        let read = |row: &Row| Ok((row.get("run")?, row.get("tag")?));
        Ok(grouped(self.read(|db| query_all(db, "SELECT run, tag FROM tags", [], read))?))
    }

    /// If the filter names a run, narrows it to that run's time, since a session may outlast its run.
    pub fn within_run(&self, filter: Filter) -> Result<Filter> {
        let sql =
            "SELECT min(started) AS first, max(ended) AS last FROM runs WHERE run = ? GROUP BY run";
        let read = |row: &Row| Ok((row.get::<_, Millis>("first")?, row.get::<_, Millis>("last")?));
        let span = self.read(|db| query_first(db, sql, [&filter.session], read))?;
        Ok(match span {
            Some((first, last)) => filter.between(first, last + 1),
            None => filter,
        })
    }

    /// The name of the session in which the run made its last call.
    pub fn session_of_run(&self, run: &str) -> Result<Option<String>> {
        let sql = "SELECT name FROM runs JOIN sessions ON id = session
            WHERE run = ? ORDER BY runs.ended DESC LIMIT 1";
        self.read(|db| query_first(db, sql, [run], |row| row.get("name")))
    }

    /// Whether the run has calls that are not yet booked.
    pub fn has_unbooked_calls(&self, run: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM flights WHERE estimate ->> '$.call.caller.run' = ?";
        self.read(|db| exists(db, sql, [run]))
    }
}
