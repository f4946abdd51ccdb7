//! The calls that advice prices again, as they would have been with another setting.

use anyhow::Result;
use rusqlite::{Row, named_params};

use super::filter::Filter;
use crate::ledger::calls::ids::first_id;
use crate::ledger::database::Ledger;
use crate::ledger::sql::query_all;
use crate::money::Money;
use crate::pricing::Tokens;

/// What one session has spent on one model.
pub struct UnattendedSpend {
    pub session: i64,
    pub model: String,
    pub cost: Money,
}

pub struct LargeCall {
    pub session: i64,
    pub conversation: i64,
    pub model: String,
    pub prompt: Tokens,
}

impl Ledger {
    /// In sessions with at most one prompt, on a key and in the standard tier, at OpenAI or Gemini.
    pub fn unattended_spend(&self, filter: &Filter) -> Result<Vec<UnattendedSpend>> {
        let condition = filter.condition_on("session");
        let sql = format!(
            "SELECT session, model, sum(cost - fees) AS total_cost FROM calls
            WHERE id >= :first_id AND id < :end_id AND {condition} AND upstream IN ('openai', 'gemini')
                AND cost > 0 AND NOT subscription AND usage ->> 'tier' IS NULL
            GROUP BY session, model
            HAVING (SELECT sum(prompts) FROM totals WHERE totals.session = calls.session) <= 1"
        );
        let values = named_params! {
            ":first_id": first_id(filter.since),
            ":end_id": first_id(filter.until),
            ":project": filter.project,
            ":session": filter.session,
        };
        let read = |row: &Row| {
            Ok(UnattendedSpend {
                session: row.get("session")?,
                model: row.get("model")?,
                cost: row.get("total_cost")?,
            })
        };
        self.read(|db| query_all(db, &sql, values, read))
    }

    /// Those on a login with a prompt above `tokens`, by conversation and oldest first.
    pub fn large_login_calls(&self, filter: &Filter, tokens: u64) -> Result<Vec<LargeCall>> {
        let condition = filter.condition_on("session");
        let sql = format!(
            "SELECT session, conversation, model, input, cache_read, cache_write, cache_write_long FROM calls
            WHERE id >= :first_id AND id < :end_id AND {condition} AND subscription AND conversation IS NOT NULL
                AND input + cache_read + cache_write + cache_write_long > :tokens
            ORDER BY conversation, id"
        );
        let values = named_params! {
            ":first_id": first_id(filter.since),
            ":end_id": first_id(filter.until),
            ":project": filter.project,
            ":session": filter.session,
            ":tokens": tokens.min(i64::MAX as u64),
        };
        self.read(|db| query_all(db, &sql, values, read_large_call))
    }
}

fn read_large_call(row: &Row) -> rusqlite::Result<LargeCall> {
    let prompt = Tokens {
        input: row.get("input")?,
        cache_read: row.get("cache_read")?,
        cache_write: row.get("cache_write")?,
        cache_write_long: row.get("cache_write_long")?,
        output: 0,
    };
    Ok(LargeCall {
        session: row.get("session")?,
        conversation: row.get("conversation")?,
        model: row.get("model")?,
        prompt,
    })
}
