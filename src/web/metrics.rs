//! `/metrics`, in Prometheus's text format. The figures come from the ledger, so they outlive restarts.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use axum::extract::State;
use axum::response::IntoResponse;
use http::{StatusCode, header};

use super::site::Site;
use crate::budget::Limit;
use crate::ledger::{Filter, SourceRow, Totals};
use crate::money::Money;
use crate::planner::Lever;
use crate::time;

/// Each metric's type, help and samples, by name.
#[derive(Default)]
struct Families {
    texts: BTreeMap<&'static str, String>,
}

impl Families {
    fn add(&mut self, name: &'static str, help: &str, labels: &[(&str, &str)], value: f64) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let family = self.texts.entry(name).or_insert_with(|| {
            format!("# HELP bursar_{name} {help}\n# TYPE bursar_{name} {kind}\n")
        });
        let labels: Vec<String> =
            labels.iter().map(|(key, text)| format!("{key}=\"{}\"", escape(text))).collect();
        family.push_str(&format!("bursar_{name}{{{}}} {value}\n", labels.join(",")));
    }
}

fn escape(label_value: &str) -> String {
    let lines = label_value.split('\n').map(crate::text::escaped);
    let quoted = lines.map(|line| line.replace('\\', r"\\").replace('"', "\\\""));
    quoted.collect::<Vec<_>>().join(r"\n")
}

pub async fn serve(State(site): State<Arc<Site>>) -> impl IntoResponse {
    match tokio::task::block_in_place(|| render(&site)) {
        Ok(text) => {
            Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
        }
        Err(error) => {
            Err((StatusCode::INTERNAL_SERVER_ERROR, format!("cannot read the ledger: {error:#}")))
        }
    }
}

fn render(site: &Site) -> Result<String> {
    let mut families = Families::default();
    families.add(
        "build_info",
        "The running version.",
        &[("version", env!("CARGO_PKG_VERSION"))],
        1.0,
    );
    add_calls(site, &mut families)?;
    add_budgets(site, &mut families)?;
    add_refusals(site, &mut families)?;
    add_quotas(site, &mut families)?;
    add_misses(site, &mut families)?;
    add_sources(site, &mut families)?;
    Ok(families.texts.into_values().collect())
}

fn add_calls(site: &Site, families: &mut Families) -> Result<()> {
    let mut sums: BTreeMap<(String, String), Totals> = BTreeMap::new();
    site.ledger.each_slice(&Filter::default(), |slice| {
        let project_and_model = (slice.session.project.clone(), slice.model.to_owned());
        sums.entry(project_and_model).or_default().add(&slice.totals);
    })?;
    for ((project, model), totals) in &sums {
        add_totals(families, project, model, totals);
    }
    Ok(())
}

fn add_totals(families: &mut Families, project: &str, model: &str, totals: &Totals) {
    let labels = [("project", project), ("model", model)];
    let with = |key, value| [("project", project), ("model", model), (key, value)];
    families.add(
        "requests_total",
        "Upstream calls, Bursar's own included.",
        &labels,
        totals.requests as f64,
    );
    families.add(
        "incomplete_requests_total",
        "Calls that failed or were cut short.",
        &labels,
        totals.failed as f64,
    );
    families.add(
        "unpriced_requests_total",
        "Calls whose cost is unknown.",
        &labels,
        totals.unpriced as f64,
    );
    if let Some(cost) = totals.known_cost() {
        families.add("cost_usd_total", "The cost of the priced calls.", &labels, cost.usd());
    }
    for (class, count) in [
        ("input", totals.input),
        ("cache_read", totals.cache_read),
        ("cache_write", totals.cache_write),
        ("output", totals.output),
    ] {
        families.add("tokens_total", "Tokens by class.", &with("class", class), count as f64);
    }
    for lever in Lever::SAVING {
        families.add(
            "net_saved_usd",
            "The estimated net saving so far, which may be negative.",
            &with("lever", lever.name()),
            totals.saved.of(lever).usd(),
        );
    }
}

fn add_budgets(site: &Site, families: &mut Families) -> Result<()> {
    let mut statuses = site.budget_statuses(time::now())?;
    // Several budgets can have the same labels. The one that stops calls first stands for them.
    statuses.sort_by_key(|status| (status.standing.budget.warn_only, status.standing.size()));
    let mut shown = HashSet::new();
    for status in &statuses {
        let standing = &status.standing;
        let budget = &standing.budget;
        let labels = [
            ("scope", budget.scope.kind()),
            ("project", status.project.as_deref().unwrap_or_default()),
            ("per", budget.per.name()),
            ("unit", budget.limit.unit()),
        ];
        if !shown.insert(labels) {
            continue;
        }
        let amount = |quantity: i64| match budget.limit {
            Limit::Usd(_) => Money(quantity).usd(),
            Limit::Tokens(_) => quantity as f64,
        };
        families.add(
            "budget_limit",
            "A budget's limit in its window, in its unit.",
            &labels,
            amount(standing.size()),
        );
        families.add(
            "budget_spent",
            "What is spent of a budget in its window.",
            &labels,
            amount(standing.spent),
        );
        families.add(
            "budget_reserved",
            "What calls under way hold of a budget.",
            &labels,
            amount(standing.reserved),
        );
    }
    Ok(())
}

fn add_refusals(site: &Site, families: &mut Families) -> Result<()> {
    for refused in site.ledger.refusals(&Filter::default())? {
        families.add(
            "refusals_total",
            "Requests that a budget or a brake did not let go.",
            &[("project", &refused.project), ("cause", &refused.cause)],
            refused.refusals as f64,
        );
    }
    Ok(())
}

fn add_quotas(site: &Site, families: &mut Families) -> Result<()> {
    for quota in site.ledger.quotas(time::now())? {
        families.add(
            "quota_used_ratio",
            "The used share of a subscription's window.",
            &[("upstream", &quota.upstream), ("window", &quota.window)],
            quota.used_percent / 100.0,
        );
    }
    Ok(())
}

fn add_misses(site: &Site, families: &mut Families) -> Result<()> {
    for miss in site.ledger.misses(&Filter::default())? {
        let cause = [("cause", miss.cause.as_str())];
        families.add("cache_misses_total", "Cache misses.", &cause, miss.misses as f64);
        if let Some(cost) = miss.cost_usd {
            families.add(
                "cache_miss_cost_usd_total",
                "What cache misses added to the bill.",
                &cause,
                cost.usd(),
            );
        }
    }
    Ok(())
}

fn add_sources(site: &Site, families: &mut Families) -> Result<()> {
    for source in site.ledger.sources(&Filter::default(), &[], SourceRow::BY_SOURCE)? {
        families.add(
            "source_cost_usd_total",
            "The bill by what was in the calls.",
            &[("source", &source.key)],
            source.cost_usd.usd(),
        );
    }
    Ok(())
}
