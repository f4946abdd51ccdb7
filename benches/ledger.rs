//! Times the reports, the pages and the budget check on a large ledger: `cargo bench --bench ledger`.
//!
//! The ledger is the demo's, which the real code has booked, copied back in time under new names.

#[allow(dead_code, unused_imports)]
#[path = "../tests/bursar/support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use support::{Bursar, MESSAGES, Mock, SONNET, hello};

const DAY_MS: i64 = 86_400_000;
/// Each copy starts a day before the last, in one of this many sets of projects and files.
const VARIANTS: i64 = 5;

/// The median time of some runs, in milliseconds.
fn median_ms(runs: usize, mut work: impl FnMut()) -> f64 {
    let time = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64() * 1000.0
    };
    let mut times: Vec<f64> = (0..runs).map(time).collect();
    times.sort_by(f64::total_cmp);
    times[runs / 2]
}

fn copy_demo(bursar: &Bursar) {
    let mut demo = bursar
        .command()
        .arg("demo")
        .env("TMPDIR", bursar.home())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let hint = BufReader::new(demo.stdout.take().unwrap()).lines().nth(1).unwrap().unwrap();
    let home = hint.split("BURSAR_HOME=").nth(1).unwrap().split(' ').next().unwrap();
    let ledger = rusqlite::Connection::open(format!("{home}/ledger.db")).unwrap();
    ledger.execute("VACUUM INTO ?", [bursar.home().join("ledger.db").to_str()]).unwrap();
    demo.kill().and_then(|()| demo.wait()).unwrap();
    bursar.database().pragma_update(None, "journal_mode", "WAL").unwrap();
}

/// Makes the ledger hold at least so many calls, or exactly so many if it holds more.
fn resize(bursar: &Bursar, calls: i64) -> i64 {
    let db = bursar.database();
    let count =
        || db.query_row("SELECT count(*) FROM calls", [], |row| row.get::<_, i64>(0)).unwrap();
    if count() >= calls {
        db.execute(
            "DELETE FROM calls WHERE id NOT IN (SELECT id FROM calls ORDER BY id DESC LIMIT ?)",
            [calls],
        )
        .unwrap();
        return count();
    }
    let copy = |table: &str, changes: &[(&str, String)], rest: &str| {
        let mut columns = db.prepare("SELECT name FROM pragma_table_info(?)").unwrap();
        let names: Vec<String> =
            columns.query_map([table], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
        let value = |name: &String| {
            changes
                .iter()
                .find(|(column, _)| column == name)
                .map_or(name.clone(), |(_, change)| format!("{name} {change}"))
        };
        let values: Vec<String> = names.iter().map(value).collect();
        db.execute(
            &format!(
                "INSERT INTO {table} SELECT {} FROM {table}, copies {rest}",
                values.join(", ")
            ),
            [],
        )
        .unwrap();
    };
    let copies = calls / count();
    db.execute_batch(&format!("BEGIN; CREATE TEMP TABLE copies AS WITH n(k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM n LIMIT {copies}) SELECT k FROM n")).unwrap();
    let (earlier, variant) = (format!("- k * {DAY_MS}"), format!("|| '-' || (k % {VARIANTS})"));
    let (session, call) =
        ("+ k * 1000".to_owned(), format!("- (k * {DAY_MS} << 22) + ((k % 256) << 14)"));
    let times = [("started", earlier.clone()), ("ended", earlier.clone())];
    copy(
        "sessions",
        &[
            &[
                ("id", session.clone()),
                ("name", "|| '-' || k".into()),
                ("project", variant.clone()),
            ][..],
            &times,
        ]
        .concat(),
        "",
    );
    copy("calls", &[("id", call.clone()), ("session", session.clone())], "ORDER BY 1");
    copy("decisions", &[("call", call)], "ORDER BY 1");
    copy("totals", &[("quarter", earlier.clone()), ("session", session.clone())], "ORDER BY 1");
    copy(
        "labels",
        &[("id", "+ k * 10000".into()), ("subject", "|| '-' || k".into())],
        &format!("WHERE k <= {VARIANTS}"),
    );
    copy(
        "shares",
        &[
            ("label", format!("+ (k % {VARIANTS} + 1) * 10000")),
            ("day", earlier),
            ("session", session),
        ],
        "ORDER BY 1, 2",
    );
    db.execute_batch(
        "DELETE FROM share_totals; DELETE FROM spending;
         INSERT INTO share_totals SELECT source, l.name, day, project, max(requests), sum(input), sum(cache_read), sum(cache_write), sum(output),
            sum(cost), sum(items), sum(size), sum(waste), sum(uses) FROM shares JOIN labels l ON l.id = label JOIN sessions s ON s.id = session GROUP BY 1, 2, 3, 4;
         INSERT INTO spending SELECT account, quarter, sum(sum(cost)) OVER so_far, sum(sum(input + cache_read + cache_write + output)) OVER so_far
            FROM (SELECT 'all' AS account, * FROM totals UNION ALL SELECT 'p:' || project, t.* FROM totals t JOIN sessions ON id = session
                UNION ALL SELECT 's:' || name || ':' || length(name) || ':' || project, t.* FROM totals t JOIN sessions ON id = session)
            GROUP BY account, quarter WINDOW so_far AS (PARTITION BY account ORDER BY quarter);
         COMMIT; PRAGMA wal_checkpoint(TRUNCATE)",
    )
    .unwrap();
    count()
}

fn main() {
    let mock = Mock::plain();
    for calls in [1000, 1_000_000] {
        let mut bursar = Bursar::stopped(&format!("[upstreams]\nanthropic = \"{}\"", mock.url()));
        copy_demo(&bursar);
        let calls = resize(&bursar, calls);
        let bytes = bursar.home().join("ledger.db").metadata().unwrap().len();
        for per in ["day", "week", "month", "session", "total"] {
            bursar.run(&["budget", "set", "--all", "1000000", "--per", per]);
            bursar.run(&["budget", "set", "demo-storefront", "1000000", "--per", per]);
        }
        bursar.start();
        let call = || {
            assert_eq!(
                bursar
                    .post(&format!("/p/demo-storefront/s/timed{MESSAGES}"), &hello(SONNET))
                    .status,
                200
            )
        };
        println!(
            "{calls} calls in the ledger\n{:8.2} ms  a whole call under ten budgets",
            median_ms(1001, call)
        );
        if calls > 1000 {
            println!("{:8} bytes stored per call", bytes / calls as u64);
            time_reports(&bursar);
        }
    }
}

fn time_reports(bursar: &Bursar) {
    let session = bursar.json(&["report", "--by", "session", "--since", "3d"])["rows"][2]["key"]
        .as_str()
        .unwrap()
        .to_owned();
    let commands = [
        "report",
        "report --by model",
        "report --by day",
        "report --by month",
        "report --by branch",
        "report --by tag",
        "report --by session",
        "report --by session --json",
        "report --by day --project demo-docs-1",
        "report --by source",
        "report --by source --since 400d --until 3d",
        "report --source tool_results",
        "report --source tool_results/Read",
        &format!("report --by source --session {session}"),
        &format!("why {session}"),
        "advise",
        "advise --since 2000-01-01",
        "budget list",
        "status",
    ];
    for command in commands {
        let words: Vec<&str> = command.split(' ').collect();
        println!(
            "{:8.0} ms  bursar {command}",
            median_ms(5, || assert!(bursar.try_run(&words).status.success()))
        );
    }
    let views = [
        "overview?since=6d",
        "overview?since=all",
        "sessions?since=all&sort=cost&search=docs",
        &format!("session?session={session}"),
        "advice",
        "pulse",
    ];
    for path in
        views.map(|view| format!("/_bursar/data/{view}")).into_iter().chain(["/metrics".into()])
    {
        println!(
            "{:8.0} ms  GET {path}",
            median_ms(5, || assert_eq!(
                bursar.request(&format!("GET {path}"), &[], b"").status,
                200
            ))
        );
    }
}
