//! A command's connection to the team.

use anyhow::{Context, Result, ensure};

use crate::cli::books::Books;
use crate::home::Home;
use crate::settings::{Membership, TeamUrl};
use crate::team::{About, Database, Kind, News};
use crate::time;

pub struct Team {
    pub database: Database,
    pub about: About,
}

pub fn membership(books: &Books) -> Result<&Membership> {
    let membership = books.config.membership.as_deref();
    membership.context("this home is in no team; run `bursar team join URL`, or found one with `bursar team init URL`")
}

impl Team {
    pub fn at(url: &TeamUrl) -> Result<Self> {
        let database = Database::connect(url)?;
        Ok(Self { about: database.about()?, database })
    }

    pub fn open(books: &Books) -> Result<Self> {
        Self::at(&membership(books)?.url)
    }

    pub fn as_administrator(books: &Books) -> Result<Self> {
        let team = Self::open(books)?;
        ensure!(
            team.about.kind == Kind::Administrator,
            "only the team's administrator can do that, and this home is the member {}",
            team.about.member
        );
        Ok(team)
    }

    /// The team, once it has all of this home's calls.
    pub fn up_to_date(home: &Home, books: &Books) -> Result<Self> {
        let team = Self::open(books)?;
        team.send(home, books)?;
        Ok(team)
    }

    /// Also settles for proxies that have died. Returns the number of calls.
    pub fn send(&self, home: &Home, books: &Books) -> Result<u64> {
        books.ledger.recover(home)?;
        let sent = self.database.send(&books.ledger, None, None)?;
        News::note(&books.ledger, &sent.reply, time::now())?;
        Ok(sent.calls.len() as u64)
    }
}
