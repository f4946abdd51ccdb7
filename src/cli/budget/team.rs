//! `bursar budget` with `--team`

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::change::manner;
use crate::budget::{Budget, Limit, Period, Scope};
use crate::cli::output::{self, Table, line};
use crate::cli::team::Team;
use crate::insight::{self, TeamGrouping};
use crate::ledger::Filter;
use crate::settings::similar;
use crate::team::{Key, TeamBudget, TeamFilter, TeamStanding, account_name};
use crate::time::{self, DAY};

/// Projects with calls in so long a time are taken to be the team's.
const RECENT: time::Millis = 31 * DAY;

/// With its name as the team's accounts have it.
fn in_team(team: &Team, scope: &Scope) -> Result<Scope> {
    Ok(match scope {
        Scope::Project(name) => Scope::Project(account_name(name)),
        Scope::Member(name) => Scope::Member(account_name(&team.database.member_name(name)?)),
        other => other.clone(),
    })
}

pub fn set(team: &Team, mut budget: Budget, allow_offline: bool) -> Result<()> {
    ensure!(
        budget.per != Period::Session,
        "a session stays on one machine, so its budget is no team's. Put it in the repository's .bursar.toml, which each checkout heeds"
    );
    budget.scope = in_team(team, &budget.scope)?;
    let new = TeamBudget { id: 0, budget, allow_offline };
    let replaced = team.database.set_budget(&new)?;
    let budget = &new.budget;
    let replaced = replaced.filter(|old| old.budget != *budget);
    let in_place_of = replaced
        .map(|old| format!(" It replaces one of {}{}.", old.budget.rate(), manner(&old.budget)));
    line(&format!(
        "Set a budget of {budget}{}.{}",
        manner(budget),
        in_place_of.unwrap_or_default()
    ));
    if allow_offline {
        line("While the database is out of reach, calls go on past it.");
    } else if !budget.warn_only {
        line(
            "While the database is out of reach, calls use up their lease and are then refused; --allow-offline lets them go on.",
        );
    }
    tell_of_unknown_project(team, &budget.scope)
}

fn tell_of_unknown_project(team: &Team, scope: &Scope) -> Result<()> {
    let Scope::Project(name) = scope else { return Ok(()) };
    let zone = team.about.zone()?;
    let since = time::start_of_day(team.about.now.as_millisecond() - RECENT, &zone);
    let filter = TeamFilter { calls: Filter { since, ..Filter::default() }, member: None };
    let report =
        insight::team_report(&team.database, TeamGrouping::By(Key::Project), &filter, &zone)?;
    let known = Vec::from_iter(report.rows.iter().map(|row| account_name(&row.key)));
    if known.contains(name) {
        return Ok(());
    }
    let nearest = similar(name, known.iter().map(String::as_str));
    line(&format!(
        "No call has lately come from that project. In a team, a project has the name of its git remote: shop, for acme/shop.git.{}",
        nearest.map(|near| format!(" The nearest name so far is {near}.")).unwrap_or_default()
    ));
    Ok(())
}

pub fn remove(team: &Team, scope: &Scope, per: Option<Period>, warn_only: bool) -> Result<()> {
    let scope = in_team(team, scope)?;
    let mut budgets =
        Vec::from_iter(team.database.standings()?.into_iter().map(|standing| standing.budget));
    budgets.retain(|one| one.budget.is_meant_by(&scope, per, warn_only));
    budgets.sort_by_key(|one| one.id);
    budgets.dedup();
    ensure!(!budgets.is_empty(), none_found(&scope));
    for TeamBudget { id, budget, .. } in budgets {
        team.database.remove_budget(id)?;
        line(&format!("Removed the budget of {budget}{}.", manner(&budget)));
    }
    Ok(())
}

pub fn extend(team: &Team, scope: &Scope, added: Limit, per: Option<Period>) -> Result<()> {
    if matches!(scope, Scope::Each | Scope::EachMember) {
        bail!(
            "an extension is for one project or member, as in: bursar budget extend --team shop 20"
        );
    }
    let scope = in_team(team, scope)?;
    let mut meant = team.database.standings_of(&scope)?;
    ensure!(!meant.is_empty(), none_found(&scope));
    meant.retain(|one| one.budget.budget.limit.unit() == added.unit());
    meant.retain(|one| per.is_none_or(|per| per == one.budget.budget.per));
    let tightest =
        meant.into_iter().min_by_key(|one| (one.budget.budget.warn_only, one.size() - one.spent));
    let tightest = tightest.context("its budgets are in another unit or for another period; add or drop --tokens, or change --per")?;
    team.database.extend_budget(&tightest, added.size())?;

    let zone = team.about.zone()?;
    let extended = TeamStanding { extended: tightest.extended + added.size(), ..tightest };
    let until = extended
        .resets_at
        .map(|at| format!(" until {}", time::to_minute(at.as_millisecond(), &zone)));
    line(&format!(
        "Added {}{} to the budget of {}. {} of {} is left.",
        added.show(added.size()),
        until.unwrap_or_default(),
        Budget { scope, ..extended.budget.budget.clone() },
        added.show(extended.left()),
        added.show(extended.size()),
    ));
    Ok(())
}

fn none_found(scope: &Scope) -> String {
    format!(
        "the team has no such budget for {}; `bursar budget list --team` shows them all",
        output::team_holder(scope)
    )
}

pub fn list(team: &Team, json: bool) -> Result<()> {
    let standings = team.database.standings()?;
    if json {
        return output::json(&json!({"budgets": standings}));
    }
    if standings.is_empty() {
        line(
            "The team has no budgets. Its administrator sets one with: bursar budget set --team PROJECT 200 --per month",
        );
        return Ok(());
    }
    let zone = team.about.zone()?;
    let mut table =
        Table::new(&["for", "per"], &["limit", "spent", "leased", "unsettled", "left", "resets"]);
    for standing in &standings {
        let budget = &standing.budget.budget;
        let quantities =
            [standing.size(), standing.spent, standing.leased, standing.unsettled, standing.left()];
        let resets =
            standing.resets_at.map_or("-".into(), |at| time::to_minute(at.as_millisecond(), &zone));
        let names = [holder(standing), budget.per.name().into()];
        table.row(
            names
                .into_iter()
                .chain(quantities.map(|quantity| budget.limit.show(quantity)))
                .chain([resets]),
        );
    }
    table.print();
    output::paragraph(&format!(
        "Times are in {}. Proxies give back what they do not use of their leases; `bursar team status` lists those.",
        team.about.time_zone
    ));
    Ok(())
}

/// As "project shop (default, warns only)".
fn holder(standing: &TeamStanding) -> String {
    let budget = &standing.budget.budget;
    let extended = format!("extended by {}", budget.limit.show(standing.extended));
    let notes = [
        (standing.holder() != budget.scope, "default"),
        (budget.warn_only, "warns only"),
        (budget.strict, "strict"),
        (standing.budget.allow_offline, "allows offline"),
        (standing.extended > 0, &extended),
    ];
    let notes =
        Vec::from_iter(notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)));
    let name = output::team_holder(&standing.holder());
    if notes.is_empty() { name } else { format!("{name} ({})", notes.join(", ")) }
}
