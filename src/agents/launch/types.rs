//! What goes into setting an agent up, and what comes out.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

/// What a launch needs from Bursar.
pub struct LaunchContext<'a> {
    /// The base URL for an upstream. A second argument is the URL that the agent would use without us.
    pub route: &'a dyn Fn(&str, Option<String>) -> Result<String>,
    /// The program and arguments of our MCP server, where it would help.
    pub mcp: Option<Vec<String>>,
    /// The size at which an agent on a login should compact by itself.
    pub ceiling_tokens: Option<u64>,
    /// A folder for files that last as long as the run.
    pub scratch: &'a Path,
}

impl LaunchContext<'_> {
    /// A gateway's URL holds its version already.
    pub(super) fn url(
        &self,
        upstream: &str,
        version: &str,
        gateway: Option<String>,
    ) -> Result<String> {
        let version = if gateway.is_some() { "" } else { version };
        Ok((self.route)(upstream, gateway)? + version)
    }
}

#[derive(Default)]
pub struct Launch {
    pub arguments: Vec<OsString>,
    pub environment: Vec<(&'static str, String)>,
    /// Ways in which the agent may get round Bursar.
    pub warnings: Vec<String>,
}

impl Launch {
    /// The arguments before any `--`, after which nothing is an option.
    pub(super) fn options(&self) -> Vec<String> {
        let words = self.arguments.iter().map(|word| word.to_string_lossy().into_owned());
        words.take_while(|word| word != "--").collect()
    }
}
