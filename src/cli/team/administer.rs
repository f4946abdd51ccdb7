//! `bursar team add`, `remove`, `free` and `set`

use anyhow::Result;

use super::connection::Team;
use super::flags::{Settings, Whose};
use super::joining::URL_VARIABLE;
use crate::cli::output::line;
use crate::team::{Kind, account_name};
use crate::text::counted;

/// The URL is the last word, for scripts.
pub fn add(team: &Team, name: &str, is_reader: bool) -> Result<()> {
    let kind = if is_reader { Kind::Reader } else { Kind::Member };
    let url = team.database.add_member(&team.about.id, name, kind)?;
    line(&format!("Added {name}. The URL below holds their password, and is not shown again."));
    if let Some(file) = url.parameter("sslrootcert").filter(|file| file != "system") {
        line(&format!("They need a copy of {file}, with its path in the URL."));
    }
    if is_reader {
        line("It can read the team's views and nothing else, as for Grafana:");
    } else {
        line(&format!(
            "They give it to `bursar team join`, in quotes; in CI, set {URL_VARIABLE} to it:"
        ));
    }
    line(&url.reveal());
    Ok(())
}

pub fn remove(team: &Team, name: &str) -> Result<()> {
    team.database.remove_member(name)?;
    line(&format!("Removed {name}. Their calls stay in the bill."));
    if has_leases(team, name)? {
        line(
            "Their leases may cover calls that they had not sent, and count as spent until you free them with `bursar team free`.",
        );
    }
    Ok(())
}

pub fn free(team: &Team, name: &str, all: bool) -> Result<()> {
    let freed = team.database.free_leases(name, all)?;
    line(&format!("Freed {} of {name}.", counted(freed as u64, "lease")));
    if has_leases(team, name)? {
        line(
            "Those that were renewed in the last minute stay, since calls may be using them; --all frees them too.",
        );
    }
    Ok(())
}

fn has_leases(team: &Team, name: &str) -> Result<bool> {
    Ok(team
        .database
        .leases()?
        .iter()
        .any(|lease| account_name(&lease.member) == account_name(name)))
}

pub fn set(team: &Team, settings: &Settings) -> Result<()> {
    if let Some(zone) = &settings.time_zone {
        team.database.set_time_zone(zone)?;
        line(&format!("Days, weeks and months now follow {zone}, for earlier calls too."));
    }
    if let Some(whose) = settings.members_see {
        team.database.let_members_see_all(whose == Whose::All)?;
        line(match whose {
            Whose::All => "Members now see each other's spending.",
            Whose::Own => "Members now see only their own spending.",
        });
    }
    Ok(())
}
