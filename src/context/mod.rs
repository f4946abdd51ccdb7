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
mod planner;
mod policy;
mod secrets;
mod simulation;
mod stubs;
mod summary;
mod terms;
pub mod trim;
mod view;

pub use account::{Account, Observed, Savings, settle};
pub use attach::{Attached, Hit, Retrieved, new_prompt};
pub use cache::{CacheRules, Mark, Scheme};
pub use clear::provider_spares;
pub use edit::{Change, Edit, Edits, Lever, Recipe, Slot};
pub use forecast::Forecast;
pub use habits::Habits;
pub use memory::Memory;
pub use miss::{Cause, Miss, describe_miss};
pub use outline::{Outline, Tie};
pub use pauses::{Renewal, next_renewal, renewed};
pub use planner::{Decision, Plan, Situation, plan};
pub use policy::{CachePolicy, CompactionPolicy, Mode, Policy, TrimPolicy};
pub use secrets::{env_values, find_secrets, is_env_file};
pub use simulation::{Simulation, Step};
pub use summary::SummaryJob;
pub use summary::is_irreplaceable;
pub use terms::{Backend, Terms};
pub use view::{Block, Part, View};
