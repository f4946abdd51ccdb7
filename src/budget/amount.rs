//! Amounts as people type them.

use std::str::FromStr;

use serde::Deserialize;

use crate::money::Money;

const MAX_DOLLARS: f64 = 1e9;
const MAX_TOKENS: f64 = 1e15;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, serde::Serialize)]
#[serde(try_from = "Typed")]
pub struct Dollars(pub Money);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Typed")]
pub struct TokenCount(pub u64);

#[derive(Deserialize)]
#[serde(untagged, expecting = "give a number, or an amount in quotes")]
enum Typed {
    Number(f64),
    Text(String),
}

impl TryFrom<Typed> for Dollars {
    type Error = String;
    fn try_from(typed: Typed) -> Result<Self, String> {
        match typed {
            Typed::Text(text) => text.parse(),
            Typed::Number(usd) if (0.0..=MAX_DOLLARS).contains(&usd) => {
                Ok(Self(Money::from_usd(usd)))
            }
            Typed::Number(_) => Err("give an amount from 0 to a billion dollars".into()),
        }
    }
}

impl TryFrom<Typed> for TokenCount {
    type Error = String;
    fn try_from(typed: Typed) -> Result<Self, String> {
        match typed {
            Typed::Text(text) => text.parse(),
            Typed::Number(count)
                if (0.0..=MAX_TOKENS).contains(&count) && (count - count.round()).abs() < 1e-3 =>
            {
                Ok(Self(count.round() as u64))
            }
            Typed::Number(_) => Err("give a whole number of tokens, from 0 to 10^15".into()),
        }
    }
}

impl FromStr for Dollars {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let bare = ["us$", "usd", "$"]
            .iter()
            .find_map(|sign| lower.strip_prefix(sign).or(lower.strip_suffix(sign)));
        let hint = "give US dollars, as in 5, 5.50 or '$5' (in quotes, or the shell takes the $)";
        Typed::Number(
            number(bare.unwrap_or(&lower).trim(), false).map_err(|why| why.explain(text, hint))?,
        )
        .try_into()
    }
}

impl FromStr for TokenCount {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let scaled = [("k", 1e3), ("m", 1e6), ("b", 1e9)]
            .iter()
            .find_map(|(sign, scale)| Some((lower.strip_suffix(sign)?, *scale)));
        let (digits, scale) = scaled.unwrap_or((&lower, 1.0));
        let hint = "give a number of tokens, as in 500000, 500k or 1.5m";
        Typed::Number(
            scale
                * number(digits.trim(), scaled.is_none()).map_err(|why| why.explain(text, hint))?,
        )
        .try_into()
    }
}

enum Unclear {
    NoNumber,
    /// The digits before and after a mark that may be a decimal point or group thousands.
    Ambiguous(String, String),
}

impl Unclear {
    fn explain(self, text: &str, hint: &str) -> String {
        match self {
            Self::NoNumber => format!("{text:?} is not an amount; {hint}"),
            Self::Ambiguous(before, after) => format!(
                "{text:?} is ambiguous; write {before}{after} for thousands, or {before}.{after}0 for a fraction"
            ),
        }
    }
}

/// Reads digits with a decimal point or comma, and with any usual mark between thousands.
fn number(text: &str, whole: bool) -> Result<f64, Unclear> {
    let groups: Vec<&str> = text.split(|c: char| !c.is_ascii_digit()).collect();
    let marks: Vec<char> = text.chars().filter(|c| !c.is_ascii_digit()).collect();
    let is_thousands = |groups: &[&str], marks: &[char]| {
        marks.is_empty()
            || (1..=3).contains(&groups[0].len())
                && !groups[0].starts_with('0')
                && groups[1..].iter().all(|group| group.len() == 3)
                && marks
                    .iter()
                    .all(|mark| *mark == marks[0] && ".,_' \u{a0}\u{202f}’".contains(*mark))
    };
    let digits = match (marks.split_last(), groups.split_last()) {
        (Some(('.' | ',', [])), _) if is_thousands(&groups, &marks) && !whole => {
            return Err(Unclear::Ambiguous(groups[0].into(), groups[1].into()));
        }
        _ if is_thousands(&groups, &marks) => groups.concat(),
        (Some((point @ ('.' | ','), marks)), Some((fraction, groups)))
            if is_thousands(groups, marks) && !marks.contains(point) =>
        {
            format!("{}.{fraction}", groups.concat())
        }
        _ => return Err(Unclear::NoNumber),
    };
    digits.parse().map_err(|_| Unclear::NoNumber)
}
