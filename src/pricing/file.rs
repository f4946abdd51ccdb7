//! A price list as it is stored.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::price::Price;

#[derive(Serialize, Deserialize)]
pub struct PriceFile {
    pub version: u32,
    pub source: String,
    pub date: String,
    pub models: BTreeMap<String, Price>,
}

impl PriceFile {
    pub const VERSION: u32 = 1;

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
