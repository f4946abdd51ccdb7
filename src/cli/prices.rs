//! `bursar prices`

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::books::Books;
use super::output::{self, Table};
use super::selection::Selection;
use crate::home::{Home, write_private};
use crate::pricing::{Price, PriceTable, litellm};
use crate::proxy::{Client, Outgoing};
use crate::settings::{Address, Config, Network, Overrides, updated_prices};
use crate::text::{counted, grouped};
use crate::time;

const FETCH_TIMEOUT: Duration = Duration::from_secs(120);

/// Show the price table, update it, or price stored calls again
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:\n  bursar prices claude\n  bursar prices update\n  bursar prices reprice --since 7d"
)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only models whose name holds this
    model: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Fetch LiteLLM's public list, and price the calls that had no price
    Update {
        /// Read the list from this file or URL
        #[arg(long, value_name = "FILE-OR-URL")]
        from: Option<String>,
    },
    /// Price stored calls again, with the table and settings as they are now
    Reprice {
        /// Only from then on: today, 7d, 2026-12-01
        #[arg(long, value_name = "WHEN")]
        since: Option<String>,
    },
}

/// Which calls are priced again.
#[derive(PartialEq)]
enum Calls {
    All,
    Unpriced,
}

pub fn run(args: Args, home: &Home) -> Result<()> {
    match args.action {
        None => {
            let config = Config::load(home, &Overrides::default())?;
            show(&config, &args.model.unwrap_or_default(), args.json)
        }
        Some(Action::Update { from }) => {
            update(home, from.as_deref().unwrap_or(litellm::URL))?;
            reprice(home, None, Calls::Unpriced)
        }
        Some(Action::Reprice { since }) => reprice(home, since, Calls::All),
    }
}

fn show(config: &Config, wanted: &str, json: bool) -> Result<()> {
    let prices = &config.prices;
    let now = time::now();
    let listed = prices.models().map(|(id, _)| id).filter(|id| id.contains(wanted));
    let models: BTreeMap<&str, Arc<Price>> =
        listed.chain([wanted]).filter_map(|id| Some((id, prices.find_at(id, now)?))).collect();
    ensure!(
        !models.is_empty(),
        "{wanted:?} is unpriced; run `bursar prices update`, or give it a price under [prices] in config.toml"
    );
    if json {
        return output::json(
            &serde_json::json!({"source": prices.source, "date": prices.date, "models": models}),
        );
    }
    let mut table = Table::new(
        &["model"],
        &[
            "input",
            "cache read",
            "cache write",
            "long write",
            "output",
            "dearer above",
            "flex",
            "since",
        ],
    );
    for (id, price) in models {
        let rates = [
            price.input,
            price.cache_read,
            price.cache_write,
            price.cache_write_long,
            price.output,
        ];
        let mut cells = vec![id.to_owned()];
        cells.extend(rates.map(|rate| rate.map_or("-".into(), |rate| rate.to_string())));
        cells.push(price.long_context.map_or(String::new(), |long| grouped(long.above)));
        cells.push(price.flex_factor().map_or(String::new(), |factor| format!("×{factor}")));
        cells.push(price.from.clone().unwrap_or_default());
        table.row(cells);
    }
    table.print();
    output::paragraph(&format!(
        "US dollars per million tokens, from {} as of {}, with your own settings.",
        prices.source, prices.date
    ));
    Ok(())
}

fn update(home: &Home, from: &str) -> Result<()> {
    let config = Config::load(home, &Overrides::default())?;
    let list = match Address::try_from(from.to_owned()) {
        Ok(address) => fetch(&address, &config.settings.network)?,
        Err(_) => std::fs::read(from).with_context(|| format!("cannot read {from}"))?,
    };
    let today = time::to_date(time::now(), &jiff::tz::TimeZone::UTC);
    let mut file = litellm::convert(&list, today).context("the list was not used")?;
    PriceTable::date_changes(&mut file, updated_prices(home)?)?;
    write_private(&home.prices(), file.to_text()?.as_bytes())
        .with_context(|| format!("cannot write {}", home.prices().display()))?;
    output::line(&format!("Saved the prices of {}.", counted(file.models.len() as u64, "model")));
    Ok(())
}

fn fetch(address: &Address, network: &Network) -> Result<Vec<u8>> {
    let Address(uri) = address;
    let request = Outgoing { uri: uri.clone(), ..Outgoing::default() };
    let runtime = tokio::runtime::Runtime::new()?;
    let fetched =
        runtime.block_on(async { Client::new(network)?.fetch(request, FETCH_TIMEOUT).await });
    match fetched {
        Ok(body) => Ok(body.to_vec()),
        Err(error) => bail!(
            "cannot fetch {}: {}; download it another way, and pass the file with --from",
            address.shown(),
            error.root_cause()
        ),
    }
}

fn reprice(home: &Home, since: Option<String>, which: Calls) -> Result<()> {
    let books = Books::open(home)?;
    let filter = Selection { since, ..Selection::default() }.filter(&books)?;
    let only_unpriced = which == Calls::Unpriced;
    let (calls, difference) =
        books.ledger.reprice(&books.config.prices, filter.since, only_unpriced)?;
    output::line(&format!(
        "Repriced {}, which changes the bill by {difference}.",
        counted(calls, "call")
    ));
    Ok(())
}
