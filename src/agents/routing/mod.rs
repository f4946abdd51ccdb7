//! Where an agent's calls would go without Bursar, worked out from its settings as the agent does.
//!
//! An error means that this is not certain. Nothing here writes a file.

pub mod aider;
pub mod claude;
pub mod clouds;
pub mod codex;
mod dotenv;
pub mod egress;
pub mod files;
pub mod flags;
pub mod gemini;
pub mod opencode;
mod sdk;
pub mod types;
pub mod variables;

use anyhow::Result;

use super::agent::Agent;
pub use sdk::of_shell;
use types::{Routing, Surroundings};

/// `None` stands for any other program.
pub fn read(agent: Option<Agent>, surroundings: &Surroundings) -> Result<Routing> {
    match agent {
        Some(Agent::ClaudeCode) => claude::read(surroundings),
        Some(Agent::Codex) => codex::read(surroundings),
        Some(Agent::Gemini) => gemini::read(surroundings),
        Some(Agent::Opencode) => opencode::read(surroundings),
        Some(Agent::Aider) => aider::read(surroundings),
        None => sdk::read(surroundings),
    }
}
