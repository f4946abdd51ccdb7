//! Finds the instruction files and skills that an agent has pasted into a text, by their headings.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::label::{Label, Source};

/// Each captures the file's name.
const FILE_HEADINGS: [&str; 4] = [
    r"Contents of ([^\n]{1,300}?\.md)[^\n]*:$",
    r"# (AGENTS\.md) instructions for",
    r"--- Context from: ([^\n]{1,300}) ---",
    r"Instructions from: ([^\n]{1,300})",
];
/// The first captures one skill's folder, and the others start a list of skills.
const SKILL_HEADINGS: [&str; 4] = [
    r"Base directory for this skill: ([^\n]{1,300})",
    "The following skills are available",
    "<available_skills>",
    "<skills_instructions>",
];
const FILE_NAME_GROUPS: RangeInclusive<usize> = 1..=FILE_HEADINGS.len();
const SKILL_FOLDER_GROUP: usize = FILE_HEADINGS.len() + 1;
/// A section ends at one of these, or else at the next heading.
const ENDS: [&str; 6] = [
    "</system-reminder>",
    "</INSTRUCTIONS>",
    "--- End of Context",
    "</available_skills>",
    "</skills_instructions>",
    "\nSkills provide",
];
const MAX_SECTIONS: usize = 64;

static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    let headings = [FILE_HEADINGS, SKILL_HEADINGS].concat().join("|");
    Regex::new(&format!("(?m)^(?:{headings})")).expect("valid pattern")
});

pub struct Section<'a> {
    pub label: Label,
    /// With its heading.
    pub text: &'a str,
}

pub fn sections(text: &str) -> Vec<Section<'_>> {
    let mut headings = HEADING.captures_iter(text).take(MAX_SECTIONS).peekable();
    let mut sections = Vec::new();
    while let Some(heading) = headings.next() {
        let start = heading.get_match().start();
        let next_start = headings.peek().map_or(text.len(), |next| next.get_match().start());
        let rest = &text[start..next_start];
        let length = ENDS.iter().filter_map(|end| rest.find(end)).min().unwrap_or(rest.len());
        sections.push(Section { label: label_of(&heading), text: &rest[..length] });
    }
    sections
}

fn label_of(heading: &Captures) -> Label {
    if let Some(file) = FILE_NAME_GROUPS.into_iter().find_map(|group| heading.get(group)) {
        return Label::new(Source::InstructionFiles, file.as_str(), "");
    }
    let name = heading.get(SKILL_FOLDER_GROUP).map_or("list of skills", |folder| folder.as_str());
    Label::new(Source::Skills, name, "")
}
