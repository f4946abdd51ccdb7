//! What a call is for, which decides how much care its output needs.

/// Ordered by how much care the output needs: of several commands, the greatest decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Intent {
    List,
    Search,
    /// Any other command.
    Log,
    Build,
    Test,
    /// A tool that we do not know.
    Data,
    Fetch,
    Edit,
    /// A command that may print a file, or more output of an earlier command.
    Unclear,
    Diff,
    Read,
    /// Cannot be had again: a user's answer, a skill, a sub-agent's report.
    Keep,
}

/// A call's intent, and the file or program that it is about.
pub struct Judgement {
    pub intent: Intent,
    pub subject: String,
}

impl Judgement {
    pub fn without_subject(intent: Intent) -> Self {
        Self { intent, subject: String::new() }
    }
}

pub fn is_instruction_file(path: &str) -> bool {
    const NAMES: [&str; 7] = [
        "AGENTS.md",
        "CLAUDE.md",
        "CLAUDE.local.md",
        "GEMINI.md",
        "SKILL.md",
        "CONVENTIONS.md",
        ".cursorrules",
    ];
    NAMES.contains(&path.rsplit(['/', '\\']).next().unwrap_or(path))
}

impl Intent {
    /// Whether the agent may need every byte of the output, as of a file or a diff.
    pub fn must_stay_exact(self) -> bool {
        self > Self::Data
    }
}
