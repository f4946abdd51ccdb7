//! Whose spending a budget covers.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Project(String),
    /// Each project that has no budget of its own for that period.
    Each,
    All,
    Unattributed,
}

impl Scope {
    /// The kind and the project, as they are stored and printed in JSON.
    pub fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::Project(name) => ("project", name),
            Self::Each => ("each", ""),
            Self::All => ("all", ""),
            Self::Unattributed => ("unattributed", ""),
        }
    }

    pub fn from_parts(kind: &str, project: String) -> Option<Self> {
        [Self::Each, Self::All, Self::Unattributed, Self::Project(project)]
            .into_iter()
            .find(|scope| scope.parts().0 == kind)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Project(name) => write!(f, "project {name}"),
            Self::Each => f.write_str("each project"),
            Self::All => f.write_str("all projects together"),
            Self::Unattributed => f.write_str("unattributed traffic"),
        }
    }
}
