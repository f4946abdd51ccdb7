//! Real providers' answers and real agents' conversations, from the shared data beside the checkout.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bursar::json::Document;
use bursar::replay;
use bursar::secrets::{find_secrets, is_env_file};
use bursar::transcript::Kind;

use crate::support::*;

fn shared(folder: &str, ending: &str) -> Vec<PathBuf> {
    let folder = std::env::var_os("SHARED")
        .map_or(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared"), PathBuf::from)
        .join(folder);
    let mut files: Vec<PathBuf> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.extension().is_some_and(|found| found == ending));
    files.sort();
    assert!(!files.is_empty());
    files
}

#[test]
#[ignore = "needs the shared data"]
fn every_recorded_answer_passes_byte_for_byte_and_is_metered() {
    let files = shared("wire", "json");
    let cases: Arc<Vec<Value>> = Arc::new(
        files
            .iter()
            .map(|path| serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap())
            .collect(),
    );
    let recorded = cases.clone();
    let mock = Mock::new(move |request, answer| {
        let number = |name: &str| request.header(name).unwrap().parse::<usize>().unwrap();
        let (response, mut rng) = (
            &recorded[number("x-case")]["response"],
            fastrand::Rng::with_seed(number("x-case") as u64),
        );
        answer.begin(
            response["status"].as_u64().unwrap() as u16,
            &[("content-type", response["content_type"].as_str().unwrap())],
        );
        let mut rest = response["body"].as_str().unwrap().as_bytes();
        while !rest.is_empty() {
            answer
                .chunk(rest.split_off(..rng.usize(1..=number("x-split")).min(rest.len())).unwrap());
        }
        answer.end();
    });
    let bursar = Bursar::before(&mock, "");
    for (number, (case, path)) in cases.iter().zip(&files).enumerate() {
        let (request, expect) = (&case["request"], &case["expect"]);
        let body = request["body"].as_str().map_or(request["body"].to_string(), str::to_owned);
        for split in ["1", "7", "300", "10000000"] {
            let line = format!(
                "{} /deepseek{}",
                request["method"].as_str().unwrap(),
                request["path"].as_str().unwrap()
            );
            let reply = bursar.request(
                &line,
                &[("x-case", &number.to_string()), ("x-split", split)],
                body.as_bytes(),
            );
            assert!(
                reply.complete
                    && reply.text() == case["response"]["body"]
                    && reply.status == case["response"]["status"],
                "{path:?}: {}",
                reply.text()
            );
            let call = bursar.calls().pop().unwrap();
            let metered = ["input", "cache_read", "cache_write", "output"].map(|class| {
                (
                    call[format!("{class}_tokens")].as_u64(),
                    Some(expect[class].as_u64().unwrap_or(0)),
                )
            });
            assert!(
                metered.iter().all(|(found, expected)| found == expected) && call["estimated"] == 0,
                "{path:?}: {call} for {expect}"
            );
            assert_eq!(
                call["ending"],
                if expect.is_null() { "error" } else { "complete" },
                "{path:?}"
            );
            assert!(
                expect.is_null() || expect["model"].is_null() || call["model"] == expect["model"],
                "{path:?}: {call}"
            );
        }
    }
    println!("{} recordings, at 4 splits each", cases.len());
}

#[test]
#[ignore = "needs the shared data"]
fn recorded_conversations_stay_valid_and_stable_in_the_other_dialects() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let mut now = 0;
    for (number, path) in shared("traces", "gz").iter().enumerate() {
        let mut text = String::new();
        flate2::read::GzDecoder::new(std::fs::File::open(path).unwrap())
            .read_to_string(&mut text)
            .unwrap();
        let trace: Value = serde_json::from_str(&text).unwrap();
        // Each conversation takes one dialect in turn, unless all are asked for.
        let dialects = [Dialect::Chat, Dialect::Responses, Dialect::Gemini];
        let chosen = if std::env::var_os("EVERY_DIALECT").is_some() {
            0..3
        } else {
            number % 3..number % 3 + 1
        };
        for &dialect in &dialects[chosen] {
            let mut talk =
                Talk { prefix: format!("/p/{number}-{dialect:?}"), ..Talk::new(dialect, "") };
            let (start, mut before, mut rewrites) = (now, Vec::new(), 0);
            for (turn, call) in trace["calls"].as_array().unwrap().iter().enumerate() {
                now = now.max(start + call["at"].as_f64().unwrap_or_default() as i64);
                bursar.set_clock(now);
                talk.messages = trace["messages"].as_array().unwrap()[..=2 * turn].to_vec();
                let (sent, own) = (talk.send(&bursar, &mock), talk.own());
                mock.forget();
                let is_output = |piece: &Piece| {
                    matches!(piece, Piece::Result(..))
                        || matches!(piece, Piece::Text(text) if text.starts_with("<returncode>"))
                };
                assert!(
                    sent.len() == own.len()
                        && sent.iter().zip(&own).all(|(sent, own)| sent == own || is_output(own)),
                    "{path:?} {dialect:?} {turn}"
                );
                rewrites += usize::from(sent[..before.len()] != before);
                before = sent;
            }
            let planned = bursar
                .run(&["why", talk.session.as_ref().unwrap()])
                .matches("clearing: cleared")
                .count();
            assert_eq!(rewrites, planned, "{path:?} {dialect:?}");
        }
    }
}

#[test]
#[ignore = "needs the shared data"]
fn recorded_conversations_raise_no_alarm() {
    let mut results = 0;
    let mut alarms = Vec::new();
    for path in shared("traces", "gz") {
        let mut recorder = replay::Recorder::default();
        bursar::logs::read(&bursar::logs::find(&[path]).unwrap().logs[0], &mut recorder).unwrap();
        for recording in recorder.end_log() {
            let document = Document::parse(&recording.body).unwrap();
            let items = recording.dialect.read(document.root(), "").items;
            for item in items.iter().filter(|item| item.kind == Kind::Result) {
                results += 1;
                let subject = item.subject();
                for secret in find_secrets(&item.text(), is_env_file(subject), &[]) {
                    alarms.push(format!("{}: {} in {subject}", recording.name, secret.kind));
                }
            }
        }
    }
    println!("{} alarms in {results} tool results", alarms.len());
    assert!(results > 5000 && alarms.is_empty(), "{alarms:?}");
}
