//! A team's budgets, and the leases by which they hold.

use super::*;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_budget_holds_over_all_homes_and_can_be_extended_and_removed() {
    let pair = Pair::new();
    let Pair { boss, ann, .. } = &pair;
    calls_pass(ann, "shop", 2);
    pair.set_budget("Shop 0.05 --per month");
    calls_pass(boss, "SHOP", 1);
    let (passed, message) = calls_until_refused(ann, "shop");
    assert_eq!(passed, 3);
    assert_has(&message, "$0.05 per month for project shop in the team has no room");
    assert_has(&message, "administrator can run `bursar budget extend --team shop 1 --per month`");
    assert_has(&ann.run(&["status", "--project=shop"]), "budget refused 1 call");
    assert_has(&ann.log(), "of the budget of $0.05 per month for project shop in the team is used");
    calls_pass(ann, "other", 1);

    boss.run(&["budget", "extend", "--team", "shop", "0.012"]);
    assert_eq!(calls_until_refused(boss, "shop").0, 2);
    boss.tick();
    assert_usd(&standing(ann)["spent"], 8.0 * COST);
    boss.run(&["budget", "remove", "--team", "shop"]);
    calls_pass(ann, "shop", 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn budgets_hold_each_member_one_member_each_project_and_the_whole_team() {
    let pair = Pair::new();
    let Pair { boss, ann, .. } = &pair;
    pair.set_budget("--each-member 0.025");
    let (passed, message) = calls_until_refused(ann, "a");
    assert_eq!(passed, 2);
    assert_has(&message, "extend --team --member=ann");
    calls_pass(boss, "a", 1);

    pair.set_budget("--member ANN 1");
    pair.set_budget("--each 0.025");
    assert_eq!(calls_until_refused(ann, "b").0, 2);
    assert_has(
        &boss.fails(&["budget", "extend", "--team", "typo", "1", "--tokens"]),
        "drop --tokens",
    );
    assert!(!boss.run(&["budget", "list", "--team"]).contains("typo"));
    pair.set_budget("b 1");
    pair.set_budget("--member boss 1");
    pair.set_budget("--all 10k --tokens --per total");
    let (passed, message) = calls_until_refused(ann, "b");
    assert_eq!(passed, 2);
    assert_has(&message, "10,000 tokens in total for the whole team");
    assert_has(&calls_until_refused(boss, "b").1, "the whole team");
    assert!(standing(boss)["spent"].as_u64() <= Some(10_000));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_homes_own_budget_holds_beside_the_teams_and_a_warning_stops_nothing() {
    let pair = Pair::new();
    pair.set_budget("shop 1");
    pair.set_budget("shop 0.001 --warn-only");
    pair.ann.run(&["budget", "set", "shop", "0.03"]);
    let (passed, message) = calls_until_refused(&pair.ann, "shop");
    assert_eq!(passed, 3);
    assert_has(&message, "$0.03 per day for project shop has no room");
    assert_has(
        &pair.ann.log(),
        "100% of the budget of $0.0010 per day for project shop in the team",
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn calls_seldom_ask_the_database_and_slices_shrink_as_the_budget_runs_low() {
    let pair = Pair::new();
    pair.set_budget("shop 1");
    let rounds =
        || pair.postgres.query("SELECT round / 2 FROM bursar.holders").parse::<u64>().unwrap();
    calls_pass(&pair.ann, "shop", 10);
    let (before, early) = (rounds(), standing(&pair.boss)["leased"].as_f64().unwrap());
    calls_pass(&pair.ann, "shop", 100);
    assert!(rounds() - before < 25, "{}", rounds() - before);
    calls_pass(&pair.ann, "shop", 45);
    pair.ann.tick();
    let late = standing(&pair.boss)["leased"].as_f64().unwrap();
    assert!(early > 0.06 && late < 0.02, "{early} then {late}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_small_lease_lowers_no_output_limit() {
    let pair = Pair::new();
    pair.set_budget("shop 100");
    calls_pass(&pair.ann, "shop", 1);
    calls_pass(&pair.boss, "shop", 1);
    pair.ann.post(SHOP, &json!({"model": OPUS, "max_tokens": 128_000, "messages": [{"role": "user", "content": "go"}]}));
    assert_eq!(pair.mock.last_turn().json()["max_tokens"], 128_000);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_lease_that_nobody_settles_is_spent_until_its_owner_returns_or_it_is_freed() {
    let mut pair = Pair::new();
    pair.set_budget("shop 0.1 --per total");
    let mut bob = Bursar::joining(&pair.boss.invite("bob"), &pair.mock, "");
    for home in [&mut pair.ann, &mut bob] {
        calls_pass(home, "shop", 1);
        home.kill();
    }
    let Pair { boss, ann, postgres, .. } = &mut pair;
    assert_has(&boss.run(&["team", "free", "bob"]), "Freed 0 leases");
    postgres.query("UPDATE bursar.leases SET renewed_at = now() - interval '2 minutes'");
    let unsettled = standing(boss)["unsettled"].as_f64().unwrap();
    let (passed, message) = calls_until_refused(boss, "shop");
    assert_has(&message, "in leases that nobody has settled");
    assert!(unsettled > 0.01 && (passed + 2) as f64 * COST + unsettled <= 0.1);
    assert_has(&boss.run(&["team", "status"]), "(unsettled)");

    assert_has(&boss.run(&["team", "free", "bob"]), "Freed 1 lease");
    ann.start();
    ann.tick();
    assert_eq!(standing(boss)["unsettled"], 0.0);
    assert_eq!(passed + 2 + calls_until_refused(boss, "shop").0, 14);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_databases_clock_decides_the_window_whatever_a_homes_says() {
    let pair = Pair::new();
    let Pair { boss, ann, postgres, .. } = &pair;
    pair.set_budget("shop 0.025");
    ann.set_clock(-3 * 86_400);
    assert_eq!(calls_until_refused(ann, "shop").0, 2);
    ann.tick();
    ann.set_clock(3 * 86_400);
    assert_eq!(calls_until_refused(ann, "shop").0, 0);
    assert_eq!(counts(boss, &["--since=10 minutes"]), json!({"shop": 2}));

    postgres.set_clock("1 day");
    ann.tick();
    assert_eq!(calls_until_refused(ann, "shop").0, 2);
    ann.tick();
    assert_eq!(counts(boss, &["--since=today"]), json!({"shop": 2}));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_request_that_was_overtaken_changes_no_lease() {
    let pair = Pair::new();
    pair.set_budget("shop 1");
    let ask = |round: u32, needed: u32, ended: &[u32]| {
        let asks = [
            json!({"budget": 1, "project": "shop", "owed": 0, "kept": 0, "needed": needed, "wanted": 0, "is_waiting": false}),
        ];
        let request = json!({"now_ms": 0, "ended": ended, "leases": {"holder": 7, "round": round, "asks": asks}});
        sql(&pair.anns_url, &format!("SELECT bursar.sync('{request}')")).unwrap();
        pair.postgres.query("SELECT sum(size) FROM bursar.leases")
    };
    assert_eq!(
        [ask(2, 500, &[]), ask(1, 0, &[]), ask(3, 9, &[7]), ask(4, 9, &[])],
        ["500", "500", "", ""]
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_run_that_would_go_past_bursar_is_stopped_by_a_teams_budget() {
    let mut pair = Pair::new();
    pair.set_budget("shop 1");
    pair.ann.environment.push(("GOOGLE_GENAI_USE_VERTEXAI", "true".into()));
    pair.ann.tick();
    assert_has(
        &pair.ann.fails(&["run", "--project=shop", "--", "true"]),
        "in the team cannot hold those calls",
    );
}
