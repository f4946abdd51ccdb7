//! Warns when a budget is running out: in the log, and by the user's command or webhook.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::process::Command;

use crate::budget::{self, Budget, Limit, Scope};
use crate::ledger::{Call, Caller, Ledger, Warning};
use crate::money::Money;
use crate::proxy::net::client::{Client, Outgoing};
use crate::settings::Config;
use crate::text::printable;

/// How long the webhook and the command may take.
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// The thresholds that a booked row has passed.
pub fn new_warnings(
    ledger: &Ledger,
    config: &Config,
    row: &Call,
    file_budgets: &[Budget],
) -> Result<Vec<Warning>> {
    let all = ledger.budgets(file_budgets)?;
    let budgets: Vec<Budget> = budget::covering(&all, &row.caller.project).cloned().collect();
    let thresholds = &config.settings.budgeting.warn_at_percent;
    let percents: Vec<u8> = thresholds.iter().map(|percent| percent.0).collect();
    ledger.new_warnings(&budgets, &row.caller.accounts(), &percents, row.at(), &config.zone)
}

pub fn warn(warning: &Warning, caller: &Caller, config: &Config, client: &Arc<Client>) {
    let settings = &config.settings.budgeting;
    let message = message(warning, caller);
    tracing::warn!("{message}");
    if let Some(address) = &settings.warn_webhook {
        let request = Outgoing::json(address.0.clone(), &webhook_body(warning, caller, &message));
        let client = client.clone();
        spawn_logging_failure("budgeting.warn_webhook", async move {
            client.fetch(request, TIME_LIMIT).await.map(drop)
        });
    }
    if let Some((program, arguments)) = settings.warn_command.split_first() {
        let mut command = Command::new(program);
        command.args(arguments).arg(&message).stdin(Stdio::null()).kill_on_drop(true);
        command.env("BURSAR_PROJECT", printable(&caller.project));
        command.env("BURSAR_PERCENT", warning.percent.to_string());
        spawn_logging_failure("budgeting.warn_command", async move {
            let status = tokio::time::timeout(TIME_LIMIT, command.status()).await??;
            ensure!(status.success(), "it ended with {status}");
            Ok(())
        });
    }
}

fn message(Warning { standing, percent }: &Warning, caller: &Caller) -> String {
    let budget = &standing.budget;
    let whose =
        if budget.scope == Scope::Each { format!(" by {}", caller.project) } else { String::new() };
    let spent = budget.limit.show(standing.spent);
    printable(&format!(
        "Bursar: {percent}% of the budget of {budget} is used{whose}: {spent} spent."
    ))
}

fn webhook_body(warning: &Warning, caller: &Caller, message: &str) -> serde_json::Value {
    let budget = &warning.standing.budget;
    let amount = |quantity: i64| match budget.limit {
        Limit::Usd(_) => json!(Money(quantity)),
        Limit::Tokens(_) => json!(quantity),
    };
    json!({
        "text": message,
        "project": caller.project,
        "session": caller.session,
        "scope": budget.scope.kind(),
        "per": budget.per,
        "unit": budget.limit.unit(),
        "limit": amount(budget.limit.size()),
        "spent": amount(warning.standing.spent),
        "percent": warning.percent,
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
