//! Prices as they are stored: a list, and the user's own entries.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, bail};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::price::Price;

#[derive(Clone, Serialize, Deserialize)]
pub struct PriceFile {
    pub version: u32,
    pub source: String,
    pub date: String,
    pub models: BTreeMap<String, Price>,
}

impl PriceFile {
    pub const VERSION: u32 = 2;

    /// The built-in list, with one that the user fetched unless that is older.
    pub(super) fn in_use(updated: Option<Self>) -> Result<Self> {
        let mut list = Self::parse(include_str!("../../prices/litellm.json"))?;
        if let Some(updated) = updated.filter(|updated| updated.date >= list.date) {
            list.models.extend(updated.models);
            list.source = updated.source;
            list.date = updated.date;
        }
        Ok(list)
    }

    pub fn parse(text: &str) -> Result<Self> {
        let file: Self = serde_json::from_str(text)?;
        if file.version > Self::VERSION {
            bail!("it has format {}, from a newer Bursar", file.version);
        }
        Ok(file)
    }

    /// One model to a line, so that an update reads well as a diff.
    pub fn to_text(&self) -> Result<String> {
        let mut lines = Vec::new();
        for (id, price) in &self.models {
            lines.push(format!("{}:{}", serde_json::to_string(id)?, serde_json::to_string(price)?));
        }
        let models = lines.join(",\n");
        let source = serde_json::to_string(&self.source)?;
        let date = serde_json::to_string(&self.date)?;
        let version = self.version;
        Ok(format!(
            "{{\"version\":{version},\"source\":{source},\"date\":{date},\"models\":{{\n{models}\n}}}}\n"
        ))
    }
}

/// A model's entry in the settings: one table, or one for each start date.
#[derive(Clone, Serialize)]
#[serde(untagged)]
pub enum OwnPrices {
    One(Box<Price>),
    Dated(Vec<Price>),
}

impl OwnPrices {
    pub(super) fn oldest_first(&self) -> impl Iterator<Item = &Price> {
        let mut prices: Vec<&Price> = match self {
            Self::One(price) => vec![price],
            Self::Dated(prices) => prices.iter().collect(),
        };
        prices.sort_by_key(|price| &price.from);
        prices.into_iter()
    }
}

/// An untagged enum would hide which setting is wrong, and where.
impl<'de> Deserialize<'de> for OwnPrices {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrDated)
    }
}

struct OneOrDated;

impl<'de> Visitor<'de> for OneOrDated {
    type Value = OwnPrices;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a table of rates")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<OwnPrices, A::Error> {
        Deserialize::deserialize(MapAccessDeserializer::new(map)).map(OwnPrices::One)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<OwnPrices, A::Error> {
        Deserialize::deserialize(SeqAccessDeserializer::new(list)).map(OwnPrices::Dated)
    }
}
