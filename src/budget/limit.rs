//! How much a budget allows, in dollars or in tokens.

use serde_json::json;

use super::amount::{Dollars, TokenCount};
use crate::money::Money;
use crate::text::counted;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub cost: Money,
    pub tokens: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Usd(Money),
    Tokens(u64),
}

impl Limit {
    pub fn either(usd: Option<Dollars>, tokens: Option<TokenCount>) -> Result<Self, &'static str> {
        match (usd, tokens) {
            (Some(usd), None) => Ok(Self::Usd(usd.0)),
            (None, Some(tokens)) => Ok(Self::Tokens(tokens.0)),
            _ => Err("a budget needs either `usd` or `tokens`"),
        }
    }

    /// The reverse of `unit` and `size`.
    pub fn of(unit: &str, size: i64) -> Self {
        if unit == "usd" { Self::Usd(Money(size)) } else { Self::Tokens(size as u64) }
    }

    pub fn unit(self) -> &'static str {
        match self {
            Self::Usd(_) => "usd",
            Self::Tokens(_) => "tokens",
        }
    }

    /// The limit in billionths of a dollar, or in tokens.
    pub fn size(self) -> i64 {
        match self {
            Self::Usd(money) => money.0,
            Self::Tokens(count) => count as i64,
        }
    }

    /// The part of an amount that this limit counts.
    pub fn measure(self, amount: Amount) -> i64 {
        match self {
            Self::Usd(_) => amount.cost.0,
            Self::Tokens(_) => amount.tokens as i64,
        }
    }

    /// A quantity in this limit's unit, in dollars or in tokens.
    pub fn as_number(self, quantity: i64) -> serde_json::Value {
        match self {
            Self::Usd(_) => json!(Money(quantity)),
            Self::Tokens(_) => json!(quantity),
        }
    }

    /// The reverse of `as_number`, shown.
    pub fn show_number(unit: &str, number: f64) -> String {
        let size = if unit == "usd" { Money::from_usd(number).0 } else { number as i64 };
        Self::of(unit, size).show(size)
    }

    /// A quantity in this limit's unit, as "$5.00" or "1,000 tokens".
    pub fn show(self, quantity: i64) -> String {
        match self {
            Self::Usd(_) => Money(quantity).to_string(),
            Self::Tokens(_) => counted(quantity.max(0) as u64, "token"),
        }
    }
}
