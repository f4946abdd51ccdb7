//! What goes into setting an agent up, and what comes out.

use std::ffi::OsString;
use std::path::Path;

use crate::agents::routing::types::Routing;

/// What a launch needs from Bursar.
pub struct LaunchContext<'a> {
    pub routing: &'a Routing,
    /// Each setting in the routing, with the URL that leads through Bursar to its target.
    pub urls: Vec<(String, String)>,
    /// The program and arguments of our MCP server, where it would help.
    pub mcp: Option<Vec<String>>,
    /// The size at which an agent on a login should compact by itself.
    pub ceiling_tokens: Option<u64>,
    /// A folder for files that last as long as the run.
    pub scratch: &'a Path,
}

pub struct Launch {
    pub arguments: Vec<OsString>,
    pub environment: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

impl Launch {
    pub(super) fn new(arguments: Vec<OsString>, context: &LaunchContext) -> Self {
        let environment = context.routing.variables_for_loopback().into();
        Self { arguments, environment, warnings: Vec::new() }
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.environment.push((name.to_owned(), value.to_owned()));
    }

    /// For an agent that takes them as variables.
    pub(super) fn set_base_urls(&mut self, context: &LaunchContext) {
        self.environment.splice(..0, context.routing.variables_for(&context.urls));
    }
}
