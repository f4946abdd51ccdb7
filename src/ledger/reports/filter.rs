//! Narrows a report to a project, a session and a time.

use crate::time::Millis;

#[derive(Clone, Debug)]
pub struct Filter {
    pub project: Option<String>,
    /// The name of a session, or of a run.
    pub session: Option<String>,
    pub since: Millis,
    /// The first moment that is left out.
    pub until: Millis,
}

impl Default for Filter {
    fn default() -> Self {
        Self { project: None, session: None, since: 0, until: Millis::MAX }
    }
}

impl Filter {
    pub fn of_session(project: &str, session: &str) -> Self {
        Self { project: Some(project.into()), session: Some(session.into()), ..Self::default() }
    }

    /// What it lets through of that time.
    pub fn between(&self, since: Millis, until: Millis) -> Self {
        Self { since: self.since.max(since), until: self.until.min(until), ..self.clone() }
    }

    pub fn has_end(&self) -> bool {
        self.until < Millis::MAX
    }

    pub fn narrows(&self) -> bool {
        self.project.is_some() || self.session.is_some() || self.since > 0 || self.has_end()
    }

    /// A condition on a column that holds a session's id. It always takes both `:project` and
    /// `:session`, since binding a parameter that a statement lacks is an error.
    pub(in crate::ledger) fn condition_on(&self, column: &str) -> String {
        match (&self.project, &self.session) {
            (None, None) => "coalesce(:project, :session, 1)".to_owned(),
            (_, Some(_)) => format!(
                "{column} IN (SELECT id FROM sessions
                    WHERE (name = :session OR id IN (SELECT session FROM runs WHERE run = :session))
                        AND project = coalesce(:project, project))"
            ),
            // The plus keeps SQLite from the index by session, which is slower than a scan here.
            (Some(_), None) => format!(
                "+{column} IN (SELECT id FROM sessions WHERE project = coalesce(:project, :session))"
            ),
        }
    }
}
