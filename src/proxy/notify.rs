//! Warns when a budget is running out: in the log, and by the user's command or webhook.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::bookkeeper::Entry;
use super::{Outgoing, Proxy};
use crate::budget::{self, Budget, Limit};
use crate::ledger::Warning;
use crate::money::Money;
use crate::text::printable;

const LIMIT: Duration = Duration::from_secs(30);

pub fn warn_of_thresholds(proxy: &Arc<Proxy>, entry: &Entry) -> Result<()> {
    let (caller, all) = (&entry.call.caller, proxy.ledger.budgets(&entry.budgets)?);
    let budgets: Vec<Budget> = budget::covering(&all, &caller.project).cloned().collect();
    let config = proxy.config.get();
    let settings = &config.settings.budgeting;
    let percents: Vec<u8> = settings.warn_at_percent.iter().map(|percent| percent.0).collect();
    for Warning { standing, percent } in proxy.ledger.new_warnings(
        &budgets,
        &caller.accounts(),
        &percents,
        entry.call.at(),
        &config.zone,
    )? {
        let (budget, limit) = (&standing.budget, standing.budget.limit);
        let whose = if budget.scope == budget::Scope::Each {
            format!(" by {}", caller.project)
        } else {
            String::new()
        };
        let message = printable(&format!(
            "Bursar: {percent}% of the budget of {budget} is used{whose}: {} spent.",
            limit.show(standing.spent)
        ));
        tracing::warn!("{message}");
        if let Some(address) = &settings.warn_webhook {
            let amount = |quantity: i64| {
                if let Limit::Usd(_) = limit { json!(Money(quantity)) } else { json!(quantity) }
            };
            let body = json!({
                "text": message, "project": caller.project, "session": caller.session, "scope": budget.scope.parts().0, "per": budget.per,
                "unit": limit.unit(), "limit": amount(limit.size()), "spent": amount(standing.spent), "percent": percent,
            });
            let (proxy, request) = (proxy.clone(), Outgoing::json(address.0.clone(), &body));
            report_failure("budgeting.warn_webhook", async move {
                proxy.client.fetch(request, LIMIT).await.map(drop)
            });
        }
        if let Some((program, arguments)) = settings.warn_command.split_first() {
            let mut command = tokio::process::Command::new(program);
            command.args(arguments).arg(&message).stdin(Stdio::null()).kill_on_drop(true);
            command
                .env("BURSAR_PROJECT", printable(&caller.project))
                .env("BURSAR_PERCENT", percent.to_string());
            report_failure("budgeting.warn_command", async move {
                let status = tokio::time::timeout(LIMIT, command.status()).await??;
                ensure!(status.success(), "it ended with {status}");
                Ok(())
            });
        }
    }
    Ok(())
}

pub fn report_failure(
    setting: &'static str,
    work: impl Future<Output = Result<()>> + Send + 'static,
) {
    tokio::spawn(async move {
        work.await.inspect_err(|error| tracing::warn!("{setting} failed: {error:#}"))
    });
}
