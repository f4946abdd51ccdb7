//! Amounts as people type them.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::money::Money;

const MAX_DOLLARS: f64 = 1e9;
const MAX_TOKENS: f64 = 1e15;
/// A scaled count such as 1.1k is whole only up to rounding.
const WHOLE_TOLERANCE: f64 = 1e-3;
const DOLLAR_SIGNS: [&str; 3] = ["us$", "usd", "$"];
const DECIMAL_MARKS: [char; 2] = ['.', ','];
const THOUSANDS_MARKS: [char; 8] = ['.', ',', '_', '\'', ' ', '\u{a0}', '\u{202f}', '’'];

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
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

impl Dollars {
    fn from_number(usd: f64) -> Result<Self, String> {
        if !(0.0..=MAX_DOLLARS).contains(&usd) {
            return Err("give an amount from 0 to a billion dollars".into());
        }
        Ok(Self(Money::from_usd(usd)))
    }
}

impl TokenCount {
    fn from_number(count: f64) -> Result<Self, String> {
        let is_whole = (count - count.round()).abs() < WHOLE_TOLERANCE;
        if !(0.0..=MAX_TOKENS).contains(&count) || !is_whole {
            return Err("give a whole number of tokens, from 0 to 10^15".into());
        }
        Ok(Self(count.round() as u64))
    }
}

impl TryFrom<Typed> for Dollars {
    type Error = String;
    fn try_from(typed: Typed) -> Result<Self, String> {
        match typed {
            Typed::Text(text) => text.parse(),
            Typed::Number(usd) => Self::from_number(usd),
        }
    }
}

impl TryFrom<Typed> for TokenCount {
    type Error = String;
    fn try_from(typed: Typed) -> Result<Self, String> {
        match typed {
            Typed::Text(text) => text.parse(),
            Typed::Number(count) => Self::from_number(count),
        }
    }
}

impl FromStr for Dollars {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let without_sign = |sign: &&str| lower.strip_prefix(sign).or(lower.strip_suffix(sign));
        let digits = DOLLAR_SIGNS.iter().find_map(without_sign).unwrap_or(&lower);
        let hint = "give US dollars, as in 5, 5.50 or '$5' (in quotes, or the shell takes the $)";
        let usd = parse_number(digits.trim(), Expect::MaybeFraction)
            .map_err(|why| why.explain(text, hint))?;
        Self::from_number(usd)
    }
}

impl FromStr for TokenCount {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let count = match split_scale(&lower) {
            Some((digits, scale)) => {
                parse_number(digits.trim(), Expect::MaybeFraction).map(|number| scale * number)
            }
            None => parse_number(lower.trim(), Expect::Whole),
        };
        let hint = "give a number of tokens, as in 500000, 500k or 1.5m";
        Self::from_number(count.map_err(|why| why.explain(text, hint))?)
    }
}

/// The text before a suffix such as `k`, and what that multiplies by.
fn split_scale(text: &str) -> Option<(&str, f64)> {
    let scales = [("k", 1e3), ("m", 1e6), ("b", 1e9)];
    scales.into_iter().find_map(|(suffix, scale)| Some((text.strip_suffix(suffix)?, scale)))
}

/// Tells whether "1,000" can only be a thousand.
#[derive(PartialEq)]
enum Expect {
    Whole,
    MaybeFraction,
}

enum Unclear {
    NoNumber,
    /// The digits before and after a mark that may be a decimal point or group thousands.
    Ambiguous {
        before: String,
        after: String,
    },
}

impl Unclear {
    fn explain(self, text: &str, hint: &str) -> String {
        match self {
            Self::NoNumber => format!("{text:?} is not an amount; {hint}"),
            Self::Ambiguous { before, after } => format!(
                "{text:?} is ambiguous; write {before}{after} for thousands, or {before}.{after}0 for a fraction"
            ),
        }
    }
}

/// Reads digits with a decimal point or comma, and with any usual mark between thousands.
fn parse_number(text: &str, expect: Expect) -> Result<f64, Unclear> {
    // There is one more group than there are marks, though a group may be empty.
    let groups: Vec<&str> = text.split(|c: char| !c.is_ascii_digit()).collect();
    let marks: Vec<char> = text.chars().filter(|c| !c.is_ascii_digit()).collect();
    let digits = if is_whole_number(&groups, &marks) {
        let may_be_fraction = matches!(marks[..], [mark] if DECIMAL_MARKS.contains(&mark));
        if may_be_fraction && expect == Expect::MaybeFraction {
            return Err(Unclear::Ambiguous { before: groups[0].into(), after: groups[1].into() });
        }
        groups.concat()
    } else {
        as_fraction(&groups, &marks).ok_or(Unclear::NoNumber)?
    };
    digits.parse().map_err(|_| Unclear::NoNumber)
}

/// Whether the marks, if there are any, all stand between thousands.
fn is_whole_number(groups: &[&str], marks: &[char]) -> bool {
    let Some(first_mark) = marks.first() else { return true };
    let starts_well = (1..=3).contains(&groups[0].len()) && !groups[0].starts_with('0');
    let goes_on_in_threes = groups[1..].iter().all(|group| group.len() == 3);
    let has_one_usual_mark =
        THOUSANDS_MARKS.contains(first_mark) && marks.iter().all(|mark| mark == first_mark);
    starts_well && goes_on_in_threes && has_one_usual_mark
}

/// The number as "1234.5", if its last mark can be a decimal point.
fn as_fraction(groups: &[&str], marks: &[char]) -> Option<String> {
    let (point, whole_marks) = marks.split_last()?;
    let (fraction, whole_groups) = groups.split_last()?;
    let is_point = DECIMAL_MARKS.contains(point) && !whole_marks.contains(point);
    if !is_point || !is_whole_number(whole_groups, whole_marks) {
        return None;
    }
    Some(format!("{}.{fraction}", whole_groups.concat()))
}
