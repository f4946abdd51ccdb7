//! Answers reach the agent as they arrive, and each call gets one row however it ends.

use std::io::Write;
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use crate::support::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A mock that sends the first event, and the others once the barrier is passed.
fn held_stream() -> (Mock, Arc<Barrier>) {
    let barrier = Arc::new(Barrier::new(2));
    let gate = barrier.clone();
    let mock = Mock::new(move |_, answer| {
        answer.begin_events();
        answer.chunk(&events("hi")[0]);
        gate.wait();
        answer.chunk(events("hi")[1..].concat());
        answer.end();
    });
    (mock, barrier)
}

#[test]
fn an_event_is_passed_on_before_the_next_arrives() {
    let (mock, barrier) = held_stream();
    let bursar = Bursar::before(&mock, "");
    let mut reply =
        bursar.begin(MESSAGES, &[("accept-encoding", "gzip")], &hello(SONNET)).head().unwrap();
    assert!(reply.next_chunk());
    assert_eq!(reply.text(), events("hi")[0]);
    barrier.wait();
    assert_eq!(reply.finish().text(), events("hi").concat());
    assert_usd(&bursar.total()["cost_usd"], 0.006);
}

#[test]
fn any_split_and_framing_gives_the_same_bytes_and_usage() {
    let stream = format!(": comment\n\n{}", events("日本語のテキスト").concat())
        .replace("data: ", "data:")
        .replace('\n', "\r\n");
    let sent = stream.clone();
    let mock = Mock::new(move |request, answer| {
        answer.begin_events();
        sent.as_bytes()
            .chunks(request.json()["max_tokens"].as_u64().unwrap() as usize)
            .for_each(|piece| _ = answer.chunk(piece));
        answer.end();
    });
    let bursar = Bursar::before(&mock, "");
    for size in [1, 2, 3, 7, 64, 10_000] {
        assert_eq!(
            bursar
                .post(MESSAGES, &json!({"model": SONNET, "max_tokens": size, "messages": []}))
                .text(),
            stream
        );
    }
    assert_eq!(bursar.column("output_tokens"), [200; 6]);
    assert_eq!(bursar.column("ending"), ["complete"; 6]);
}

#[test]
fn compressed_requests_and_answers_are_read_and_labelled_truly() {
    let mock = Mock::new(|request, answer| match request.line.contains("missing") {
        true => answer.whole(404, &[("content-encoding", "gzip")], &gzip(b"{\"error\":\"no\"}")),
        false => {
            answer
                .begin(200, &[("content-type", "text/event-stream"), ("content-encoding", "gzip")]);
            gzip(events("hi").concat().as_bytes())
                .chunks(9)
                .for_each(|piece| _ = answer.chunk(piece));
            answer.end();
        }
    });
    let bursar = Bursar::before(&mock, "[network]\nmax_request_mb = 1");
    let post = |body: &[u8]| {
        bursar.request(&format!("POST {MESSAGES}"), &[("content-encoding", "zstd")], body)
    };

    let untouched = zstd::encode_all(hello(SONNET).to_string().as_bytes(), 3).unwrap();
    assert_eq!(post(&untouched).body, gzip(events("hi").concat().as_bytes()));
    assert_eq!(
        (mock.last().header("content-encoding"), &mock.last().body),
        (Some("zstd"), &untouched)
    );
    assert_usd(&bursar.total()["cost_usd"], 0.006);

    let edited = Talk::new(Dialect::Anthropic, "go").shell("make", &log("a", 900)).body();
    post(&zstd::encode_all(edited.to_string().as_bytes(), 3).unwrap());
    assert_eq!(mock.last().header("content-encoding"), None);
    assert_has(&mock.last().json().to_string(), "lines left out");

    let missing = bursar.request("GET /anthropic/missing", &[], b"");
    assert_eq!(
        (missing.status, missing.header("content-encoding"), &missing.body),
        (404, Some("gzip"), &gzip(b"{\"error\":\"no\"}"))
    );

    let bomb = post(&zstd::encode_all(&vec![b' '; 64 << 20][..], 3).unwrap());
    assert_eq!((bomb.status, mock.count()), (413, 3));
    assert_has(&bomb.text(), "max_request_mb");
}

#[test]
fn pings_keep_a_stream_alive_and_silence_ends_it() {
    let ping = event(&json!({"type": "ping"}));
    let pings = ping.clone();
    let mock = Mock::new(move |request, answer| {
        if request.line.contains("mute") {
            return answer.wait_for_close();
        }
        answer.begin_events();
        answer.chunk(&events("hi")[0]);
        if request.line.contains("silent") {
            return answer.wait_for_close();
        }
        for _ in 0..25 {
            std::thread::sleep(Duration::from_millis(200));
            answer.chunk(&pings);
        }
        answer.chunk(events("hi")[1..].concat());
        answer.end();
    });
    let bursar = Bursar::before(&mock, "[network]\nidle_timeout_seconds = 3");
    let sent = ["", "?silent", "?mute"]
        .map(|query| bursar.begin(&format!("{MESSAGES}{query}"), &[], &hello(SONNET)));
    let [pinging, silent, mute] = sent.map(|sent| sent.reply().unwrap());
    assert_eq!((pinging.complete, pinging.text().matches(&ping).count()), (true, 25));
    assert_eq!((silent.complete, mute.status), (false, 504));
    assert_eq!(bursar.column("ending").iter().filter(|ending| *ending == "cut_off").count(), 2);
}

#[test]
fn a_cut_stream_fails_visibly_and_is_not_sent_again() {
    let error = event(&json!({"type": "error", "error": {"type": "overloaded_error"}}));
    let sent = error.clone();
    let mock = Mock::new(move |request, answer| {
        answer.begin_events();
        answer.chunk(events("some words here")[..2].concat());
        match request.line.rsplit('?').next().unwrap() {
            "reset" => answer.hang_up(),
            "tidy" => answer.end(),
            _ => _ = (answer.chunk(&sent), answer.end()),
        }
    });
    let bursar = Bursar::before(&mock, "");
    let [reset, tidy, failed] = ["reset", "tidy", "error"]
        .map(|how| bursar.post(&format!("{MESSAGES}?{how}"), &hello(SONNET)));
    for cut in [reset, tidy] {
        assert_eq!((cut.complete, cut.text()), (false, events("some words here")[..2].concat()));
    }
    assert!(failed.text().ends_with(&error));
    assert_eq!(bursar.column("ending"), ["cut_off", "cut_off", "error"]);
    assert_eq!((bursar.column("input_tokens"), mock.count()), (vec![json!(1000); 3], 3));
}

#[test]
fn a_client_that_hangs_up_closes_the_call_and_leaves_one_row() {
    let (closed, closes) = mpsc::channel();
    let mock = Mock::new(move |request, answer| {
        if request.line.contains("late") {
            answer.begin_events();
            answer.chunk(events(&"many words ".repeat(100))[..2].concat());
        }
        answer.wait_for_close();
        closed.send(()).unwrap();
    });
    let bursar = Bursar::before(&mock, "");
    let early = bursar.begin(MESSAGES, &[], &hello(SONNET));
    eventually("the request arrives", || (mock.count() == 1).then_some(()));
    drop(early);
    closes.recv_timeout(Duration::from_secs(60)).unwrap();
    assert!(
        bursar.begin(&format!("{MESSAGES}?late"), &[], &hello(SONNET)).head().unwrap().next_chunk()
    );
    closes.recv_timeout(Duration::from_secs(60)).unwrap();

    let calls = eventually("two rows", || Some(bursar.calls()).filter(|calls| calls.len() == 2));
    assert!(
        calls.iter().all(|call| call["ending"] == "client_gone" && call["estimated"] == 1),
        "{calls:?}"
    );
    assert!(calls[0]["input_tokens"].as_u64() > Some(0));
    assert_eq!(calls[1]["input_tokens"], 1000);
    assert!((150..400).contains(&calls[1]["output_tokens"].as_u64().unwrap()), "{calls:?}");
}

#[test]
fn a_shutdown_lets_streams_finish_and_books_them() {
    let (mock, barrier) = held_stream();
    let mut bursar = Bursar::before(&mock, "");
    let mut reply = bursar.begin(MESSAGES, &[], &hello(SONNET)).head().unwrap();
    assert!(reply.next_chunk());
    let mut child = bursar.child.take().unwrap();
    std::process::Command::new("sh")
        .args(["-c", &format!("kill {}", child.id())])
        .status()
        .unwrap();
    eventually("the port closes", || {
        std::net::TcpStream::connect(("127.0.0.1", bursar.port)).err()
    });
    barrier.wait();
    assert!(reply.finish().complete);
    assert!(child.wait().unwrap().success());
    assert_eq!(bursar.column("ending"), ["complete"]);
}

#[test]
fn a_chat_stream_is_asked_for_usage_that_its_client_never_sees() {
    let words = "data: {\"model\":\"gpt-5.5\",\"choices\":[{\"delta\":{\"content\":\"hi\"},\"finish_reason\":\"stop\"}]}\n\n";
    let usage =
        "data: {\"choices\":[],\"usage\":{\"prompt_tokens\":1000,\"completion_tokens\":10}}\n\n";
    let mock = Mock::new(move |request, answer| {
        let asked = request.json()["stream_options"]["include_usage"] == true;
        if asked && request.line.contains("strict") {
            return answer
                .json(400, &json!({"error": {"message": "Unknown parameter: stream_options"}}));
        }
        answer.events(&[[words, if asked { usage } else { "" }, "data: [DONE]\n\n"].concat()]);
    });
    let bursar = Bursar::before(&mock, "");
    let mut body = json!({"model": "gpt-5.5", "stream": true, "messages": [{"role": "user", "content": "hello"}]});
    assert_eq!(bursar.post(Dialect::Chat.path(), &body).text(), format!("{words}data: [DONE]\n\n"));
    assert_eq!(
        bursar.post("/ollama/strict/chat/completions", &body).text(),
        format!("{words}data: [DONE]\n\n")
    );
    (0..2).for_each(|_| _ = bursar.post("/ollama/strict/chat/completions", &body));
    body["stream_options"] = json!({"include_usage": true});
    assert_has(&bursar.post(Dialect::Chat.path(), &body).text(), usage);
    assert_eq!(bursar.column("status"), [200, 400, 200, 400, 200, 200, 200]);
    assert_eq!(bursar.column("estimated"), [0, 0, 1, 0, 1, 1, 0]);
}

#[test]
fn a_locked_ledger_stops_no_stream_and_loses_no_row_even_in_a_crash() {
    let mock = Mock::new(|_, answer| answer.events(&events("hi")));
    let mut bursar = Bursar::before(&mock, "");
    let lock = bursar.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(bursar.post(MESSAGES, &hello(SONNET)).complete);
    lock.execute_batch("COMMIT").unwrap();
    assert_eq!(bursar.column("ending"), ["complete"]);

    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(bursar.post(&format!("/p/late{MESSAGES}"), &hello(SONNET)).complete);
    eventually("the row is spilled", || {
        std::fs::read_to_string(bursar.home().join("proxies/0"))
            .ok()
            .filter(|rows| rows.contains("late"))
    });
    bursar.kill();
    lock.execute_batch("COMMIT").unwrap();
    bursar.start();
    assert_eq!(bursar.column("project"), ["", "late"]);
    assert_usd(&bursar.total()["cost_usd"], 0.012);
}
