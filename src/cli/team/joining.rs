//! `bursar team init`, `join`, `send` and `leave`

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::connection::{Team, membership};
use super::flags::{History, Settings, Whose, parse_name};
use crate::agents::variable;
use crate::cli::books::Books;
use crate::cli::output::{line, note};
use crate::home::Home;
use crate::settings::{Membership, TeamUrl};
use crate::team::{self, Database, Founding, Kind};
use crate::text::counted;
use crate::time::{self, Millis};

pub const URL_VARIABLE: &str = "BURSAR_TEAM_URL";

const WHAT_IS_SHARED: &str = "From now on, the team gets each call's time, token counts, cost and savings, with its model, agent, project, session id, git branch and tags.";
const WHAT_IS_NOT: &str = "It never gets keys, prompts, answers, titles, file names or commands.";

pub fn init(
    home: &Home,
    books: &Books,
    url: &str,
    name: Option<String>,
    settings: &Settings,
    history: &History,
) -> Result<()> {
    let since = history.start(books)?;
    let url = read_url(url)?.or_password(&variable("PGPASSWORD").unwrap_or_default());
    let database = Database::connect(&url)?;
    if let Some(earlier) = &books.config.membership {
        ensure!(database.has_team()?, in_another_team(earlier));
    }
    let has_choices =
        name.is_some() || settings.time_zone.is_some() || settings.members_see.is_some();
    let login_name = || parse_name(&variable("USER")?).ok();
    let own_zone = books.config.zone.iana_name().unwrap_or("UTC");
    let is_new = database.set_up(&Founding {
        administrator: name.or_else(login_name).unwrap_or("admin".into()),
        time_zone: settings.time_zone.as_deref().unwrap_or(own_zone).to_owned(),
        members_see_all: settings.members_see == Some(Whose::All),
    })?;
    let team = Team { about: database.about()?, database };
    enter(home, books, &team, &url)?;

    let done = if is_new { "Created a team" } else { "The schema is up to date for the team" };
    line(&format!(
        "{done} at {}. This home is its administrator, {}.",
        url.place(),
        team.about.member
    ));
    if has_choices && !is_new {
        line("Its settings were left as they are; `bursar team set` changes them.");
    }
    tell_terms(home, books, &team, since)?;
    line("Next: `bursar team add NAME`, and `bursar budget set --team PROJECT 200 --per month`.");
    Ok(())
}

pub fn join(home: &Home, books: &Books, url: &str, history: &History) -> Result<()> {
    let since = history.start(books)?;
    let url = read_url(url)?;
    let team = Team::at(&url)?;
    enter(home, books, &team, &url)?;
    line(&format!("Joined the team at {} as {}.", url.place(), team.about.member));
    tell_terms(home, books, &team, since)
}

/// Does what `bursar team join` does, if the variable has a URL that this home has not joined with.
pub fn join_by_variable(home: &Home) -> Result<()> {
    let Ok(text) = std::env::var(URL_VARIABLE) else { return Ok(()) };
    let join = || {
        // A job whose secret is missing must not go past the team's budgets in silence.
        ensure!(
            !text.is_empty(),
            "it is empty; give it a member's URL, or unset it to go on without"
        );
        let url = TeamUrl::parse(&text)?;
        if Membership::load(home)?.is_some_and(|membership| membership.url == url) {
            return Ok(());
        }
        let team = Team::at(&url)?;
        enter(home, &Books::open(home)?, &team, &url)?;
        note(&format!(
            "joined the team at {} as {}. {WHAT_IS_SHARED} {WHAT_IS_NOT}",
            url.place(),
            team.about.member
        ));
        anyhow::Ok(())
    };
    join().with_context(|| format!("cannot join the team in {URL_VARIABLE}"))
}

fn read_url(argument: &str) -> Result<TeamUrl> {
    if argument != "-" {
        return TeamUrl::parse(argument);
    }
    let mut typed = String::new();
    std::io::stdin().read_line(&mut typed).context("cannot read the URL")?;
    TeamUrl::parse(&typed)
}

fn enter(home: &Home, books: &Books, team: &Team, url: &TeamUrl) -> Result<()> {
    ensure!(
        team.about.kind != Kind::Reader,
        "that URL is a reader's, for Grafana or SQL. Ask the administrator for a member's"
    );
    if let Some(earlier) = &books.config.membership {
        ensure!(earlier.team == team.about.id, in_another_team(earlier));
        // Its waiting calls would be billed to the other, and an administrator would lose their URL.
        ensure!(
            earlier.member == team.about.member,
            "this home is in the team as {}, and that URL is for {}. Run `bursar team leave` first, or use another BURSAR_HOME",
            earlier.member,
            team.about.member
        );
    }
    books.ledger.switch_team(&team.about.id)?;
    // A proxy must know the budgets even if it cannot reach the database when it starts.
    team.send(home, books)?;
    Membership { url: url.clone(), team: team.about.id.clone(), member: team.about.member.clone() }
        .store(home)
}

fn in_another_team(earlier: &Membership) -> String {
    format!(
        "this home is in another team, at {}; run `bursar team leave` first",
        earlier.url.place()
    )
}

fn tell_terms(home: &Home, books: &Books, team: &Team, since: Option<Millis>) -> Result<()> {
    line(WHAT_IS_SHARED);
    line(WHAT_IS_NOT);
    let seen_by =
        if team.about.members_see_all { "All members see" } else { "Only the administrator sees" };
    line(&format!(
        "{seen_by} what each member spends. Days and months follow {}.",
        team.about.time_zone
    ));
    match since {
        Some(_) => send_from(home, books, team, since),
        None => {
            line("Earlier calls stay here, unless you run `bursar team send --history`.");
            Ok(())
        }
    }
}

pub fn send(home: &Home, books: &Books, history: &History) -> Result<()> {
    send_from(home, books, &Team::open(books)?, history.start(books)?)
}

fn send_from(home: &Home, books: &Books, team: &Team, since: Option<Millis>) -> Result<()> {
    if let Some(since) = since {
        let folders = books.ledger.known_checkouts()?.into_iter().chain(std::env::current_dir());
        let checkouts = folders.filter_map(|folder| books.project_at(&folder));
        let names: HashMap<String, String> =
            checkouts.map(|one| (one.name.clone(), one.name_in_team())).collect();
        books.ledger.share_history(since, |project| {
            names.get(project).map_or(project, |name| name).to_owned()
        })?;
    }
    let calls = counted(team.send(home, books)?, "call");
    let once = if since.is_some() { " Any that the team had already count once." } else { "" };
    line(&format!("Sent {calls}.{once}"));
    Ok(())
}

impl History {
    /// `None` unless earlier calls are asked for.
    fn start(&self, books: &Books) -> Result<Option<Millis>> {
        let span = time::parse_span(self.since.as_deref(), None, time::now(), &books.config.zone);
        Ok(self.history.then_some(span.map_err(|why| anyhow!(why))?.start))
    }
}

pub fn leave(home: &Home, books: &Books, force: bool) -> Result<()> {
    let place = membership(books)?.url.place();
    books.ledger.recover(home)?;
    ensure!(
        force || !books.ledger.has_calls_under_way()?,
        "calls are under way, which the team would never get; wait until they end, or add --force"
    );
    let team = Team::up_to_date(home, books);
    let may_have_leases = !books.ledger.all_holders()?.is_empty();
    if let Err(error) = &team {
        let has_open_business = books.ledger.unsent_calls()? > 0 || may_have_leases;
        let may_yet_be_settled = has_open_business && !team::is_rejection(error);
        if may_yet_be_settled && !force {
            bail!(
                "{error:#}. This home has calls to send or leases to give back; try later, or add --force"
            );
        }
    }
    // First, so that no running proxy takes a new lease.
    std::fs::remove_file(home.membership())?;
    let settled = team.and_then(|team| {
        team.send(home, books)?;
        team.database.release_all(&books.ledger)
    });
    let unsent = books.ledger.unsent_calls()?;
    books.ledger.switch_team("")?;
    line(&format!(
        "Left the team at {place}. The calls that it has stay in its bill, and this home's own ledger is whole."
    ));
    if unsent > 0 {
        line(&format!("It did not get {}.", counted(unsent, "call")));
    }
    if settled.is_err() && may_have_leases {
        line("Any lease of this home's stays until the administrator frees it.");
    }
    if variable(URL_VARIABLE).is_some() {
        line(&format!("Unset {URL_VARIABLE}, or the next run joins again."));
    }
    Ok(())
}
