//! Broken peers, crashes, and what earlier versions stored.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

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
fn fault_35_an_endless_event_is_relayed_and_a_slow_reader_slows_the_upstream() {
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
fn a_hundred_kills_under_load_lose_no_call_and_change_no_prefix() {
    let mock = Mock::plain();
    let mut bursar = Bursar::before(&mock, "[compaction]\nclearing = false");
    let (port, done) = (AtomicU16::new(bursar.port), AtomicBool::new(false));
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
                let line = format!("POST /s/{name}-{number}{MESSAGES}");
                eventually("an answer", || {
                    send(port.load(SeqCst), &line, &[], body.as_bytes())?
                        .reply()
                        .filter(|reply| reply.complete)
                });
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
        done.store(true, SeqCst);
    });

    let mut latest = std::collections::HashMap::new();
    for pieces in mock.requests().iter().map(|request| Dialect::Anthropic.pieces(&request.json())) {
        let before: Vec<Piece> =
            latest.insert(format!("{:?}", pieces[0]), pieces.clone()).unwrap_or_default();
        assert!(pieces.iter().zip(&before).all(|(now, before)| now == before));
    }
    // A call may be booked and then be killed before it leaves.
    let endings = bursar.column("ending");
    let complete = endings.iter().filter(|ending| *ending == "complete").count();
    assert!(
        complete <= mock.count()
            && mock.count() <= endings.len()
            && endings.len() <= mock.count() + 300,
        "{complete}, {}, {}",
        mock.count(),
        endings.len()
    );
}
