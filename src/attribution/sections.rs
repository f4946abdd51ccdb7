//! Pasted files.

use super::label::{Label, Source};
use regex::Regex;
use std::ops::Range;
use std::sync::LazyLock;

/// The instruction files and skills that an agent has pasted into a text, by their headings.
pub fn sections(text: &str) -> Vec<(Label, Range<usize>)> {
    static HEADING: LazyLock<Regex> = LazyLock::new(|| {
        let files = r"Contents of ([^\n]{1,300}?\.md)[^\n]*:$|# (AGENTS\.md) instructions for|--- Context from: ([^\n]{1,300}) ---|Instructions from: ([^\n]{1,300})";
        let skills = r"Base directory for this skill: ([^\n]{1,300})|The following skills are available|<available_skills>|<skills_instructions>";
        Regex::new(&format!("(?m)^(?:{files}|{skills})")).expect("valid pattern")
    });
    const ENDS: [&str; 6] = [
        "</system-reminder>",
        "</INSTRUCTIONS>",
        "--- End of Context",
        "</available_skills>",
        "</skills_instructions>",
        "\nSkills provide",
    ];
    let headings: Vec<_> = HEADING.captures_iter(text).take(64).collect();
    let section = |(at, heading): (usize, &regex::Captures)| {
        let start = heading.get_match().start();
        let rest =
            &text[start..headings.get(at + 1).map_or(text.len(), |next| next.get_match().start())];
        let length = ENDS.iter().filter_map(|end| rest.find(end)).min().unwrap_or(rest.len());
        let label = match (1..=4).find_map(|group| heading.get(group)) {
            Some(file) => Label::new(Source::InstructionFiles, file.as_str(), ""),
            None => Label::new(
                Source::Skills,
                heading.get(5).map_or("list of skills", |folder| folder.as_str()),
                "",
            ),
        };
        (label, start..start + length)
    };
    headings.iter().enumerate().map(section).collect()
}
