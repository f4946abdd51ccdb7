//! `bursar prices`

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use super::books::Books;
use super::output::{self, Table};
use crate::home::{Home, write_private};
use crate::pricing::{Price, litellm};
use crate::proxy::{Client, Outgoing};
use crate::settings::{Address, Config, Overrides};
use crate::text::counted;
use crate::time;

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

pub fn run(args: Args, home: &Home) -> Result<()> {
    match args.action {
        None => show(
            &Config::load(home, &Overrides::default())?,
            &args.model.unwrap_or_default(),
            args.json,
        ),
        Some(Action::Update { from }) => {
            update(home, from.as_deref().unwrap_or(litellm::URL))?;
            reprice(home, None, true)
        }
        Some(Action::Reprice { since }) => reprice(home, since, false),
    }
}

fn show(config: &Config, wanted: &str, json: bool) -> Result<()> {
    let prices = &config.prices;
    let mut models: BTreeMap<&str, &Price> =
        prices.models().filter(|(id, _)| id.contains(wanted)).collect();
    models.extend(prices.find(wanted).map(|price| (wanted, price.as_ref())));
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
        1,
        &["model", "input", "cache read", "cache write", "long write", "output", "dearer above"],
    );
    for (id, price) in models {
        let rates = [
            price.input,
            price.cache_read,
            price.cache_write,
            price.cache_write_long,
            price.output,
        ];
        let tier =
            price.long_context.map_or(String::new(), |long| crate::text::grouped(long.above));
        table.row(
            [id.to_owned()]
                .into_iter()
                .chain(rates.map(|rate| rate.map_or("-".into(), |rate| rate.to_string())))
                .chain([tier]),
        );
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
        Ok(address) => {
            let fetch = async {
                Client::new(&config.settings.network)?
                    .fetch(
                        Outgoing { uri: address.0.clone(), ..Outgoing::default() },
                        Duration::from_secs(120),
                    )
                    .await
            };
            let fetched = tokio::runtime::Runtime::new()?.block_on(fetch);
            fetched.map_err(|error| anyhow!("cannot fetch {}: {}; download it another way, and pass the file with --from", address.shown(), error.root_cause()))?.to_vec()
        }
        Err(_) => std::fs::read(from).with_context(|| format!("cannot read {from}"))?,
    };
    let file = litellm::convert(&list, time::to_date(time::now(), &jiff::tz::TimeZone::UTC))
        .context("the list was not used")?;
    write_private(&home.prices(), file.to_text()?.as_bytes())
        .with_context(|| format!("cannot write {}", home.prices().display()))?;
    output::line(&format!("Saved the prices of {}.", counted(file.models.len() as u64, "model")));
    Ok(())
}

fn reprice(home: &Home, since: Option<String>, only_unpriced: bool) -> Result<()> {
    let books = Books::open(home)?;
    let since = super::selection::Selection { since, ..Default::default() }.filter(&books)?.since;
    let (calls, difference) = books.ledger.reprice(&books.config.prices, since, only_unpriced)?;
    output::line(&format!(
        "Repriced {}, which changes the bill by {difference}.",
        counted(calls, "call")
    ));
    Ok(())
}
