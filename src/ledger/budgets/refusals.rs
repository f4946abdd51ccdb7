//! The requests that Bursar did not let go. They are no calls, and count as none.

use anyhow::Result;
use rusqlite::{Row, named_params, params};
use serde::Serialize;

use super::accounts::budget_key;
use crate::budget::{Refusal, Standing};
use crate::ledger::calls::book::upsert_session;
use crate::ledger::calls::call::Call;
use crate::ledger::calls::ids::first_id;
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::reports::filter::Filter;
use crate::ledger::sql::{execute, query_all, query_first};
use crate::time::Millis;

/// A project's refusals of one cause.
#[derive(Debug, Serialize)]
pub struct RefusalTotal {
    pub project: String,
    pub cause: String,
    pub refusals: u64,
    pub last_ms: Millis,
    /// Of the last one.
    pub message: String,
}

/// What a budget has refused in its window.
#[derive(Clone, Copy, Default)]
pub struct RefusedBy {
    pub refusals: u64,
    /// What the last of them would have had to hold, unless only other holds were in its way.
    pub needed: Option<i64>,
}

impl Ledger {
    /// `row` is the one that the call would have had.
    pub fn note_refusal(
        &self,
        row: &Call,
        refusal: &Refusal,
        message: &str,
        at: Millis,
    ) -> Result<()> {
        let sql = "INSERT INTO refusals
                (at, session, subagent, model, cause, budget, account, needed, message)
            VALUES (:at, :session, :subagent, :model, :cause, :budget, :account, :needed, :message)";
        let standing = refusal.standing();
        let needed = if let Refusal::Spent { needed, .. } = refusal { Some(needed) } else { None };
        self.write(LockWait::Brief, |db| {
            let session = upsert_session(db, &Call { id: first_id(at), ..row.clone() })?;
            let values = named_params! {
                ":at": at,
                ":session": session,
                ":subagent": row.caller.subagent,
                ":model": row.model,
                ":cause": refusal.cause(),
                ":budget": standing.map(|standing| budget_key(&standing.budget)),
                ":account": standing.map(|standing| &standing.account),
                ":needed": needed,
                ":message": message,
            };
            execute(db, sql, values).map(drop)
        })
    }

    /// The latest first.
    pub fn refusals(&self, filter: &Filter) -> Result<Vec<RefusalTotal>> {
        // `max` makes SQLite take the other columns from the latest row.
        let sql = format!(
            "SELECT project, cause, count(*) AS refusals, max(r.id) AS latest, at, message
            FROM refusals r JOIN sessions s ON s.id = r.session
            WHERE at >= :since AND at < :until AND {} GROUP BY project, cause ORDER BY latest DESC",
            filter.condition_on("session")
        );
        let values = named_params! {
            ":since": filter.since,
            ":until": filter.until,
            ":project": filter.project,
            ":session": filter.session,
        };
        self.read(|db| query_all(db, &sql, values, read_total))
    }

    pub fn refused_by(&self, standing: &Standing) -> Result<RefusedBy> {
        let sql = "SELECT count(*) AS refusals, max(id) AS latest, needed FROM refusals
            WHERE budget = ? AND account = ? AND at >= ?";
        let key = params![budget_key(&standing.budget), standing.account, standing.window.start];
        let read = |row: &Row| {
            Ok(RefusedBy { refusals: row.get("refusals")?, needed: row.get("needed")? })
        };
        Ok(self.read(|db| query_first(db, sql, key, read))?.unwrap_or_default())
    }
}

fn read_total(row: &Row) -> rusqlite::Result<RefusalTotal> {
    Ok(RefusalTotal {
        project: row.get("project")?,
        cause: row.get("cause")?,
        refusals: row.get("refusals")?,
        last_ms: row.get("at")?,
        message: row.get("message")?,
    })
}
