//! Who is calling: which agent, which session, from which folder.

mod agent;
mod branch;
mod clues;
mod folder;
mod launch;
mod name;
mod process;
mod project;
mod socket;
mod title;

pub use agent::Agent;
pub use branch::{branch_in, branch_name};
pub use clues::recognise;
pub use launch::{LEAST_CEILING, LaunchContext, bypasses, launch, variable};
pub use name::clipped_name;
pub use process::Process;
pub use project::Project;
pub use title::{Title, TitleOrigin};
