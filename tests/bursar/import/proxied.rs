//! Calls that both the proxy and an agent's log have.

use std::sync::mpsc::channel;

use parking_lot::Mutex;

use super::logs::*;
use super::{SHOP, import};
use crate::support::*;

fn answer(id: Option<&str>, n: i64) -> Value {
    let usage = claude_turn(n)[1]["message"]["usage"].take();
    with(vec![message(SONNET, usage)], json!({"id": id})).remove(0)
}

/// Call `n`, as if it had just been made.
fn logged_now(n: i64) -> Vec<Value> {
    with(claude("s1", n..n + 1), json!({"timestamp": jiff::Timestamp::now().to_string()}))
}

#[test]
fn a_call_is_known_by_the_id_of_its_answer_whatever_its_session() {
    let mock = Mock::new(|_, out| out.json(200, &answer(Some("msg_1"), 1)));
    let bursar = Bursar::before(&mock, "");
    bursar.post(&format!("/s/other{MESSAGES}"), &hello(SONNET));
    let title = json!({"type": "ai-title", "sessionId": "s1", "aiTitle": "The checkout"});
    bursar.write(SHOP, &text_of(&[claude("s1", 0..3), vec![title]].concat()));
    bursar.write(".claude/projects/-src-shop/s2.jsonl", &text_of(&claude("s2", 0..3)));

    assert_eq!(bursar.json(&["import"])["proxied_calls"], 1);
    assert_eq!(bursar.column("imported"), [1, 1, 0]);
    assert_usd(&import(&bursar)["cost_usd"], claude_usd(0..3));
    assert_eq!(bursar.json(&["why", "other"])["title"], "The checkout");
}

#[test]
fn another_answer_of_the_same_size_and_time_is_another_call() {
    let mock = Mock::new(|_, out| out.json(200, &answer(Some("msg_other"), 1)));
    let bursar = Bursar::before(&mock, "");
    bursar.post(MESSAGES, &hello(SONNET));
    bursar.write(SHOP, &text_of(&logged_now(1)));
    assert_eq!(import(&bursar)["requests"], 2);
}

#[test]
fn without_an_id_a_call_is_known_by_its_size_and_time_and_only_once() {
    let mock = Mock::new(|_, out| out.json(200, &answer(None, 1)));
    let bursar = Bursar::before(&mock, "");
    bursar.post(MESSAGES, &hello(SONNET));
    bursar.write(SHOP, &text_of(&with(claude("long-ago", 1..2), json!({"requestId": "old"}))));
    assert_eq!(import(&bursar)["requests"], 2);

    let began: Value = bursar.column("time").pop().unwrap();
    let same_time =
        |request: &str| with(claude("s1", 1..2), json!({"timestamp": began, "requestId": request}));
    bursar.write(SHOP, &text_of(&same_time("first")));
    assert_eq!(import(&bursar)["requests"], 2);
    bursar.write(SHOP, &text_of(&same_time("second")));
    assert_eq!(import(&bursar)["requests"], 3);
}

#[test]
fn a_call_that_is_still_going_through_the_proxy_waits_for_the_next_import() {
    let (release, released) = channel::<()>();
    let released = Mutex::new(released);
    let mock = Mock::new(move |_, out| {
        released.lock().recv().unwrap();
        out.json(200, &answer(Some("msg_1"), 1));
    });
    let bursar = Bursar::before(&mock, "");
    let mut lines = logged_now(1);
    let sent = bursar.begin(MESSAGES, &[], &hello(SONNET));
    eventually("the call", || (mock.count() == 1).then_some(()));
    lines.splice(1.., logged_now(1).split_off(1));
    bursar.write(SHOP, &text_of(&lines));
    assert_eq!(bursar.json(&["import"])["calls_under_way"], 1);

    release.send(()).unwrap();
    sent.reply().unwrap();
    assert_eq!(bursar.json(&["import"])["proxied_calls"], 1);
    assert_eq!(bursar.column("imported"), [0]);
}
