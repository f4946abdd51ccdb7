//! Creates a team's schema, and migrates it.

use anyhow::{Context, Result, ensure};
use postgres_protocol::escape::escape_identifier;
use serde::Deserialize;
use tokio_postgres::types::Type;

use super::database::Database;
use crate::digest::Digest;

/// Each script takes the schema to the next version. A released one must never change.
const MIGRATIONS: [&str; 1] = [concat!(
    include_str!("schema_1/tables.sql"),
    include_str!("schema_1/views.sql"),
    include_str!("schema_1/sync.sql")
)];
pub(super) const VERSION: usize = MIGRATIONS.len();
const OLDEST_SERVER: u32 = 13;

/// All that a member may use. The functions besides `sync` are those that the views call.
const READABLE: &str = "v_team, v_members, v_calls, v_days, v_budgets, v_leases, visible_calls, visible_totals, visible_standings";
const CALLABLE: &str = "sync, clock, caller, caller_sees_all";

/// What a new team starts with.
pub struct Founding {
    pub administrator: String,
    pub time_zone: String,
    pub members_see_all: bool,
}

#[derive(Deserialize)]
struct Server {
    major_version: u32,
    encoding: String,
    role: String,
    database: String,
    may_make_roles: bool,
    may_make_schema: bool,
    /// Of the schema, if there is one.
    owner: Option<String>,
    has_team: bool,
}

#[derive(Deserialize)]
struct Stored {
    id: String,
    version: usize,
}

pub(super) fn group_role(team: &str) -> String {
    format!("bursar_{team}")
}

impl Database {
    /// Creates the team, or brings its schema up to date. Returns whether it is new.
    pub fn set_up(&self, founding: &Founding) -> Result<bool> {
        self.in_transaction(|| {
            self.run_script("SELECT pg_advisory_xact_lock(hashtext('bursar team init')); SET LOCAL search_path = bursar, pg_temp")?;
            let server = self.server()?;
            server.check()?;
            let team = if server.has_team { self.migrate()? } else { self.create(&server, founding)? };
            let group = escape_identifier(&group_role(&team));
            self.run_script(&format!(
                "REVOKE ALL ON ALL FUNCTIONS IN SCHEMA bursar FROM PUBLIC;
                REVOKE ALL ON ALL TABLES IN SCHEMA bursar FROM PUBLIC;
                GRANT CONNECT ON DATABASE {} TO {group};
                GRANT USAGE ON SCHEMA bursar TO {group};
                GRANT SELECT ON {READABLE} TO {group};
                GRANT EXECUTE ON FUNCTION {CALLABLE} TO {group}",
                escape_identifier(&server.database)
            ))?;
            Ok(!server.has_team)
        })
    }

    pub fn has_team(&self) -> Result<bool> {
        Ok(self.server()?.has_team)
    }

    fn server(&self) -> Result<Server> {
        let sql = "SELECT current_setting('server_version_num')::integer / 10000 AS major_version,
                current_setting('server_encoding') AS encoding, rolname AS role, current_database() AS database,
                rolsuper OR rolcreaterole AS may_make_roles,
                has_database_privilege(current_database(), 'CREATE') AS may_make_schema,
                (SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = 'bursar') AS owner,
                EXISTS (SELECT FROM pg_views WHERE (schemaname, viewname) = ('bursar', 'v_team')) AS has_team
            FROM pg_roles WHERE rolname = session_user";
        self.select(sql, &[])?.pop().context("the database does not know this role")
    }

    /// Returns the team's id.
    fn create(&self, server: &Server, founding: &Founding) -> Result<String> {
        let id = Digest::random().short();
        if server.owner.is_none() {
            self.run_script("CREATE SCHEMA bursar")?;
        }
        self.run_script(&MIGRATIONS.concat())?;
        self.run_script(&format!("CREATE ROLE {}", escape_identifier(&group_role(&id))))?;
        let sql = format!(
            "INSERT INTO team (id, version, oldest_client, time_zone, members_see_all) VALUES ($1, {VERSION}, 1, $2, $3)"
        );
        let Founding { administrator, time_zone, members_see_all } = founding;
        self.query(
            &sql,
            &[(&id, Type::TEXT), (time_zone, Type::TEXT), (members_see_all, Type::BOOL)],
        )?;
        self.insert_member(administrator, &server.role, "administrator")?;
        Ok(id)
    }

    /// Returns the team's id.
    fn migrate(&self) -> Result<String> {
        let stored = self.select("SELECT id, version FROM team", &[])?.pop();
        let Stored { id, version } =
            stored.context("the table bursar.team is empty; restore the database")?;
        ensure!(
            version <= VERSION,
            "the team's schema has version {version}, from a newer Bursar; upgrade this one"
        );
        self.run_script(&MIGRATIONS[version..].concat())?;
        self.run_script(&format!("UPDATE team SET version = {VERSION}"))?;
        Ok(id)
    }
}

impl Server {
    fn check(&self) -> Result<()> {
        let Self { major_version, encoding, role, database, .. } = self;
        ensure!(
            *major_version >= OLDEST_SERVER,
            "that is PostgreSQL {major_version}, and a team needs {OLDEST_SERVER} or later"
        );
        ensure!(
            ["UTF8", "SQL_ASCII"].contains(&encoding.as_str()),
            "the database's encoding, {encoding}, cannot hold every name; create one with `createdb -E UTF8 -T template0`"
        );
        if let Some(owner) = self.owner.as_ref().filter(|owner| *owner != role) {
            anyhow::bail!(
                "the schema bursar there belongs to the role {owner}. Use that role's URL or, as a member, run `bursar team join`"
            );
        }
        ensure!(
            self.may_make_roles,
            "the role {role} cannot make members; as a superuser, run: ALTER ROLE {} CREATEROLE",
            escape_identifier(role)
        );
        ensure!(
            self.may_make_schema || self.owner.is_some(),
            "the role {role} cannot create a schema; as a superuser, run: GRANT CREATE ON DATABASE {} TO {}",
            escape_identifier(database),
            escape_identifier(role)
        );
        Ok(())
    }
}
