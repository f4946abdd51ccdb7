//! What the proxy keeps from one request to the next.

pub mod code_index;
pub mod conversations;
mod fit;
pub mod holds;
pub mod learned;
pub mod originals;
pub mod pauses;
pub mod recent;
pub mod records;
pub mod redactions;
pub mod siblings;
