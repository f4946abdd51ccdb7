//! Cache misses, by cause.

use anyhow::Result;
use rusqlite::{Row, named_params};
use serde::Serialize;

use super::filter::Filter;
use crate::ledger::calls::ids::first_id;
use crate::ledger::database::Ledger;
use crate::ledger::sql::query_all;
use crate::money::Money;
use crate::planner::describe_miss;

#[derive(Debug, Serialize)]
pub struct MissTotal {
    pub cause: String,
    pub description: &'static str,
    pub misses: u64,
    pub tokens: u64,
    pub cost_usd: Option<Money>,
}

impl Ledger {
    /// Cache misses by cause, dearest first.
    pub fn misses(&self, filter: &Filter) -> Result<Vec<MissTotal>> {
        let misses = self.grouped_misses(filter, "''")?;
        Ok(misses.into_iter().map(|(_, miss)| miss).collect())
    }

    /// The same for each project apart.
    pub fn misses_by_project(&self, filter: &Filter) -> Result<Vec<(String, MissTotal)>> {
        self.grouped_misses(filter, "(SELECT project FROM sessions WHERE sessions.id = session)")
    }

    /// `project` is an expression of SQL.
    fn grouped_misses(&self, filter: &Filter, project: &str) -> Result<Vec<(String, MissTotal)>> {
        let condition = filter.condition_on("session");
        let sql = format!(
            "SELECT {project} AS project, miss, count(*) AS misses,
                sum(miss_tokens) AS total_tokens, sum(miss_cost) AS total_cost
            FROM calls INDEXED BY misses
            WHERE miss IS NOT NULL AND id >= :first_id AND id < :end_id AND {condition}
            GROUP BY miss, project ORDER BY total_cost DESC"
        );
        let values = named_params! {
            ":first_id": first_id(filter.since),
            ":end_id": first_id(filter.until),
            ":project": filter.project,
            ":session": filter.session,
        };
        let read = |row: &Row| Ok((row.get("project")?, read_miss_total(row)?));
        self.read(|db| query_all(db, &sql, values, read))
    }
}

fn read_miss_total(row: &Row) -> rusqlite::Result<MissTotal> {
    let cause: String = row.get("miss")?;
    Ok(MissTotal {
        description: describe_miss(&cause),
        cause,
        misses: row.get("misses")?,
        tokens: row.get("total_tokens")?,
        cost_usd: row.get("total_cost")?,
    })
}
