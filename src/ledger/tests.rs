use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use anyhow::Result;
use fastrand::Rng;
use rusqlite::{Connection, Row};

use super::sql::{execute, query_all};
use super::*;
use crate::budget::{Amount, Budget, Limit, Origin, Period, Scope, Standing, Verdict, WorstCase};
use crate::home::Home;
use crate::money::Money;
use crate::pricing::Tokens;
use crate::time::{HOUR, Millis};

const START: Millis = 1_800_000_000_000;
const PROMPT: i64 = 500;

fn budget(size: i64, per: Period) -> Budget {
    Budget {
        scope: Scope::Project("shop".into()),
        limit: Limit::Usd(Money(size)),
        per,
        warn_only: false,
        strict: false,
        origin: Origin::Command,
    }
}

fn call(id: i64, cost: i64, ending: Ending) -> Call {
    let caller = Caller { project: "shop".into(), session: "one".into(), ..Caller::default() };
    Call {
        id,
        caller,
        ending,
        usage: Tokens { input: 1, ..Tokens::default() }.into(),
        cost: Some(Money(cost)),
        charge: Money(cost),
        ..Call::default()
    }
}

/// Asks for a call whose prompt costs 500 and whose every token of output costs 1.
fn reserve(ledger: &Ledger, id: i64, max_output: u64, now: Millis) -> Verdict {
    let worst_case = WorstCase {
        priced: true,
        prompt: Amount { cost: Money(PROMPT), tokens: 1 },
        per_output: Amount { cost: Money(1), tokens: 1 },
        max_output,
        output_limit: crate::budget::OutputLimit::Adjustable { least: 100, is_added: false },
        ..WorstCase::default()
    };
    let request = HoldRequest {
        accounts: &Accounts::new("shop", "one"),
        worst_case: &worst_case,
        file_budgets: &[],
        team_standings: &[],
        checkouts: &[],
        turn: crate::budget::Turn { may_wait: id % 2 == 0, ..Default::default() },
        ticket: Ticket::default(),
        now,
        zone: &TimeZone::UTC,
        update: None,
    };
    let estimate = |output_limit: u64| CrashEstimate {
        call: call(id, PROMPT, Ending::Crashed),
        output_limit,
        output_rate: Money(1),
    };
    ledger.reserve(&request, LockWait::Long, estimate).unwrap()
}

fn standing_of(ledger: &Ledger, budget: &Budget, now: Millis, zone: &TimeZone) -> Standing {
    ledger.standing(budget, &Accounts::new("shop", "one"), now, zone).unwrap()
}

struct OpenCall {
    id: i64,
    output_limit: u64,
}

struct Proxy {
    ledger: Ledger,
    slot: ProxySlot,
    open_calls: Vec<OpenCall>,
}

impl Proxy {
    fn start(home: &Home) -> Self {
        let ledger = Ledger::open(home).unwrap();
        let slot = ledger.take_slot(home).unwrap();
        Self { ledger, slot, open_calls: Vec::new() }
    }

    /// Returns the call's id if it was admitted.
    fn admit(&mut self, rng: &mut Rng, now: Millis) -> Option<i64> {
        let id = self.slot.call_id(now);
        let Verdict::Go { output_limit, .. } = reserve(&self.ledger, id, rng.u64(1..3000), now)
        else {
            return None;
        };
        self.open_calls.push(OpenCall { id, output_limit });
        Some(id)
    }

    /// Ends one of the open calls. Its row may wait beside the ledger, reach it, or both.
    fn settle(&mut self, rng: &mut Rng, ending: Ending) -> Call {
        let open = self.open_calls.swap_remove(rng.usize(..self.open_calls.len()));
        let row = call(open.id, PROMPT + rng.i64(0..=open.output_limit as i64), ending);
        let way = rng.u8(..4);
        if way <= 1 {
            self.slot.journal.note(&row).unwrap();
        }
        if way >= 1 {
            self.ledger.book([&row]).unwrap();
        }
        row
    }
}

/// Lets two proxies act at random. Returns each admitted call, with its cost if that became known.
fn interleave(home: &Home, budget: &Budget, seed: u64) -> BTreeMap<i64, Option<i64>> {
    let mut rng = Rng::with_seed(seed);
    let mut proxies = vec![Proxy::start(home), Proxy::start(home)];
    proxies[0].ledger.set_budget(budget).unwrap();
    let mut admitted = BTreeMap::new();
    for step in 0..150 {
        let now = START + step * HOUR / 7;
        let index = rng.usize(..proxies.len());
        let proxy = &mut proxies[index];
        match rng.u8(..10) {
            0..5 => {
                if let Some(id) = proxy.admit(&mut rng, now) {
                    admitted.insert(id, None);
                }
            }
            action @ 5..9 if !proxy.open_calls.is_empty() => {
                let ending = if action == 5 { Ending::ClientGone } else { Ending::Complete };
                let row = proxy.settle(&mut rng, ending);
                admitted.insert(row.id, Some(row.charge.0));
            }
            9 => {
                proxies.remove(index);
                if rng.bool() {
                    proxies[0].ledger.recover(home).unwrap();
                }
                proxies.push(Proxy::start(home));
            }
            _ => {}
        }
        let standing = standing_of(&proxies[0].ledger, budget, now, &TimeZone::UTC);
        assert!(standing.spent + standing.reserved <= 40_000, "seed {seed}, step {step}");
    }
    admitted
}

#[test]
fn no_interleaving_of_reserve_settle_cancel_and_crash_loses_or_repeats_a_call() {
    for seed in 0..40 {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path());
        let budget = budget(40_000, Period::Total);
        let admitted = interleave(&home, &budget, seed);

        let ledger = Ledger::open(&home).unwrap();
        ledger.recover(&home).unwrap();
        let read_cost = |row: &Row| Ok((row.get("id")?, row.get("cost")?));
        let rows: Vec<(i64, i64)> =
            ledger.read(|db| query_all(db, "SELECT id, cost FROM calls", [], read_cost)).unwrap();
        assert_eq!(
            rows.iter().map(|(id, _)| id).collect::<Vec<_>>(),
            admitted.keys().collect::<Vec<_>>(),
            "seed {seed}"
        );
        assert!(
            rows.iter().all(|(id, cost)| admitted[id].is_none_or(|known| known == *cost)),
            "seed {seed}"
        );
        let sum: i64 = rows.iter().map(|(_, cost)| cost).sum();
        let totals = ledger.total(&Filter::default()).unwrap();
        let standing = standing_of(&ledger, &budget, START, &TimeZone::UTC);
        assert_eq!(
            (totals.requests, totals.cost.0, standing.spent, standing.reserved),
            (rows.len() as u64, sum, sum, 0),
            "seed {seed}"
        );
    }
}

#[test]
fn sums_since_any_moment_equal_those_of_the_rows() {
    let mut rng = Rng::with_seed(3);
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path());
    let ledger = Ledger::open(&home).unwrap();
    let slot = ledger.take_slot(&home).unwrap();
    let calls: Vec<Call> = (0..300)
        .map(|_| {
            call(slot.call_id(START + rng.i64(0..72 * HOUR)), rng.i64(1..1000), Ending::Complete)
        })
        .collect();
    ledger.book(&calls).unwrap();
    let sum = |from: Millis, to: Millis| {
        calls
            .iter()
            .filter(|call| (from..to).contains(&call.at()))
            .map(|call| call.charge.0)
            .sum::<i64>()
    };
    let zone = TimeZone::get("Asia/Kathmandu").unwrap();
    for _ in 0..100 {
        let since = START + rng.i64(0..72 * HOUR);
        let totals = ledger.total(&Filter { since, ..Filter::default() }).unwrap();
        assert_eq!(totals.cost.0, sum(since, Millis::MAX));
        let day = standing_of(&ledger, &budget(1, Period::Day), since, &zone);
        assert_eq!(day.spent, sum(day.window.start, day.window.end.unwrap()));
    }
}

#[test]
fn a_write_that_fails_or_panics_leaves_nothing_and_holds_no_lock() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(&Home::at(folder.path())).unwrap();
    let write = |name: &str, end: fn() -> Result<()>| {
        let work = |db: &Connection| {
            execute(db, "INSERT INTO state (name, value) VALUES (?, '')", [name])?;
            end()
        };
        let write = std::panic::AssertUnwindSafe(|| ledger.write(LockWait::Brief, work));
        std::panic::catch_unwind(write).is_ok_and(|written| written.is_ok())
    };
    assert!(!write("fails", || anyhow::bail!("no")));
    assert!(!write("panics", || panic!("no")));
    assert!(write("stays", || Ok(())));
    let names =
        |db: &Connection| query_all(db, "SELECT name FROM state", [], |row| row.get("name"));
    let seen: [Vec<String>; 2] = [ledger.read(names).unwrap(), ledger.quick_read(names).unwrap()];
    assert_eq!(seen, [["stays"], ["stays"]]);
}
