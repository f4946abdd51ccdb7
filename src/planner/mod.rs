//! The planner. It does no I/O and reads no clock: a transcript, its past, prices and the time go
//! in; edits and their reasons come out. The proxy and `bursar replay` both run it.
//!
//! Start at `plan.rs`, which lists the levers in the order in which they run.

mod cache;
mod draft;
mod edit;
mod edit_origin;
mod fingerprint;
mod learning;
mod lever;
mod levers;
mod memory;
mod model_rules;
mod plan;
mod policy;
mod provider_clearing;
mod queries;
mod recall;
mod retrieved;
mod simulation;
mod spare_rules;
mod summary_job;
#[cfg(test)]
mod tests;
pub mod trim;
mod view;

pub use cache::cause::{Cause, describe_miss};
pub use cache::checks::{Failure, reads_as_predicted};
pub use cache::comparison::Reported;
pub use cache::forecast::Forecast;
pub use cache::miss::{MIN_MISS_TOKENS, Miss, SHORTEST_LIFETIME};
pub use cache::model::Mark;
pub use cache::settlement::{Settlement, settle};
pub use draft::{PlanInputs, SharedPrefix};
pub use edit::{Attached, Change, Edit, Edits, Recipe, Slot};
pub use edit_origin::EditOrigin;
pub use fingerprint::{Fingerprint, Tie, TieKind};
pub use learning::habits::{Habits, Wait};
pub use learning::record::{Record, Stopped};
pub use learning::stop_loss::{Occasion, Stop};
pub use learning::verdicts::{Rule, Verdict, Verdicts};
pub use lever::{Decision, Lever, Savings};
pub use levers::flex::{NO_FLEX, choose_tier};
pub use levers::renewals::{Renewal, next_renewal, note_renewal};
pub use levers::retrieval::{Question, question};
pub use levers::staggering::MIN_STAGGERED_SAVING;
pub use memory::{Memory, ReadySummary};
pub use model_rules::{Backend, ModelRules, Scheme};
pub use plan::{Plan, plan};
pub use policy::{CachePolicy, CompactionPolicy, Mode, Policy, Tier, TrimPolicy};
pub use provider_clearing::ProviderClearing;
pub use queries::is_irreplaceable;
pub use recall::Original;
pub use retrieved::{Hit, Retrieved};
pub use simulation::{RealUsage, Simulation, Step};
pub use spare_rules::{CommandRule, PathRule, ToolRule};
pub use summary_job::{Author, SummaryJob};
pub use view::{Block, Part, View};
