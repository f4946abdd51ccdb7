//! Money, as a whole number of billionths of a US dollar.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Neg, Sub};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

const NANOS_PER_USD: f64 = 1e9;
const NANOS_PER_CENT: u64 = 10_000_000;
const MAX_SETTING_USD: f64 = 1e9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Money(pub i64);

impl Money {
    pub const ZERO: Self = Self(0);

    pub fn from_usd(usd: f64) -> Self {
        Self((usd * NANOS_PER_USD).round() as i64)
    }

    pub fn usd(self) -> f64 {
        self.0 as f64 / NANOS_PER_USD
    }

    pub fn times(self, factor: f64) -> Self {
        Self((self.0 as f64 * factor).round() as i64)
    }
}

/// Cents from ten cents up, and enough digits below that a small cost never reads as zero.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sign = if self.0 < 0 { "-" } else { "" };
        let usd = self.usd().abs();
        let nanos = self.0.unsigned_abs();
        if nanos >= 10 * NANOS_PER_CENT || nanos.is_multiple_of(NANOS_PER_CENT) {
            write!(f, "{sign}${usd:.2}")
        } else if nanos >= NANOS_PER_CENT / 100 {
            write!(f, "{sign}${usd:.4}")
        } else {
            write!(f, "{sign}${}", format!("{usd:.9}").trim_end_matches('0'))
        }
    }
}

/// JSON carries dollars.
impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.usd())
    }
}

impl<'de> Deserialize<'de> for Money {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        f64::deserialize(deserializer).map(Self::from_usd)
    }
}

/// Reads a setting in dollars.
pub fn deserialize_usd<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    match f64::deserialize(deserializer) {
        Ok(usd) if (0.0..=MAX_SETTING_USD).contains(&usd) => Ok(usd),
        _ => Err(serde::de::Error::custom(
            "give an amount from 0 to a billion dollars, without quotes",
        )),
    }
}

impl Add for Money {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Money {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Money {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Neg for Money {
    type Output = Self;
    fn neg(self) -> Self {
        Self::ZERO - self
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, Add::add)
    }
}

/// Splits `total` in proportion to `weights`, so that the shares add up to it exactly.
/// With no weight at all, the last share takes everything.
pub fn apportion(total: i64, weights: &[u64]) -> Vec<i64> {
    let total_weight: i128 = weights.iter().map(|&weight| i128::from(weight)).sum();
    let mut shares = vec![0; weights.len()];
    if total_weight == 0 {
        if let Some(last) = shares.last_mut() {
            *last = total;
        }
        return shares;
    }
    // The running sum is rounded, not each share, so that nothing is lost.
    let mut weight_so_far = 0;
    let mut given = 0;
    for (share, &weight) in shares.iter_mut().zip(weights) {
        weight_so_far += i128::from(weight);
        let due = (i128::from(total) * weight_so_far / total_weight) as i64;
        *share = due - given;
        given = due;
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_amounts_never_read_as_zero() {
        let shown =
            [0.0, 5.0, -0.256, 0.05, 0.0123, 0.000_002].map(|usd| Money::from_usd(usd).to_string());
        assert_eq!(shown, ["$0.00", "$5.00", "-$0.26", "$0.05", "$0.0123", "$0.000002"]);
    }

    #[test]
    fn shares_add_up_exactly() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let weights: Vec<u64> =
                (0..rng.usize(1..9)).map(|_| rng.u64(..3) * rng.u64(..999)).collect();
            let total = rng.i64(-1_000_000..1_000_000_000_000);
            assert_eq!(apportion(total, &weights).iter().sum::<i64>(), total);
        }
    }
}
