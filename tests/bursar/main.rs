//! Tests of the real binary, against servers that they start on loopback.
//!
//! Ignored tests need recorded data or other programs; `.ci/run` runs them.

mod budgets;
mod cache;
mod commands;
mod compaction;
mod costs;
mod dialects;
mod edits_shown;
mod faults;
mod flex;
mod import;
mod insight;
mod large_prompts;
mod layout;
mod limits;
mod machine;
mod modes;
mod openai_compaction;
mod panics;
mod pauses;
mod prefix;
mod prometheus;
mod provider_rules;
mod recall;
mod recorded;
mod released;
mod requests;
mod run;
mod sessions;
mod snapshots;
mod spared;
mod staggering;
mod stop_loss;
mod storage;
mod streams;
mod support;
mod trimming;
mod verify;
