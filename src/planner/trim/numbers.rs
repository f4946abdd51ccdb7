//! Finds the unusual numbers in one column of similar lines.

use super::tally::Tally;
use super::words::{Class, Word};

/// A number that takes no more values than this, as HTTP's 200 or a pod's 1/1, is a status.
const MAX_STATUSES: usize = 5;
/// A number is far out if it lies this many times the usual range's width beyond that range.
const FAR_OUT: f32 = 2.0;
/// Among times of 0.00 s, one of 0.02 s is no news.
const MIN_DISTANCE: f32 = 0.5;

pub struct UsualNumbers {
    statuses: Option<Tally>,
    /// The lowest and the highest, without a tenth at either end.
    range: Option<(f32, f32)>,
    /// Only the commonest status is usual.
    is_strict: bool,
}

impl UsualNumbers {
    pub fn of<'a>(column: impl Iterator<Item = &'a Word> + Clone, is_strict: bool) -> Self {
        Self { statuses: statuses(column.clone()), range: usual_range(column), is_strict }
    }

    pub fn is_unusual(&self, word: &Word) -> bool {
        self.is_odd_status(word) || word.amount.is_some_and(|amount| self.is_far_out(amount))
    }

    fn is_odd_status(&self, word: &Word) -> bool {
        match &self.statuses {
            Some(tally) if self.is_strict && tally.common_values <= 2 => {
                !tally.is_commonest(word.exact)
            }
            Some(tally) => !tally.is_common(word.exact),
            None => false,
        }
    }

    fn is_far_out(&self, amount: f32) -> bool {
        let Some((low, high)) = self.range else { return false };
        let margin = ((high - low) * FAR_OUT).max(MIN_DISTANCE);
        let is_nothing = amount == 0.0 && low >= 1.0;
        is_nothing || amount < low - margin || amount > high + margin
    }
}

fn statuses<'a>(column: impl Iterator<Item = &'a Word> + Clone) -> Option<Tally> {
    let may_be_status = |word: &Word| {
        let has_digits = word.exact != word.masked || word.class == Class::Integer;
        let is_decimal = word.class == Class::Measurement && word.amount.is_some();
        has_digits && !is_decimal
    };
    if !column.clone().all(may_be_status) {
        return None;
    }
    let tally = Tally::of(column.map(|word| word.exact));
    let is_status = tally.repeats && tally.common_values <= MAX_STATUSES;
    is_status.then_some(tally)
}

fn usual_range<'a>(column: impl Iterator<Item = &'a Word>) -> Option<(f32, f32)> {
    let mut amounts: Vec<f32> = column.filter_map(|word| word.amount).collect();
    let last = amounts.len().checked_sub(1)?;
    let tenth = amounts.len() / 10;
    let mut in_order = |rank: usize| *amounts.select_nth_unstable_by(rank, f32::total_cmp).1;
    Some((in_order(tenth), in_order(last - tenth)))
}
