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
    /// In a team. A home is told only of those that hold its own member.
    Member(String),
    EachMember,
}

impl Scope {
    /// As it is stored, and printed in JSON.
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    /// The kind, and the name of the project or member. That is empty for the other kinds.
    pub fn parts(&self) -> (&'static str, &str) {
        match self {
            Self::Project(name) | Self::Member(name) => (self.kind(), name),
            _ => (self.kind(), ""),
        }
    }

    pub fn is_of_members(&self) -> bool {
        matches!(self, Self::Member(_) | Self::EachMember)
    }

    /// For a default, the one project or member of that name.
    pub fn narrowed_to(&self, name: Option<String>) -> Self {
        match (self, name) {
            (Self::Each, Some(name)) => Self::Project(name),
            (Self::EachMember, Some(name)) => Self::Member(name),
            _ => self.clone(),
        }
    }

    pub fn project(&self) -> Option<&str> {
        match self {
            Self::Project(name) => Some(name),
            _ => None,
        }
    }

    pub fn from_parts(kind: &str, name: String) -> Option<Self> {
        let unnamed = [Self::Each, Self::All, Self::Unattributed, Self::EachMember];
        match kind {
            "project" => Some(Self::Project(name)),
            "member" => Some(Self::Member(name)),
            _ => unnamed.into_iter().find(|scope| scope.kind() == kind),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Project(name) => write!(f, "project {name}"),
            Self::Each => f.write_str("each project"),
            Self::All => f.write_str("all projects together"),
            Self::Unattributed => f.write_str("unattributed traffic"),
            Self::Member(name) => write!(f, "member {name}"),
            Self::EachMember => f.write_str("each member"),
        }
    }
}
