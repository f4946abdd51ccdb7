//! While the database is out of reach.

use super::*;

const NO_WAIT: &str = "[budgeting]\nwait_seconds = 0";

#[test]
#[ignore = "needs PostgreSQL"]
fn leases_are_used_up_and_then_calls_are_refused_unless_they_need_none() {
    let mut pair = Pair::with(NO_WAIT);
    pair.set_budget("shop 5");
    pair.set_budget("lenient 0.02 --allow-offline");
    calls_pass(&pair.ann, "shop", 1);
    let leased = pair.postgres.query("SELECT amount FROM bursar.v_leases").parse::<f64>().unwrap();
    let Pair { boss, ann, postgres, .. } = &mut pair;
    postgres.crash();

    let (passed, message) = calls_until_refused(ann, "shop");
    assert!(passed > 5 && passed as f64 * COST <= leased, "{passed} calls on {leased}");
    assert_has(&message, "has no lease left of it: cannot reach the team's database at 127.0.0.1");
    assert!(!message.contains("bursar_"));
    calls_pass(ann, "other", 2);
    calls_pass(ann, "lenient", 5);
    ann.restart();
    calls_pass(ann, "other", 1);
    assert_eq!(calls_until_refused(ann, "shop").0, 0);
    let status: Value =
        serde_json::from_slice(&ann.try_run(&["team", "status", "--json"]).stdout).unwrap();
    assert_eq!(status["unsent_calls"], passed + 8);
    assert_has(&ann.fails(&["team", "leave"]), "add --force");

    postgres.start();
    calls_pass(ann, "shop", 1);
    assert_eq!(counts(boss, &[]), json!({"shop": passed + 2, "lenient": 5, "other": 3}));
    assert_has(&refusal(&call(ann, "lenient")), "has no room");
    assert_eq!(postgres.query("SELECT count(*) FROM bursar.v_leases"), "1");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_call_waits_out_a_restart() {
    let mut pair = Pair::new();
    pair.set_budget("shop 5");
    pair.ann.tick();
    pair.postgres.crash();
    let sent = pair.ann.begin(SHOP, &[], &hello(SONNET));
    eventually("the outage is noticed", || {
        pair.ann.log().contains("wait in the outbox").then_some(())
    });
    pair.postgres.start();
    assert_eq!(sent.reply().unwrap().status, 200);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_home_that_has_lost_the_budgets_refuses_until_it_hears_them() {
    let Pair { ann, postgres, .. } = &mut Pair::new();
    ann.kill();
    postgres.crash();
    ann.database().execute_batch("DELETE FROM state").unwrap();
    ann.start();
    assert_has(&refusal(&call(ann, "shop")), "the team's budgets are not known here");
    postgres.start();
    calls_pass(ann, "shop", 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_proxy_that_stops_or_falls_idle_sends_its_calls_and_gives_back_its_leases() {
    let mut pair = Pair::new();
    pair.set_budget("shop 5");
    let state =
        "SELECT (SELECT count(*) FROM bursar.calls), (SELECT count(*) FROM bursar.v_leases)";
    calls_pass(&pair.boss, "shop", 1);
    assert_eq!(call(&pair.ann, "shop").status, 200);
    let mut proxy = pair.ann.child.take().unwrap();
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&proxy),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    proxy.wait().unwrap();
    assert_eq!(pair.postgres.query(state), "2|1");

    pair.boss.set_clock(600);
    pair.boss.tick();
    assert_eq!(pair.postgres.query(state), "2|0");
    let connections = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'bursar'";
    eventually("the connection is given up", || {
        (pair.postgres.query(connections) == "0").then_some(())
    });
    pair.postgres.query("UPDATE bursar.budgets SET scope = 'all', name = '', size = 0");
    assert_has(&refusal(&call(&pair.boss, "other")), "the whole team");
}
