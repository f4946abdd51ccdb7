//! `bursar verify`

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http::Uri;
use serde_json::json;

use super::books::Books;
use super::output;
use super::run::folder::RunFolder;
use super::run::proxy::health;
use super::run::routes::Routes;
use crate::agents::{Egress, Target};
use crate::digest::Digest;
use crate::home::Home;
use crate::ledger::RecordKey;
use crate::money::Money;
use crate::planner::ModelRules;
use crate::proxy::{Client, Outgoing, Route};
use crate::settings::Config;
use crate::time;
use crate::verify::{self, Finding, Outcome, Prober, Vendor};

/// The project that the probes are booked to.
const PROJECT: &str = "bursar-verify";
const TICK_LIMIT: Duration = Duration::from_secs(90);

/// Try the provider's rules that the levers rest on, with your API key. It shows the cost and asks first
#[derive(clap::Args)]
#[command(
    after_help = "The key is read from ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN or OPENAI_API_KEY.\n\nExamples:\n  bursar verify\n  bursar verify openai --model gpt-6.2-sol"
)]
pub struct Args {
    /// anthropic, openai or an upstream of your own [default: where the vendor's SDK would send the key]
    upstream: Option<String>,
    /// [default: the one that your agents have spent most on there]
    #[arg(long, value_name = "M")]
    model: Option<String>,
    /// Do not ask before spending
    #[arg(long, short)]
    yes: bool,
    /// Print the verdicts as JSON
    #[arg(long)]
    json: bool,
    /// The proxy's port [default: 2877]
    #[arg(long, value_name = "N", env = "BURSAR_PORT")]
    port: Option<u16>,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    let Books { config, ledger } = Books::open(home)?;
    let maker = args.model.as_ref().and_then(|model| config.prices.find(model)?.provider.clone());
    let vendor = Vendor::choose(args.upstream.as_deref(), maker.as_deref())?;
    let credentials = vendor.credentials()?;
    let session = format!("verify-{}", Digest::random().short());
    let folder = RunFolder::new(home, &session)?;
    let port = args.port.unwrap_or(config.settings.port);
    let base = folder.find_or_start_proxy(home, port, &Egress::of_process())?;
    let routes = Routes::new(home, &config, &base, Some(PROJECT), Some(&session));
    let url = base_url(&routes, &config, &base, vendor, args.upstream.as_deref())?;
    let upstream = Route::parse(url.parse::<Uri>()?.path()).upstream;
    let host = host_of(&base, &upstream)?;
    let model = match args.model {
        Some(model) => model,
        None => ledger.usual_model(&upstream)?.unwrap_or_else(|| vendor.default_model.to_owned()),
    };
    let rules = ModelRules::new(&config.prices, &model, vendor.backend, time::now());
    ensure!(
        rules.priced,
        "{model} has no price, so the cost cannot be shown; check its name, or give it one under [prices] in config.toml"
    );

    let client = Client::new(&config.settings.network)?;
    let dialect = vendor.dialect;
    let mut prober = Prober {
        client,
        url,
        dialect,
        credentials,
        model: &model,
        rules: &rules,
        spent: Money::ZERO,
        has_read_cache: false,
    };
    output::note(&format!(
        "this probes {model} at {host}, with the key in {}. At its list prices that costs at most {}.",
        prober.credentials.variable,
        prober.most_cost(),
    ));
    ensure!(args.yes || output::is_confirmed()?, "nothing was sent; answer y, or pass --yes");

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let findings = runtime.block_on(prober.run())?;
    let key = RecordKey { upstream, model: model.clone(), ..RecordKey::default() };
    verify::store(&ledger, &key, &rules, &findings, time::now())?;
    // The proxy then books the calls and takes in the verdicts.
    let tick = Outgoing::json(format!("{base}/_bursar/tick").parse()?, &json!({}));
    runtime.block_on(prober.client.fetch(tick, TICK_LIMIT))?;

    if args.json {
        let RecordKey { upstream, model, .. } = key;
        return output::json(
            &json!({"upstream": upstream, "model": model, "cost_usd": prober.spent, "rules": findings}),
        );
    }
    print(&findings, &rules, prober.spent);
    Ok(())
}

/// What the vendor's SDK would be given, to go through the proxy at `base`.
fn base_url(
    routes: &Routes,
    config: &Config,
    base: &str,
    vendor: &Vendor,
    upstream: Option<&str>,
) -> Result<String> {
    if upstream.is_none()
        && let Some(gateway) = vendor.gateway()
    {
        return routes.url(&Target::gateway(&gateway, vendor.base_url_variable));
    }
    let upstream = upstream.unwrap_or(vendor.upstream);
    host_of(base, upstream)?;
    let address = config.upstreams.get(upstream);
    let has_version = address.is_some_and(|address| address.shown().ends_with(vendor.version));
    Ok(routes.to_upstream(upstream, None, if has_version { "" } else { vendor.version }))
}

/// The running proxy is asked, since its flags may have changed an upstream.
fn host_of(base: &str, upstream: &str) -> Result<String> {
    let health = health(base)?;
    let hosts = health["upstream_hosts"].as_object();
    let hosts = hosts.context("the proxy that is running is an older Bursar; restart it")?;
    let host = hosts.get(upstream).and_then(|host| host.as_str());
    let host = host.context(
        "there is no upstream of that name; give anthropic, openai or one under [upstreams] in config.toml",
    )?;
    Ok(host.to_owned())
}

fn print(findings: &[Finding], rules: &ModelRules, spent: Money) {
    // A provider's refusal is longer than a table's cell may be.
    let row = |rule: &str, verdict: &str, evidence: &str| {
        output::line(&format!("{rule:<10}  {verdict:<7}  {evidence}"));
    };
    row("RULE", "VERDICT", "EVIDENCE");
    for Finding { rule, outcome, evidence } in findings {
        row(rule.name(), &outcome.to_string(), evidence);
    }
    for finding in findings {
        if let Some(consequence) = finding.consequence(rules) {
            output::paragraph(&format!(
                "The {} rule differs, so {consequence}.",
                finding.rule.name()
            ));
        }
    }
    if findings.iter().any(|finding| finding.outcome == Outcome::Unknown) {
        output::paragraph(
            "An unknown verdict changes nothing. The stop-loss still watches each lever.",
        );
    }
    output::paragraph(&format!(
        "The probes cost {spent}, which is booked to the project {PROJECT}."
    ));
}
