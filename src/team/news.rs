//! What was last heard from the team, kept in the ledger for a proxy's start and for commands that use no network.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::protocol::{Grant, Reply, Terms, account_name};
use crate::budget::{self, Budget, Standing};
use crate::ledger::Ledger;
use crate::time::Millis;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct News {
    pub terms: Option<Terms>,
    grants: Vec<Grant>,
}

impl News {
    pub fn load(ledger: &Ledger) -> Result<Self> {
        let stored = ledger.team_news()?;
        Ok(stored.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default())
    }

    pub fn note(ledger: &Ledger, reply: &Reply, now: Millis) -> Result<()> {
        let earlier = Self::load(ledger)?;
        let has_new_terms = reply.terms.is_some() && reply.terms != earlier.terms;
        let mut grants = reply.leases.clone().unwrap_or_default();
        let is_replaced = |old: &Grant| reply.leases.iter().flatten().any(|new| new.key == old.key);
        let still_holds = |old: &&Grant| !has_new_terms && old.is_current(now) && !is_replaced(old);
        grants.extend(earlier.grants.iter().filter(still_holds).cloned());
        grants.sort_by_cached_key(|grant| grant.key.account());
        let news = Self { terms: reply.terms.clone().or(earlier.terms.clone()), grants };
        if news != earlier {
            ledger.store_team_news(&serde_json::to_string(&news)?)?;
        }
        Ok(())
    }

    pub fn budgets_of(&self, project: &str) -> Vec<Budget> {
        let all = self.terms.as_ref().map_or(&[][..], |terms| &terms.budgets);
        budget::covering(all, &account_name(project)).map(|one| one.budget.clone()).collect()
    }

    /// Of those budgets that a proxy has asked about in their present window.
    pub fn standings(&self, project: &str, now: Millis) -> Vec<Standing> {
        let Some(terms) = &self.terms else { return Vec::new() };
        let project = account_name(project);
        let mut standings = Vec::new();
        for budget in budget::covering(&terms.budgets, &project) {
            let key = budget.key(&project);
            if let Some(grant) =
                self.grants.iter().find(|grant| grant.key == key && grant.is_current(now))
            {
                standings.push(budget.standing(&project, Some(grant)));
            }
        }
        standings
    }
}
