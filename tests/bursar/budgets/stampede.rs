//! Far more calls at once than a budget has room for.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;

use super::{SHOP, standing};
use crate::support::*;

/// Sends 200 calls at once against $1. Each may cost $0.033, and most cost less.
/// Returns what the provider charged and what the ledger says.
fn stampede(proxies: usize, aborts: bool, kills: usize, flags: &[&str]) -> (f64, f64) {
    let charged = Arc::new(AtomicU64::new(0));
    let (meter, rng) = (charged.clone(), Mutex::new(fastrand::Rng::with_seed(29)));
    let mock = Mock::new(move |request, answer| {
        let (limit, wanted) =
            (request.json()["max_tokens"].as_u64().unwrap(), rng.lock().u64(600..1800));
        let output = wanted.min(limit);
        meter.fetch_add(1000 * 3 + output * 15, SeqCst);
        let [start, words, end, stop] = events(&" word".repeat(output as usize));
        answer.begin_events();
        answer.chunk(start + &words);
        std::thread::sleep(Duration::from_millis(150));
        answer.chunk(end.replace("200", &output.to_string()) + &stop);
        answer.end();
    });
    let mut all = vec![Bursar::before(&mock, "")];
    all.extend((1..proxies).map(|_| all[0].second()).collect::<Vec<_>>());
    all[0].run(&[&["budget", "set", "shop", "1", "--per", "total"], flags].concat());
    let ports: Vec<AtomicU16> = all.iter().map(|proxy| proxy.port.into()).collect();
    let body = json!({"model": SONNET, "max_tokens": 2000, "stream": true, "messages": [{"role": "user", "content": " word".repeat(1000)}]}).to_string();
    let answered = &AtomicU64::new(0);
    std::thread::scope(|scope| {
        for call in 0..200 {
            let (port, body) = (&ports[call % proxies], body.as_bytes());
            scope.spawn(move || {
                let mut reply = eventually("an answer", || {
                    send(port.load(SeqCst), &format!("POST {SHOP}"), &[], body)?.head()
                });
                answered.fetch_add(1, SeqCst);
                if aborts && call % 2 == 0 && reply.status == 200 {
                    // The words may come in several pieces, and those that never pass cannot be booked.
                    while !reply.text().ends_with("word\"}}\n\n") && reply.next_chunk() {}
                } else {
                    _ = reply.finish()
                }
            });
        }
        let mut rng = fastrand::Rng::with_seed(9);
        for kill in 0..kills {
            let seen = mock.count();
            eventually("calls flow", || {
                (mock.count() > seen || answered.load(SeqCst) == 200).then_some(())
            });
            std::thread::sleep(Duration::from_millis(rng.u64(0..40)));
            all[kill % proxies].restart();
            ports[kill % proxies].store(all[kill % proxies].port, SeqCst);
        }
    });
    let settled = eventually("all holds end", || {
        Some(standing(&all[0])).filter(|standing| standing["reserved"] == 0.0)
    });
    assert!(
        kills > 0 && all[0].calls().len() >= mock.count() || all[0].calls().len() == mock.count()
    );
    let spent = (charged.load(SeqCst) as f64 / 1e6, settled["spent"].as_f64().unwrap());
    println!("provider ${:.4}, ledger ${:.4}, {} calls admitted", spent.0, spent.1, mock.count());
    spent
}

#[track_caller]
fn assert_well_used((charged, booked): (f64, f64)) {
    assert!(
        (0.85..=1.0).contains(&charged) && (0.85..=1.0).contains(&booked),
        "provider {charged}, ledger {booked}"
    );
}

#[test]
fn stampede_on_one_proxy() {
    assert_well_used(stampede(1, false, 0, &[]));
}

#[test]
fn stampede_under_a_strict_budget() {
    assert_well_used(stampede(1, false, 0, &["--strict"]));
}

#[test]
fn stampede_with_aborted_streams() {
    assert_well_used(stampede(1, true, 0, &[]));
}

#[test]
fn stampede_on_two_proxies() {
    assert_well_used(stampede(2, false, 0, &[]));
}

#[test]
fn stampede_with_kill_9() {
    // What a killed call wrote is unknown, so it is booked high: the provider must charge no more.
    let (charged, booked) = stampede(2, false, 3, &[]);
    assert!(
        charged <= 1.0 && (0.85..=1.0).contains(&booked),
        "provider {charged}, ledger {booked}"
    );
}
