//! Sums of the team's calls. Whole days come from `totals`, and the hours around them from the calls.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use strum::IntoStaticStr;
use tokio_postgres::types::Type;
use tokio_postgres::{Column, Row};

use super::database::Database;
use super::protocol::account_name;
use crate::budget::Period;
use crate::ledger::{Filter, Totals, shared_sums};
use crate::money::Money;
use crate::planner::Lever;
use crate::time::{self, Millis};

/// The start of the year 3000, which stands for an open end.
const LATEST: Millis = 32_503_680_000_000;

/// The column that calls are told apart by.
#[derive(Clone, Copy, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Key {
    None,
    Member,
    Project,
    Session,
    Agent,
    Model,
    Branch,
    Tag,
}

#[derive(Clone)]
pub struct TeamFilter {
    /// Its session may be the start of a name.
    pub calls: Filter,
    pub member: Option<String>,
}

pub struct Sum {
    /// The start of its day, if sums are by day.
    pub day: Option<Millis>,
    /// One, except for tags.
    pub keys: Vec<String>,
    pub totals: Totals,
}

impl Key {
    /// Its column, and that as an array.
    fn sql(self) -> (&'static str, &'static str) {
        match self {
            Self::None => ("''::text", "ARRAY[key]"),
            Self::Tag => ("tags", "key"),
            other => (other.into(), "ARRAY[key]"),
        }
    }
}

impl Database {
    /// A key may come more than once. `zone` is the team's.
    pub fn sums(
        &self,
        key: Key,
        by_day: bool,
        filter: &TeamFilter,
        zone: &TimeZone,
    ) -> Result<Vec<Sum>> {
        let (column, keys) = key.sql();
        let day = if by_day { "day" } else { "NULL::date" };
        let sums =
            Vec::from_iter(shared_sums().map(|name| format!("sum({name})::bigint AS {name}")))
                .join(", ");
        let part = |view: &str, span: &str| {
            format!(
                r#"SELECT {column} AS key, {day} AS day, observed, {sums} FROM bursar.{view}
                WHERE {span} AND ($7 IS NULL OR lower(project COLLATE "C") = $7)
                    AND ($8 IS NULL OR lower(member COLLATE "C") = $8) AND ($9 IS NULL OR starts_with(session, $9))
                GROUP BY 1, 2, 3"#
            )
        };
        let sql = format!(
            "SELECT {keys} AS keys, * FROM ({} UNION ALL {} UNION ALL {}) AS parts",
            part("visible_totals", "day >= $1 AND day < $2"),
            part("visible_calls", "at >= $3 AND at < $4"),
            part("visible_calls", "at >= $5 AND at < $6"),
        );

        let Filter { project, session, since, until } = &filter.calls;
        let until = LATEST.min(*until);
        let since = until.min(*since);
        let whole_from = Period::Day.window(since - 1, zone).range().end.min(until);
        let whole_to = time::start_of_day(until, zone).max(whole_from);
        let [first_day, end_day] = [whole_from, whole_to].map(|at| time::zoned(at, zone).date());
        let moments = [since, whole_from, whole_to, until]
            .map(|at| Timestamp::from_millisecond(at).unwrap_or_default());
        let names = [
            project.as_deref().map(account_name),
            filter.member.as_deref().map(account_name),
            session.clone(),
        ];
        let mut values = vec![(&first_day as _, Type::DATE), (&end_day as _, Type::DATE)];
        values.extend(moments.iter().map(|moment| (moment as _, Type::TIMESTAMPTZ)));
        values.extend(names.iter().map(|name| (name as _, Type::TEXT)));

        let rows = self.in_transaction(|| {
            // To compile so many sums takes longer than to add them up.
            self.run_script("SET LOCAL jit = off; SET LOCAL work_mem = '64MB'")?;
            self.query(&sql, &values)
        })?;
        let columns = rows.first().map_or(&[][..], Row::columns);
        let positions = columns.iter().map(Column::name).zip(0..).collect();
        rows.iter().map(|row| read_sum(row, &positions, zone)).collect()
    }
}

/// `positions` has each column's, since to search all the names takes long over many rows.
fn read_sum(row: &Row, positions: &HashMap<&str, usize>, zone: &TimeZone) -> Result<Sum> {
    let count = |name: &str| row.try_get::<_, i64>(positions[name]).map(i64::cast_unsigned);
    let money = |name: &str| row.try_get(positions[name]).map(Money);
    let mut totals = Totals {
        requests: count("requests")?,
        input: count("input")?,
        cache_read: count("cache_read")?,
        cache_write: count("cache_write")?,
        output: count("output")?,
        cost: money("cost")?,
        equivalent: money("equivalent")?,
        unpriced: count("unpriced")?,
        estimated: count("estimated")?,
        failed: count("failed")?,
        own: count("own")?,
        prompts: count("prompts")?,
        imported: count("imported")?,
        ..Totals::default()
    };
    let savings = if row.try_get("observed")? { &mut totals.would_save } else { &mut totals.saved };
    for lever in Lever::SAVING {
        savings.add(lever, money(lever.name())?);
    }
    let day: Option<Date> = row.try_get("day")?;
    let keys: Vec<Option<String>> = row.try_get("keys")?;
    Ok(Sum {
        day: day.and_then(|day| time::start_of_date(day, zone)),
        keys: keys.into_iter().flatten().collect(),
        totals,
    })
}
