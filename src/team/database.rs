//! A connection to the team's database. Its methods block, each for a limited time.

use std::future::poll_fn;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Runtime;
use tokio::task::AbortHandle;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Config, Row};

use super::{failure, tls};
use crate::settings::TeamUrl;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// For a command's statement, such as a report over years.
const STATEMENT_LIMIT: Duration = Duration::from_secs(60);

/// It drives the connections while their owners do other things.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("team database").enable_all();
    builder.build().expect("a thread can be started")
});

/// What the database says unasked.
pub enum Notice {
    /// The budgets or the members may have changed, or the connection has ended.
    Changed,
    /// Another proxy waits for room in the budget with that id.
    Contended(i32),
}

/// A statement's parameter. With its type given, a statement takes one round trip, and works through a pooler.
pub(super) type Parameter<'a> = (&'a (dyn ToSql + Sync), Type);

pub struct Database {
    client: Client,
    connection: AbortHandle,
    pub(super) url: TeamUrl,
}

impl Database {
    pub fn connect(url: &TeamUrl) -> Result<Self> {
        Self::open(url, drop)
    }

    /// A connection that passes on notices, from another thread.
    pub fn listen(url: &TeamUrl, on_notice: impl Fn(Notice) + Send + 'static) -> Result<Self> {
        let database = Self::open(url, on_notice)?;
        within(url, CONNECT_LIMIT, database.client.batch_execute("LISTEN bursar"))?;
        Ok(database)
    }

    fn open(url: &TeamUrl, on_notice: impl Fn(Notice) + Send + 'static) -> Result<Self> {
        let parsed = url.without_parameters(&tls::PARAMETERS).reveal().parse::<Config>();
        let mut config =
            parsed.map_err(|error| anyhow!("cannot use that URL: {:#}", anyhow!(error)))?;
        config.application_name("bursar");
        let tls = tls::connector(url, &mut config)?;
        let (client, mut connection) = within(url, CONNECT_LIMIT, config.connect(tls))?;
        let connection = RUNTIME.spawn(async move {
            while let Some(Ok(message)) = poll_fn(|context| connection.poll_message(context)).await
            {
                if let AsyncMessage::Notification(notification) = message {
                    on_notice(
                        notification.payload().parse().map_or(Notice::Changed, Notice::Contended),
                    );
                }
            }
            on_notice(Notice::Changed);
        });
        Ok(Self { client, connection: connection.abort_handle(), url: url.clone() })
    }

    pub(super) fn query(&self, sql: &str, parameters: &[Parameter]) -> Result<Vec<Row>> {
        self.query_within(STATEMENT_LIMIT, sql, parameters)
    }

    pub(super) fn query_within(
        &self,
        limit: Duration,
        sql: &str,
        parameters: &[Parameter],
    ) -> Result<Vec<Row>> {
        within(&self.url, limit, self.client.query_typed(sql, parameters))
    }

    /// Each row, read by the names of its columns.
    pub(super) fn select<T: DeserializeOwned>(
        &self,
        sql: &str,
        parameters: &[Parameter],
    ) -> Result<Vec<T>> {
        let sql = format!("WITH found AS ({sql}) SELECT to_jsonb(found) AS json FROM found");
        self.query(&sql, parameters)?.iter().map(from_json).collect()
    }

    /// Statements without parameters, which may take as long as they need.
    pub(super) fn run_script(&self, sql: &str) -> Result<()> {
        within(&self.url, Duration::MAX, self.client.batch_execute(sql))
    }

    pub(super) fn in_transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run_script("BEGIN")?;
        let result =
            work().inspect_err(|_| drop(self.query_within(CONNECT_LIMIT, "ROLLBACK", &[])))?;
        self.run_script("COMMIT")?;
        Ok(result)
    }
}

impl Drop for Database {
    /// A connection that waits for an answer would otherwise stay open for ever.
    fn drop(&mut self) {
        self.connection.abort();
    }
}

pub(super) fn from_json<T: DeserializeOwned>(row: &Row) -> Result<T> {
    let json: Value = row.try_get("json")?;
    serde_json::from_value(json).context("cannot read the answer of the team's database")
}

fn within<T>(
    url: &TeamUrl,
    limit: Duration,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T> {
    match RUNTIME.block_on(async { tokio::time::timeout(limit, work).await }) {
        Ok(outcome) => outcome.map_err(|error| failure::explain(&url.place(), error)),
        Err(_) => Err(failure::silence(&url.place(), limit)),
    }
}
