//! Runs statements, and converts the values that go in and out of them.
//!
//! Columns are written and read by name, so that a migration may add one anywhere.

use anyhow::Result;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, Statement, ToSql};

use crate::digest::Digest;
use crate::money::Money;

/// Returns the number of rows changed.
pub fn execute(db: &Connection, sql: &str, parameters: impl Params) -> Result<usize> {
    Ok(db.prepare_cached(sql)?.execute(parameters)?)
}

/// As [`execute`], with the values in the order in which the statement first names them. To bind by name
/// takes long with many.
pub fn insert_in_order<'a>(
    db: &Connection,
    sql: &str,
    values: impl IntoIterator<Item = &'a (&'a str, &'a dyn ToSql)>,
) -> Result<usize> {
    let mut statement = db.prepare_cached(sql)?;
    for (index, (name, value)) in (1..).zip(values) {
        debug_assert_eq!(statement.parameter_name(index), Some(*name));
        statement.raw_bind_parameter(index, value)?;
    }
    Ok(statement.raw_execute()?)
}

pub fn exists(db: &Connection, sql: &str, parameters: impl Params) -> Result<bool> {
    Ok(db.prepare_cached(sql)?.exists(parameters)?)
}

pub fn query_first<T>(
    db: &Connection,
    sql: &str,
    parameters: impl Params,
    read: impl FnOnce(&Row) -> rusqlite::Result<T>,
) -> Result<Option<T>> {
    Ok(db.prepare_cached(sql)?.query_row(parameters, read).optional()?)
}

pub fn query_all<T>(
    db: &Connection,
    sql: &str,
    parameters: impl Params,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    let mut statement = db.prepare_cached(sql)?;
    let rows = statement.query_map(parameters, read)?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// As [`query_all`], for many rows or a request's path: each column's name is looked up only once.
pub fn query_all_indexed<C: ColumnIndexes, T>(
    db: &Connection,
    sql: &str,
    parameters: impl Params,
    read: impl Fn(&Row, &C) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    let mut statement = db.prepare_cached(sql)?;
    let mut rows = statement.query(parameters)?;
    let Some(first) = rows.next()? else { return Ok(Vec::new()) };
    let columns = C::find(first.as_ref())?;
    let mut all = vec![read(first, &columns)?];
    while let Some(row) = rows.next()? {
        all.push(read(row, &columns)?);
    }
    Ok(all)
}

/// Where a statement has some columns. Reading a row by name searches all its names each time.
pub trait ColumnIndexes: Sized {
    fn find(statement: &Statement) -> rusqlite::Result<Self>;
}

impl<A: ColumnIndexes, B: ColumnIndexes> ColumnIndexes for (A, B) {
    fn find(statement: &Statement) -> rusqlite::Result<Self> {
        Ok((A::find(statement)?, B::find(statement)?))
    }
}

/// Defines [`ColumnIndexes`] whose fields are named as the columns are.
macro_rules! column_indexes {
    ($name:ident { $($column:ident),+ $(,)? }) => {
        struct $name {
            $($column: usize),+
        }

        impl $crate::ledger::sql::ColumnIndexes for $name {
            fn find(statement: &rusqlite::Statement) -> rusqlite::Result<Self> {
                Ok(Self { $($column: statement.column_index(stringify!($column))?),+ })
            }
        }
    };
}
pub(super) use column_indexes;

/// An `INSERT` of one row, which takes each column from the parameter `:column`.
pub fn insert_statement(table: &str, columns: &[&str]) -> String {
    format!("INSERT INTO {table} ({}) VALUES (:{})", columns.join(", "), columns.join(", :"))
}

/// Ends an `INSERT`, so that it adds those columns to a row that is already there.
pub fn add_on_conflict(columns: &[&str]) -> String {
    let sums: Vec<String> =
        columns.iter().map(|name| format!("{name} = {name} + excluded.{name}")).collect();
    format!("ON CONFLICT DO UPDATE SET {}", sums.join(", "))
}

impl ToSql for Money {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(assign)
    }
}

impl FromSql for Money {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        value.as_i64().map(Self)
    }
}

/// SQLite's integers are signed, so half of all digests are stored as negative numbers.
impl ToSql for Digest {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        self.0.cast_signed().to_sql(assign)
    }
}

impl FromSql for Digest {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        Ok(Self(value.as_i64()?.cast_unsigned()))
    }
}
