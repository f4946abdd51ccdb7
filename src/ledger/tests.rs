use std::collections::BTreeMap;

use jiff::tz::TimeZone;

use anyhow::Result;
use rusqlite::Connection;

use super::sql::{all, run};
use super::*;
use crate::budget::{Amount, Budget, Limit, Origin, Period, Scope, Verdict, WorstCase};
use crate::home::Home;
use crate::money::Money;
use crate::pricing::Tokens;
use crate::time::{HOUR, Millis};

const START: Millis = 1_800_000_000_000;
const PROMPT: i64 = 500;

pub fn budget(size: i64, per: Period) -> Budget {
    Budget {
        scope: Scope::Project("shop".into()),
        limit: Limit::Usd(Money(size)),
        per,
        warn_only: false,
        origin: Origin::Command,
    }
}

pub fn call(id: i64, cost: i64, ending: Ending) -> Call {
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
pub fn reserve(ledger: &Ledger, id: i64, max_output: u64, now: Millis) -> Verdict {
    let (prompt, per_output) =
        (Amount { cost: Money(PROMPT), tokens: 1 }, Amount { cost: Money(1), tokens: 1 });
    let worst_case = WorstCase {
        priced: true,
        prompt,
        per_output,
        max_output,
        least_output: Some(100),
        ..WorstCase::default()
    };
    let flight = HoldRequest {
        accounts: &Accounts::new("shop", "one"),
        worst_case: &worst_case,
        others: &[],
        may_wait: id % 2 == 0,
        now,
        zone: &TimeZone::UTC,
        update: None,
    };
    let estimate = |output_limit: u64| Estimate {
        call: call(id, PROMPT, Ending::Crashed),
        output_limit,
        output_rate: Money(1),
    };
    ledger.reserve(&flight, LockWait::Long, estimate).unwrap()
}

/// One proxy's view: its calls under way with their output limits.
struct Proxy {
    ledger: Ledger,
    owner: ProxySlot,
    flights: Vec<(i64, u64)>,
}

#[test]
fn no_interleaving_of_reserve_settle_cancel_and_crash_loses_or_repeats_a_call() {
    for seed in 0..40 {
        let (mut rng, folder) = (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (home, budget) = (Home::at(folder.path()), budget(40_000, Period::Total));
        let start = || {
            let ledger = Ledger::open(&home).unwrap();
            Proxy { owner: ledger.take_slot(&home).unwrap(), ledger, flights: Vec::new() }
        };
        let mut proxies = vec![start(), start()];
        proxies[0].ledger.set_budget(&budget).unwrap();
        // Each admitted call, with its cost once that is known.
        let mut admitted: BTreeMap<i64, Option<i64>> = BTreeMap::new();
        for step in 0..150 {
            let (now, at) = (START + step * HOUR / 7, rng.usize(..proxies.len()));
            let proxy = &mut proxies[at];
            match rng.u8(..10) {
                0..5 => {
                    let id = proxy.owner.call_id(now);
                    if let Verdict::Go(output) = reserve(&proxy.ledger, id, rng.u64(1..3000), now) {
                        proxy.flights.push((id, output));
                        admitted.insert(id, None);
                    }
                }
                action @ 5..9 if !proxy.flights.is_empty() => {
                    let (id, limit) = proxy.flights.swap_remove(rng.usize(..proxy.flights.len()));
                    let ending = if action == 5 { Ending::ClientGone } else { Ending::Complete };
                    let row = call(id, PROMPT + rng.i64(0..=limit as i64), ending);
                    admitted.insert(id, Some(row.charge.0));
                    // The row may wait beside the ledger, reach it, or both.
                    let way = rng.u8(..4);
                    (way <= 1).then(|| proxy.owner.journal.note(&row).unwrap());
                    (way >= 1).then(|| proxy.ledger.book([&row]).unwrap());
                }
                9 => {
                    proxies.remove(at);
                    rng.bool().then(|| proxies[0].ledger.recover(&home).unwrap());
                    proxies.push(start());
                }
                _ => {}
            }
            let standing = proxies[0]
                .ledger
                .standing(&budget, &Accounts::new("shop", "one"), now, &TimeZone::UTC)
                .unwrap();
            assert!(standing.spent + standing.reserved <= 40_000, "seed {seed}, step {step}");
        }

        drop(proxies);
        let ledger = Ledger::open(&home).unwrap();
        ledger.recover(&home).unwrap();
        let rows: Vec<(i64, i64)> = ledger
            .read(|db| {
                all(db, "SELECT id, cost FROM calls", [], |row| Ok((row.get(0)?, row.get(1)?)))
            })
            .unwrap();
        assert_eq!(
            rows.iter().map(|(id, _)| id).collect::<Vec<_>>(),
            admitted.keys().collect::<Vec<_>>(),
            "seed {seed}"
        );
        assert!(
            rows.iter().all(|(id, cost)| admitted[id].is_none_or(|known| known == *cost)),
            "seed {seed}"
        );
        let (sum, mut totals) = (rows.iter().map(|(_, cost)| cost).sum::<i64>(), Totals::default());
        ledger.each_slice(&Filter::default(), |slice| totals.add(&slice.totals)).unwrap();
        let standing =
            ledger.standing(&budget, &Accounts::new("shop", "one"), START, &TimeZone::UTC).unwrap();
        assert_eq!(
            (totals.requests, totals.cost.0, standing.spent, standing.reserved),
            (rows.len() as u64, sum, sum, 0),
            "seed {seed}"
        );
    }
}

#[test]
fn sums_since_any_moment_equal_those_of_the_rows() {
    let (mut rng, folder) = (fastrand::Rng::with_seed(3), tempfile::tempdir().unwrap());
    let home = Home::at(folder.path());
    let ledger = Ledger::open(&home).unwrap();
    let owner = ledger.take_slot(&home).unwrap();
    let calls: Vec<Call> = (0..300)
        .map(|_| {
            call(owner.call_id(START + rng.i64(0..72 * HOUR)), rng.i64(1..1000), Ending::Complete)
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
    for _ in 0..100 {
        let (since, zone, mut totals) = (
            START + rng.i64(0..72 * HOUR),
            TimeZone::get("Asia/Kathmandu").unwrap(),
            Totals::default(),
        );
        ledger
            .each_slice(&Filter { since, ..Filter::default() }, |slice| totals.add(&slice.totals))
            .unwrap();
        assert_eq!(totals.cost.0, sum(since, Millis::MAX));
        let day = ledger
            .standing(&budget(1, Period::Day), &Accounts::new("shop", "one"), since, &zone)
            .unwrap();
        assert_eq!(day.spent, sum(day.window.start, day.window.end.unwrap()));
    }
}

#[test]
fn a_write_that_fails_or_panics_leaves_nothing_and_holds_no_lock() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = Ledger::open(&Home::at(folder.path())).unwrap();
    let write = |name: &str, end: fn() -> Result<()>| {
        let work = |db: &Connection| run(db, "INSERT INTO state VALUES (?, '')", [name]).and(end());
        let write = std::panic::AssertUnwindSafe(|| ledger.write(LockWait::Brief, work));
        std::panic::catch_unwind(write).is_ok_and(|written| written.is_ok())
    };
    assert!(!write("fails", || anyhow::bail!("no")) && !write("panics", || panic!("no")));
    assert!(write("stays", || Ok(())));
    let names = |db: &Connection| all(db, "SELECT name FROM state", [], |row| row.get(0));
    let seen: [Vec<String>; 2] = [ledger.read(names).unwrap(), ledger.quick_read(names).unwrap()];
    assert_eq!(seen, [["stays"], ["stays"]]);
}
