//! The planner. It does no I/O and reads no clock: a transcript, its past, prices and the time go
//! in; edits and their reasons come out. The proxy and `bursar replay` both run it.

mod account;
mod attach;
mod cache;
mod clear;
mod edit;
mod first_sight;
mod forecast;
mod habits;
mod markers;
mod memory;
mod miss;
mod outline;
mod pauses;
mod plan;
mod policy;
mod simulation;
mod stubs;
mod summary;
mod terms;
pub mod trim;
mod view;

pub use account::{Observed, Savings, Settlement, settle};
pub use attach::{Attached, Hit, Retrieved, new_prompt};
pub use cache::{CacheRules, Mark, Scheme};
pub use clear::provider_spares;
pub use edit::{Change, Edit, Edits, Lever, Recipe, Slot};
pub use forecast::Forecast;
pub use habits::Habits;
pub use memory::Memory;
pub use miss::{Cause, Miss, describe_miss};
pub use outline::{Fingerprint, Tie};
pub use pauses::{Renewal, next_renewal, renewed};
pub use plan::{Decision, Plan, PlanInputs, plan};
pub use policy::{CachePolicy, CompactionPolicy, Mode, Policy, TrimPolicy};
pub use simulation::{Simulation, Step};
pub use summary::SummaryJob;
pub use summary::is_irreplaceable;
pub use terms::{Backend, ModelRules};
pub use view::{Block, Part, View};
