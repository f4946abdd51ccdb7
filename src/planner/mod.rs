//! The planner. It does no I/O and reads no clock: a transcript, its past, prices and the time go
//! in; edits and their reasons come out. The proxy and `bursar replay` both run it.
//!
//! Start at `plan.rs`, which lists the levers in the order in which they run.

mod cache;
mod draft;
mod edit;
mod fingerprint;
mod habits;
mod lever;
mod levers;
mod memory;
mod model_rules;
mod plan;
mod policy;
mod queries;
mod retrieved;
mod simulation;
mod summary_job;
#[cfg(test)]
mod tests;
pub mod trim;
mod view;

pub use cache::comparison::Reported;
pub use cache::forecast::Forecast;
pub use cache::miss::{Cause, Miss, describe_miss};
pub use cache::model::Mark;
pub use cache::savings::Savings;
pub use cache::settlement::{Settlement, settle};
pub use draft::{Original, PlanInputs};
pub use edit::{Attached, Change, Edit, Edits, Recipe, Slot};
pub use fingerprint::{Fingerprint, Tie};
pub use habits::{Habits, Wait};
pub use lever::{Decision, Lever};
pub use levers::renewals::{Renewal, next_renewal, note_renewal};
pub use levers::retrieval::new_prompt;
pub use memory::Memory;
pub use model_rules::{Backend, ModelRules, Scheme};
pub use plan::{Plan, plan};
pub use policy::{CachePolicy, CompactionPolicy, Mode, Policy, TrimPolicy};
pub use queries::{is_irreplaceable, provider_spares};
pub use retrieved::{Hit, Retrieved};
pub use simulation::{Simulation, Step};
pub use summary_job::SummaryJob;
pub use view::{Block, Part, View};
