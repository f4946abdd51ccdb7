//! The price table: a public list, the newest models, and the user's own entries.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::file::PriceFile;
use super::price::{Costs, Price};
use super::usage::{Iteration, Usage};
use crate::money::{Money, apportion};
use crate::time::Millis;

const FILE_SEARCH: Money = Money(2_500_000);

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
            (list.source, list.date) = (updated.source, updated.date);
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
            let listed = self.models.get(&id);
            if let Some(rate) = price.input.filter(|_| price.change.is_some()) {
                // A dated change applies only while the list still shows the rate from before it.
                if listed.is_some_and(|listed| listed.input != Some(rate)) {
                    price.change = None;
                    price.input = None;
                }
            } else if listed.is_some() {
                continue;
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
        let price = price.over(base.map_or(&Price::default(), Arc::as_ref));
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

    pub fn is_by_openai(&self, model: &str) -> bool {
        self.find(model).is_some_and(|price| price.provider.as_deref() == Some("openai"))
    }

    /// What a call cost, or `None` if that is unknown.
    pub fn costs(&self, model: &str, usage: &Usage, at: Millis) -> Option<Costs> {
        let listed = self.listed_costs(model, usage, at);
        let Some(charged) = usage.charged else {
            return listed.or((*usage == Usage::default()).then(Costs::default));
        };
        let tokens = usage.tokens;
        let weights = match listed {
            Some(c) => {
                [c.fees, c.input, c.cache_read, c.cache_write, c.output].map(|cost| cost.0 as u64)
            }
            None => {
                [0, tokens.input * 10, tokens.cache_read, tokens.written() * 12, tokens.output * 50]
            }
        };
        let shares: Vec<_> = apportion(charged.0, &weights).into_iter().map(Money).collect();
        Some(Costs {
            fees: shares[0],
            input: shares[1],
            cache_read: shares[2],
            cache_write: shares[3],
            output: shares[4],
        })
    }

    fn listed_costs(&self, model: &str, usage: &Usage, at: Millis) -> Option<Costs> {
        let price = self.find(model)?;
        let searches =
            if price.search_per_call { usage.web_searches.min(1) } else { usage.web_searches };
        let search_fees = Money::from_usd(price.web_search.unwrap_or_default() * searches as f64);
        let mut sum = Costs {
            fees: search_fees + FILE_SEARCH.times(usage.file_searches as f64),
            ..Costs::default()
        };
        let whole = [Iteration { model: None, tokens: usage.tokens }];
        for run in if usage.iterations.is_empty() { &whole[..] } else { &usage.iterations } {
            let price = run.model.as_deref().map_or(Some(price), |model| self.find(model))?;
            let costs = price.costs(run.tokens, price.factor(usage, at));
            sum.input += costs.input;
            sum.cache_read += costs.cache_read;
            sum.cache_write += costs.cache_write;
            sum.output += costs.output;
        }
        Some(sum)
    }
}

/// Drops `-20260217`, `@20260217` or `-2026-02-17`.
pub fn without_date(id: &str) -> &str {
    for shape in ["-20######", "@20######", "-20##-##-##"] {
        if let Some((stem, suffix)) =
            id.len().checked_sub(shape.len()).and_then(|at| id.split_at_checked(at))
            && suffix.bytes().zip(shape.bytes()).all(|(byte, wanted)| {
                if wanted == b'#' { byte.is_ascii_digit() } else { byte == wanted }
            })
        {
            return stem;
        }
    }
    id
}
