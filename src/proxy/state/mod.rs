//! What the proxy keeps from one request to the next.

pub mod code_index;
pub mod conversations;
pub mod holds;
pub mod learned;
pub mod originals;
pub mod pauses;
pub mod redactions;
