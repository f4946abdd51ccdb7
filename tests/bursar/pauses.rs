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

/// A paused conversation whose bill is large enough to risk several renewals on.
fn paused_after_much_work(settings: &str) -> (Provider, Bursar, Talk) {
    let (provider, bursar, mut talk) =
        paused(&format!("compaction.clearing = false\n{settings}"), |_| {});
    for number in 0..40 {
        if number < 38 {
            provider.state.lock().forget_cache();
        }
        talk.chat(&format!("Answer {number}."), "Go on.").send(&bursar, &provider.mock);
    }
    (provider, bursar, talk)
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
fn renewals_risk_only_a_small_share_of_the_bill() {
    let count = |(provider, bursar, _): (Provider, Bursar, Talk)| {
        provider.pause(&bursar, 3600);
        let total = bursar.total();
        let [saved, bill] = ["net_saved_usd", "cost_usd"].map(|key| total[key].as_f64().unwrap());
        assert!(-saved < 0.04 * bill);
        renewals(&bursar)
    };
    assert_eq!((count(paused("", |_| {})), count(paused_after_much_work(""))), (1, 4));
}

#[test]
fn the_cap_covers_a_miss_until_a_renewal_is_seen_to_work() {
    let (provider, bursar, mut talk) =
        paused_after_much_work("cache = { renewal_cap_usd = 0.02, lifetimes = false }");
    let so_far = [900, 400, 3600].map(|pause| {
        provider.pause(&bursar, pause);
        talk.chat(&format!("After {pause}."), "Go on.").send(&bursar, &provider.mock);
        renewals(&bursar)
    });
    // Each costs $0.007.
    assert_eq!(so_far, [1, 2, 4]);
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
fn renewals_that_twice_keep_nothing_are_turned_off() {
    let (provider, bursar, mut talk) = paused_after_much_work("");
    provider.state.lock().breaks = Some("renewal");
    let turned_off = [1, 2, 3].map(|number| {
        provider.pause(&bursar, 400);
        talk.chat(&format!("Late answer {number}."), "Go on.").send(&bursar, &provider.mock);
        bursar.json(&["report"])["levers_off"][0]["lever"] == "renewals"
    });
    assert_eq!((turned_off, renewals(&bursar)), ([false, true, true], 2));
}

#[test]
fn a_longer_lifetime_is_chosen_only_where_the_prompt_is_written_anyway() {
    let (provider, bursar, mut talk) = paused_after_much_work("cache.renewals = false");
    let mut next = |pause: i64| {
        provider.sleep(&bursar, pause);
        talk.chat(&format!("Answer {}.", talk.messages.len()), "Go on.")
            .send(&bursar, &provider.mock);
        let is_long = provider.mock.last().text().contains("\"1h\"");
        let is_read = provider.last_bill("cache_read_input_tokens") > 30_000;
        [(is_long, "1h"), (is_read, "read")].map(|(is, word)| if is { word } else { "-" }).join(" ")
    };
    // The first pause shows that this user pauses, but by the next call the cache is warm again.
    assert_eq!(
        [900, 10, 900, 10, 1800, 1800].map(&mut next),
        ["- -", "- read", "1h -", "1h read", "1h read", "1h read"]
    );
    assert!(bursar.total()["saved_by_lever_usd"]["lifetimes"].as_f64() > Some(0.1));
}
