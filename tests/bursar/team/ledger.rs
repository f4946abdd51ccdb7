//! What reaches the team's ledger, and what does not.

use super::*;
use crate::scripts::CALL;

fn checkout(bursar: &Bursar, folder: &str, remote: &str, branch: &str) -> std::path::PathBuf {
    bursar.write(
        &format!("{folder}/.git/config"),
        &format!("[remote \"origin\"]\n\turl = {remote}\n"),
    );
    bursar.write(&format!("{folder}/.git/HEAD"), &format!("ref: refs/heads/{branch}\n"));
    bursar.home().join(folder)
}

fn run_in(bursar: &Bursar, folder: &std::path::Path, flags: &[&str]) {
    let mut command = bursar.command();
    command.current_dir(folder).args(["run", "--port", &bursar.port.to_string()]).args(flags);
    let output = command.args(["--", "bash", "-c", CALL]).output().unwrap();
    assert!(output.status.success(), "{}", said(&output));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn two_checkouts_are_one_project_and_every_grouping_adds_up() {
    let Pair { boss, ann, postgres: _postgres, .. } = &Pair::new();
    run_in(
        boss,
        &checkout(boss, "work", "git@github.com:acme/shop.git", "main"),
        &["--tag=a", "--tag=b"],
    );
    let anns = checkout(ann, "shop-2", "https://ann:t0ken@github.com/acme/Shop", "fix");
    run_in(ann, &anns, &[]);
    run_in(ann, &anns, &["--project=other", "--tag=a"]);

    assert_eq!(counts(boss, &[]), json!({"Shop": 2, "other": 1}));
    assert_eq!(counts(boss, &["--by=user"]), json!({"ann": 2, "boss": 1}));
    assert_eq!(counts(boss, &["--by=branch"]), json!({"fix": 2, "main": 1}));
    assert_eq!(counts(boss, &["--by=tag"]), json!({"a": 2, "b": 1, "": 1}));
    assert_eq!(counts(boss, &["--by=model", "--project=SHOP"]), json!({SONNET: 2}));
    assert_eq!(counts(boss, &["--user=Ann", "--since=1h"]), json!({"Shop": 1, "other": 1}));
    assert_eq!(counts(boss, &["--until=1h"]), json!({}));
    for by in
        ["project", "user", "session", "model", "day", "week", "month", "agent", "branch", "tag"]
    {
        let total = &boss.json(&["report", "--team", "--by", by, "--since=40d"])["total"];
        assert_eq!(total["requests"], 3);
        assert_usd(&total["cost_usd"], 3.0 * COST);
        assert_has(&boss.run(&["report", "--team", "--by", by]), "Total");
    }
    assert_eq!(ann.json(&["report", "--team"])["total"], ann.total());
    assert_has(&boss.fails(&["report", "--team", "--by=source"]), "stay on each machine");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_content_and_no_password_reaches_the_server_or_a_log() {
    let (postgres, mock) = (Postgres::with("log_statement = 'all'"), provider());
    let boss = Bursar::founding(&postgres.url(), &mock, "");
    let url = boss.invite("ann");
    let ann = Bursar::joining(&url, &mock, "");
    let mut talk = Talk::new(Dialect::Anthropic, "Mend the PRIVATE bug.");
    talk.read("src/PRIVATE.rs", "PRIVATE code")
        .shell("make PRIVATE", &log("PRIVATE", 300))
        .send(&ann, &mock);
    ann.tick();
    assert_eq!(postgres.query("SELECT count(*) FROM bursar.calls"), "1");

    let password = url.split([':', '@']).nth(2).unwrap();
    assert_has(&postgres.log(), "cache_read");
    for secret in ["PRIVATE", "made-up-key", password] {
        assert!(!postgres.log().contains(secret), "{secret}");
    }
    let shown = [
        &["team", "status"][..],
        &["team", "status", "--json"],
        &["doctor"],
        &["config"],
        &["env"],
    ];
    let mut texts = Vec::from_iter(shown.map(|words| said(&ann.try_run(words))));
    texts.push(ann.request("GET /_bursar/data/team", &[], b"").text());
    let others = files(ann.home())
        .into_iter()
        .chain(files(boss.home()))
        .filter(|file| *file != ann.home().join("team.json"));
    texts.extend(
        others.filter_map(|file| {
            Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned())
        }),
    );
    assert!(texts.iter().all(|text| !text.contains(password)));
    let mode = std::os::unix::fs::PermissionsExt::mode(
        &ann.home().join("team.json").metadata().unwrap().permissions(),
    );
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn earlier_calls_go_only_on_request_and_count_once() {
    let Pair { boss, mock, .. } = &Pair::new();
    let bob = Bursar::before(mock, "");
    calls_pass(&bob, "old", 2);
    let url = boss.invite("bob");
    let told = bob.run(&["team", "join", &url]);
    assert_has(&told, "never gets keys, prompts");
    calls_pass(&bob, "new", 1);
    assert_eq!(counts(boss, &[]), json!({"new": 1}));

    bob.run(&["team", "send", "--history"]);
    bob.run(&["team", "leave"]);
    calls_pass(&bob, "between", 1);
    assert_eq!(counts(boss, &[]), json!({"old": 2, "new": 1}));
    bob.run(&["team", "join", &url, "--history"]);
    assert_eq!(counts(boss, &[]), json!({"old": 2, "new": 1, "between": 1}));
    assert_eq!(boss.json(&["report", "--team"])["total"], bob.total());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn calls_whose_receipt_was_lost_are_sent_again_in_batches_and_count_once() {
    let Pair { boss, ann, .. } = &mut Pair::new();
    calls_pass(ann, "shop", 620);
    ann.kill();
    assert_eq!(counts(boss, &[]), json!({"shop": 620}));
    ann.database().execute_batch("INSERT INTO outbox SELECT id, 'shop' FROM calls").unwrap();
    assert_has(&ann.run(&["team", "send"]), "Sent 620 calls");
    assert_eq!(boss.json(&["report", "--team"])["total"], ann.total());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn odd_names_stay_text_and_hold_up_no_call() {
    let Pair { boss, mock, postgres, .. } = &Pair::new();
    let name = "Zoë \"O'Hara\"; DROP ROLE boss --\\";
    let zoe = Bursar::joining(&boss.invite(name), mock, "");
    for project in
        ["%27%29%3B%20DROP%20TABLE%20calls%3B--", "a%00b", "%F0%9F%A6%80", &"%C3%A9".repeat(600)]
    {
        calls_pass(&zoe, project, 1);
    }
    let expected =
        json!({"'); DROP TABLE calls;--": 1, "a\u{fffd}b": 1, "🦀": 1, "é".repeat(119) + "…": 1});
    assert_eq!(counts(boss, &[]), expected);
    assert_eq!(counts(boss, &["--by=user"]), json!({name: 4}));
    boss.run(&["budget", "set", "--team", "--member", name, "0"]);
    assert_has(&refusal(&call(&zoe, "shop")), "for member Zoë");
    boss.run(&["team", "remove", name]);
    assert_eq!(postgres.query("SELECT count(*) FROM pg_roles WHERE rolcanlogin"), "3");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_call_without_a_price_is_unknown_and_not_free() {
    let postgres = Postgres::new();
    let mock = Mock::new(|_, answer| {
        answer.json(200, &message("unheard-of", json!({"input_tokens": 9, "output_tokens": 9})))
    });
    let boss = Bursar::founding(&postgres.url(), &mock, "");
    boss.post(SHOP, &hello("unheard-of"));
    let total = &boss.json(&["report", "--team"])["total"];
    assert_eq!(json!([total["cost_usd"], total["unpriced_requests"]]), json!([null, 1]));
    let views =
        "SELECT c.cost_usd IS NULL AND d.cost_usd IS NULL FROM bursar.v_calls c, bursar.v_days d";
    assert_eq!(postgres.query(views), "t");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_sums_follow_the_time_zone_and_the_administrators_corrections() {
    let Pair { boss, ann, postgres, .. } = &Pair::new();
    calls_pass(ann, "shop", 3);
    postgres.query("UPDATE bursar.calls SET at = '2026-03-31 20:00Z', day = '2026-03-31'");
    assert_eq!(counts(boss, &["--by=day"]), json!({"2026-03-31": 3}));
    boss.run(&["team", "set", "--time-zone=asia/tokyo"]);
    postgres.query("DELETE FROM bursar.calls WHERE id = (SELECT id FROM bursar.calls LIMIT 1)");
    assert_eq!(counts(boss, &["--by=month"]), json!({"2026-04": 2}));
    for (span, expected) in [
        (["--since=2026-04-01", "--until=2026-04-01"], json!({"shop": 2})),
        (["--since=2026-04-01T04:00", "--until=2026-04-01T06:00"], json!({"shop": 2})),
        (["--since=2026-03-20T04:00", "--until=2026-04-01T06:00"], json!({"shop": 2})),
        (["--since=2026-04-01T05:01", "--until=2026-04-09"], json!({})),
        (["--since=2026-03-01", "--until=2026-03-31"], json!({})),
    ] {
        assert_eq!(counts(boss, &span), expected, "{span:?}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_job_joins_by_one_variable_and_leaves_nothing_unsent_or_leased() {
    let pair = Pair::new();
    pair.set_budget("shop 5");
    let (mut job, _) = crate::scripts::home(&pair.mock);
    job.environment.push(("BURSAR_TEAM_URL", format!("{}\n", pair.boss.invite("ci"))));
    let script = format!("test -z \"$BURSAR_TEAM_URL\" && {CALL}");
    let output = job.try_run(&["run", "--project=shop", "--", "bash", "-c", &script]);
    assert!(output.status.success(), "{}", said(&output));
    assert_has(&said(&output), "$4.99 left of $5.00 per day (the team's budget for project shop)");
    assert_eq!(pair.postgres.query("SELECT member FROM bursar.v_calls"), "ci");
    assert_eq!(pair.postgres.query("SELECT count(*) FROM bursar.v_leases"), "0");

    job.environment = vec![("BURSAR_TEAM_URL", pair.anns_url.clone())];
    assert_has(&job.fails(&["report", "--team"]), "in the team as ci, and that URL is for ann");
    job.environment = vec![("BURSAR_TEAM_URL", String::new())];
    assert_has(&job.fails(&["run", "--", "true"]), "BURSAR_TEAM_URL: it is empty");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_grafana_boards_queries_run_for_a_reader() {
    let pair = Pair::new();
    pair.set_budget("shop 5");
    calls_pass(&pair.ann, "shop", 2);
    let added = pair.boss.run(&["team", "add", "grafana", "--reader"]);
    let url = added.split_whitespace().last().unwrap();
    let board: Value =
        serde_json::from_str(include_str!("../../../dashboards/grafana-team.json")).unwrap();
    let of_panels =
        board["panels"].as_array().unwrap().iter().map(|panel| &panel["targets"][0]["rawSql"]);
    let of_variables = board["templating"]["list"].as_array().unwrap()[1..]
        .iter()
        .map(|variable| &variable["query"]);
    for query in of_panels.chain(of_variables) {
        let query = query
            .as_str()
            .unwrap()
            .replace("$__timeFrom()", "(now() - interval '30 days')")
            .replace("$__timeTo()", "now()");
        let query =
            query.replace("${project:sqlstring}", "'shop'").replace("${member:sqlstring}", "'ann'");
        assert_ne!(sql(url, &query).unwrap(), "", "{query}");
    }
}
