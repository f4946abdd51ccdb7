//! What happens past each stated limit.

use std::io::Read;
use std::net::TcpStream;

use crate::support::*;

const ONE_MB: &str = "[network]\nmax_request_mb = 1";

fn padded(bytes: usize) -> Value {
    json!({"model": SONNET, "max_tokens": 10, "messages": [{"role": "user", "content": "x".repeat(bytes)}]})
}

#[test]
fn a_request_that_is_too_large_is_refused_before_it_is_read_or_unpacked() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, ONE_MB);
    let line = format!("POST {MESSAGES}");
    // Frames may follow one another, so this unpacks to 100 GB.
    let bomb = zstd::encode_all(&[0; 16 << 20][..], 3).unwrap().repeat(6400);
    let bomb = &bomb[..bomb.len().min(1 << 20)];
    let replies = [
        bursar.request(&line, &[("content-length", "99999999999")], b"{"),
        bursar.request(&line, &[("content-encoding", "zstd")], bomb),
        bursar.post(MESSAGES, &padded(40 << 20)),
    ];
    for reply in replies {
        assert_eq!(reply.status, 413);
        assert_has(&reply.text(), "max_request_mb");
    }
    assert_eq!(bursar.request(&line, &[("x-long", &"x".repeat(500 << 10))], b"{}").status, 431);
    assert_eq!(mock.count(), 0);
}

#[test]
fn requests_under_way_share_a_limit_on_memory() {
    let mock = Mock::new(|request, answer| {
        answer.begin_events();
        answer.chunk(&events("hi")[0]);
        if request.body.len() > 1000 { answer.wait_for_close() } else { answer.end() }
    });
    let bursar = Bursar::before(&mock, ONE_MB);
    let large = || bursar.begin(MESSAGES, &[], &padded(1_000_000)).head().unwrap();
    let open: Vec<Reply> = (0..8).map(|_| large()).collect();
    assert!(open.iter().all(|reply| reply.status == 200));
    let refused = large().finish();
    assert_eq!((refused.status, refused.header("retry-after")), (503, Some("1")));
    assert_has(&refused.text(), "max_request_mb");
    assert_eq!(bursar.post(MESSAGES, &hello(SONNET)).status, 200);
    drop(open);
    eventually("there is room again", || (large().status == 200).then_some(()));
}

#[test]
fn connections_past_the_limit_are_refused_and_silent_ones_are_closed() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "[network]\nmax_connections = 4\nidle_timeout_seconds = 3");
    let connect = |_| TcpStream::connect(("127.0.0.1", bursar.port)).unwrap();
    let mut silent: Vec<TcpStream> = (0..4).map(connect).collect();
    let refused = bursar.post(MESSAGES, &padded(500_000));
    assert_eq!((refused.status, mock.count()), (503, 0));
    assert_has(&refused.text(), "max_connections");
    silent.iter_mut().for_each(|stream| drop(stream.read_to_end(&mut Vec::new())));
    eventually("there is room again", || {
        (bursar.post(MESSAGES, &hello(SONNET)).status == 200).then_some(())
    });
}

#[test]
fn nesting_of_any_depth_is_forwarded_and_costs_a_conversation_no_edit() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let (mut talk, _) = trimmed_talk(&bursar, &mock);
    let deep = "[".repeat(1_000_000) + &"]".repeat(1_000_000);
    talk.tools(&[("Write", json!({"content": "DEEP"}), "Written.")]);
    let body = talk.body().to_string().replace("\"DEEP\"", &deep);
    let session = [("x-session-id", talk.session.as_deref().unwrap())];
    assert_eq!(bursar.request(&format!("POST {MESSAGES}"), &session, body.as_bytes()).status, 200);
    let sent = mock.last().text();
    assert!(sent.contains(&deep) && sent.contains("lines left out"));
}

#[test]
fn a_hundred_streams_run_at_once_and_each_is_booked() {
    const STREAMS: usize = 100;
    let all_open = std::sync::Barrier::new(STREAMS);
    let mock = Mock::new(move |_, answer| {
        answer.begin_events();
        answer.chunk(&events("hi")[0]);
        all_open.wait();
        answer.chunk(events("hi")[1..].concat());
        answer.end();
    });
    let bursar = Bursar::before(&mock, "");
    let open: Vec<_> = (0..STREAMS).map(|_| bursar.begin(MESSAGES, &[], &hello(SONNET))).collect();
    assert!(open.into_iter().all(|sent| sent.reply().unwrap().complete));
    assert_eq!(bursar.column("cost_usd"), [0.006; STREAMS]);
}
