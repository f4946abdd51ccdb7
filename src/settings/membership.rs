//! The team that a home has joined.

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::parse;
use super::team_url::TeamUrl;
use crate::home::{Home, write_private};

const VERSION: u32 = 1;

#[derive(Clone, PartialEq)]
pub struct Membership {
    pub url: TeamUrl,
    /// The team's id, which stays if its database moves.
    pub team: String,
    pub member: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    url: String,
    team: String,
    member: String,
}

impl Membership {
    pub fn load(home: &Home) -> Result<Option<Self>> {
        let path = home.membership();
        let Some(text) = parse::read_text(&path)? else { return Ok(None) };
        let membership = Self::parse(&text).with_context(|| {
            format!("cannot use {}; delete it, and run `bursar team join` again", path.display())
        })?;
        Ok(Some(membership))
    }

    fn parse(text: &str) -> Result<Self> {
        // The parser's own message might quote the password.
        let stored: Stored = serde_json::from_str(text).map_err(|_| anyhow!("it is damaged"))?;
        ensure!(stored.version == VERSION, "it is from a newer Bursar");
        Ok(Self { url: TeamUrl::parse(&stored.url)?, team: stored.team, member: stored.member })
    }

    pub fn store(&self, home: &Home) -> Result<()> {
        let Self { url, team, member } = self.clone();
        let stored = Stored { version: VERSION, url: url.reveal(), team, member };
        let path = home.membership();
        write_private(&path, &serde_json::to_vec(&stored)?)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}
