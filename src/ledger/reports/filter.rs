//! Narrows a report to a project, a session and a time.

use crate::time::Millis;

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub project: Option<String>,
    pub session: Option<String>,
    pub since: Millis,
}

impl Filter {
    /// A condition on a column that holds a session's id. It always takes both `:project` and
    /// `:session`, since binding a parameter that a statement lacks is an error.
    pub(in crate::ledger) fn condition_on(&self, column: &str) -> String {
        match (&self.project, &self.session) {
            (None, None) => "coalesce(:project, :session, 1)".to_owned(),
            (_, Some(_)) => format!(
                "{column} IN (SELECT id FROM sessions
                    WHERE name = :session AND project = coalesce(:project, project))"
            ),
            // The plus keeps SQLite from the index by session, which is slower than a scan here.
            (Some(_), None) => format!(
                "+{column} IN (SELECT id FROM sessions WHERE project = coalesce(:project, :session))"
            ),
        }
    }
}
