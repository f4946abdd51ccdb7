//! Bursar has no library, so the modules that read outside input are included here as they are.

#![allow(dead_code, unused_imports, reason = "the rest of Bursar uses these")]

pub mod checks;
pub mod mutation;

#[path = "../../src/attribution/mod.rs"]
mod attribution;
#[path = "../../src/context/mod.rs"]
mod context;
#[path = "../../src/dialect/mod.rs"]
mod dialect;
#[path = "../../src/digest.rs"]
mod digest;
#[path = "../../src/json/mod.rs"]
mod json;
#[path = "../../src/memo.rs"]
mod memo;
#[path = "../../src/money.rs"]
mod money;
#[path = "../../src/pricing/mod.rs"]
mod pricing;
#[path = "../../src/replay/mod.rs"]
mod replay;
#[path = "../../src/text.rs"]
mod text;
#[path = "../../src/time.rs"]
mod time;
#[path = "../../src/transcript/mod.rs"]
mod transcript;
