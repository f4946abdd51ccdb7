//! Stores what has been learned of callers and models, and reads the verdicts on the providers' rules.

use anyhow::Result;
use rusqlite::{Connection, Row, params};

use super::levers_off::{self, LeverOff};
use super::records::{self, RecordKey};
use crate::ledger::database::{Ledger, LockWait};
use crate::ledger::sql::{execute, query_all, query_first};
use crate::planner::{Lever, Record, Verdict};
use crate::time::Millis;

#[derive(Clone, Debug, PartialEq)]
pub struct ModelVerdict {
    pub upstream: String,
    pub model: String,
    pub verdict: Verdict,
}

/// What is yet to be stored.
#[derive(Default)]
pub struct Lessons {
    pub records: Vec<(RecordKey, Record)>,
    pub levers_off: Vec<LeverOff>,
    pub verdicts: Vec<ModelVerdict>,
}

impl Lessons {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.levers_off.is_empty() && self.verdicts.is_empty()
    }
}

impl Ledger {
    pub fn store_lessons(&self, lessons: &Lessons, now: Millis) -> Result<()> {
        self.write(LockWait::Brief, |db| store(db, lessons, now))
    }

    /// As [`Self::store_lessons`], after turning on again for all callers the levers that were `probed`.
    pub fn store_probed(
        &self,
        key: &RecordKey,
        probed: &[Lever],
        lessons: &Lessons,
        now: Millis,
    ) -> Result<()> {
        let sql = "DELETE FROM levers_off WHERE (upstream, model, caller, lever) = (?, ?, '', ?)";
        self.write(LockWait::Long, |db| {
            for lever in probed {
                execute(db, sql, [&key.upstream, &key.model, lever.name()])?;
            }
            store(db, lessons, now)
        })
    }

    /// Leaves out any rule that this version does not know.
    pub fn verdicts(&self) -> Result<Vec<ModelVerdict>> {
        let sql = "SELECT upstream, model, rule, holds FROM verdicts";
        let verdicts = self.read(|db| query_all(db, sql, [], read_verdict))?;
        Ok(verdicts.into_iter().flatten().collect())
    }

    /// The model that agents have spent the most on at an upstream, among the latest calls.
    pub fn usual_model(&self, upstream: &str) -> Result<Option<String>> {
        let sql = "SELECT model FROM (SELECT * FROM calls ORDER BY id DESC LIMIT 2000)
            WHERE upstream = ? AND purpose = 'agent' AND cost > 0
            GROUP BY model ORDER BY sum(cost) DESC LIMIT 1";
        self.read(|db| query_first(db, sql, [upstream], |row| row.get("model")))
    }
}

fn store(db: &Connection, lessons: &Lessons, now: Millis) -> Result<()> {
    for (key, record) in &lessons.records {
        records::store(db, key, record, now)?;
    }
    for off in &lessons.levers_off {
        levers_off::store(db, off)?;
    }
    for ModelVerdict { upstream, model, verdict } in &lessons.verdicts {
        let sql = "REPLACE INTO verdicts (upstream, model, rule, holds) VALUES (?, ?, ?, ?)";
        execute(db, sql, params![upstream, model, verdict.rule.name(), verdict.holds])?;
    }
    Ok(())
}

fn read_verdict(row: &Row) -> rusqlite::Result<Option<ModelVerdict>> {
    let Ok(rule) = row.get_ref("rule")?.as_str()?.parse() else { return Ok(None) };
    let verdict = Verdict { rule, holds: row.get("holds")? };
    Ok(Some(ModelVerdict { upstream: row.get("upstream")?, model: row.get("model")?, verdict }))
}
