//! Tells of budgets that run out: in the log, in the ledger, and by the user's command or webhook.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::process::Command;
use tokio::task::block_in_place;
use tokio_util::task::TaskTracker;

use crate::budget::{Budget, Refusal, Standing, Warning, WarningCause, WorstCase};
use crate::ledger::{Call, Ledger, Purpose};
use crate::proxy::net::client::{Client, Outgoing};
use crate::proxy::net::limits::idle_tracker;
use crate::settings::Config;
use crate::text::printable;
use crate::time;

/// How long the webhook and the command may take, and how long anything else waits for them.
const TIME_LIMIT: Duration = Duration::from_secs(30);
const HOOK_WAIT: Duration = Duration::from_secs(2);

pub struct Notifier {
    ledger: Arc<Ledger>,
    client: Arc<Client>,
    hooks: TaskTracker,
}

impl Notifier {
    pub fn new(ledger: Arc<Ledger>, client: Arc<Client>) -> Self {
        Self { ledger, client, hooks: idle_tracker() }
    }

    /// Warns of each threshold that a booked call has passed, and of each budget that would not hold
    /// the same call with a cold cache. Blocks.
    pub fn warn_after(
        &self,
        row: &Call,
        worst_case: &WorstCase,
        standings: &[Standing],
        config: &Config,
    ) -> Result<()> {
        for standing in standings {
            let Budget { limit, warn_only, strict, .. } = standing.budget;
            let needed = limit.measure(worst_case.least_hold_when_cold(strict));
            let could_be_refused = !warn_only && row.purpose == Purpose::Agent;
            let is_short = could_be_refused && needed > standing.unspent();
            self.warn_once(standing, is_short.then_some(WarningCause::Short), config)?;
        }
        Ok(())
    }

    /// No earlier call may have shown that a budget is short, and then its warning goes out now.
    pub async fn warn_before(&self, refusal: &Refusal, config: &Config) {
        let (standing, cause) = match refusal {
            Refusal::Spent { standing, .. } => (standing, WarningCause::Short),
            Refusal::Held(standing) => (standing, WarningCause::Held),
            _ => return,
        };
        if let Err(error) = block_in_place(|| self.warn_once(standing, Some(cause), config)) {
            tracing::warn!("cannot give a warning: {error:#}");
        }
        self.wait_for_hooks().await;
    }

    pub async fn wait_for_hooks(&self) {
        drop(tokio::time::timeout(HOOK_WAIT, self.hooks.wait()).await);
    }

    /// Blocks.
    pub fn note_refusal(&self, row: &Call, refusal: &Refusal, message: &str) {
        tracing::warn!("{message}");
        if let Err(error) = self.ledger.note_refusal(row, refusal, message, time::now()) {
            tracing::warn!("that refusal is not recorded: {error:#}");
        }
    }

    fn warn_once(
        &self,
        standing: &Standing,
        cause: Option<WarningCause>,
        config: &Config,
    ) -> Result<()> {
        let settings = &config.settings.budgeting;
        let Some(warning) = self.ledger.new_warning(standing, &settings.thresholds(), cause)?
        else {
            return Ok(());
        };
        let message = warning.message();
        tracing::warn!("{message}");
        if let Some(address) = &settings.warn_webhook {
            let request = Outgoing::json(address.0.clone(), &webhook_body(&warning));
            let client = self.client.clone();
            let post = async move { client.fetch(request, TIME_LIMIT).await.map(drop) };
            spawn_logging_failure("budgeting.warn_webhook", self.hooks.track_future(post));
        }
        if let Some((program, arguments)) = settings.warn_command.split_first() {
            let mut command = Command::new(program);
            command.args(arguments).arg(&message).stdin(Stdio::null()).kill_on_drop(true);
            command.env("BURSAR_PROJECT", printable(&standing.project));
            command.env("BURSAR_PERCENT", warning.percent().to_string());
            spawn_logging_failure("budgeting.warn_command", self.hooks.track_future(run(command)));
        }
        Ok(())
    }
}

async fn run(mut command: Command) -> Result<()> {
    let status = tokio::time::timeout(TIME_LIMIT, command.status()).await??;
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}

fn webhook_body(warning: &Warning) -> serde_json::Value {
    let standing = &warning.standing;
    let budget = &standing.budget;
    json!({
        "text": warning.message(),
        "project": standing.project,
        "session": standing.session,
        "scope": budget.scope.kind(),
        "per": budget.per,
        "unit": budget.limit.unit(),
        "limit": budget.limit.as_number(standing.size()),
        "spent": budget.limit.as_number(standing.spent),
        "percent": warning.percent(),
    })
}

pub fn spawn_logging_failure(
    what: &'static str,
    work: impl Future<Output = Result<()>> + Send + 'static,
) {
    tokio::spawn(async move {
        if let Err(error) = work.await {
            tracing::warn!("{what} failed: {error:#}");
        }
    });
}
