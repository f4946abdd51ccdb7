//! Callers that are no coding agents, and providers that do not do as predicted.

use crate::compaction::{NO_PAUSE_LEVERS, long_talk, step};
use crate::support::*;

fn levers_off(bursar: &Bursar) -> Vec<String> {
    let report = bursar.json(&["report"]);
    let name = |off: &Value| {
        format!("{} {}", off["project"].as_str().unwrap(), off["lever"].as_str().unwrap())
    };
    report["levers_off"].as_array().unwrap().iter().map(name).collect()
}

fn single_call(system: &str) -> Talk {
    let talk = Talk::new(Dialect::Anthropic, &log(&fastrand::u64(..).to_string(), 200));
    Talk { session: None, tools: Vec::new(), system: system.into(), ..talk }
}

/// A conversation on Opus whose old results the provider has just cleared.
fn cleared_talk(bursar: &Bursar, provider: &Provider, project: &str) -> Talk {
    let mut talk = Talk { prefix: format!("/p/{project}"), ..Talk::caching(OPUS) };
    talk.chat(talk.session.clone().unwrap().as_str(), "Begin.").send(bursar, &provider.mock);
    talk.tools(&[("AskUserQuestion", json!({}), "Yes.")]).send(bursar, &provider.mock);
    (0..14).for_each(|_| _ = step(&mut talk, bursar, provider));
    provider.sleep(bursar, 600);
    talk.chat("Done.", "Go on.").send(bursar, &provider.mock);
    talk
}

#[test]
fn single_calls_pay_for_nothing_ahead() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "[compaction]\nceiling_tokens = 5000");
    for number in 0..6 {
        let mut call = single_call(&format!("You are labeller {number}."));
        for example in 0..number * 10 {
            call.chat(&format!("label {example}"), &log(&example.to_string(), 10));
        }
        call.send(&bursar, &provider.mock);
        assert_eq!(provider.mock.last().json(), call.body());
        provider.sleep(&bursar, 275);
    }
    assert_eq!(provider.mock.count(), 6);
}

#[test]
fn what_single_calls_share_is_cached_once_it_is_seen_again() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "");
    let bills = [(); 3].map(|()| {
        single_call(&log("rules", 300)).send(&bursar, &provider.mock);
        ["cache_creation_input_tokens", "cache_read_input_tokens"]
            .map(|class| provider.last_bill(class) / 1000)
    });
    assert_eq!(bills, [[0, 0], [4, 0], [0, 4]]);
}

#[test]
fn a_lever_that_keeps_losing_stops_there_only_and_is_tried_again() {
    let provider = Provider::new();
    let mut bursar = Bursar::before(&provider.mock, "");
    // Each conversation has a second call, which comes too late for the cache.
    let marked_calls = |bursar: &Bursar, project: &str, conversations: usize| {
        provider.mock.forget();
        for _ in 0..conversations {
            let mut talk = Talk { prefix: format!("/p/{project}"), ..single_call("You chat.") };
            talk.send(bursar, &provider.mock);
            provider.sleep(bursar, 400);
            talk.chat("Hello.", "Bye.").send(bursar, &provider.mock);
        }
        provider.mock.requests().iter().filter(|sent| sent.text().contains("cache_control")).count()
    };
    assert_eq!(marked_calls(&bursar, "chat", 12), 8);
    assert_eq!(levers_off(&bursar), ["chat markers"]);
    assert_has(&bursar.run(&["report"]), "it kept losing money");
    bursar.restart();
    assert_eq!((marked_calls(&bursar, "chat", 1), marked_calls(&bursar, "other", 1)), (0, 1));

    provider.sleep(&bursar, 6 * 3600);
    assert_eq!(levers_off(&bursar), [""; 0]);
    assert_eq!(marked_calls(&bursar, "chat", 6), 3);
    assert_eq!(levers_off(&bursar), ["chat markers"]);
}

#[test]
fn one_lost_cache_or_one_stray_refusal_stops_nothing() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
    let mut talk = cleared_talk(&bursar, &provider, "shop");
    step(&mut talk, &bursar, &provider);
    provider.state.lock().forget_cache();
    (0..14).for_each(|_| _ = step(&mut talk, &bursar, &provider));
    assert_eq!(provider.state.lock().cleared, 9);

    provider.sleep(&bursar, 600);
    provider.state.lock().fails_once = true;
    talk.chat("Done.", "More.").send(&bursar, &provider.mock);
    assert_eq!(provider.state.lock().cleared, 9);
    provider.sleep(&bursar, 600);
    talk.chat("Done.", "And more.").send(&bursar, &provider.mock);
    assert!(provider.state.lock().cleared > 20);
    assert_eq!(levers_off(&bursar), [""; 0]);
}

#[test]
fn clearing_that_loses_the_cache_each_time_is_given_up_where_it_does() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
    let mut elsewhere = cleared_talk(&bursar, &provider, "other");
    provider.state.lock().breaks = Some("clearing");
    let mut talk = cleared_talk(&bursar, &provider, "shop");
    let misses = (0..8).filter(|_| {
        step(&mut talk, &bursar, &provider);
        provider.last_bill("cache_creation_input_tokens") > 10_000
    });
    assert_eq!(misses.count(), 3);
    assert_eq!(levers_off(&bursar), ["shop clearing"]);
    assert!(
        bursar.json(&["report", "--project", "shop"])["total"]["net_saved_usd"].as_f64()
            < Some(0.0)
    );

    provider.state.lock().breaks = None;
    // Its nine stay cleared, and one more has grown old.
    elsewhere.chat("Done.", "More.").send(&bursar, &provider.mock);
    assert_eq!(provider.state.lock().cleared, 10);
}

#[test]
fn keep_is_counted_as_the_provider_turns_out_to_count_it() {
    let provider = Provider::new();
    provider.state.lock().breaks = Some("keep");
    let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
    let mut talk = cleared_talk(&bursar, &provider, "shop");
    let cleared = [1, 2, 3].map(|number| {
        talk.tools(&[("AskUserQuestion", json!({"number": number}), "Yes.")])
            .send(&bursar, &provider.mock);
        provider.state.lock().cleared
    });
    assert_eq!((cleared, levers_off(&bursar).len()), ([8, 9, 9], 0));
}

#[test]
fn a_cache_that_keeps_hitting_is_not_taken_for_cold() {
    let mock = Mock::new(|request, answer| {
        let size = request.body.len() / 4;
        let usage = json!({"input_tokens": 0, "cache_read_input_tokens": size - 2000, "cache_creation_input_tokens": 2000, "output_tokens": 9});
        answer.json(200, &message(SONNET, usage));
    });
    let bursar = Bursar::before(&mock, NO_PAUSE_LEVERS);
    let mut talk = Talk::caching(SONNET);
    for number in 0..14 {
        bursar.set_clock(number * 600);
        talk.read(&format!("{number}.rs"), &source(&format!("f{number}"), 200));
        assert_eq!(talk.send(&bursar, &mock), talk.own(), "call {number}");
    }
    assert_usd(&bursar.total()["net_saved_usd"], 0.0);
}

#[test]
fn a_model_that_drops_reasoning_in_silence_gets_its_history_back() {
    let mock = Mock::new(|request, answer| {
        let removed =
            json!({"type": "reasoning", "action": "removed", "reason": "prefix_mismatch"});
        let removed = Vec::from_iter(request.text().contains("output cleared").then_some(removed));
        let usage = json!({"input_tokens": request.body.len() / 4, "output_tokens": 9});
        answer.json(200, &json!({"object": "response", "status": "completed", "usage": usage, "input_transformations": removed}));
    });
    let edited_calls = |model: &str| {
        let bursar = Bursar::before(&mock, "[compaction]\nceiling_tokens = 15000");
        let mut talk = Talk { model: model.into(), ..Talk::new(Dialect::Responses, "Go.") };
        talk.send(&bursar, &mock);
        let edited = (0..14).filter(|number| {
            talk.read(&format!("{number}.rs"), &source(&format!("f{number}"), 200)).think("sealed");
            talk.send(&bursar, &mock) != talk.own()
        });
        edited.count()
    };
    assert_eq!(["gpt-6.1-sol", "gpt-6.2-astra", "gpt-7-nova"].map(edited_calls), [1, 0, 0]);
}

#[test]
fn why_keeps_the_reasons_for_an_edit_that_was_refused() {
    let provider = Provider::new();
    provider.state.lock().refuses = Some("context_management");
    let bursar = Bursar::before(&provider.mock, NO_PAUSE_LEVERS);
    let mut talk = long_talk(OPUS, &bursar, &provider, 14);
    provider.sleep(&bursar, 600);
    talk.chat("Done.", "Go on.").send(&bursar, &provider.mock);
    let why = bursar.run(&["why"]);
    let refused = why.split("\nCall ").find(|call| call.contains("answered with 400")).unwrap();
    assert_has(refused, "clearing: cleared 9 old results");
    assert_has(refused, "this call's edits were taken back");
}
