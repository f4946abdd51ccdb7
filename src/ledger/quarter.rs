//! Running sums are kept by the quarter of an hour, on which every time zone's days begin.

use crate::time::{MINUTE, Millis};

const QUARTER: Millis = 15 * MINUTE;

/// The start of the quarter that holds `at`.
pub fn quarter_of(at: Millis) -> Millis {
    at - at % QUARTER
}

/// The start of the first quarter that begins at `at` or later.
pub fn first_whole_quarter(at: Millis) -> Millis {
    at + (-at).rem_euclid(QUARTER)
}
