//! One pass over the ledger's totals, from which reports are summed.

use anyhow::Result;
use rusqlite::named_params;

use super::filter::Filter;
use super::sessions::{self, Session};
use super::totals::{self, Totals, TotalsColumns, read_totals};
use crate::ledger::calls::ids::first_id;
use crate::ledger::database::Ledger;
use crate::ledger::quarter::{first_whole_quarter, quarter_of};
use crate::ledger::sql::{ColumnIndexes, column_indexes, query_first};
use crate::ledger::state;
use crate::time::Millis;

/// The calls of one session, sub-agent, model, branch and run in one quarter of an hour.
pub struct Slice<'a> {
    pub quarter: Millis,
    pub session: &'a Session,
    pub subagent: &'a str,
    pub model: &'a str,
    pub branch: &'a str,
    pub run: &'a str,
    pub totals: Totals,
}

column_indexes!(SliceColumns { quarter, session, subagent, model, branch, run });

impl Ledger {
    pub fn total(&self, filter: &Filter) -> Result<Totals> {
        let mut total = Totals::default();
        self.each_slice(filter, |slice| total.add(&slice.totals))?;
        Ok(total)
    }

    /// Visits all that the filter lets through.
    pub fn each_slice(&self, filter: &Filter, mut visit: impl FnMut(&Slice)) -> Result<()> {
        let columns = totals::column_list();
        let condition = filter.condition_on("session");
        // The calls themselves fill the time before the first whole quarter, and after the last.
        let sql = format!(
            "SELECT {columns} FROM totals
            WHERE quarter >= :whole_from AND quarter < :whole_to AND requests > 0 AND {condition}
            UNION ALL
            SELECT {columns} FROM measures
            WHERE id >= :first_id AND id < :head_end_id AND requests > 0 AND {condition}
            UNION ALL
            SELECT {columns} FROM measures
            WHERE id >= :tail_first_id AND id < :end_id AND requests > 0 AND {condition}"
        );
        let whole_from = first_whole_quarter(filter.since).min(filter.until);
        let whole_to = quarter_of(filter.until).max(whole_from);
        let values = named_params! {
            ":whole_from": whole_from,
            ":whole_to": whole_to,
            ":first_id": first_id(filter.since),
            ":head_end_id": first_id(whole_from),
            ":tail_first_id": first_id(whole_to),
            ":end_id": first_id(filter.until),
            ":project": filter.project,
            ":session": filter.session,
        };
        self.read(|db| {
            let sessions = sessions::matching(db, filter)?;
            let mut statement = db.prepare_cached(&sql)?;
            let slice_columns = SliceColumns::find(&statement)?;
            let totals_columns = TotalsColumns::find(&statement)?;
            let mut rows = statement.query(values)?;
            while let Some(row) = rows.next()? {
                let session_id = row.get(slice_columns.session)?;
                let Some(session) = sessions.get(&session_id) else { continue };
                visit(&Slice {
                    quarter: row.get(slice_columns.quarter)?,
                    session,
                    subagent: row.get_ref(slice_columns.subagent)?.as_str()?,
                    model: row.get_ref(slice_columns.model)?.as_str()?,
                    branch: row.get_ref(slice_columns.branch)?.as_str()?,
                    run: row.get_ref(slice_columns.run)?.as_str()?,
                    totals: read_totals(row, &totals_columns)?,
                });
            }
            Ok(())
        })
    }

    /// Changes whenever a call is booked, imported, repriced or refused, or a budget is set or extended.
    pub fn revision(&self) -> Result<String> {
        let sql = "SELECT concat_ws('-',
                (SELECT max(ended) FROM sessions),
                (SELECT max(id) FROM calls),
                (SELECT max(id) FROM refusals),
                (SELECT value FROM state WHERE name = ?),
                (SELECT total(size) FROM extensions),
                (SELECT count(*) FROM flights),
                (SELECT cost FROM spending WHERE account = 'all' ORDER BY quarter DESC LIMIT 1),
                (SELECT group_concat(concat(scope, project, per, unit, size, warn_only, strict)) FROM budgets))
            AS revision";
        let revision: Option<Option<String>> = self
            .read(|db| query_first(db, sql, [state::IMPORT_COUNTER], |row| row.get("revision")))?;
        Ok(revision.flatten().unwrap_or_default())
    }
}
