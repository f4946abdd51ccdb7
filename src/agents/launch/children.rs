//! Gives the programs that an agent starts the variables that they would have had without Bursar.
//!
//! Each agent has some way to run a few lines of shell first. The user's own values may hold keys, so
//! they travel in variables, and the lines only name those.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use rustix::fs::{Access, access};

use super::types::{Launch, LaunchContext};
use crate::agents::routing::egress::NO_PROXY;
use crate::home::write_private;

const SAVED: &str = "BURSAR_SAVED_";
const LINES_FILE: &str = "restore.sh";

/// A variable that has the agent run a script of ours, which restores all others.
pub struct Hook {
    variable: &'static str,
    /// Within the run's folder.
    file: String,
    before: String,
    after: String,
}

impl Hook {
    /// For a variable that names a file to source, which may have named one of the user's.
    pub fn sourced(variable: &'static str) -> Self {
        let after = format!("if [ -f \"${{{variable}-}}\" ]; then . \"${variable}\"; fi\n");
        Self { variable, file: format!("{variable}-{LINES_FILE}"), before: String::new(), after }
    }

    /// bash also runs the agent's own launcher, so this waits for a variable that the agent sets.
    pub fn of_bash(launch: &mut Launch, set_by_agent: &str) -> Self {
        launch.set(set_by_agent, "");
        let before = format!("[ -n \"${{{set_by_agent}-}}\" ] || return 0\n");
        Self { before, ..Self::sourced("BASH_ENV") }
    }

    /// Stands in for the user's shell, under its name.
    pub fn of_shell(context: &LaunchContext) -> Option<Self> {
        let name = Path::new(context.routing.variables.get("SHELL")?).file_name()?;
        let file = format!("shell/{}", name.display());
        Self::program(context, "SHELL", &file, "exec \"$SHELL\" \"$@\"\n")
    }

    /// `None` if the agent could not run it from the run's folder.
    pub fn program(
        context: &LaunchContext,
        variable: &'static str,
        file: &str,
        after: &str,
    ) -> Option<Self> {
        let path = context.scratch.join(file);
        // Claude Code takes what follows " -" for flags, and a disk may be mounted `noexec`.
        let is_one_word = !path.to_string_lossy().contains(" -");
        let may_run = write_script(&path, "").is_ok() && access(&path, Access::EXEC_OK).is_ok();
        let hook = Self {
            variable,
            file: file.to_owned(),
            before: "#!/bin/sh\n".into(),
            after: after.into(),
        };
        (is_one_word && may_run).then_some(hook)
    }
}

fn write_script(path: &Path, text: &str) -> std::io::Result<()> {
    write_private(path, text.as_bytes())?;
    std::fs::set_permissions(path, Permissions::from_mode(0o700))
}

/// Covers all variables that the launch has set so far.
pub fn restore_through(launch: &mut Launch, context: &LaunchContext, hooks: &[Hook]) -> Result<()> {
    for hook in hooks {
        launch.set(hook.variable, &context.scratch.join(&hook.file).display().to_string());
    }
    let mut lines = String::new();
    for (name, ours) in launch.environment.clone() {
        let own = context.routing.variables.raw(&name);
        let is_harmless = NO_PROXY.contains(&name.as_str()) || (ours.is_empty() && own.is_none());
        if is_harmless {
            continue;
        }
        let restore = match own {
            Some(own) => {
                launch.set(&format!("{SAVED}{name}"), own);
                format!("export {name}=\"${{{SAVED}{name}-}}\"; unset {SAVED}{name}")
            }
            None => format!("unset {name}"),
        };
        // A value that the program was given on purpose stays. Inline settings may hold a key.
        let pattern = if ours.starts_with('{') { "*".into() } else { shlex::try_quote(&ours)? };
        lines += &format!("case \"${{{name}-}}\" in {pattern}) {restore} ;; esac\n");
    }
    for Hook { file, before, after, .. } in hooks {
        write_script(&context.scratch.join(file), &[before.as_str(), &lines, after].concat())?;
    }
    Ok(())
}
