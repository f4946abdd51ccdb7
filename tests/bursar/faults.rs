//! Broken peers, jumping clocks and crashes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::*;

#[test]
fn garbage_from_an_upstream_costs_one_request_and_leaves_one_row() {
    let mock = Mock::new(|request, answer| {
        let mut rng = fastrand::Rng::with_seed(request.json()["max_tokens"].as_u64().unwrap());
        let mut bytes = events("hi").concat().into_bytes();
        (0..rng.usize(..20)).for_each(|_| *rng.choice(bytes.iter_mut()).unwrap() = rng.u8(..));
        let encoding = ["identity", "gzip", "zstd", "br", "deflate", "novel"][rng.usize(..6)];
        answer.begin(
            [200, 200, 400, 7][rng.usize(..4)],
            &[("content-type", "text/event-stream"), ("content-encoding", encoding)],
        );
        answer.chunk(&bytes[..rng.usize(1..bytes.len())]);
        answer.hang_up();
    });
    let bursar = Bursar::before(&mock, "");
    for seed in 0..120 {
        let reply = bursar.post(
            Dialect::ALL[seed % 4].path(),
            &json!({"model": SONNET, "stream": true, "max_tokens": seed}),
        );
        assert!(!reply.complete || reply.status == 502, "seed {seed}");
    }
    assert_eq!(bursar.calls().len(), 120);
}

#[test]
fn damaged_requests_never_get_a_local_error() {
    let mock = Mock::plain();
    let (bursar, mut rng) = (
        Bursar::before(&mock, "[compaction]\nceiling_tokens = 500\nsummaries = false"),
        fastrand::Rng::with_seed(8),
    );
    let odd = [
        json!(null),
        json!(-1e300),
        json!(""),
        json!([]),
        json!({}),
        json!([[{"type": "text"}]]),
        json!("tool_result"),
        json!(true),
    ];
    for round in 0..300 {
        let mut talk = Talk {
            system: "Be brief.".into(),
            ..Talk::new(Dialect::ALL[round % 4], &round.to_string())
        };
        let mut body = talk
            .shell("make", &log("a", 90))
            .think("s")
            .read("a.rs", &source("a", 300))
            .chat("Done.", "More.")
            .chat("So.", "On.")
            .body();
        for _ in 0..3 {
            let mut inner = &mut body;
            for _ in 0..rng.usize(1..7) {
                inner = match inner {
                    Value::Array(items) if !items.is_empty() => {
                        rng.choice(inner.as_array_mut().unwrap()).unwrap()
                    }
                    Value::Object(members) if !members.is_empty() => {
                        rng.choice(inner.as_object_mut().unwrap().values_mut()).unwrap()
                    }
                    _ => break,
                };
            }
            *inner = rng.choice(&odd).unwrap().clone();
        }
        assert_eq!(bursar.post(talk.dialect.path(), &body).status, 200, "{body}");
        assert!(mock.last().json().is_object(), "{body}");
    }
}

#[test]
fn an_endless_event_is_relayed_and_a_slow_reader_slows_the_upstream() {
    const PIECES: usize = 2000;
    let sent = Arc::new(AtomicUsize::new(0));
    let count = sent.clone();
    let mock = Mock::new(move |_, answer| {
        answer.begin_events();
        answer.chunk(events("hi")[0].clone() + "data: ");
        (0..PIECES).for_each(|_| _ = (answer.chunk([b'x'; 32 << 10]), count.fetch_add(1, SeqCst)));
        answer.chunk(format!("\n\n{}", events("hi")[2..].concat()));
        answer.end();
    });
    let bursar = Bursar::before(&mock, "");
    let reply = bursar.begin(MESSAGES, &[], &hello(SONNET)).head().unwrap();
    let stalled = eventually("the upstream stalls", || {
        let before = sent.load(SeqCst);
        std::thread::sleep(Duration::from_millis(500));
        (before > 0 && sent.load(SeqCst) == before).then_some(before)
    });
    assert!(stalled < PIECES, "{stalled}");
    assert!(reply.finish().body.len() > PIECES << 15);
    assert_usd(&bursar.total()["cost_usd"], 0.006);
}

#[test]
fn a_reset_or_a_stall_at_any_point_fails_visibly_and_leaves_one_row() {
    let mock = Mock::new(|request, answer| {
        let (body, all) = (request.json(), events("hi"));
        let count = body["events"].as_u64().unwrap() as usize;
        if let Some(count) = count.checked_sub(1) {
            answer.begin_events();
            all[..count].iter().for_each(|event| _ = answer.chunk(event));
        }
        if body["stall"] == true { answer.wait_for_close() } else { answer.reset() }
    });
    let bursar = Bursar::before(&mock, "[network]\nidle_timeout_seconds = 1");
    for (events, stall) in (0..4).flat_map(|events| [(events, false), (events, true)]) {
        let mut body = hello(SONNET);
        (body["events"], body["stall"]) = (events.into(), stall.into());
        let reply = bursar.post(MESSAGES, &body);
        assert!(!reply.complete || reply.status == if stall { 504 } else { 502 }, "{body}");
    }
    assert_eq!((bursar.column("ending"), mock.count()), (vec![json!("cut_off"); 8], 8));
    assert!(bursar.column("cost_usd").iter().all(|cost| cost.as_f64() > Some(0.0)));
}

#[test]
fn a_client_that_stops_reading_is_given_up_and_holds_up_no_shutdown() {
    let mock = Mock::new(|_, answer| {
        answer.begin_events();
        answer.chunk(&events("hi")[0]);
        while answer.chunk(format!(": {}\n\n", "x".repeat(60_000))) {}
    });
    let mut bursar = Bursar::before(&mock, "[network]\nidle_timeout_seconds = 1");
    let reply = bursar.begin(MESSAGES, &[], &hello(SONNET)).head().unwrap();
    eventually("the call is booked", || (bursar.column("ending") == ["client_gone"]).then_some(()));
    let mut child = Stopper(bursar.child.take().unwrap());
    kill_process(Pid::from_child(&child.0), Signal::TERM).unwrap();
    assert!(eventually("the proxy stops", || child.0.try_wait().unwrap()).success());
    assert!(!reply.finish().complete);
}

#[test]
fn a_clock_that_jumps_by_years_either_way_changes_no_prefix_and_frees_no_budget() {
    const YEAR: i64 = 365 * 86_400;
    let mock = Mock::plain();
    let mut bursar = Bursar::before(&mock, "");
    bursar.run(&["budget", "set", "--all", "100", "--per", "total"]);
    let (idle, sent) = trimmed_talk(&bursar, &mock);
    let (mut busy, first) = trimmed_talk(&bursar, &mock);
    let jumps = [3 * YEAR, 0, -50 * YEAR, 0, -3600, 0];
    for jump in jumps {
        bursar.set_clock(jump);
        assert!(busy.chat("Done.", "More.").send(&bursar, &mock).starts_with(&first));
        bursar.tick();
        bursar.restart();
        bursar.tick();
    }
    assert!(idle.send(&bursar, &mock).starts_with(&sent));
    let spent = &bursar.json(&["budget", "list"])["budgets"][0]["spent"];
    assert_usd(spent, (jumps.len() + 3) as f64 * 0.006);
}

#[test]
fn edits_expire_once_a_leap_of_the_clock_has_lasted() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    trimmed_talk(&bursar, &mock);
    let edits_on = |day: i64| -> i64 {
        bursar.tick();
        bursar.set_clock(day * 86_400);
        bursar.tick();
        bursar.database().query_row("SELECT count(*) FROM edits", [], |row| row.get(0)).unwrap()
    };
    assert_eq!([500, 503, 508].map(edits_on), [1, 1, 0]);
}

#[test]
fn a_clock_that_is_set_back_in_a_pause_causes_no_late_renewal() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "");
    Talk::caching(OPUS).read("a.rs", &source("a", 3000)).send(&bursar, &provider.mock);
    provider.sleep(&bursar, -600);
    provider.pause(&bursar, 900);
    assert_eq!(bursar.column("purpose"), ["agent"]);
}

#[test]
fn a_hundred_kills_under_load_lose_no_call_pass_no_budget_and_change_no_prefix() {
    // A killed call's prompt is booked as predicted, so this mock charges for none beyond that.
    let usage = json!({"input_tokens": 5, "output_tokens": 399});
    let mock = Mock::new(move |_, answer| answer.json(200, &message(SONNET, usage.clone())));
    let mut bursar = Bursar::before(&mock, "[compaction]\nclearing = false");
    bursar.run(&["budget", "set", "shop-0", "0.5", "--per", "total"]);
    let (port, done) = (AtomicU16::new(bursar.port), AtomicBool::new(false));
    let (finished, refused) = (&AtomicUsize::new(0), &AtomicUsize::new(0));
    let agent = |name: usize| {
        for number in (0..).take_while(|_| !done.load(SeqCst)) {
            let mut talk = Talk {
                system: "Be brief.".into(),
                ..Talk::new(Dialect::Anthropic, &format!("{name} {number}"))
            };
            for step in 0..4 {
                let body = talk
                    .shell(&format!("make {step}"), &log(&step.to_string(), 100))
                    .body()
                    .to_string();
                let line = format!("POST /p/shop-{name}/s/{number}{MESSAGES}");
                let reply = eventually("an answer", || {
                    send(port.load(SeqCst), &line, &[], body.as_bytes())?
                        .reply()
                        .filter(|reply| reply.complete)
                });
                if reply.status == 200 { finished } else { refused }.fetch_add(1, SeqCst);
            }
        }
    };
    std::thread::scope(|scope| {
        (0..3).for_each(|name| _ = scope.spawn(move || agent(name)));
        let mut rng = fastrand::Rng::with_seed(100);
        for _ in 0..100 {
            std::thread::sleep(Duration::from_millis(rng.u64(..150)));
            bursar.restart();
            port.store(bursar.port, SeqCst);
        }
        eventually("the budget is spent", || (refused.load(SeqCst) > 0).then_some(()));
        done.store(true, SeqCst);
    });

    let (mut latest, mut budgeted) = (std::collections::HashMap::new(), 0);
    for pieces in mock.requests().iter().map(|request| Dialect::Anthropic.pieces(&request.json())) {
        budgeted += usize::from(matches!(&pieces[0], Piece::Text(name) if name.starts_with("0 ")));
        let before: Vec<Piece> =
            latest.insert(format!("{:?}", pieces[0]), pieces.clone()).unwrap_or_default();
        assert!(pieces.iter().zip(&before).all(|(now, before)| now == before));
    }
    let booked = bursar.json(&["budget", "list"])["budgets"][0]["spent"].as_f64().unwrap();
    let charged = budgeted as f64 * 0.006;
    println!("against $0.50, charged ${charged:.3} and booked ${booked:.3}");
    assert!(charged <= booked + 1e-9 && booked <= 0.5);
    // Every answer that an agent got has its real usage. Each kill may catch each agent's call just
    // before it leaves, or just before its answer arrives.
    let calls = bursar.calls();
    let is_exact = |call: &&Value| call["ending"] == "complete" && call["cost_usd"] == 0.006;
    let counts =
        [finished.load(SeqCst), calls.iter().filter(is_exact).count(), mock.count(), calls.len()];
    println!("answered, booked exactly, sent, booked: {counts:?}");
    assert!(counts.is_sorted() && counts[3] <= counts[0] + 300, "{counts:?}");
}
