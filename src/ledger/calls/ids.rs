//! A call's id is its start time, then its proxy's slot, then a counter.

use crate::time::Millis;

pub const COUNTER_BITS: u32 = 14;
const SLOT_BITS: u32 = 8;
const TIME_SHIFT: u32 = SLOT_BITS + COUNTER_BITS;
/// How many proxies can share a ledger.
pub const SLOTS: u32 = 1 << SLOT_BITS;

pub fn call_id(at: Millis, slot: u32, counter: u32) -> i64 {
    let counter = counter % (1 << COUNTER_BITS);
    first_id(at) | i64::from((slot << COUNTER_BITS) | counter)
}

/// An imported call has no slot, and so a longer counter.
pub fn imported_id(at: Millis, counter: u32) -> i64 {
    first_id(at) | i64::from(counter % (1 << TIME_SHIFT))
}

pub fn time_of(call_id: i64) -> Millis {
    call_id >> TIME_SHIFT
}

/// The lowest id that a call starting at that time can have.
pub fn first_id(at: Millis) -> i64 {
    at.clamp(0, i64::MAX >> TIME_SHIFT) << TIME_SHIFT
}
