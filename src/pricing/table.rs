//! The price table: a public list, the newest models, and the user's own entries.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::file::PriceFile;
use super::price::{Costs, Price, has_come};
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
    /// `updated` is a list that the user fetched; it counts unless the embedded one is newer.
    pub fn new(updated: Option<PriceFile>, own: &BTreeMap<String, Price>) -> Result<Self> {
        let mut list = PriceFile::parse(include_str!("../../prices/litellm.json"))?;
        if let Some(updated) = updated.filter(|updated| updated.date >= list.date) {
            list.models.extend(updated.models);
            list.source = updated.source;
            list.date = updated.date;
        }
        let models = list.models.into_iter().map(|(id, price)| (id, Arc::new(price))).collect();
        let mut table = Self { source: list.source, date: list.date, models };
        table.add_newest(toml::from_str(include_str!("../../prices/newest.toml"))?)?;
        // Entries that others refer to go first.
        let (plain, referring): (Vec<_>, Vec<_>) =
            own.iter().partition(|(_, price)| price.same_as.is_none());
        for (id, price) in plain.into_iter().chain(referring) {
            table.add(id, price.clone())?;
        }
        Ok(table)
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

    fn add(&mut self, id: &str, price: Price) -> Result<()> {
        let base = match &price.same_as {
            Some(other) => Some(self.find(other).with_context(|| {
                format!("the price of \"{id}\" refers to the unknown model \"{other}\"; `bursar prices` lists the known ones")
            })?),
            None => self.find(id),
        };
        let price = price.completed_from(base.map_or(&Price::default(), Arc::as_ref));
        if let Some(fault) = price.fault() {
            bail!("the price of \"{id}\" {fault}");
        }
        self.models.insert(id.to_owned(), Arc::new(price));
        Ok(())
    }

    pub fn models(&self) -> impl Iterator<Item = (&str, &Price)> {
        self.models.iter().map(|(id, price)| (id.as_str(), price.as_ref()))
    }

    /// Matches the whole id, less a vendor prefix or a date suffix. A near name is no match.
    pub fn find(&self, model: &str) -> Option<&Arc<Price>> {
        let bare = model.rsplit('/').next().unwrap_or(model);
        // Routers write Claude's versions with a dot.
        let dashed =
            if bare.starts_with("claude-") { bare.replace('.', "-") } else { bare.to_owned() };
        [model, without_date(model), &dashed, without_date(&dashed)]
            .iter()
            .find_map(|id| self.models.get(*id))
    }

    /// The price of the model that answered to that name at the time.
    pub fn find_at(&self, model: &str, at: Millis) -> Option<&Arc<Price>> {
        let price = self.find(model)?;
        match &price.replaced {
            Some(replaced) if has_come(&replaced.from, at) => self.find(&replaced.by),
            _ => Some(price),
        }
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
        let mut sum = Costs { fees: search_fees(own_price, usage), ..Costs::default() };
        let whole = [Iteration { model: None, tokens: usage.tokens }];
        let runs = if usage.iterations.is_empty() { &whole[..] } else { &usage.iterations };
        for run in runs {
            let price = match &run.model {
                Some(other) => self.find_at(other, at)?,
                None => own_price,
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

/// Drops `-20260217`, `@20260217` or `-2026-02-17`.
pub fn without_date(id: &str) -> &str {
    const SHAPES: [&str; 3] = ["-20######", "@20######", "-20##-##-##"];
    SHAPES.iter().find_map(|shape| strip_shape(id, shape)).unwrap_or(id)
}

/// `id` without a suffix of that shape, in which `#` stands for a digit.
fn strip_shape<'a>(id: &'a str, shape: &str) -> Option<&'a str> {
    let (stem, suffix) = id.split_at_checked(id.len().checked_sub(shape.len())?)?;
    let fits = suffix.bytes().zip(shape.bytes()).all(|(byte, wanted)| match wanted {
        b'#' => byte.is_ascii_digit(),
        _ => byte == wanted,
    });
    fits.then_some(stem)
}
