//! Whose spending a budget covers.

use std::fmt;

use strum::IntoStaticStr;

#[derive(Clone, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    Project(String),
    /// Each project that has no budget of its own for that period.
    Each,
    All,
    Unattributed,
}

impl Scope {
    /// As it is stored, and printed in JSON.
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    /// The kind and the project, which is empty for the other kinds.
    pub fn parts(&self) -> (&'static str, &str) {
        (self.kind(), self.project().unwrap_or_default())
    }

    pub fn project(&self) -> Option<&str> {
        match self {
            Self::Project(name) => Some(name),
            _ => None,
        }
    }

    pub fn from_parts(kind: &str, project: String) -> Option<Self> {
        [Self::Each, Self::All, Self::Unattributed, Self::Project(project)]
            .into_iter()
            .find(|scope| scope.kind() == kind)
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
