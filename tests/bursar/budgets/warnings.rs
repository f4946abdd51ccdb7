//! Warnings, recorded refusals, and extensions.

use super::{SHOP, refusal, roomy, standing};
use crate::support::*;

/// Runs the command that a message names in backticks, through a shell as a user would.
fn follow(bursar: &Bursar, message: &str) -> String {
    let command = message.split('`').nth(1).unwrap();
    let script = command.replacen("bursar", env!("CARGO_BIN_EXE_bursar"), 1);
    let mut shell = std::process::Command::new("bash");
    let output =
        shell.args(["-c", &script]).env("BURSAR_HOME", bursar.home()).env("TZ", "UTC").output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

#[test]
fn the_hooks_hear_a_warning_before_a_first_refusal_that_nothing_foretold() {
    let (mock, hook) = (Mock::plain(), Mock::plain());
    let bursar = Bursar::before(&mock, &format!("[budgeting]\nwarn_webhook = '{}'", hook.url()));
    bursar.run(&["budget", "set", "shop", "0.10"]);
    bursar.post(SHOP, &hello(SONNET));
    bursar.tick();
    assert_eq!(hook.count(), 0);
    for _ in 0..2 {
        refusal(&bursar.post(SHOP, &roomy(&" word".repeat(50_000))));
        assert_eq!(hook.count(), 1);
    }
    let warning = hook.last().json();
    assert_eq!(warning["percent"], 6);
    assert_has(warning["text"].as_str().unwrap(), "bursar budget extend shop 1 --per day");
}

#[test]
fn a_refusal_shows_everywhere_and_is_no_request() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    bursar.run(&["budget", "set", "shop", "0.001"]);
    for _ in 0..2 {
        refusal(&bursar.post(&format!("/p/shop/s/stopped{MESSAGES}"), &hello(SONNET)));
    }
    for command in [&["report"][..], &["why"], &["why", "stop"]] {
        assert_has(&bursar.run(command), "Refused 2 calls in shop");
        assert_eq!(bursar.json(command)["refusals"][0]["refusals"], 2);
    }
    for command in [&["budget", "list"][..], &["status", "--project", "shop"]] {
        assert_has(&bursar.run(command), "budget refused 2 calls: $0.0010 left");
    }
    let metrics = bursar.request("GET /metrics", &[], b"").text();
    assert_has(&metrics, "bursar_refusals_total{project=\"shop\",cause=\"spent\"} 2");
    let sql = "SELECT count(*) FROM v_refusals WHERE session = 'stopped' AND cause = 'spent'";
    assert_eq!(bursar.database().query_row(sql, [], |row| row.get(0)), Ok(2));
    assert!(!metrics.contains("bursar_requests_total") && bursar.calls().is_empty());
    assert_eq!(bursar.total()["requests"], 0);
}

#[test]
fn an_extension_lasts_for_its_window_and_ends_the_alert() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    bursar.run(&["budget", "set", "shop", "0"]);
    bursar.run(&["budget", "set", "shop", "100", "--per", "total"]);
    assert_has(&refusal(&bursar.post(SHOP, &hello(SONNET))), "`bursar budget extend shop 1");
    assert_eq!(standing(&bursar)["alert"], "refusing");
    bursar.run(&["budget", "extend", "shop", "2"]);
    assert_has(&bursar.run(&["budget", "extend", "shop", "$0.50"]), "$2.50 of $2.50 is left");
    assert_eq!(bursar.post(SHOP, &hello(SONNET)).status, 200);
    let now = standing(&bursar);
    assert_eq!(json!([now["limit"], now["refusals"], now["alert"]]), json!([2.5, 1, null]));
    assert_eq!(bursar.json(&["budget", "list"])["budgets"][1]["limit"], 100.0);

    bursar.set_clock(86_400);
    refusal(&bursar.post(SHOP, &hello(SONNET)));
    bursar.run(&["budget", "extend", "shop", "2"]);
    bursar.run(&["budget", "remove", "shop"]);
    bursar.run(&["budget", "set", "shop", "0"]);
    refusal(&bursar.post(SHOP, &hello(SONNET)));
    assert_has(&bursar.fails(&["budget", "extend", "blog", "2"]), "no such budget");
    assert_has(&bursar.fails(&["budget", "extend", "shop", "2k", "--tokens"]), "no such budget");
}

#[test]
fn the_command_in_a_refusal_frees_that_caller_under_any_kind_of_budget() {
    let mock = Mock::plain();
    let kinds = [
        ("scope = 'each'\nusd = 0", "/p/it's%20500", Some("/p/other")),
        ("scope = 'each'\ntokens = 0\nper = 'session'", "/p/a/s/-429", Some("/p/a/s/two")),
        ("scope = 'all'\nusd = 0\nper = 'session'", "/s/one", Some("/s/two")),
        ("scope = 'each'\ntokens = 0", "/p/--all", Some("/p/other")),
        ("scope = 'each'\nusd = 0", "/p/a%09b", Some("/p/ab")),
        ("scope = 'all'\nusd = 0\nper = 'month'", "/p/a", None),
        ("scope = 'unattributed'\nusd = 0\nper = 'total'", "", None),
    ];
    for (budget, prefix, still_refused) in kinds {
        let bursar = Bursar::before(&mock, &format!("[[budgets]]\n{budget}"));
        let post = |prefix: &str| bursar.post(&format!("{prefix}{MESSAGES}"), &hello(SONNET));
        assert_has(&follow(&bursar, &refusal(&post(prefix))), "Added");
        assert_eq!(post(prefix).status, 200, "{budget}");
        still_refused.map(|other| refusal(&post(other)));
    }
}

#[test]
fn the_status_line_takes_a_projects_latest_session_when_none_is_named() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "[[budgets]]\nscope = 'each'\nusd = 0.01\nper = 'session'");
    refusal(&bursar.post(&format!("/p/shop/s/one{MESSAGES}"), &hello(SONNET)));
    assert_has(&bursar.run(&["status", "--project", "shop"]), "--per session --session=one");
}

#[test]
fn a_budget_that_only_warns_leaves_every_hard_one_in_force() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "[[budgets]]\nproject = 'blog'\nusd = 0");
    bursar.run(&["budget", "set", "shop", "0"]);
    bursar.run(&["budget", "set", "--each", "0"]);
    let warn = |project| bursar.run(&["budget", "set", project, "9", "--warn-only"]);
    assert_has(&warn("shop"), "The budget of $0.00 per day still stops calls");
    assert_has(&warn("blog"), "It is in config.toml");
    warn("wiki");
    for project in ["shop", "blog", "wiki"] {
        refusal(&bursar.post(&format!("/p/{project}{MESSAGES}"), &hello(SONNET)));
    }
    let metrics = bursar.request("GET /metrics", &[], b"").text();
    assert_eq!(metrics.matches("budget_limit{scope=\"project\",project=\"shop\"").count(), 1);
    let removed = bursar.run(&["budget", "remove", "shop", "--warn-only"]);
    assert_eq!(
        removed,
        "Removed the budget of $9.00 per day for project shop, which only warns.\n"
    );
}

#[test]
fn the_status_line_shows_a_subscriptions_windows_until_they_reset() {
    let in_an_hour = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
    let mock = Mock::new(move |_, answer| {
        let reset = in_an_hour.as_second().to_string();
        let headers = [
            ("anthropic-ratelimit-unified-5h-utilization", "0.42"),
            ("anthropic-ratelimit-unified-5h-reset", &reset),
            ("anthropic-ratelimit-unified-7d-utilization", "0.07"),
        ];
        answer.whole(200, &headers, b"{}");
    });
    let bursar = Bursar::before(&mock, "");
    bursar.post(SHOP, &hello(SONNET));
    let both =
        format!("anthropic quota used: 5h 42% (resets {}), 7d 7%", in_an_hour.strftime("%H:%M"));
    assert_has(&bursar.run(&["status"]), &both);
    bursar.set_clock(7200);
    assert_has(&bursar.run(&["status"]), "anthropic quota used: 7d 7%");
}

#[test]
fn control_characters_in_a_name_reach_no_output_raw() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let name = "a\x1b[31m\u{9b}31m\u{202e}\r\u{7f}b";
    let encoded = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
    let path = format!("/p/{encoded}/s/{encoded}{MESSAGES}");
    bursar.post(&path, &hello(name));
    bursar.post(&format!("/p/x;=2+2{MESSAGES}"), &hello(SONNET));
    let mut outputs = vec![bursar.run(&["budget", "set", name, "0"])];
    outputs.push(refusal(&bursar.post(&path, &hello(SONNET))));
    outputs.push(bursar.request("GET /metrics", &[], b"").text());
    for command in ["report", "report --by model --json", "why", "why --json", "budget list --json"]
    {
        outputs.push(bursar.run(&Vec::from_iter(command.split(' '))));
    }
    outputs.push(bursar.log());
    for output in outputs {
        assert!(!output.contains(['\x1b', '\u{9b}', '\u{202e}', '\r', '\u{7f}']), "{output:?}");
    }
    assert_eq!(standing(&bursar)["project"], name);
    assert_has(&bursar.run(&["report", "--csv"]), "\nx;'=2+2,");
}
