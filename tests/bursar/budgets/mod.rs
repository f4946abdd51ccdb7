//! Budgets under parallel calls, crashes and clocks.

mod files;
mod holds;
mod spend;
mod stampede;
mod warnings;

use std::sync::{Arc, Barrier};

use crate::support::*;

pub const SHOP: &str = "/p/shop/anthropic/v1/messages";

fn standing(bursar: &Bursar) -> Value {
    bursar.json(&["budget", "list"])["budgets"][0].take()
}

/// A call as Claude Code makes it, whose output alone could cost $2.56.
fn roomy(text: &str) -> Value {
    json!({"model": OPUS, "max_tokens": 128_000, "messages": [{"role": "user", "content": text}]})
}

pub fn refusal(reply: &Reply) -> String {
    assert_eq!(
        (reply.status, reply.header("x-should-retry")),
        (400, Some("false")),
        "{}",
        reply.text()
    );
    reply.json()["error"]["message"].as_str().unwrap().to_owned()
}

#[test]
fn with_room_for_one_call_one_goes_and_its_hold_ends_with_it() {
    let mock = Mock::new(|_, answer| answer.wait_for_close());
    let mut bursar = Bursar::before(&mock, "[budgeting]\nwait_seconds = 1");
    bursar.run(&["budget", "set", "shop", "0.02", "--per", "total"]);
    // A stream that is given up before it begins has written nothing.
    let mut streamed = hello(SONNET);
    streamed["stream"] = json!(true);
    let first = bursar.begin(SHOP, &[], &streamed);
    eventually("the first call arrives", || (mock.count() == 1).then_some(()));
    let others: Vec<_> = (0..19).map(|_| bursar.begin(SHOP, &[], &hello(SONNET))).collect();
    others
        .into_iter()
        .for_each(|sent| assert_has(&refusal(&sent.reply().unwrap()), "calls still running hold"));
    let held = standing(&bursar);
    assert!(
        held["spent"] == 0.0 && held["reserved"].as_f64() > Some(0.015) && mock.count() == 1,
        "{held}"
    );

    assert_eq!((&held["refusals"], &held["alert"]), (&json!(19), &Value::Null));

    drop(first);
    eventually("the hold ends", || (standing(&bursar)["reserved"] == 0.0).then_some(()));
    let _second = bursar.begin(SHOP, &[], &hello(SONNET));
    eventually("the second call arrives", || (mock.count() == 2).then_some(()));
    bursar.restart();
    assert_eq!(
        (bursar.column("ending"), bursar.column("estimated")),
        (vec![json!("client_gone"), json!("crashed")], vec![json!(1); 2])
    );
    assert!(
        standing(&bursar)["reserved"] == 0.0 && standing(&bursar)["spent"].as_f64() > Some(0.015)
    );
}

#[test]
fn a_call_waits_for_a_hold_and_then_goes() {
    let barrier = Arc::new(Barrier::new(2));
    let gate = barrier.clone();
    let mock = Mock::new(move |_, answer| {
        gate.wait();
        answer.json(200, &message(SONNET, json!({"input_tokens": 5, "output_tokens": 5})));
    });
    let bursar = Bursar::before(&mock, "");
    bursar.run(&["budget", "set", "shop", "0.02"]);
    let sent = [0, 1].map(|_| bursar.begin(SHOP, &[], &hello(SONNET)));
    eventually("one call arrives", || (mock.count() == 1).then_some(()));
    assert!(standing(&bursar)["reserved"].as_f64() < Some(0.02));
    (0..2).for_each(|_| _ = barrier.wait());
    assert_eq!(sent.map(|sent| sent.reply().unwrap().status), [200, 200]);
}

#[test]
fn an_output_limit_is_lowered_to_what_the_rest_buys() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "[[budgets]]\nscope = \"each\"\nusd = \"0,05\"");
    let limits = [
        "/max_tokens",
        "/max_completion_tokens",
        "/max_output_tokens",
        "/generationConfig/maxOutputTokens",
    ];
    for ((dialect, limit), rate) in
        Dialect::ALL.into_iter().zip(limits).zip([15.0, 30.0, 10.0, 12.0])
    {
        Talk {
            system: "Be brief.".into(),
            prefix: format!("/p/{dialect:?}"),
            ..Talk::new(dialect, "go")
        }
        .send(&bursar, &mock);
        let lowered = mock.last().json().pointer(limit).unwrap().clone();
        assert!(
            (0.045..0.05).contains(&(lowered.as_f64().unwrap() * rate / 1e6)),
            "{dialect:?} {lowered}"
        );
        assert_eq!(bursar.column("lowered_output_limit").last(), Some(&lowered));
    }
    // The ChatGPT backend takes no limit.
    refusal(
        &bursar.post("/p/login/chatgpt/responses", &Talk::new(Dialect::Responses, "go").body()),
    );
}

#[test]
fn a_day_follows_the_named_zone_through_sleep() {
    let mock = Mock::plain();
    let bursar = Bursar::before(
        &mock,
        "time_zone = \"Asia/Tokyo\"\n[[budgets]]\nproject = \"shop\"\nusd = 0.02",
    );
    let set_time = |time: &str| {
        bursar.set_clock(
            time.parse::<jiff::Timestamp>().unwrap().as_second()
                - jiff::Timestamp::now().as_second(),
        )
    };
    set_time("2031-03-04T14:50:00Z");
    assert_eq!(bursar.post(SHOP, &hello(SONNET)).status, 200);
    assert_has(
        &refusal(&bursar.post(SHOP, &hello(SONNET))),
        "It resets at 2031-03-05 00:00 (Asia/Tokyo)",
    );
    set_time("2031-03-04T15:01:00Z");
    assert_eq!(standing(&bursar)["spent"], 0.0);
    bursar.run(&["budget", "set", "shop", "1"]);
    assert_eq!(bursar.post(SHOP, &hello(SONNET)).status, 200);
    let days = bursar.json(&["report", "--by", "day"]);
    assert_eq!([&days["rows"][0]["key"], &days["rows"][1]["key"]], ["2031-03-04", "2031-03-05"]);
}

#[test]
fn a_refusal_has_each_apis_shape_and_nothing_that_invites_a_retry() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    bursar.run(&["budget", "set", "app 429", "$0.00", "--per", "month"]);
    for dialect in Dialect::ALL {
        let reply =
            Talk { prefix: "/p/app%20429".into(), ..Talk::new(dialect, "go") }.try_send(&bursar);
        let (message, error) = (refusal(&reply), reply.json()["error"].take());
        match dialect {
            Dialect::Anthropic => {
                assert_eq!([&reply.json()["type"], &error["type"]], ["error", "billing_error"])
            }
            Dialect::Gemini => assert_eq!(
                (&error["code"], &error["status"]),
                (&json!(400), &json!("FAILED_PRECONDITION"))
            ),
            _ => assert_eq!([&error["type"], &error["code"]], ["billing_error", "budget_exceeded"]),
        }
        assert!(
            ["429", "500", "502", "503", "504", "524"]
                .iter()
                .all(|digits| !reply.text().contains(digits)),
            "{message}"
        );
        for part in [
            "$0.00 per month",
            "Spent: $0.00",
            "It resets at",
            "bursar budget set 'app 4''29' 1 --per month",
        ] {
            assert_has(&message, part);
        }
    }
    assert_eq!(mock.count(), 0);
    assert_eq!(
        bursar.post("/p/app%20429/anthropic/v1/messages/count_tokens", &hello(SONNET)).status,
        200
    );
}

#[test]
fn each_scope_and_unit_holds_its_own_traffic() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let passes =
        |prefix: &str| bursar.post(&format!("{prefix}{MESSAGES}"), &hello(SONNET)).status == 200;
    bursar.run(&["budget", "set", "--each", "2500", "--tokens", "--per", "session"]);
    bursar.run(&["budget", "set", "large", "1m", "--tokens", "--per", "session"]);
    assert_eq!(
        ["/p/a/s/1", "/p/a/s/1", "/p/a/s/2", "/p/large/s/1", "/p/large/s/1", "/s/3", "/s/3"]
            .map(passes),
        [true, false, true, true, true, true, true]
    );
    bursar.run(&["budget", "set", "--unattributed", "0.02", "--per", "week"]);
    assert_eq!(["", "/p/b"].map(passes), [false, true]);
    bursar.run(&["budget", "set", "--all", "0.05", "--per", "total"]);
    assert!(!passes("/p/c"));
    bursar.run(&["budget", "remove", "--all"]);
    assert!(passes("/p/c"));
    assert_has(&bursar.fails(&["budget", "remove", "--all"]), "no such budget");
    assert_has(&bursar.fails(&["budget", "set", "a", "1,000"]), "ambiguous");
}

#[test]
fn an_unpriced_model_or_an_unwritable_ledger_stops_only_budgeted_projects() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    bursar.run(&["budget", "set", "shop", "5"]);
    assert_has(&refusal(&bursar.post(SHOP, &hello("mystery"))), "has no price");
    assert_eq!(bursar.post(MESSAGES, &hello("mystery")).status, 200);
    bursar.tick();
    let lock = bursar.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_has(&refusal(&bursar.post(SHOP, &hello(SONNET))), "cannot write the ledger");
    assert_eq!(bursar.post(MESSAGES, &hello(SONNET)).status, 200);
}

#[test]
fn a_repository_can_tighten_a_budget_and_not_loosen_it() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let file = bursar.write("shop/.bursar.toml", "[[budgets]]\nusd = 0");
    let talk = Talk::new(
        Dialect::Anthropic,
        &format!("Working directory: {}", file.parent().unwrap().display()),
    );
    assert_has(&refusal(&talk.try_send(&bursar)), "edit .bursar.toml");
    bursar.write("shop/.bursar.toml", "[[budgets]]\nusd = 100");
    bursar.run(&["budget", "set", "--each", "0"]);
    assert_has(&refusal(&talk.try_send(&bursar)), "bursar budget set --each");
}

#[test]
fn each_threshold_warns_once_by_log_webhook_and_command() {
    let (mock, hook) = (Mock::plain(), Mock::plain());
    let command = r#"["sh", "-c", "printf '%s\n' \"$0\" >> warned"]"#;
    let bursar = Bursar::before(
        &mock,
        &format!("[budgeting]\nwarn_webhook = \"{}/hook\"\nwarn_command = {command}", hook.url()),
    );
    bursar.run(&["budget", "set", "$(touch x)", "0.028", "--warn-only", "--per", "total"]);
    for _ in 0..7 {
        assert_eq!(bursar.post(&format!("/p/$(touch%20x){MESSAGES}"), &hello(SONNET)).status, 200);
        bursar.tick();
    }
    let warned = || std::fs::read_to_string(bursar.home().join("warned")).unwrap_or_default();
    eventually("both warnings", || {
        (hook.count() == 2 && warned().lines().count() == 2).then_some(())
    });
    assert_eq!(
        hook.requests()
            .iter()
            .map(|request| request.json()["percent"].as_u64().unwrap())
            .sum::<u64>(),
        80 + 100
    );
    assert_has(&warned(), "80% of the budget of $0.0280 in total for project $(touch x) is used");
    assert_eq!(bursar.log().matches("% of the budget").count(), 2);
    assert!(!bursar.home().join("x").exists());
}

#[test]
fn the_brakes_stop_a_loop_and_a_spending_spree() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "[budgeting]\nbrake_repeats = 3");
    let mut talk = Talk::caching(SONNET);
    let statuses =
        ["a", "b", "b", "b"].map(|output| talk.shell("make", output).try_send(&bursar).status);
    assert_eq!(statuses, [200, 200, 200, 400]);
    talk.chat("Stuck.", "Try something else.").send(&bursar, &mock);

    bursar.configure("[budgeting]\nbrake_usd_per_hour = 0.03");
    assert_has(&refusal(&talk.try_send(&bursar)), "brake_usd_per_hour");
    bursar.set_clock(4600);
    assert_eq!(bursar.post(MESSAGES, &hello(SONNET)).status, 200);
}

#[test]
fn the_list_shows_a_forecast_and_a_subscriptions_windows() {
    let mock = Mock::new(|_, answer| {
        let headers = [
            ("anthropic-ratelimit-unified-5h-utilization", "0.42"),
            ("x-codex-primary-used-percent", "7"),
            ("x-codex-primary-window-minutes", "10080"),
        ];
        answer.whole(
            200,
            &headers,
            message(SONNET, json!({"input_tokens": 1_000_000, "output_tokens": 0}))
                .to_string()
                .as_bytes(),
        );
    });
    let bursar = Bursar::before(&mock, "");
    bursar.post(SHOP, &hello(SONNET));
    bursar.run(&["budget", "set", "shop", "9", "--per", "total"]);
    let hours = (standing(&bursar)["runs_out_ms"].as_i64().unwrap()
        - jiff::Timestamp::now().as_millisecond()) as f64
        / 3.6e6;
    assert!((1.9..2.6).contains(&hours), "{hours}");
    for part in ["$9.00  $3.00     $0.00  $6.00", "42% of the 5h window", "7% of the 7d window"] {
        assert_has(&bursar.run(&["budget", "list"]), part);
    }
}
