//! `bursar team status`

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;

use super::connection::{Team, membership};
use crate::budget::{Limit, Scope};
use crate::cli::books::Books;
use crate::cli::output::{self, Table, line, paragraph};
use crate::cli::reported::Reported;
use crate::home::Home;
use crate::team::{About, Kind, LeaseRow, Member};
use crate::text::counted;
use crate::time;

pub fn run(home: &Home, books: &Books, json: bool) -> Result<()> {
    let place = membership(books)?.url.place();
    let outcome = Team::up_to_date(home, books);
    let unsent = books.ledger.unsent_calls()?;
    let Team { database, about } = match outcome {
        Ok(team) => team,
        Err(error) => return report_failure(&place, &format!("{error:#}"), unsent, json),
    };
    let members = database.members()?;
    let leases = database.leases()?;
    if json {
        return output::json(&json!({
            "database": place,
            "error": null,
            "unsent_calls": unsent,
            "team": about,
            "members": members,
            "leases": leases,
        }));
    }
    let zone = about.zone()?;
    print_about(&about, &place);
    print_members(&members, &zone);
    print_leases(&leases, &zone);
    paragraph(
        "For the budgets and the bill, run `bursar budget list --team` and `bursar report --team`.",
    );
    Ok(())
}

fn report_failure(place: &str, cause: &str, unsent: u64, json: bool) -> Result<()> {
    if json {
        output::json(&json!({"database": place, "error": cause, "unsent_calls": unsent}))?;
    } else {
        output::note(cause);
        line(&format!("Waiting to be sent: {}.", counted(unsent, "call")));
    }
    Err(Reported::FAILURE.into())
}

fn print_about(about: &About, place: &str) {
    let role = if about.kind == Kind::Administrator { "the administrator" } else { "the member" };
    line(&format!(
        "This home is {role} {} of the team at {place}, which has all its calls.",
        about.member
    ));
    let seen = if about.members_see_all { "each other's" } else { "only their own" };
    line(&format!("Members see {seen} spending. Times are in {}.", about.time_zone));
}

fn moment(at: Timestamp, zone: &TimeZone) -> String {
    time::to_minute(at.as_millisecond(), zone)
}

fn print_members(members: &[Member], zone: &TimeZone) {
    let mut table = Table::new(&["member", "role", "last heard from"], &[]);
    for member in members {
        let role = if member.removed { "removed" } else { member.kind.into() };
        let seen = member.seen_at.map_or("-".into(), |at| moment(at, zone));
        table.row([member.member.clone(), role.into(), seen]);
    }
    line("");
    table.print();
}

fn print_leases(leases: &[LeaseRow], zone: &TimeZone) {
    if leases.is_empty() {
        return;
    }
    let mut table = Table::new(&["lease of", "budget for", "per", "renewed"], &["amount"]);
    for lease in leases {
        let scope = Scope::from_parts(&lease.scope, lease.name.clone().unwrap_or_default());
        let unsettled = if lease.unsettled { " (unsettled)" } else { "" };
        table.row([
            lease.member.clone(),
            scope
                .map(|scope| output::team_holder(&scope.narrowed_to(lease.name.clone())))
                .unwrap_or_default(),
            lease.per.clone(),
            format!("{}{unsettled}", moment(lease.renewed_at, zone)),
            Limit::show_number(&lease.unit, lease.amount),
        ]);
    }
    line("");
    table.print();
    if leases.iter().any(|lease| lease.unsettled) {
        line(
            "An unsettled lease counts as spent until its home connects again, or the administrator runs `bursar team free NAME`.",
        );
    }
}
