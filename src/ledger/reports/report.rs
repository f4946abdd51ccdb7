//! One pass over the ledger's totals, from which reports are summed.

use anyhow::Result;
use rusqlite::named_params;

use super::filter::Filter;
use super::sessions::{self, Session};
use super::totals::{self, Totals, TotalsColumns, read_totals};
use crate::ledger::calls::ids::first_id;
use crate::ledger::database::Ledger;
use crate::ledger::quarter::first_whole_quarter;
use crate::ledger::sql::{ColumnIndexes, column_indexes, query_first};
use crate::time::Millis;

/// The calls of one session, sub-agent and model in one quarter of an hour.
pub struct Slice<'a> {
    pub quarter: Millis,
    pub session: &'a Session,
    pub subagent: &'a str,
    pub model: &'a str,
    pub totals: Totals,
}

column_indexes!(SliceColumns { quarter, session, subagent, model });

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
        // The calls themselves fill the time up to the first whole quarter.
        let sql = format!(
            "SELECT {columns} FROM totals
            WHERE quarter >= :first_quarter AND requests > 0 AND {condition}
            UNION ALL
            SELECT {columns} FROM measures
            WHERE id >= :first_id AND id < :end_id AND requests > 0 AND {condition}"
        );
        let first_quarter = first_whole_quarter(filter.since);
        let values = named_params! {
            ":first_quarter": first_quarter,
            ":first_id": first_id(filter.since),
            ":end_id": first_id(first_quarter),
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
                    totals: read_totals(row, &totals_columns)?,
                });
            }
            Ok(())
        })
    }

    /// Changes whenever a call is booked, repriced or refused, or a budget is set or extended.
    pub fn revision(&self) -> Result<String> {
        let sql = "SELECT coalesce((SELECT max(ended) FROM sessions), 0)
            || '-' || (SELECT total(size + warn_only) FROM budgets)
            || '-' || (SELECT total(size) FROM extensions)
            || '-' || (SELECT count(*) FROM flights)
            || '-' || coalesce(
                (SELECT cost FROM spending WHERE account = 'all' ORDER BY quarter DESC LIMIT 1), 0)
            AS revision";
        let revision: Option<Option<String>> =
            self.read(|db| query_first(db, sql, [], |row| row.get("revision")))?;
        Ok(revision.flatten().unwrap_or_default())
    }
}
