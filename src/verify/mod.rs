//! Tries the rules that the levers rest on against a live provider.

mod findings;
mod prober;
mod probes;
mod vendor;

pub use findings::{Finding, Outcome, store};
pub use prober::Prober;
pub use vendor::Vendor;
