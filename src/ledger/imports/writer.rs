//! Writes imported calls, many to a transaction. They count against no budget.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{Connection, Row, named_params, params};

use super::known::Matcher;
use super::rows::{self, ImportedSlice};
use crate::agents::Title;
use crate::attribution::{Label, NEW_OUTPUT, Share, Source, SummedShare};
use crate::digest::Digest;
use crate::ledger::calls::book::{upsert_session, usage_json};
use crate::ledger::calls::call::Call;
use crate::ledger::calls::ids::{first_id, imported_id};
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::reports::shares::{self, LabelIds, SessionDay};
use crate::ledger::reports::{sessions, totals};
use crate::ledger::sql::{execute, query_first};
use crate::ledger::{state, titles};
use crate::logs::{Keys, Log};
use crate::money::Money;
use crate::pricing::{Costs, Usage};
use crate::time::Millis;

/// Room for all the pages that one transaction changes. SQLite takes a negative size for kilobytes.
const CACHE_SIZE: i32 = -64_000;

/// A session that a transaction adds to.
struct OpenSession {
    project: String,
    started: Millis,
    ended: Millis,
    branch: String,
}

pub struct ImportWriter<'a> {
    db: &'a Connection,
    pub matcher: Matcher<'a>,
    session_ids: HashMap<String, i64>,
    sessions: HashMap<i64, OpenSession>,
    /// What the last calls come to, which is not yet in the totals.
    slice: Option<ImportedSlice>,
    labels: LabelIds,
    /// It keeps calls of the same millisecond apart, and in their order.
    counter: u32,
}

impl Ledger {
    /// Runs `work` in one transaction.
    pub fn import<T>(&self, work: impl FnOnce(&mut ImportWriter) -> Result<T>) -> Result<T> {
        self.write(LockWait::Long, |db| {
            db.pragma_update(None, "cache_size", CACHE_SIZE)?;
            let stored = state::get(db, state::IMPORT_COUNTER)?;
            let mut writer = ImportWriter {
                db,
                matcher: Matcher::new(db)?,
                session_ids: HashMap::new(),
                sessions: HashMap::new(),
                slice: None,
                labels: LabelIds::default(),
                counter: stored.and_then(|counter| counter.parse().ok()).unwrap_or(0),
            };
            let outcome = work(&mut writer)?;
            writer.finish()?;
            Ok(outcome)
        })
    }
}

impl ImportWriter<'_> {
    /// The latest session of that name, in whatever project.
    pub fn session_named(&self, name: &str) -> Result<Option<(i64, String)>> {
        let sql = "SELECT id, project FROM sessions WHERE name = ? ORDER BY ended DESC LIMIT 1";
        query_first(self.db, sql, [name], |row| Ok((row.get("id")?, row.get("project")?)))
    }

    /// Gives the call its id, and returns its session's. Its shares are added apart.
    pub fn add(&mut self, call: &mut Call, at: Millis, keys: &Keys) -> Result<i64> {
        call.id = first_id(at);
        let session = self.open_session(call)?;
        loop {
            self.counter = self.counter.wrapping_add(1);
            call.id = imported_id(at, self.counter);
            if rows::insert(self.db, call, session)? {
                break;
            }
        }
        self.matcher.remember(keys, call.id)?;
        if !self.slice.as_ref().is_some_and(|slice| slice.holds(call, session)) {
            self.add_to_totals()?;
        }
        self.slice.get_or_insert_with(|| ImportedSlice::for_call(call, session)).add(call);
        Ok(session)
    }

    /// A session that the ledger has stays in its project.
    fn open_session(&mut self, call: &mut Call) -> Result<i64> {
        let at = call.at();
        let id = match self.session_ids.get(&call.caller.session) {
            Some(&id) => id,
            None => {
                if let Some((_, project)) = self.session_named(&call.caller.session)? {
                    call.caller.project = project;
                }
                let id = upsert_session(self.db, call)?;
                self.session_ids.insert(call.caller.session.clone(), id);
                id
            }
        };
        let session = self.sessions.entry(id).or_insert_with(|| OpenSession {
            project: call.caller.project.clone(),
            started: at,
            ended: at,
            branch: String::new(),
        });
        if at >= session.ended && !call.caller.branch.is_empty() {
            session.branch.clone_from(&call.caller.branch);
        }
        session.started = session.started.min(at);
        session.ended = session.ended.max(at);
        Ok(id)
    }

    /// `session` has had a call added in this transaction.
    pub fn add_shares(&mut self, session: i64, day: Millis, shares: &[SummedShare]) -> Result<()> {
        let project = &self.sessions[&session].project;
        shares::add_summed(self.db, &mut self.labels, SessionDay { session, project, day }, shares)
    }

    /// The prompt and the output that an imported call has. `None` for a call that the proxy saw.
    pub fn imported_tokens(&self, call: i64) -> Result<Option<u64>> {
        let sql = "SELECT input + cache_read + cache_write + cache_write_long + output AS tokens
            FROM calls WHERE id = ? AND imported";
        query_first(self.db, sql, [call], |row| row.get("tokens"))
    }

    /// Gives an imported call the usage that its log has come to, and returns what that adds to its cost.
    pub fn revise(
        &mut self,
        call: i64,
        day: Millis,
        usage: &Usage,
        costs: Option<Costs>,
    ) -> Result<Money> {
        self.add_to_totals()?;
        let before = self.measured(call)?;
        totals::remove_call(self.db, call)?;
        let sql =
            "UPDATE calls SET input = :input, cache_read = :cache_read, cache_write = :cache_write,
                cache_write_long = :cache_write_long, output = :output, reasoning = :reasoning,
                usage = :usage, cost = :cost, fees = :fees
            WHERE id = :id";
        let values = named_params! {
            ":id": call,
            ":input": usage.tokens.input,
            ":cache_read": usage.tokens.cache_read,
            ":cache_write": usage.tokens.cache_write,
            ":cache_write_long": usage.tokens.cache_write_long,
            ":output": usage.tokens.output,
            ":reasoning": usage.reasoning,
            ":usage": usage_json(usage)?,
            ":cost": costs.map(|costs| costs.total()),
            ":fees": costs.unwrap_or_default().fees,
        };
        execute(self.db, sql, values)?;
        totals::add_call(self.db, call)?;

        let after = self.measured(call)?;
        let share = Share {
            cost: after.share.cost - before.share.cost,
            input: after.share.input.saturating_sub(before.share.input),
            cache_read: after.share.cache_read.saturating_sub(before.share.cache_read),
            cache_write: after.share.cache_write.saturating_sub(before.share.cache_write),
            output: after.share.output.saturating_sub(before.share.output),
            ..Share::default()
        };
        let project = &sessions::by_id(self.db, after.session)?.unwrap_or_default().project;
        let added =
            SummedShare { label: Label::new(Source::Answers, NEW_OUTPUT, ""), requests: 0, share };
        shares::add_summed(
            self.db,
            &mut self.labels,
            SessionDay { session: after.session, project, day },
            &[added],
        )?;
        Ok(share.cost)
    }

    fn measured(&self, call: i64) -> Result<Measured> {
        let sql = "SELECT session, cost, input, cache_read, cache_write, output FROM measures WHERE id = ?";
        Ok(query_first(self.db, sql, [call], read_measured)?.unwrap_or_default())
    }

    pub fn offer_title(&self, session: i64, title: &Title) -> Result<()> {
        titles::offer(self.db, session, title)
    }

    /// The log need not be read again until its stamp changes.
    pub fn mark_as_read(&self, log: &Log) -> Result<()> {
        let values: [Digest; 2] = [log.key(), log.stamp];
        execute(self.db, "REPLACE INTO logs (log, stamp) VALUES (?, ?)", values)?;
        Ok(())
    }

    fn add_to_totals(&mut self) -> Result<()> {
        self.slice.take().map_or(Ok(()), |slice| slice.store(self.db))
    }

    fn finish(mut self) -> Result<()> {
        self.add_to_totals()?;
        let sql = "UPDATE sessions SET started = min(started, ?2), ended = max(ended, ?3),
                branch = iif(?4 <> '' AND (?3 >= ended OR branch = ''), ?4, branch)
            WHERE id = ?1";
        for (id, OpenSession { started, ended, branch, .. }) in &self.sessions {
            execute(self.db, sql, params![id, started, ended, branch])?;
        }
        state::set(self.db, state::IMPORT_COUNTER, &self.counter.wrapping_add(1).to_string())
    }
}

#[derive(Default)]
struct Measured {
    session: i64,
    share: Share,
}

fn read_measured(row: &Row) -> rusqlite::Result<Measured> {
    let share = Share {
        cost: row.get("cost")?,
        input: row.get("input")?,
        cache_read: row.get("cache_read")?,
        cache_write: row.get("cache_write")?,
        output: row.get("output")?,
        ..Share::default()
    };
    Ok(Measured { session: row.get("session")?, share })
}
