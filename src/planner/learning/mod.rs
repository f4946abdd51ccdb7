//! What the planner learns from one conversation for the next.

pub mod habits;
pub mod record;
pub mod stop_loss;
pub mod verdicts;
