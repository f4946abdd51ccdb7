//! `/metrics`, in Prometheus's text format. The figures come from the ledger, so they outlive restarts.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use axum::extract::State;
use axum::response::IntoResponse;
use http::{StatusCode, header};

use super::site::Site;
use crate::budget::Limit;
use crate::insight;
use crate::ledger::{Filter, Totals};
use crate::money::Money;
use crate::planner::Lever;
use crate::time;

/// Each metric's type, help and samples, by name.
#[derive(Default)]
struct Families(BTreeMap<&'static str, String>);

impl Families {
    fn add(&mut self, name: &'static str, help: &str, labels: &[(&str, &str)], value: f64) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let family = self.0.entry(name).or_insert_with(|| {
            format!("# HELP bursar_{name} {help}\n# TYPE bursar_{name} {kind}\n")
        });
        let label = |(key, text): &(&str, &str)| {
            format!(
                "{key}=\"{}\"",
                text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
            )
        };
        family.push_str(&format!(
            "bursar_{name}{{{}}} {value}\n",
            labels.iter().map(label).collect::<Vec<_>>().join(",")
        ));
    }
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
    for miss in site.ledger.misses(&Filter::default())? {
        let cause = [("cause", miss.cause.as_str())];
        families.add("cache_misses_total", "Cache misses.", &cause, miss.misses as f64);
        miss.cost_usd.inspect(|cost| {
            families.add(
                "cache_miss_cost_usd_total",
                "What cache misses added to the bill.",
                &cause,
                cost.usd(),
            )
        });
    }
    for source in site.ledger.sources(&Filter::default(), &[], 1)? {
        families.add(
            "source_cost_usd_total",
            "The bill by what was in the calls.",
            &[("source", &source.key)],
            source.cost_usd.usd(),
        );
    }
    Ok(families.0.into_values().collect())
}

fn add_calls(site: &Site, families: &mut Families) -> Result<()> {
    let mut sums: BTreeMap<(String, String), Totals> = BTreeMap::new();
    site.ledger.each_slice(&Filter::default(), |slice| {
        sums.entry((slice.session.project.clone(), slice.model.to_owned()))
            .or_default()
            .add(&slice.totals)
    })?;
    for ((project, model), totals) in &sums {
        let labels = [("project", project.as_str()), ("model", model.as_str())];
        let with = |key: &'static str, value: &'static str| [labels[0], labels[1], (key, value)];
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
        totals.known_cost().inspect(|cost| {
            families.add("cost_usd_total", "The cost of the priced calls.", &labels, cost.usd())
        });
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
    Ok(())
}

fn add_budgets(site: &Site, families: &mut Families) -> Result<()> {
    let (config, now) = (site.config.get(), time::now());
    for status in insight::budget_statuses(&site.ledger, &config.budgets(), now, &config.zone)? {
        let (standing, budget) = (&status.standing, &status.standing.budget);
        let labels = [
            ("scope", budget.scope.parts().0),
            ("project", status.project.as_deref().unwrap_or_default()),
            ("per", budget.per.name()),
            ("unit", budget.limit.unit()),
        ];
        let amount = |quantity: i64| {
            if let Limit::Usd(_) = budget.limit { Money(quantity).usd() } else { quantity as f64 }
        };
        families.add(
            "budget_limit",
            "A budget's limit, in its unit.",
            &labels,
            amount(budget.limit.size()),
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
    for quota in site.ledger.quotas(now)? {
        families.add(
            "quota_used_ratio",
            "The used share of a subscription's window.",
            &[("upstream", &quota.upstream), ("window", &quota.window)],
            quota.used_percent / 100.0,
        );
    }
    Ok(())
}
