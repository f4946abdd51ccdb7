//! Sub-agents that start together.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use parking_lot::Mutex;

use crate::support::*;

/// Its first answer begins, with that status, only once the sender says so. Later ones read the
/// preamble from the cache if that one has begun well.
fn slow_to_begin(status: u16) -> (Mock, Sender<()>) {
    let (sender, receiver) = channel();
    let first = Mutex::new(Some(receiver));
    let is_cached = Arc::new(Mutex::new(false));
    let mock = Mock::new(move |request, answer| {
        let size = request.body.len() / 4;
        let read = if *is_cached.lock() { size - 20 } else { 0 };
        let gate = first.lock().take();
        if let Some(gate) = gate {
            gate.recv().unwrap();
            if status != 200 {
                return answer.json(status, &json!({"error": {}}));
            }
            *is_cached.lock() = true;
        }
        let usage = json!({"input_tokens": 0, "cache_read_input_tokens": read, "cache_creation_input_tokens": size - read, "output_tokens": 9});
        answer.json(200, &message(OPUS, usage));
    });
    (mock, sender)
}

fn sub_agent(id: &'static str, system: &str) -> Value {
    let mut talk = Talk { system: system.into(), ..Talk::caching(OPUS) };
    talk.messages[0]["content"][0]["text"] = format!("Look at {id}.").into();
    talk.body()
}

/// Starts three sub-agents, of which only the first two share their instructions. Returns the tokens
/// that the second read from the cache, and what `bursar why` says.
fn start_together(settings: &str, status: u16) -> (Value, String) {
    let (mock, begin) = slow_to_begin(status);
    let bursar = Bursar::before(&mock, settings);
    let start = |id: &'static str, system: &str| {
        let headers = [("x-claude-code-session-id", "one"), ("x-claude-code-agent-id", id)];
        bursar.begin(MESSAGES, &headers, &sub_agent(id, system))
    };
    let first = start("a", &log("explore", 1000));
    eventually("the first arrives", || (mock.count() == 1).then_some(()));
    let second = start("b", &log("explore", 1000));
    eventually("the second is planned", || {
        let count = "SELECT count(*) FROM conversations";
        (bursar.database().query_row(count, [], |row| row.get(0)) == Ok(2)).then_some(())
    });
    assert_eq!(start("c", &log("review", 1000)).reply().unwrap().status, 200);
    begin.send(()).unwrap();
    assert_eq!(first.reply().unwrap().status, status);
    let read = second.reply().unwrap().json()["usage"]["cache_read_input_tokens"].take();
    bursar.tick();
    (read, bursar.run(&["why"]))
}

#[test]
fn a_sibling_waits_for_the_first_answer_and_reads_what_that_wrote() {
    let (read, why) = start_together("", 200);
    assert!(read.as_u64() > Some(15_000), "{read}");
    assert_eq!(why.matches("for another sub-agent to write").count(), 1, "{why}");
}

#[test]
fn a_sibling_goes_on_at_once_if_the_first_call_fails() {
    let (read, why) = start_together("", 529);
    assert_eq!(read, 0);
    assert_has(&why, "but its answer did not begin");
}

#[test]
fn nobody_waits_if_it_is_turned_off() {
    for settings in ["cache.staggering = false", "mode = 'observe'"] {
        let (_, why) = start_together(settings, 200);
        assert!(!why.contains("another sub-agent"), "{why}");
    }
}
