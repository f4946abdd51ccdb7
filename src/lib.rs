//! Bursar: a local proxy between a coding agent and its model API. See `docs/architecture.md`.
//!
//! This library serves Bursar's own executable, tests, benchmarks and fuzzing. It is no public API,
//! and any release may change it.

#![doc(hidden)]

mod agents;
pub mod attribution;
mod budget;
mod certificates;
pub mod cli;
mod demo;
pub mod dialect;
mod digest;
mod home;
mod import;
mod insight;
pub mod json;
mod ledger;
pub mod logs;
mod memo;
mod money;
mod originals;
pub mod planner;
pub mod pricing;
mod proxy;
pub mod replay;
mod retrieval;
pub mod secrets;
mod settings;
mod team;
mod text;
mod threads;
pub mod time;
pub mod transcript;
mod verify;
mod web;
