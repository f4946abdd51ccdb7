//! The team's members, each of whom is a role of the database, and its own settings.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use postgres_protocol::escape::{escape_identifier, escape_literal};
use postgres_protocol::password::scram_sha_256;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;
use tokio_postgres::types::Type;

use super::database::Database;
use super::failure;
use super::schema::{VERSION, group_role};
use crate::digest::Digest;
use crate::settings::{TeamUrl, random_secret};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Administrator,
    Member,
    /// Sees all, and writes nothing.
    Reader,
}

/// The team, and who we are in it.
#[derive(Serialize, Deserialize)]
pub struct About {
    pub id: String,
    pub member: String,
    pub kind: Kind,
    pub time_zone: String,
    pub members_see_all: bool,
    pub version: usize,
    #[serde(skip_serializing)]
    oldest_client: usize,
    /// By the database's clock.
    pub now: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    pub member: String,
    pub kind: Kind,
    pub removed: bool,
    pub seen_at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
pub struct LeaseRow {
    pub member: String,
    pub scope: String,
    pub name: Option<String>,
    pub per: String,
    pub unit: String,
    /// In dollars or in tokens.
    pub amount: f64,
    pub renewed_at: Timestamp,
    pub unsettled: bool,
}

#[derive(Deserialize)]
struct Stored {
    name: String,
    role: Option<String>,
    kind: Kind,
}

impl About {
    pub fn zone(&self) -> Result<TimeZone> {
        TimeZone::get(&self.time_zone)
            .context("this machine does not know the team's time zone; update its tzdata")
    }

    pub fn sees_all(&self) -> bool {
        self.members_see_all || self.kind != Kind::Member
    }
}

pub(super) fn check_oldest_client(oldest_client: usize) -> Result<()> {
    ensure!(oldest_client <= VERSION, "the team's schema is from a newer Bursar; upgrade this one");
    Ok(())
}

impl Database {
    /// Fails unless this role is in the team, and this Bursar can work with its schema.
    pub fn about(&self) -> Result<About> {
        let found = self.select("SELECT * FROM bursar.v_team WHERE member IS NOT NULL", &[])?.pop();
        let about: About = found
            .ok_or_else(|| failure::rejection(&self.url.place(), "its role is not in the team"))?;
        check_oldest_client(about.oldest_client)?;
        ensure!(
            about.version >= VERSION,
            "the team's schema is older than this Bursar; its administrator runs `bursar team init` again to migrate it"
        );
        Ok(about)
    }

    pub fn members(&self) -> Result<Vec<Member>> {
        self.select("SELECT * FROM bursar.v_members ORDER BY member", &[])
    }

    pub fn leases(&self) -> Result<Vec<LeaseRow>> {
        self.select("SELECT * FROM bursar.v_leases ORDER BY member, scope, name", &[])
    }

    /// Returns the URL to join with. A name that was removed gets its calls back.
    pub fn add_member(&self, team: &str, name: &str, kind: Kind) -> Result<TeamUrl> {
        let role = format!("{}_{}", group_role(team), Digest::random().short());
        let password = random_secret()?;
        // The server gets only a hash, so the password is in no log of its.
        let hash = escape_literal(&scram_sha_256(password.as_bytes()));
        let quoted = escape_identifier(&role);
        let group = escape_identifier(&group_role(team));
        self.in_transaction(|| {
            let earlier = self.find_member(name)?;
            ensure!(
                earlier.as_ref().is_none_or(|earlier| earlier.role.is_none()),
                "{name} is in the team already. For a new URL, remove that member and add them again"
            );
            self.insert_member(earlier.as_ref().map_or(name, |earlier| &earlier.name), &role, kind.into())?;
            self.run_script(&format!(
                "CREATE ROLE {quoted} LOGIN PASSWORD {hash} IN ROLE {group};
                ALTER ROLE {quoted} SET idle_in_transaction_session_timeout = '5s';
                ALTER ROLE {quoted} SET default_transaction_isolation = 'read committed'"
            ))?;
            let rows = self.query("SELECT current_database()::text AS name", &[])?;
            Ok(self.url.for_role(&role, &password, rows[0].try_get("name")?))
        })
    }

    pub(super) fn insert_member(&self, name: &str, role: &str, kind: &str) -> Result<()> {
        let sql = r#"WITH account AS (
                INSERT INTO bursar.accounts SELECT 'member', lower($1 COLLATE "C") WHERE $3 <> 'reader' ON CONFLICT DO NOTHING
            )
            INSERT INTO bursar.members (name, role, kind) VALUES ($1, $2, $3)
            ON CONFLICT (name) DO UPDATE SET role = excluded.role, kind = excluded.kind"#;
        self.query(sql, &[(&name, Type::TEXT), (&role, Type::TEXT), (&kind, Type::TEXT)]).map(drop)
    }

    /// Their calls stay, and so do their leases.
    pub fn remove_member(&self, name: &str) -> Result<()> {
        let member = self.known_member(name)?;
        ensure!(
            member.kind != Kind::Administrator,
            "{name} is the administrator, who cannot be removed"
        );
        let role = member.role.with_context(|| format!("{name} has been removed already"))?;
        let quoted = escape_identifier(&role);
        // To end a role's sessions and drop what it owns takes that role's own rights.
        self.run_script(&format!("ALTER ROLE {quoted} NOLOGIN; GRANT {quoted} TO CURRENT_USER"))?;
        self.in_transaction(|| {
            self.query(
                "UPDATE bursar.members SET role = NULL WHERE name = $1",
                &[(&member.name, Type::TEXT)],
            )?;
            let sql = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1";
            self.query(sql, &[(&role, Type::TEXT)]).map(drop)
        })?;
        let dropped = self.run_script(&format!("DROP OWNED BY {quoted}; DROP ROLE {quoted}"));
        dropped.with_context(|| {
            format!("{name} is out of the team and cannot log in, but their role {role} is left")
        })
    }

    /// Frees a member's leases that nobody renews or, with `all`, the others too. Returns how many.
    pub fn free_leases(&self, name: &str, all: bool) -> Result<usize> {
        let member = self.known_member(name)?;
        let all = all || member.role.is_none();
        let sql = "DELETE FROM bursar.current_leases WHERE member = $1 AND size > 0 AND ($2 OR NOT is_renewed) RETURNING 1";
        let freed = self.query(sql, &[(&member.name, Type::TEXT), (&all, Type::BOOL)])?;
        self.run_script("NOTIFY bursar")?;
        Ok(freed.len())
    }

    pub fn let_members_see_all(&self, see_all: bool) -> Result<()> {
        self.query("UPDATE bursar.team SET members_see_all = $1", &[(&see_all, Type::BOOL)])
            .map(drop)
    }

    /// Moves each call to its day in the new zone, and each lease and extension to the new end of its window.
    pub fn set_time_zone(&self, name: &str) -> Result<()> {
        let zone = escape_literal(name);
        let moved = |table: &str| {
            format!(
                "UPDATE bursar.{table} t SET ends_at = w.ends_at FROM bursar.budgets b JOIN bursar.windows w USING (per)
                WHERE b.id = t.budget AND t.ends_at > bursar.clock()"
            )
        };
        self.run_script(&format!(
            "LOCK bursar.calls IN SHARE ROW EXCLUSIVE MODE;
            UPDATE bursar.team SET time_zone = {zone};
            UPDATE bursar.calls SET day = timezone({zone}, at)::date WHERE day <> timezone({zone}, at)::date;
            {}; {}",
            moved("leases"),
            moved("extensions")
        ))
    }

    /// As it is spelled in the team. It fails for a reader.
    pub fn member_name(&self, name: &str) -> Result<String> {
        let member = self.known_member(name)?;
        ensure!(member.kind != Kind::Reader, "{name} is a reader, who makes no calls");
        Ok(member.name)
    }

    fn known_member(&self, name: &str) -> Result<Stored> {
        self.find_member(name)?.with_context(|| {
            format!("the team has no member {name}; `bursar team status` lists them")
        })
    }

    fn find_member(&self, name: &str) -> Result<Option<Stored>> {
        let sql =
            r#"SELECT * FROM bursar.members WHERE lower(name COLLATE "C") = lower($1 COLLATE "C")"#;
        Ok(self.select(sql, &[(&name, Type::TEXT)])?.pop())
    }
}
