//! What is known of the command behind an output.

use std::sync::LazyLock;

use regex::Regex;

use crate::transcript::Intent;

/// Agents state a command's exit status within so many bytes of either end of its output.
const STATUS_BYTES: usize = 300;

#[derive(Clone, Copy)]
pub struct Origin {
    pub intent: Intent,
    pub failed: bool,
}

impl Origin {
    /// Takes in the exit status that the agent has put around the output.
    pub(super) fn with_status_in(self, text: &str) -> Self {
        static FAILED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i-u)exit(ed with|_| )? ?(code|status)"?[:= ]+-?[1-9]"#)
                .expect("valid pattern")
        });
        let start = &text[..text.floor_char_boundary(STATUS_BYTES)];
        let end = &text[text.ceil_char_boundary(text.len().saturating_sub(STATUS_BYTES))..];
        let states_failure = FAILED.is_match(start) || FAILED.is_match(end);
        Self { failed: self.failed || states_failure, ..self }
    }

    /// A pipe hides the status of a build or a test run, and some agents state none.
    pub(super) fn may_have_failed(self) -> bool {
        self.failed || matches!(self.intent, Intent::Build | Intent::Test)
    }
}
