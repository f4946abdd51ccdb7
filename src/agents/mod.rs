//! Who is calling: which agent, which session, from which folder.

mod agent;
mod branch;
mod clues;
pub mod connect;
mod folder;
mod launch;
mod name;
mod process;
mod project;
mod remote;
mod routing;
mod socket;
mod title;

pub use agent::Agent;
pub use branch::{branch_in, branch_name};
pub use clues::recognise;
pub use launch::{Invocation, LEAST_CEILING, LaunchContext, is_used_in_background, launch};
pub use name::clipped_name;
pub use process::Process;
pub use project::{Project, main_checkout, project_secrets};
pub use routing::egress::{CA_FILES, Egress, EgressDigest};
pub use routing::types::{Routing, Surroundings, Target};
pub use routing::variables::{ENVIRONMENT, Variables, variable};
pub use routing::{of_shell as routing_of_shell, read as routing_of};
pub use title::{Title, TitleOrigin};
