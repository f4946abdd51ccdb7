//! Setting a team up, and what goes wrong in it.

use super::*;

#[test]
fn without_a_team_its_commands_say_how_to_get_one_and_nothing_waits() {
    let bursar = Bursar::before(&provider(), "");
    calls_pass(&bursar, "shop", 1);
    for words in [
        &["team"][..],
        &["team", "leave"],
        &["report", "--team"],
        &["budget", "set", "--team", "shop", "5"],
    ] {
        assert_has(&bursar.fails(words), "this home is in no team");
    }
    assert_has(&bursar.fails(&["report", "--by=user"]), "add --team");
    assert_has(&bursar.fails(&["budget", "set", "--each-member", "5"]), "add --team");
    assert_has(&bursar.fails(&["team", "join", "mysql://a:b@c/d"]), "not a PostgreSQL URL");
    let waiting: u64 =
        bursar.database().query_row("SELECT count(*) FROM outbox", [], |row| row.get(0)).unwrap();
    assert_eq!(waiting, 0);
    bursar.configure("[[budgets]]\nscope = \"each_member\"\nusd = 1");
    assert_has(&bursar.fails(&["budget"]), "a budget needs either");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_mistake_in_founding_names_its_remedy_and_leaves_nothing() {
    let postgres = Postgres::new();
    postgres.query(
        "CREATE ROLE weak LOGIN PASSWORD 'x'; CREATE ROLE guest LOGIN CREATEROLE PASSWORD 'x'",
    );
    let (url, login) = (postgres.url(), format!("boss:{ADMIN_PASSWORD}"));
    let bursar = Bursar::stopped("");
    for (wrong, remedy) in [
        (url.replace("books", "nowhere"), "createdb"),
        (url.replace("s3cret", "s3cret2"), "Its password is wrong"),
        (url.replace(&login, "boss"), "PGPASSWORD"),
        (url.replace("s3cret", "s3@cret"), "%40"),
        (url.replace(&login, "weak:x"), "CREATEROLE"),
        (url.replace(&login, "guest:x"), "GRANT CREATE"),
        (format!("{url}?sslmode=require"), "sslmode=disable"),
        (format!("{url}?sslmode=on"), "verify-full"),
        (format!("{url}?colour=red"), "colour"),
    ] {
        let error = bursar.fails(&["team", "init", &wrong]);
        assert_has(&error, remedy);
        assert!(!error.contains("cret"), "{error}");
    }
    assert_has(&bursar.fails(&["team", "join", &url]), "no team yet");
    assert!(!bursar.home().join("team.json").exists());
    assert_eq!(postgres.query("SELECT count(*) FROM pg_namespace WHERE nspname = 'bursar'"), "0");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn founding_again_keeps_all_and_two_teams_share_a_server() {
    let pair = Pair::new();
    let Pair { boss, ann, postgres, mock, .. } = &pair;
    calls_pass(ann, "shop", 1);
    let mut laptop = Bursar::stopped("");
    laptop.environment.push(("PGPASSWORD", ADMIN_PASSWORD.into()));
    assert_has(
        &laptop.run(&["team", "init", &postgres.url().replace(&format!(":{ADMIN_PASSWORD}"), "")]),
        "up to date",
    );
    assert_eq!(counts(&laptop, &[]), json!({"shop": 1}));
    assert_has(&boss.fails(&["team", "add", "ANN"]), "in the team already");
    assert_has(&boss.fails(&["team", "remove", "boss"]), "cannot be removed");
    assert_has(&boss.fails(&["budget", "set", "--team", "--member=anne", "5"]), "no member anne");
    assert_has(
        &boss.fails(&["budget", "set", "--team", "shop", "5", "--per=session"]),
        ".bursar.toml",
    );

    postgres.query("CREATE DATABASE others");
    let others = postgres.superuser_url("others");
    assert_has(&boss.fails(&["team", "init", &others]), "in another team");
    let url = Bursar::founding(&others, mock, "").invite("ann");
    assert!(url.contains("/others?host="));
    assert_has(
        &sql(&pair.anns_url.replace("books", "others"), "TABLE bursar.v_calls").unwrap_err(),
        "permission denied",
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_newer_schema_works_until_it_says_otherwise() {
    let Pair { boss, ann, postgres, .. } = &Pair::new();
    postgres.query("UPDATE bursar.team SET version = 99");
    calls_pass(ann, "shop", 1);
    assert_eq!(counts(ann, &[]), json!({"shop": 1}));
    assert_has(&boss.fails(&["team", "init", &postgres.url()]), "version 99, from a newer Bursar");
    postgres.query("UPDATE bursar.team SET oldest_client = 99");
    assert_has(&ann.fails(&["team", "status"]), "upgrade this one");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_servers_certificate_is_checked_as_the_url_says() {
    let mut postgres = Postgres::stopped("ssl = on");
    let issuer = postgres.give_certificate(&["localhost"]).display().to_string();
    let own = postgres.path("data/server.crt").display().to_string();
    postgres
        .write("data/pg_hba.conf", "local all postgres trust\nhostssl all all all scram-sha-256\n");
    postgres.start();
    postgres.make_administrator();
    for (host, query, works) in [
        ("localhost", format!("sslmode=verify-full&sslrootcert={issuer}"), true),
        ("127.0.0.1", format!("sslrootcert={issuer}"), false),
        ("127.0.0.1", format!("sslmode=verify-ca&sslrootcert={issuer}"), true),
        ("127.0.0.1", format!("sslrootcert={own}"), true),
        ("localhost", "sslmode=verify-full".into(), false),
        ("localhost", "sslmode=require&channel_binding=require".into(), true),
        ("localhost", String::new(), true),
    ] {
        let url = format!("{}?{query}", postgres.url().replace("127.0.0.1", host));
        let output = Bursar::stopped("").try_run(&["team", "init", &url]);
        assert_eq!(output.status.success(), works, "{host} {query}: {}", said(&output));
        assert!(works || said(&output).contains("sslrootcert=FILE"));
    }
}
