//! Finds the logs and the logged calls that the ledger has already.

use anyhow::Result;
use rusqlite::{Connection, Row, named_params, params};

use crate::digest::{Digest, DigestMap};
use crate::ledger::calls::ids::time_of;
use crate::ledger::database::Ledger;
use crate::ledger::sql::{execute, exists, query_all, query_first};
use crate::logs::{Keys, LoggedCall};
use crate::time::{Millis, SECOND};

/// An agent writes its log a moment before or after the proxy sees the same thing.
const LOGGING_DELAY: Millis = 2 * SECOND;

/// What the ledger knows of a logged call.
pub enum Known {
    No,
    /// From this log or another, as the call with that id.
    Logged(i64),
    /// It repeats a call of another session's.
    Copy,
    /// It went through the proxy, and is in a log for the first time.
    Proxied {
        session: i64,
    },
    /// The proxy has yet to book a call that may be this one.
    Undecided,
}

/// Lasts for one transaction.
pub struct Matcher<'a> {
    db: &'a Connection,
    has_unlogged_calls: bool,
    /// When each call that is under way began.
    under_way: Vec<Millis>,
}

impl Ledger {
    /// The stamp of each log as it was last imported, by its key.
    pub fn log_stamps(&self) -> Result<DigestMap<Digest>> {
        let read = |row: &Row| Ok((row.get("log")?, row.get("stamp")?));
        let stamps = self.read(|db| query_all(db, "SELECT log, stamp FROM logs", [], read))?;
        Ok(stamps.into_iter().collect())
    }
}

impl<'a> Matcher<'a> {
    pub fn new(db: &'a Connection) -> Result<Self> {
        let unlogged = "SELECT 1 FROM calls INDEXED BY unlogged_calls WHERE NOT logged";
        let began = |row: &Row| row.get("id").map(time_of);
        Ok(Self {
            db,
            has_unlogged_calls: exists(db, unlogged, [])?,
            under_way: query_all(db, "SELECT id FROM flights", [], began)?,
        })
    }

    /// A call of the proxy's is matched with one logged call only, and is known by its keys from then on.
    pub fn find(&self, call: &LoggedCall) -> Result<Known> {
        if let Some(id) = self.call_with_key(call.keys.own)? {
            return Ok(Known::Logged(id));
        }
        for &key in &call.keys.originals {
            if let Some(id) = self.call_with_key(key)?
                && time_of(id) <= call.keys.copied_at
            {
                // A fork of this fork will look for it here.
                if call.keys.copied_at < Millis::MAX {
                    self.remember(&call.keys, id)?;
                }
                return Ok(Known::Copy);
            }
        }
        let window = call.asked_at - LOGGING_DELAY..=call.answered_at.max(call.at) + LOGGING_DELAY;
        if self.has_unlogged_calls
            && let Some((id, session)) = self.proxied(call, *window.start(), *window.end())?
        {
            execute(self.db, "UPDATE calls SET logged = 1 WHERE id = ?", [id])?;
            self.remember(&call.keys, id)?;
            return Ok(Known::Proxied { session });
        }
        let may_be_under_way = self.under_way.iter().any(|began| window.contains(began));
        Ok(if may_be_under_way { Known::Undecided } else { Known::No })
    }

    pub fn remember(&self, keys: &Keys, call: i64) -> Result<()> {
        for key in keys.stored() {
            execute(
                self.db,
                "INSERT OR IGNORE INTO call_keys (key, call) VALUES (?, ?)",
                params![key, call],
            )?;
        }
        Ok(())
    }

    fn call_with_key(&self, key: Digest) -> Result<Option<i64>> {
        query_first(self.db, "SELECT call FROM call_keys WHERE key = ?", [key], |row| {
            row.get("call")
        })
    }

    /// The proxy's call with a prompt of the same size, and the same id of its answer. Where either
    /// side has no id, it must have been under way at the same time. Returns its id and its session.
    fn proxied(&self, call: &LoggedCall, from: Millis, to: Millis) -> Result<Option<(i64, i64)>> {
        let sql = "SELECT id, session FROM calls INDEXED BY unlogged_calls
            WHERE input + cache_read + cache_write + cache_write_long = :prompt
                AND NOT logged AND purpose = 'agent'
                AND coalesce(answer = :answer, at <= :to AND at + duration_ms >= :from)
            ORDER BY model = :model DESC, abs(at - :from) LIMIT 1";
        let values = named_params! {
            ":prompt": call.usage.tokens.prompt(),
            ":answer": call.answer,
            ":from": from,
            ":to": to,
            ":model": call.model,
        };
        query_first(self.db, sql, values, |row| Ok((row.get("id")?, row.get("session")?)))
    }
}
