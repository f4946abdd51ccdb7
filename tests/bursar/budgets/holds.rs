//! What a call holds, how parallel calls share, and how they wait.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::{SHOP, refusal, roomy, standing};
use crate::compaction::NO_PAUSE_LEVERS;
use crate::support::*;

/// Answers one call, with so many tokens, for each permit that the test adds.
fn gated(output: u64) -> (Mock, Arc<Semaphore>) {
    let gate = Arc::new(Semaphore::new(0));
    let permits = gate.clone();
    let mock = Mock::new(move |_, answer| {
        eventually("a permit", || permits.try_acquire().ok()).forget();
        answer.json(200, &message(OPUS, json!({"input_tokens": 10, "output_tokens": output})));
    });
    (mock, gate)
}

fn arrived(mock: &Mock, calls: usize) {
    eventually("the calls arrive", || (mock.count() == calls).then_some(()));
}

fn limits(mock: &Mock) -> Vec<u64> {
    mock.requests().iter().map(|request| request.json()["max_tokens"].as_u64().unwrap()).collect()
}

fn wait_for_line(bursar: &Bursar, calls: u32) {
    let sql = "SELECT count(*) FROM waits WHERE NOT has_ended";
    let waiting = || bursar.database().query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap();
    eventually("a call waits", || (waiting() == calls).then_some(()));
}

const SUBAGENT: [(&str, &str); 2] =
    [("x-claude-code-session-id", "s"), ("x-claude-code-agent-id", "a")];

/// Returns what was spent of $5 at the first refusal, and the status line just before that.
fn spend_warmly(settings: &str, flags: &[&str]) -> (f64, String) {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, settings);
    bursar.run(&[&["budget", "set", "shop", "5"], flags].concat());
    let mut talk = Talk { prefix: "/p/shop".into(), ..Talk::caching(OPUS) };
    for file in 0..8 {
        talk.read(&format!("{file}.rs"), &source(&format!("f{file}"), 3300));
    }
    let mut status = String::new();
    while talk.chat("Done.", "Go on.").try_send(&bursar).status == 200 {
        status = bursar.run(&["status", "--project", "shop"]);
    }
    let spent = standing(&bursar)["spent"].as_f64().unwrap();
    let size = provider.last_bill("cache_read_input_tokens");
    println!("${spent:.2} spent, with {size} cached tokens at the end; before that: {status}");
    (spent, status)
}

#[test]
fn a_warm_conversation_uses_its_budget_up_and_is_warned_first() {
    let (spent, status) = spend_warmly("[compaction]\nclearing = false\nsummaries = false", &[]);
    assert!((4.75..=5.0).contains(&spent), "{spent}");
    assert_has(&status, "budget warning");
}

#[test]
fn a_strict_budget_holds_a_warm_prompt_as_if_it_were_cold_and_still_warns_first() {
    let (spent, status) =
        spend_warmly("[compaction]\nclearing = false\nsummaries = false", &["--strict"]);
    assert!(spent < 3.6, "{spent}");
    assert_has(&status, "budget warning");
}

#[test]
fn a_rewrite_that_the_budget_has_no_room_for_is_left_out() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
    let mut talk = Talk { prefix: "/p/shop".into(), ..Talk::caching(OPUS) };
    for step in 0..60 {
        let spent = bursar.total()["cost_usd"].as_f64().unwrap();
        if step > 0 {
            bursar.run(&["budget", "set", "shop", &format!("{:.4}", spent + 0.11)]);
        }
        talk.read(&format!("{step}.rs"), &source(&format!("f{step}"), 300));
        talk.send(&bursar, &provider.mock);
    }
    assert_has(&bursar.run(&["why"]), "the budget has no room for a rewrite");
    assert_eq!(provider.state.lock().cleared, 0);
    bursar.run(&["budget", "remove", "shop"]);
    talk.read("last.rs", "fn last() {}").send(&bursar, &provider.mock);
    assert!(provider.state.lock().cleared > 0);
}

#[test]
fn six_subagents_share_five_dollars_at_once_and_a_lone_call_keeps_its_limit() {
    let (mock, gate) = gated(100);
    let bursar = Bursar::before(&mock, "");
    bursar.run(&["budget", "set", "shop", "5"]);
    let sent =
        [1, 2, 3, 4, 5, 6].map(|task| bursar.begin(SHOP, &SUBAGENT, &roomy(&format!("{task}"))));
    arrived(&mock, 6);
    assert!(limits(&mock).iter().all(|limit| *limit >= 16_384), "{:?}", limits(&mock));
    assert!(limits(&mock).iter().sum::<u64>() * 20 <= 5_000_000);
    gate.add_permits(7);
    assert_eq!(sent.map(|sent| sent.reply().unwrap().status), [200; 6]);
    bursar.tick();
    bursar.post(SHOP, &roomy("alone"));
    assert_eq!(limits(&mock)[6], 128_000);

    // Sub-agents that were started in the background may call at any moment.
    let mut parent = Talk::caching(OPUS);
    let mut body = parent.tools(&[("Agent", json!({"prompt": "Go."}), "Started.")]).body();
    body["max_tokens"] = json!(128_000);
    gate.add_permits(1);
    bursar.post(SHOP, &body);
    assert!((16_384..64_000).contains(&limits(&mock)[7]), "{:?}", limits(&mock));
}

#[test]
fn calls_that_follow_each_other_at_once_are_not_taken_for_parallel() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "[[budgets]]\nproject = 'shop'\nusd = 5");
    (0..100).for_each(|call| _ = bursar.post(SHOP, &roomy(&call.to_string())));
    assert_eq!(limits(&mock), [128_000; 100]);
}

#[test]
fn a_shared_limit_stays_at_four_times_the_longest_answer() {
    let (mock, gate) = gated(10_000);
    let bursar = Bursar::before(&mock, "");
    gate.add_permits(1);
    bursar.post(SHOP, &roomy("first"));
    bursar.run(&["budget", "set", "shop", "2.2"]);
    let sent = ["a", "b", "c"].map(|task| bursar.begin(SHOP, &SUBAGENT, &roomy(task)));
    wait_for_line(&bursar, 1);
    arrived(&mock, 3);
    gate.add_permits(3);
    assert_eq!(sent.map(|sent| sent.reply().unwrap().status), [200; 3]);
    assert_eq!(limits(&mock)[1..], [40_000; 3]);
}

#[test]
fn a_strict_budget_in_the_settings_has_parallel_calls_wait_with_their_own_limits() {
    let (mock, gate) = gated(100);
    let bursar = Bursar::before(&mock, "[[budgets]]\nproject = 'shop'\nusd = 5\nstrict = true");
    let sent = ["a", "b"].map(|task| bursar.begin(SHOP, &SUBAGENT, &roomy(task)));
    wait_for_line(&bursar, 1);
    gate.add_permits(2);
    assert_eq!(sent.map(|sent| sent.reply().unwrap().status), [200; 2]);
    assert_eq!(limits(&mock), [128_000; 2]);
}

#[test]
fn no_small_call_passes_a_large_one_that_waits_even_in_another_proxy() {
    let (mock, gate) = gated(1);
    let bursar = Bursar::before(&mock, "");
    let other = bursar.second();
    bursar.run(&["budget", "set", "shop", "0.10"]);
    let sized = |max_tokens: u64| {
        let mut body = hello(OPUS);
        body["max_tokens"] = json!(max_tokens);
        body
    };
    let running = bursar.begin(SHOP, &[], &sized(1000));
    arrived(&mock, 1);
    let large = bursar.begin(SHOP, &[], &sized(4500));
    wait_for_line(&bursar, 1);
    let small = other.begin(SHOP, &[], &sized(900));
    wait_for_line(&bursar, 2);
    gate.add_permits(3);
    assert_eq!([running, large, small].map(|sent| sent.reply().unwrap().status), [200; 3]);
    assert_eq!(limits(&mock), [1000, 4500, 900]);
}

#[test]
fn a_model_priced_at_nothing_answers_when_the_dollars_are_gone() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "[prices.local]\ninput = 0\noutput = 0");
    bursar.post(SHOP, &hello(SONNET));
    bursar.run(&["budget", "set", "shop", "0.001"]);
    refusal(&bursar.post(SHOP, &hello(SONNET)));
    assert_eq!(bursar.post(SHOP, &hello("local")).status, 200);
    bursar.run(&["budget", "set", "shop", "1", "--tokens"]);
    refusal(&bursar.post(SHOP, &hello("local")));
}

fn without_limit(model: &str) -> Value {
    json!({"model": model, "messages": [{"role": "user", "content": "hi"}]})
}

#[test]
fn an_output_limit_is_added_only_where_the_servers_own_is_known() {
    let mock = Mock::plain();
    let prices = "[prices.measured]\ninput = 1\noutput = 1\nwindow = 8000\nmax_output = 64000";
    let bursar = Bursar::before(&mock, prices);
    let added = |budget: &str, model: &str| {
        bursar.run(&["budget", "set", "--each", budget, "--tokens"]);
        let path = format!("/p/{model}-{budget}/ollama/v1/chat/completions");
        assert_eq!(bursar.post(&path, &without_limit(model)).status, 200, "{model}");
        mock.last().json()["max_tokens"].as_u64()
    };
    assert_eq!(added("100k", "unheard-of"), None);
    assert_eq!(added("6k", "unheard-of"), None);
    assert_eq!(added("6k", "deepseek-r1"), None);
    assert_eq!(added("20k", "measured"), None);
    assert!((5900..6000).contains(&added("6k", "measured").unwrap()));
}

#[test]
fn a_limit_of_ours_that_is_refused_all_the_same_never_reaches_the_agent() {
    let mock = Mock::new(|request, answer| {
        if request.text().contains("max_completion_tokens") {
            let message = "max_completion_tokens exceeds this model's maximum context length";
            return answer.json(400, &json!({"error": {"message": message}}));
        }
        answer.json(200, &json!({"usage": {"prompt_tokens": 9, "completion_tokens": 9}}));
    });
    let bursar = Bursar::before(&mock, "");
    bursar.run(&["budget", "set", "shop", "1"]);
    let reply = bursar.post("/p/shop/openai/v1/chat/completions", &without_limit("gpt-5.5"));
    assert_eq!((reply.status, bursar.column("status")), (200, vec![json!(400), json!(200)]));
}
