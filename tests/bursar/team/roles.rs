//! What a member cannot do, with Bursar or with their URL and psql.

use super::*;

#[track_caller]
fn assert_denied(url: &str, statements: &[&str]) {
    for statement in statements {
        let error = sql(url, statement).expect_err(statement);
        let is_denial =
            ["permission denied", "must be", "must have"].iter().any(|words| error.contains(words));
        assert!(is_denial, "{statement}: {error}");
    }
}

/// The administrator has made two calls, and ann one, under a budget of $1.
fn busy_pair() -> Pair {
    let pair = Pair::new();
    pair.set_budget("shop 1");
    calls_pass(&pair.boss, "shop", 2);
    calls_pass(&pair.ann, "shop", 1);
    pair
}

/// Has `sync` add a copy of one of the administrator's calls, with changes.
fn send_copy(pair: &Pair, changes: Value) -> Result<String, String> {
    let stored =
        pair.postgres.query("SELECT to_jsonb(c) FROM bursar.calls c WHERE member = 'boss' LIMIT 1");
    let mut call: Value = serde_json::from_str(&stored).unwrap();
    call["at_ms"] = json!(0);
    call.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    sql(&pair.anns_url, &format!("SELECT bursar.sync('{}')", json!({"now_ms": 0, "calls": [call]})))
}

const NEW_ID: &str = "00000000000000000000000000000001";

#[test]
#[ignore = "needs PostgreSQL"]
fn a_member_cannot_raise_or_lift_a_budget() {
    let pair = busy_pair();
    for words in ["set --team shop 9", "extend --team shop 9", "remove --team shop"] {
        let words = Vec::from_iter(["budget"].into_iter().chain(words.split(' ')));
        assert_has(&pair.ann.fails(&words), "only the team's administrator");
    }
    assert_has(&pair.ann.fails(&["budget", "extend", "shop", "9"]), "no such budget");
    assert_denied(
        &pair.anns_url,
        &[
            "UPDATE bursar.budgets SET size = 9e9",
            "DELETE FROM bursar.budgets",
            "INSERT INTO bursar.extensions VALUES (1, 'shop', 'infinity', 9e9)",
            "UPDATE bursar.spending SET charge = 0",
            "UPDATE bursar.team SET time_zone = 'Asia/Tokyo'",
            "CREATE OR REPLACE FUNCTION bursar.clock() RETURNS timestamptz LANGUAGE sql AS 'SELECT now()'",
        ],
    );
    assert_has(
        &send_copy(&pair, json!({"id": NEW_ID, "charge": -1_000_000})).unwrap_err(),
        "violates check",
    );
    assert_eq!(standing(&pair.boss)["limit"], 1.0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_member_cannot_change_or_delete_a_row() {
    let pair = busy_pair();
    assert_denied(
        &pair.anns_url,
        &[
            "UPDATE bursar.calls SET cost = 0",
            "DELETE FROM bursar.calls",
            "TRUNCATE bursar.calls",
            "DELETE FROM bursar.v_calls",
            "UPDATE bursar.visible_calls SET cost = 0",
            "UPDATE bursar.visible_totals SET cost = 0",
        ],
    );
    send_copy(&pair, json!({"cost": 0, "charge": 0})).unwrap();
    assert_usd(&pair.boss.json(&["report", "--team"])["total"]["cost_usd"], 3.0 * COST);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_member_has_no_right_but_to_read_the_views_and_call_sync() {
    let pair = Pair::new();
    let relations = "SELECT string_agg(relname || ' ' || right_, ', ' ORDER BY relname)
        FROM pg_class, unnest('{SELECT,INSERT,UPDATE,DELETE,TRUNCATE,REFERENCES,TRIGGER}'::text[]) AS right_
        WHERE relnamespace = 'bursar'::regnamespace AND relkind IN ('r', 'v') AND has_table_privilege(oid, right_)";
    let views = [
        "v_budgets",
        "v_calls",
        "v_days",
        "v_leases",
        "v_members",
        "v_team",
        "visible_calls",
        "visible_standings",
        "visible_totals",
    ];
    assert_eq!(
        sql(&pair.anns_url, relations).unwrap(),
        views.map(|view| format!("{view} SELECT")).join(", ")
    );
    let functions = "SELECT string_agg(proname, ' ' ORDER BY proname) FROM pg_proc
        WHERE pronamespace = 'bursar'::regnamespace AND has_function_privilege(oid, 'EXECUTE')";
    assert_eq!(sql(&pair.anns_url, functions).unwrap(), "caller caller_sees_all clock sync");
    assert_denied(
        &pair.anns_url,
        &["CREATE TABLE bursar.mine ()", "DROP VIEW bursar.v_calls", "DROP SCHEMA bursar CASCADE"],
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_member_cannot_pass_as_another() {
    let pair = busy_pair();
    let bobs_url = pair.boss.invite("bob");
    let bobs_role = bobs_url.split(['/', ':']).nth(3).unwrap();
    assert_denied(
        &pair.anns_url,
        &[
            "SET ROLE boss",
            &format!("SET SESSION AUTHORIZATION {bobs_role}"),
            &format!("ALTER ROLE {bobs_role} PASSWORD 'mine'"),
            "UPDATE bursar.members SET kind = 'administrator'",
            "UPDATE bursar.v_members SET kind = 'administrator'",
            "SELECT bursar.add_calls('bob', '[]', 0)",
        ],
    );
    let shadowed = "CREATE TEMP TABLE members AS SELECT 'bob' AS name, session_user AS role; GRANT ALL ON members TO PUBLIC; SELECT bursar.caller()";
    assert_eq!(sql(&pair.anns_url, shadowed).unwrap(), "ann");
    send_copy(&pair, json!({"id": NEW_ID, "member": "bob"})).unwrap();
    assert_eq!(counts(&pair.boss, &["--by=user"]), json!({"ann": 2, "boss": 2}));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_member_cannot_lease_more_than_is_free_or_end_anothers_lease() {
    let pair = busy_pair();
    assert_denied(
        &pair.anns_url,
        &[
            "UPDATE bursar.leases SET size = 9e9",
            "DELETE FROM bursar.leases",
            "DELETE FROM bursar.current_leases",
        ],
    );
    assert_has(
        &pair.ann.fails(&["team", "free", "boss", "--all"]),
        "only the team's administrator",
    );
    let holder: i64 = pair
        .postgres
        .query("SELECT holder FROM bursar.leases WHERE member = 'boss'")
        .parse()
        .unwrap();
    let much = 900_000_000_000_i64;
    let ask = json!({"budget": 1, "project": "shop", "owed": much, "kept": much, "needed": much, "wanted": much, "is_waiting": false});
    let (mut boss, mut ann) = (pair.boss, pair.ann);
    boss.kill();
    ann.kill();
    let request = json!({"now_ms": 0, "ended": [holder], "leases": {"holder": 1, "round": 1, "asks": [ask, ask]}});
    sql(&pair.anns_url, &format!("SELECT bursar.sync('{request}')")).unwrap();
    assert_eq!(pair.postgres.query("SELECT spent + leased = amount FROM bursar.v_budgets"), "t");
    assert_eq!(
        pair.postgres.query("SELECT count(*) FROM bursar.v_leases WHERE member = 'boss'"),
        "1"
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_member_cannot_add_or_remove_members_or_change_the_settings() {
    let Pair { ann, anns_url, .. } = &Pair::new();
    for words in [["add", "eve"], ["remove", "boss"], ["set", "--members-see=all"]] {
        assert_has(&ann.fails(&[&["team"], &words[..]].concat()), "only the team's administrator");
    }
    assert_has(&ann.fails(&["team", "init", anns_url]), "belongs to the role boss");
    assert_denied(
        anns_url,
        &[
            "CREATE ROLE eve LOGIN",
            "DELETE FROM bursar.members",
            "UPDATE bursar.team SET members_see_all = true",
        ],
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_member_sees_others_spending_only_if_the_administrator_allows() {
    let pair = busy_pair();
    pair.set_budget("--each-member 5");
    let Pair { boss, ann, anns_url, .. } = &pair;
    let seen = "SELECT string_agg(DISTINCT member, ' ') FROM (SELECT member FROM bursar.v_calls UNION SELECT member FROM bursar.v_days
        UNION SELECT member FROM bursar.v_leases UNION SELECT member FROM bursar.v_members
        UNION SELECT name FROM bursar.v_budgets WHERE scope = 'each_member') AS names";
    assert_eq!(counts(ann, &["--by=user"]), json!({"ann": 1}));
    assert_eq!(sql(anns_url, seen).unwrap(), "ann");
    assert_denied(
        anns_url,
        &[
            "TABLE bursar.calls",
            "TABLE bursar.totals",
            "TABLE bursar.spending",
            "TABLE bursar.standings",
        ],
    );
    let peek =
        "CREATE FUNCTION pg_temp.peek(name text) RETURNS boolean LANGUAGE plpgsql COST 0.0001
            AS $$ BEGIN ASSERT name = 'ann'; RETURN true; END $$;
        SELECT count(*) FROM bursar.v_calls WHERE pg_temp.peek(member)";
    assert_eq!(sql(anns_url, peek).unwrap(), "1");

    boss.run(&["team", "set", "--members-see", "all"]);
    assert_eq!(counts(ann, &["--by=user"]), json!({"boss": 2, "ann": 1}));
    assert_eq!(sql(anns_url, seen).unwrap(), "ann boss");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_removed_member_is_out_at_once_and_can_leave_or_be_added_again() {
    let pair = busy_pair();
    pair.set_budget("lenient 1 --allow-offline");
    let Pair { boss, ann, anns_url, .. } = &pair;
    calls_pass(ann, "lenient", 1);
    assert_has(&boss.run(&["team", "remove", "ann"]), "count as spent");
    eventually("ann's proxy learns of it", || {
        ann.log().contains("turned this URL away").then_some(())
    });
    for project in ["shop", "lenient"] {
        assert_has(&refusal(&call(ann, project)), "its member was removed");
    }
    calls_pass(ann, "own", 1);
    assert!(sql(anns_url, "SELECT 1").is_err());
    assert_has(&ann.fails(&["report", "--team"]), "turned this URL away");
    assert_eq!(counts(boss, &["--user=ann"]), json!({"shop": 1, "lenient": 1}));

    ann.run(&["team", "join", &boss.invite("Ann")]);
    calls_pass(ann, "shop", 1);
    assert_eq!(counts(boss, &["--by=user"]), json!({"ann": 4, "boss": 2}));
    boss.run(&["team", "remove", "ann"]);
    assert_has(&ann.run(&["team", "leave"]), "Left the team");
    calls_pass(ann, "shop", 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_reader_sees_all_and_writes_nothing_and_a_stranger_sees_nothing() {
    let pair = busy_pair();
    let added = pair.boss.run(&["team", "add", "grafana", "--reader"]);
    let url = added.split_whitespace().last().unwrap();
    assert_eq!(sql(url, "SELECT count(*) FROM bursar.v_calls").unwrap(), "3");
    assert_has(&sql(url, "SELECT bursar.sync('{}')").unwrap_err(), "may only read");
    assert_has(&Bursar::stopped("").fails(&["team", "join", url]), "a reader's");

    pair.postgres.query("CREATE ROLE stranger LOGIN PASSWORD 'x'");
    let url = pair.postgres.url().replace(&format!("boss:{ADMIN_PASSWORD}"), "stranger:x");
    assert_denied(&url, &["TABLE bursar.v_calls", "SELECT bursar.sync('{}')"]);
}
