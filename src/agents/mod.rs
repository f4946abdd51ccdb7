//! Who is calling: which agent, which session, from which folder.

mod agent;
mod clues;
mod folder;
mod launch;
mod name;
mod process;
mod project;
mod socket;

pub use agent::Agent;
pub use clues::recognise;
pub use launch::{LEAST_CEILING, LaunchContext, bypasses, launch, variable};
pub use name::clipped_name;
pub use process::Process;
pub use project::Project;
