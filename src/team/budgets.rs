//! The team's budgets, as the administrator sets them and as all see them.

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use serde::ser::{Serialize, SerializeMap, Serializer};
use tokio_postgres::types::{Json, Type};

use super::database::Database;
use super::protocol::TeamBudget;
use crate::budget::Scope;

/// Where a budget stands for one account, in its own unit.
#[derive(Deserialize)]
pub struct TeamStanding {
    #[serde(flatten)]
    pub budget: TeamBudget,
    /// The project or member. `None` for a default itself.
    pub account: Option<String>,
    pub extended: i64,
    pub spent: i64,
    /// In leases that their proxies renew, and in those that nobody does.
    pub leased: i64,
    pub unsettled: i64,
    pub resets_at: Option<Timestamp>,
}

impl TeamStanding {
    pub fn size(&self) -> i64 {
        self.budget.budget.limit.size().saturating_add(self.extended)
    }

    /// What is neither spent nor leased.
    pub fn left(&self) -> i64 {
        (self.size() - self.spent - self.leased - self.unsettled).max(0)
    }

    /// Whose spending it counts.
    pub fn holder(&self) -> Scope {
        self.budget.budget.scope.narrowed_to(self.account.clone())
    }
}

impl Database {
    pub fn standings(&self) -> Result<Vec<TeamStanding>> {
        let sql = "SELECT *, nullif(ends_at, 'infinity') AS resets_at FROM bursar.visible_standings
            ORDER BY kind DESC, account NULLS FIRST, id";
        self.select(sql, &[])
    }

    /// For the administrator. An account that has not been used is under its default too.
    pub fn standings_of(&self, holder: &Scope) -> Result<Vec<TeamStanding>> {
        self.open_account(holder)?;
        let sql = "SELECT *, nullif(ends_at, 'infinity') AS resets_at FROM bursar.standings WHERE account = $1";
        let mut standings: Vec<TeamStanding> =
            self.select(sql, &[(&holder.parts().1, Type::TEXT)])?;
        standings.retain(|standing| standing.holder() == *holder);
        Ok(standings)
    }

    /// Returns the budget that it replaces. The id of the new one is not used.
    pub fn set_budget(&self, budget: &TeamBudget) -> Result<Option<TeamBudget>> {
        let sql = "WITH new AS (SELECT * FROM jsonb_populate_record(NULL::bursar.budgets, $1)),
            old AS (SELECT b.* FROM bursar.budgets b JOIN new USING (scope, name, per, unit, warn_only)),
            ended AS (DELETE FROM bursar.extensions USING old, new WHERE budget = old.id AND old.size <> new.size),
            stored AS (
                INSERT INTO bursar.budgets (scope, name, per, unit, size, warn_only, strict, allow_offline)
                SELECT scope, name, per, unit, size, warn_only, strict, allow_offline FROM new
                ON CONFLICT (scope, name, per, unit, warn_only) DO UPDATE
                SET size = excluded.size, strict = excluded.strict, allow_offline = excluded.allow_offline
            )
            SELECT to_jsonb(old) AS json FROM old";
        self.open_account(&budget.budget.scope)?;
        let replaced = self.query(sql, &[(&Json(budget), Type::JSONB)])?;
        replaced.first().map(super::database::from_json).transpose()
    }

    /// A default holds a project only once that has an account, which its first call opens.
    fn open_account(&self, scope: &Scope) -> Result<()> {
        if let Scope::Project(name) = scope {
            let sql = "INSERT INTO bursar.accounts VALUES ('project', $1) ON CONFLICT DO NOTHING";
            self.query(sql, &[(name, Type::TEXT)])?;
        }
        Ok(())
    }

    pub fn remove_budget(&self, id: i32) -> Result<()> {
        self.query("DELETE FROM bursar.budgets WHERE id = $1", &[(&id, Type::INT4)]).map(drop)
    }

    pub fn extend_budget(&self, standing: &TeamStanding, added: i64) -> Result<()> {
        let sql = "INSERT INTO bursar.extensions AS e
            SELECT id, $2, ends_at, $3 FROM bursar.budgets JOIN bursar.windows USING (per) WHERE id = $1
            ON CONFLICT (budget, name, ends_at) DO UPDATE SET size = e.size + excluded.size";
        let values = [
            (&standing.budget.id as _, Type::INT4),
            (&standing.account as _, Type::TEXT),
            (&added as _, Type::INT8),
        ];
        self.query(sql, &values).map(drop)
    }
}

impl Serialize for TeamStanding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let budget = &self.budget.budget;
        let holder = self.holder();
        let member = if let Scope::Member(name) = &holder { Some(name) } else { None };
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("scope", budget.scope.kind())?;
        map.serialize_entry("project", &holder.project())?;
        map.serialize_entry("member", &member)?;
        map.serialize_entry("per", &budget.per)?;
        map.serialize_entry("unit", budget.limit.unit())?;
        for (name, quantity) in [
            ("limit", self.size()),
            ("extended", self.extended),
            ("spent", self.spent),
            ("leased", self.leased),
            ("unsettled", self.unsettled),
            ("left", self.left()),
        ] {
            map.serialize_entry(name, &budget.limit.as_number(quantity))?;
        }
        map.serialize_entry("warn_only", &budget.warn_only)?;
        map.serialize_entry("strict", &budget.strict)?;
        map.serialize_entry("allow_offline", &self.budget.allow_offline)?;
        map.serialize_entry("resets_ms", &self.resets_at.map(Timestamp::as_millisecond))?;
        map.end()
    }
}
