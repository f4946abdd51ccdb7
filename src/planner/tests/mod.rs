//! The planner on short conversations, without a server.
//!
//! `UPDATE_EXPECT=1 cargo test --lib planner` writes what the planner does into the expectations.

mod caching;
mod check;
mod clearing;
mod conversation;
mod first_sight;
mod large_prompts;
mod retrieval;
mod summaries;
