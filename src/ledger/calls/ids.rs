//! Call ids.

use crate::time::Millis;

pub const COUNTER_BITS: u32 = 14;
pub const SLOT_BITS: u32 = 8;

pub fn time_of(call_id: i64) -> Millis {
    call_id >> (SLOT_BITS + COUNTER_BITS)
}

/// The lowest id that a call starting at that time can have.
pub fn first_id(at: Millis) -> i64 {
    at.clamp(0, i64::MAX >> (SLOT_BITS + COUNTER_BITS)) << (SLOT_BITS + COUNTER_BITS)
}
