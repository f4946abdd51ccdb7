//! Renewals and longer lifetimes.

use std::process::{Command, Stdio};

use crate::support::*;

fn paused(settings: &str, adjust: impl FnOnce(&mut Talk)) -> (Provider, Bursar, Talk) {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, settings);
    let mut talk = Talk::caching(OPUS);
    adjust(talk.read("a.rs", &source("a", 3000)));
    talk.send(&bursar, &provider.mock);
    (provider, bursar, talk)
}

fn renewals(bursar: &Bursar) -> usize {
    bursar.column("purpose").iter().filter(|purpose| *purpose == "renewal").count()
}

#[test]
fn a_renewal_keeps_the_cache_through_a_pause_and_is_a_row() {
    let (provider, bursar, mut talk) = paused("", |_| {});
    provider.pause(&bursar, 250);
    assert_eq!(renewals(&bursar), 0);
    provider.pause(&bursar, 170);
    let renewal = provider.mock.last();
    assert_eq!(
        (renewals(&bursar), &renewal.json()["max_tokens"], renewal.header("x-api-key")),
        (1, &json!(0), Some("made-up-key"))
    );
    assert!(bursar.total()["net_saved_usd"].as_f64() < Some(0.0));

    talk.chat("Done.", "Go on.").send(&bursar, &provider.mock);
    assert!(provider.last_bill("cache_read_input_tokens") > 30_000);
    assert!(bursar.total()["saved_by_lever_usd"]["renewals"].as_f64() > Some(0.1));
    assert_has(&bursar.run(&["why"]), "chance of saving");
}

#[test]
fn renewals_end_by_themselves_and_keep_under_the_cap() {
    let count = |settings: &str| {
        let (provider, bursar, _) = paused(settings, |_| {});
        provider.pause(&bursar, 3600);
        (renewals(&bursar), -bursar.total()["net_saved_usd"].as_f64().unwrap())
    };
    let ((free, _), (capped, spent)) = (count(""), count("[cache]\nrenewal_cap_usd = 0.02"));
    assert!((3..12).contains(&free) && capped == 2 && spent <= 0.02, "{free}, {capped}, {spent}");
}

#[test]
fn nothing_is_renewed_when_it_is_off_or_not_a_main_conversation_on_a_key() {
    let cases = [
        ("[cache]\nrenewals = false", ("x", "y")),
        ("mode = \"observe\"", ("x", "y")),
        ("", ("x-claude-code-agent-id", "helper")),
        ("", ("authorization", "Bearer sk-ant-oat01-x")),
    ];
    for (settings, header) in cases {
        let (provider, bursar, _) = paused(settings, |talk| talk.headers.push(header));
        provider.pause(&bursar, 400);
        assert_eq!(provider.mock.count(), 1, "{settings} {header:?}");
    }
}

#[test]
fn a_laptop_that_wakes_sends_nothing_stale() {
    let (provider, bursar, _) = paused("", |_| {});
    provider.sleep(&bursar, 1000);
    provider.pause(&bursar, 400);
    assert_eq!(provider.mock.count(), 1);
}

#[test]
fn nothing_is_renewed_after_the_agent_has_exited() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "");
    let body = Talk::caching(OPUS).read("a.rs", &source("a", 3000)).body().to_string();
    let request = bursar.write("request", &format!("POST {MESSAGES} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len()));
    let agent = format!(
        "exec 3<>/dev/tcp/127.0.0.1/{}; cat {} >&3; cat <&3",
        bursar.port,
        request.display()
    );
    assert!(
        Command::new("bash").args(["-c", &agent]).stdout(Stdio::null()).status().unwrap().success()
    );
    provider.pause(&bursar, 400);
    assert_eq!(bursar.column("purpose"), ["agent"]);
}

#[test]
fn renewals_count_against_a_budget() {
    let (provider, bursar, _) = paused("", |talk| talk.prefix = "/p/shop".into());
    bursar.run(&["budget", "set", "shop", "0.1", "--per", "total"]);
    provider.pause(&bursar, 400);
    assert_eq!(provider.mock.count(), 1);
}

#[test]
fn renewals_that_do_not_work_are_turned_off() {
    let (provider, bursar, _) = paused("", |_| {});
    provider.state.lock().never_renews = true;
    provider.pause(&bursar, 1500);
    assert_eq!(renewals(&bursar), 2);
    assert_eq!(bursar.json(&["report"])["levers_off"][0]["lever"], "renewals");
}

#[test]
fn a_longer_lifetime_is_bought_only_for_a_user_who_pauses() {
    let (provider, bursar, mut talk) = paused("[cache]\nrenewals = false", |_| {});
    let mut next = |pause: i64| {
        provider.sleep(&bursar, pause);
        talk.chat("Done.", "Go on.").send(&bursar, &provider.mock);
        (
            provider.mock.last().text().contains("\"1h\""),
            provider.last_bill("cache_read_input_tokens") > 30_000,
        )
    };
    assert_eq!(
        [next(10), next(10), next(900), next(10)],
        [(false, true), (false, true), (false, false), (true, true)]
    );
    assert!(next(1800).1);
    assert!(bursar.total()["saved_by_lever_usd"]["lifetimes"].as_f64() > Some(0.1));
}
