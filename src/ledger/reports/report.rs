//! The sums that reports are made of.

use anyhow::Result;
use rusqlite::named_params;
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::ledger::Ledger;
use crate::ledger::Session;
use crate::ledger::calls::ids::first_id;
use crate::ledger::reports::details;
use crate::money::Money;
use crate::planner::{Lever, Savings};
use crate::time::{MINUTE, Millis};

pub(in crate::ledger) const QUARTER: Millis = 15 * MINUTE;
/// The columns of `totals`, in order. The last nine are the savings.
pub(in crate::ledger) const MEASURES: [&str; 22] = [
    "requests",
    "input",
    "cache_read",
    "cache_write",
    "output",
    "cost",
    "equivalent",
    "unpriced",
    "estimated",
    "failed",
    "own",
    "prompts",
    "stale",
    "trimming",
    "repeats",
    "clearing",
    "summaries",
    "markers",
    "lifetimes",
    "renewals",
    "look_backs",
    "retrieval",
];

#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub project: Option<String>,
    pub session: Option<String>,
    pub since: Millis,
}

impl Filter {
    /// A condition on a `session` column, with the parameters `:project` and `:session`.
    pub(in crate::ledger) fn condition(&self) -> &'static str {
        match (&self.project, &self.session) {
            (None, None) => "coalesce(:project, :session, 1)",
            (_, Some(_)) => {
                "session IN (SELECT id FROM sessions WHERE name = :session AND project = coalesce(:project, project))"
            }
            // The plus keeps SQLite from the index by session, which is slower than a scan here.
            (Some(_), None) => {
                "+session IN (SELECT id FROM sessions WHERE project = coalesce(:project, :session))"
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub requests: u64,
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub output: u64,
    /// Of the calls that have a price.
    pub cost: Money,
    /// The part of the cost that a subscription covered.
    pub equivalent: Money,
    pub unpriced: u64,
    pub estimated: u64,
    pub failed: u64,
    /// Bursar's own renewals and summaries.
    pub own: u64,
    pub prompts: u64,
    pub stale: Money,
    pub saved: Savings,
    pub would_save: Savings,
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.input += other.input;
        self.cache_read += other.cache_read;
        self.cache_write += other.cache_write;
        self.output += other.output;
        self.cost += other.cost;
        self.equivalent += other.equivalent;
        self.unpriced += other.unpriced;
        self.estimated += other.estimated;
        self.failed += other.failed;
        self.own += other.own;
        self.prompts += other.prompts;
        self.stale += other.stale;
        self.saved.add_all(&other.saved);
        self.would_save.add_all(&other.would_save);
    }

    /// `None` when all that there is to pay is unknown.
    pub fn known_cost(&self) -> Option<Money> {
        (self.unpriced == 0 || self.cost != Money::ZERO).then_some(self.cost)
    }

    pub fn without_bursar(&self) -> Money {
        self.cost + self.saved.on_the_bill()
    }

    /// The share of prompt tokens that came from the cache.
    pub fn cache_hit_rate(&self) -> Option<f64> {
        let prompt = self.input + self.cache_read + self.cache_write;
        (prompt > 0).then(|| self.cache_read as f64 / prompt as f64)
    }

    /// Reads the columns from `observed` on.
    fn read(row: &rusqlite::Row, start: usize) -> rusqlite::Result<Self> {
        let count = |at: usize| row.get::<_, u64>(start + at);
        let money = |at: usize| row.get(start + at).map(Money);
        let mut savings = [Savings::default(); 2];
        for (at, saved) in savings[count(0)?.min(1) as usize].0.iter_mut().enumerate() {
            *saved = money(14 + at)?;
        }
        Ok(Self {
            requests: count(1)?,
            input: count(2)?,
            cache_read: count(3)?,
            cache_write: count(4)?,
            output: count(5)?,
            cost: money(6)?,
            equivalent: money(7)?,
            unpriced: count(8)?,
            estimated: count(9)?,
            failed: count(10)?,
            own: count(11)?,
            prompts: count(12)?,
            stale: money(13)?,
            saved: savings[0],
            would_save: savings[1],
        })
    }
}

struct ByLever<'a>(&'a Savings);

impl Serialize for ByLever<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Lever::SAVING.map(|lever| (lever.name(), self.0.of(lever))))
    }
}

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("requests", &self.requests)?;
        map.serialize_entry("input_tokens", &self.input)?;
        map.serialize_entry("cache_read_tokens", &self.cache_read)?;
        map.serialize_entry("cache_write_tokens", &self.cache_write)?;
        map.serialize_entry("output_tokens", &self.output)?;
        map.serialize_entry("cost_usd", &self.known_cost())?;
        map.serialize_entry("api_equivalent_usd", &self.equivalent)?;
        map.serialize_entry("unpriced_requests", &self.unpriced)?;
        map.serialize_entry("estimated_requests", &self.estimated)?;
        map.serialize_entry("incomplete_requests", &self.failed)?;
        map.serialize_entry("own_requests", &self.own)?;
        map.serialize_entry("prompts", &self.prompts)?;
        map.serialize_entry(
            "without_bursar_usd",
            &self.known_cost().map(|_| self.without_bursar()),
        )?;
        map.serialize_entry("net_saved_usd", &self.saved.net())?;
        map.serialize_entry("saved_by_lever_usd", &ByLever(&self.saved))?;
        map.serialize_entry("would_save_usd", &self.would_save.net())?;
        map.serialize_entry("would_save_by_lever_usd", &ByLever(&self.would_save))?;
        map.end()
    }
}

/// The calls of one session, sub-agent and model in one quarter of an hour.
pub struct Slice<'a> {
    pub quarter: Millis,
    pub session: &'a Session,
    pub subagent: &'a str,
    pub model: &'a str,
    pub totals: Totals,
}

impl Ledger {
    pub fn total(&self, filter: &Filter) -> Result<Totals> {
        let mut total = Totals::default();
        self.each_slice(filter, |slice| total.add(&slice.totals))?;
        Ok(total)
    }

    /// Visits all that the filter lets through.
    pub fn each_slice(&self, filter: &Filter, mut visit: impl FnMut(&Slice)) -> Result<()> {
        let (columns, condition) = (MEASURES.join(", "), filter.condition());
        // The calls themselves fill the time up to the first whole quarter.
        let whole = filter.since + (-filter.since).rem_euclid(QUARTER);
        let sql = format!(
            "SELECT quarter, session, subagent, model, observed, {columns} FROM totals
             WHERE quarter >= :whole AND requests > 0 AND {condition} UNION ALL
             SELECT quarter, session, subagent, model, observed, {columns} FROM measures
             WHERE id >= :from AND id < :to AND requests > 0 AND {condition}"
        );
        self.read(|db| {
            let sessions = details::sessions(db, filter)?;
            let mut statement = db.prepare_cached(&sql)?;
            let mut rows = statement.query(named_params! {
                ":whole": whole, ":from": first_id(filter.since), ":to": first_id(whole),
                ":project": filter.project, ":session": filter.session,
            })?;
            while let Some(row) = rows.next()? {
                let Some(session) = sessions.get(&row.get(1)?) else { continue };
                let (subagent, model) = (row.get_ref(2)?.as_str()?, row.get_ref(3)?.as_str()?);
                visit(&Slice {
                    quarter: row.get(0)?,
                    session,
                    subagent,
                    model,
                    totals: Totals::read(row, 4)?,
                });
            }
            Ok(())
        })
    }
}
