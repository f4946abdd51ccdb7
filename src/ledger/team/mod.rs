//! What a home keeps for its team.

pub mod holders;
mod membership;
pub mod outbox;
