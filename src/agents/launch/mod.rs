//! How each agent is pointed at Bursar for one run. No file of the user's is written.

mod aider;
mod children;
mod claude;
mod codex;
mod gemini;
mod invocation;
mod opencode;
mod types;

use anyhow::Result;

pub use claude::{LEAST_CEILING, is_used_in_background};
pub use invocation::Invocation;
pub use types::{Launch, LaunchContext};

use super::agent::Agent;

pub fn launch(invocation: &Invocation, context: &LaunchContext) -> Result<Launch> {
    let mut launch = Launch::new(invocation.arguments.clone(), context);
    let surroundings = &invocation.surroundings;
    match invocation.agent {
        Some(Agent::ClaudeCode) => claude::set_up(&mut launch, surroundings, context)?,
        Some(Agent::Codex) => codex::set_up(&mut launch, surroundings, context),
        Some(Agent::Gemini) => gemini::set_up(&mut launch, surroundings, context)?,
        Some(Agent::Opencode) => opencode::set_up(&mut launch, surroundings, context)?,
        Some(Agent::Aider) => aider::set_up(&mut launch, surroundings, context)?,
        None => launch.set_base_urls(context),
    }
    Ok(launch)
}
