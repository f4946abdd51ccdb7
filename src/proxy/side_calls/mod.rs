//! The calls that Bursar makes of its own, with the agent's credentials: renewals and summaries.
//!
//! They enter the pipeline at `admit`, and their answers go to no agent.

mod own_call;
mod renewals;
mod summaries;

pub use own_call::charge;
pub use renewals::start_due_renewals;
pub use summaries::start_summary;
