//! Messages for the user.

use std::io::Write;

/// A line on standard error, without anything that could steer a terminal.
pub fn note(text: &str) {
    drop(writeln!(std::io::stderr(), "bursar: {}", text.replace(char::is_control, " ")));
}
