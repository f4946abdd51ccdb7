//! `bursar report --team`

use anyhow::Result;

use super::format::Format;
use super::groups::{MAX_SESSIONS_SHOWN, NUMBER_HEADINGS, numbers, tell_of_total, time_heading};
use super::{csv, footer};
use crate::cli::output::{self, Table, line, paragraph};
use crate::cli::selection::Selection;
use crate::cli::team::Team;
use crate::insight::{self, TeamGrouping, TeamReport};
use crate::team::{Key, TeamFilter};

pub fn run(
    team: &Team,
    selection: &Selection,
    member: Option<String>,
    grouping: TeamGrouping,
    format: Format,
) -> Result<()> {
    let zone = team.about.zone()?;
    let filter =
        TeamFilter { calls: selection.as_typed(team.about.now.as_millisecond(), &zone)?, member };
    let report = insight::team_report(&team.database, grouping, &filter, &zone)?;
    match format {
        Format::Csv => csv::rows(&report.rows)?,
        Format::Json => output::json(&report)?,
        Format::Table if report.rows.is_empty() => line(
            "The team has no such calls. It gets a member's calls from when they join, and names a project by its git remote.",
        ),
        Format::Table => {
            print_table(&report, grouping);
            footer::caveats(&report.total);
            footer::savings(&report.total);
            paragraph(&format!("Days follow {}.", team.about.time_zone));
        }
    }
    if !team.about.sees_all() {
        output::note("these are your own calls; the administrator lets members see no others");
    }
    Ok(())
}

fn print_table(report: &TeamReport, grouping: TeamGrouping) {
    let max_rows =
        if grouping == TeamGrouping::By(Key::Session) { MAX_SESSIONS_SHOWN } else { usize::MAX };
    let heading = match grouping {
        TeamGrouping::By(key) => key.into(),
        TeamGrouping::Time(interval) => time_heading(interval),
    };
    let mut table = Table::new(&[heading], &NUMBER_HEADINGS);
    for row in report.rows.iter().take(max_rows) {
        let name = match grouping {
            TeamGrouping::By(Key::Project) => output::project(&row.key),
            TeamGrouping::By(Key::Model) => output::model(&row.key),
            _ if row.key.is_empty() => "(none)",
            _ => &row.key,
        };
        table.row([name.to_owned()].into_iter().chain(numbers(&row.totals)));
    }
    table.row(["Total".to_owned()].into_iter().chain(numbers(&report.total)));
    table.print();
    tell_of_total(&report.rows, &report.total, max_rows);
}
