//! aider. A variable that its files set as well can only be beaten by a flag.

use anyhow::Result;

use super::children::{Hook, restore_through};
use super::types::{Launch, LaunchContext};
use crate::agents::routing::aider::{
    OPENAI_API_BASE, OPENAI_OPTION, Options, SET_ENV, with_dotenv_files,
};
use crate::agents::routing::flags;
use crate::agents::routing::types::{Routing, Surroundings};

pub fn set_up(
    launch: &mut Launch,
    surroundings: &Surroundings,
    context: &LaunchContext,
) -> Result<()> {
    let Routing { variables, settings, .. } = context.routing;
    let command_line = &surroundings.options;
    let from_files = with_dotenv_files(surroundings, settings)?;
    let options = Options { command_line, variables: &from_files, settings };
    launch.set_base_urls(context);

    let mut ours = Vec::new();
    for (name, value) in &launch.environment {
        if name == OPENAI_API_BASE && options.last(OPENAI_OPTION).is_some() {
            ours.push(format!("--{OPENAI_OPTION}={value}"));
        } else if variables.is_from_settings(name) {
            ours.push(format!("--{SET_ENV}={name}={value}"));
        }
    }
    restore_through(launch, context, Hook::of_shell(context).as_slice())?;

    // Any such flag ends the list in its files. That may hold keys, which others could read in a flag.
    let set_env = format!("--{SET_ENV}");
    if flags::has(&ours, &[&set_env]) && !flags::has(command_line, &[&set_env]) {
        for assignment in options.all(SET_ENV).iter().rev() {
            let Some((name, value)) = assignment.split_once('=') else { continue };
            if from_files.is_from_settings(name.trim()) {
                ours.insert(0, format!("{set_env}={assignment}"));
            } else {
                launch.environment.insert(0, (name.trim().into(), value.trim().into()));
            }
        }
    }
    let end = command_line.len();
    launch.arguments.splice(end..end, ours.into_iter().map(Into::into));
    Ok(())
}
