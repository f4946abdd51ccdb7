//! Teams, against a real PostgreSQL that each test starts.

mod budgets;
mod commands;
mod ledger;
mod outages;
mod roles;
mod stampede;

use crate::budgets::{SHOP, refusal};
use crate::support::*;

/// What each call of [`call`] costs. It holds about $0.019, and 2,000 tokens.
const COST: f64 = 0.006;

fn provider() -> Mock {
    Mock::new(|_, answer| {
        answer.json(200, &message(SONNET, json!({"input_tokens": 1000, "output_tokens": 200})));
    })
}

fn call(bursar: &Bursar, project: &str) -> Reply {
    bursar.post(&SHOP.replace("shop", project), &hello(SONNET))
}

#[track_caller]
fn calls_pass(bursar: &Bursar, project: &str, count: usize) {
    for _ in 0..count {
        let reply = call(bursar, project);
        assert_eq!(reply.status, 200, "{}", reply.text());
    }
    bursar.tick();
}

/// Makes calls until one is refused. Returns how many passed, and the refusal.
fn calls_until_refused(bursar: &Bursar, project: &str) -> (usize, String) {
    let replies = (0..1000).map(|_| call(bursar, project));
    let (passed, reply) = replies.enumerate().find(|(_, reply)| reply.status != 200).unwrap();
    (passed, refusal(&reply))
}

/// Each row's key, with its number of calls.
fn counts(bursar: &Bursar, flags: &[&str]) -> Value {
    let report = bursar.json(&[&["report", "--team"], flags].concat());
    let rows = report["rows"].as_array().unwrap().iter();
    rows.map(|row| (row["key"].as_str().unwrap().to_owned(), row["requests"].clone())).collect()
}

fn standing(bursar: &Bursar) -> Value {
    bursar.json(&["budget", "list", "--team"])["budgets"][0].take()
}

/// An administrator and the member "ann", each with a running proxy.
struct Pair {
    boss: Bursar,
    ann: Bursar,
    anns_url: String,
    mock: Mock,
    postgres: Postgres,
}

impl Pair {
    fn new() -> Self {
        Self::with("")
    }

    fn with(settings: &str) -> Self {
        let (postgres, mock) = (Postgres::new(), provider());
        let boss = Bursar::founding(&postgres.url(), &mock, settings);
        let anns_url = boss.invite("ann");
        Self { ann: Bursar::joining(&anns_url, &mock, settings), boss, anns_url, mock, postgres }
    }

    fn set_budget(&self, words: &str) {
        self.boss
            .run(&Vec::from_iter(["budget", "set", "--team"].into_iter().chain(words.split(' '))));
        // The database's notice would race with the test's next call.
        for home in [&self.boss, &self.ann] {
            home.tick();
        }
    }
}
