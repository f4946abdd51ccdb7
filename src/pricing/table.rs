//! The price table: a public list, the newest models, and the user's own entries.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::file::{OwnPrices, PriceFile};
use super::price::{Costs, Price, has_come};
use super::spelling::{Spelling, without_date};
use super::usage::{Iteration, Tokens, Usage};
use crate::money::Money;
use crate::time::Millis;

/// $2.50 a thousand.
const FILE_SEARCH_FEE: Money = Money(2_500_000);

pub struct PriceTable {
    pub source: String,
    pub date: String,
    models: BTreeMap<String, Arc<Price>>,
}

impl PriceTable {
    /// `updated` is a list that the user fetched.
    pub fn new(updated: Option<PriceFile>, own: &BTreeMap<String, OwnPrices>) -> Result<Self> {
        let list = PriceFile::in_use(updated)?;
        let models = list.models.into_iter().map(|(id, price)| (id, Arc::new(price))).collect();
        let mut table = Self { source: list.source, date: list.date, models };
        table.add_newest(toml::from_str(include_str!("../../prices/newest.toml"))?)?;
        // Entries that others refer to go first.
        let (plain, referring): (Vec<_>, Vec<_>) = own
            .iter()
            .partition(|(_, prices)| prices.oldest_first().all(|price| price.same_as.is_none()));
        for (id, prices) in plain.into_iter().chain(referring) {
            table.forget_snapshots(id, own);
            for price in prices.oldest_first() {
                table.add(id, price.clone())?;
            }
        }
        Ok(table)
    }

    /// Gives the rates of a fetched list their start: its own date where they have changed. So earlier
    /// calls keep their price. `previous` is the list that was fetched before.
    pub fn date_changes(fetched: &mut PriceFile, previous: Option<PriceFile>) -> Result<()> {
        let listed = PriceFile::in_use(previous.clone())?;
        let table = Self::new(previous, &BTreeMap::new())?;
        for (id, price) in &mut fetched.models {
            let Some(old) = listed.models.get(id) else { continue };
            let began_that_day = old.from.as_ref() == Some(&fetched.date);
            if price.has_rates_of(old) || began_that_day {
                price.from.clone_from(&old.from);
                price.earlier.clone_from(&old.earlier);
            } else {
                price.from = Some(fetched.date.clone());
                price.earlier = table.models.get(id).cloned();
            }
        }
        Ok(())
    }

    /// A public list that has caught up overrules our own figures for the newest models.
    fn add_newest(&mut self, newest: BTreeMap<String, Price>) -> Result<()> {
        for (id, mut price) in newest {
            if let Some(listed) = self.models.get(&id) {
                // A dated change applies only while the list still shows the rates from before it.
                let has_old_input = price.input.is_none() || price.input == listed.input;
                let has_old_factors =
                    price.factors.iter().all(|(tier, old)| listed.factors.get(tier) == Some(old));
                let is_dated = price.change.is_some() || price.replaced.is_some();
                if !(is_dated && has_old_input && has_old_factors) {
                    continue;
                }
                price.input = None;
            }
            self.add(&id, price)?;
        }
        Ok(())
    }

    /// A call to an alias is answered under its snapshot's name, so the user's price must be for both.
    fn forget_snapshots(&mut self, alias: &str, own: &BTreeMap<String, OwnPrices>) {
        let Some(listed) = self.models.get(alias).cloned() else { return };
        self.models.retain(|id, price| {
            let is_snapshot =
                id != alias && without_date(id) == alias && price.has_rates_of(&listed);
            !is_snapshot || own.contains_key(id)
        });
    }

    fn add(&mut self, id: &str, price: Price) -> Result<()> {
        let base = match &price.same_as {
            Some(other) => Some(self.find(other).with_context(|| {
                format!("the price of \"{id}\" refers to the unknown model \"{other}\"; `bursar prices` lists the known ones")
            })?),
            None => self.find(id),
        };
        let has_start = price.from.is_some();
        let mut price = price.completed_from(&base.unwrap_or_default());
        if has_start {
            price.earlier = self.find(id);
        }
        if let Some(fault) = price.fault() {
            bail!("the price of \"{id}\" {fault}");
        }
        self.models.insert(id.to_owned(), Arc::new(price));
        Ok(())
    }

    pub fn models(&self) -> impl Iterator<Item = (&str, &Price)> {
        self.models.iter().map(|(id, price)| (id.as_str(), price.as_ref()))
    }

    /// The model's latest price, under any usual spelling of its name. A near name is no match.
    pub fn find(&self, model: &str) -> Option<Arc<Price>> {
        let (price, regional_factor) = self.entry(model)?;
        Some(price.times(regional_factor))
    }

    /// The price of the model that answered to that name at the time.
    pub fn find_at(&self, model: &str, at: Millis) -> Option<Arc<Price>> {
        let (latest, regional_factor) = self.entry(model)?;
        let price = match &latest.in_force(at)?.replaced {
            Some(replaced) if has_come(&replaced.from, at) => self.entry(&replaced.by)?.0,
            _ => latest,
        };
        Some(price.in_force(at)?.times(regional_factor))
    }

    /// An entry under the very name has the region in its rates already.
    fn entry(&self, model: &str) -> Option<(&Arc<Price>, f64)> {
        let listed = |id: &str| self.models.get(id).or_else(|| self.models.get(without_date(id)));
        if let Some(price) = listed(model) {
            return Some((price, 1.0));
        }
        let spelling = Spelling::of(model);
        let without_vendor = listed(model.rsplit('/').next()?).map(|price| (price, 1.0));
        without_vendor.or_else(|| Some((listed(&spelling.name)?, spelling.regional_factor)))
    }

    pub fn is_by_openai(&self, model: &str) -> bool {
        self.find(model).is_some_and(|price| price.provider.as_deref() == Some("openai"))
    }

    /// What a call cost, or `None` if that is unknown.
    pub fn costs(&self, model: &str, usage: &Usage, at: Millis) -> Option<Costs> {
        let listed = self.listed_costs(model, usage, at);
        match (usage.charged, listed) {
            (Some(charged), Some(listed)) => Some(listed.scaled_to(charged)),
            (Some(charged), None) => Some(typical_proportions(usage.tokens).scaled_to(charged)),
            // A call that used nothing is free, whatever its model.
            (None, None) if *usage == Usage::default() => Some(Costs::default()),
            (None, listed) => listed,
        }
    }

    fn listed_costs(&self, model: &str, usage: &Usage, at: Millis) -> Option<Costs> {
        let own_price = self.find_at(model, at)?;
        let mut sum = Costs { fees: search_fees(&own_price, usage), ..Costs::default() };
        let whole = [Iteration { model: None, tokens: usage.tokens }];
        let runs = if usage.iterations.is_empty() { &whole[..] } else { &usage.iterations };
        for run in runs {
            let price = match &run.model {
                Some(other) => self.find_at(other, at)?,
                None => own_price.clone(),
            };
            let costs = price.costs(run.tokens, price.factor(usage, at));
            sum.input += costs.input;
            sum.cache_read += costs.cache_read;
            sum.cache_write += costs.cache_write;
            sum.output += costs.output;
        }
        Some(sum)
    }
}

fn search_fees(price: &Price, usage: &Usage) -> Money {
    let web_searches =
        if price.search_per_call { usage.web_searches.min(1) } else { usage.web_searches };
    let web_fees = Money::from_usd(price.web_search.unwrap_or_default() * web_searches as f64);
    web_fees + FILE_SEARCH_FEE.times(usage.file_searches as f64)
}

/// How a charge is split when the model has no price. Only the proportions mean anything.
fn typical_proportions(tokens: Tokens) -> Costs {
    let weighted = |count: u64, weight: u64| Money((count * weight) as i64);
    Costs {
        input: weighted(tokens.input, 10),
        cache_read: weighted(tokens.cache_read, 1),
        cache_write: weighted(tokens.written(), 12),
        output: weighted(tokens.output, 50),
        fees: Money::ZERO,
    }
}
