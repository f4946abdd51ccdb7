//! What a team adds to a call, how long its reports take, and what its database can carry:
//! `cargo bench --bench team [-- latency|reports|load]`. It starts PostgreSQL, and `reports` needs 8 GB of disk.

#[allow(dead_code, unused_imports)]
#[path = "../tests/bursar/support/mod.rs"]
mod support;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::time::{Duration, Instant};

use support::*;

const PROXIES: usize = 20;
const ONE_WAY: Duration = Duration::from_millis(25);
const CALLS_IN_PHASE: usize = 40;
const PHASES: usize = 5;

fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent / 100).min(values.len() - 1)]
}

/// Returns a port that leads to `port`, with a delay each way.
fn distant(port: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own_port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let far = TcpStream::connect(("127.0.0.1", port)).unwrap();
            pass_on_later(near.try_clone().unwrap(), far.try_clone().unwrap());
            pass_on_later(far, near);
        }
    });
    own_port
}

fn pass_on_later(mut from: TcpStream, mut to: TcpStream) {
    to.set_nodelay(true).unwrap();
    let (sender, on_the_way) = std::sync::mpsc::channel::<(Instant, Vec<u8>)>();
    std::thread::spawn(move || {
        let mut buffer = [0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            drop(sender.send((Instant::now() + ONE_WAY, buffer[..length].to_vec())));
        }
    });
    std::thread::spawn(move || {
        for (due, bytes) in on_the_way {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            drop(to.write_all(&bytes));
        }
        drop(to.shutdown(Shutdown::Both));
    });
}

/// An agent for each port reads a file and calls, about twice a second. Returns each call's milliseconds.
fn phase(ports: &[u16], project: &str, number: usize) -> Vec<f64> {
    let agent = |at: usize, port: u16| {
        let mut rng = fastrand::Rng::with_seed((number * PROXIES + at) as u64);
        let mut talk = Talk::caching(SONNET);
        let line = format!("POST /p/{project}/s/{number}-{at}{MESSAGES}");
        let call = |file: usize| {
            let name = format!("{project}_{number}_{file}");
            let body = talk.read(&name, &source(&name, 60)).body().to_string();
            std::thread::sleep(Duration::from_millis(rng.u64(250..750)));
            let sent = Instant::now();
            assert_eq!(
                send(port, &line, &[], body.as_bytes()).unwrap().reply().unwrap().status,
                200
            );
            sent.elapsed().as_secs_f64() * 1000.0
        };
        Vec::from_iter((0..CALLS_IN_PHASE).map(call))
    };
    std::thread::scope(|scope| {
        let agents = Vec::from_iter(
            ports.iter().enumerate().map(|(at, port)| scope.spawn(move || agent(at, *port))),
        );
        agents.into_iter().flat_map(|agent| agent.join().unwrap()).collect()
    })
}

fn latency() {
    let postgres = Postgres::new();
    let mock = Mock::new(|request, answer| {
        answer.json(
            200,
            &message(SONNET, json!({"input_tokens": request.body.len() / 4, "output_tokens": 200})),
        );
    });
    let url =
        postgres.url().replace(&postgres.port.to_string(), &distant(postgres.port).to_string());
    let boss = Bursar::founding(&url, &mock, "");
    boss.run(&["budget", "set", "--team", "shop", "5000", "--per", "month"]);
    let members = [(); PROXIES]
        .map(|()| Bursar::joining(&boss.invite(&fastrand::u64(..).to_string()), &mock, ""));
    let alone = [(); PROXIES].map(|()| Bursar::before(&mock, ""));
    let ports = |proxies: &[Bursar; PROXIES]| proxies.each_ref().map(|proxy| proxy.port);
    let arms = [
        ("no proxy", [mock.port; PROXIES], "direct"),
        ("no team", ports(&alone), "solo"),
        ("a team, no budget", ports(&members), "free"),
        ("a team budget", ports(&members), "shop"),
    ];
    let mut times = arms.map(|_| Vec::new());
    for number in 0..PHASES {
        for ((_, ports, project), times) in arms.iter().zip(&mut times) {
            times.extend(phase(ports, project, number));
            members.iter().for_each(Bursar::tick);
            mock.forget();
        }
    }
    let [direct, solo] = [0, 1].map(|arm| percentile(&mut times[arm], 50));
    for ((name, ..), times) in arms.iter().zip(&mut times).skip(1) {
        let added = percentile(times, 50) - direct;
        let waited = times.iter().filter(|time| **time > 2000.0 * ONE_WAY.as_secs_f64()).count();
        println!(
            "{name:18} adds {added:.3} ms at the median ({:+.1}%), {:.1} ms at p99; {waited} of {} calls took 50 ms",
            (added / (solo - direct) - 1.0) * 100.0,
            percentile(times, 99) - direct,
            times.len()
        );
    }
}

/// A day's calls: 323 by each of 1,000 members, in four sessions with two models, on 200 projects.
fn day_of_calls(day: u32) -> String {
    format!(
        "INSERT INTO bursar.calls
        SELECT (lpad(to_hex({day} * 1000000 + n), 16, '0') || left(md5(n::text), 16))::uuid, at, at::date, cost, 40, 90000, 2000, 600, cost, 0,
            9000, 0, cost / 5, 0, 0, 0, 0, -4000, 0, 0, 1, 0, 0, 0, 0, (n % 9 = 0)::integer, 0, false,
            'member' || member, 'project' || (member + session / 3) % 200, md5(concat_ws(' ', {day}, member, session))::uuid, 'claude-code',
            CASE WHEN n / 1000 % 5 = 0 THEN 'claude-haiku-4-5' ELSE 'claude-opus-5-5' END,
            'feature/' || member || '-' || {day} / 5, CASE WHEN member % 10 = 0 THEN '{{nightly}}'::text[] ELSE '{{}}' END
        FROM generate_series(0, 322999) AS n, LATERAL (
            SELECT n % 1000 AS member, n / 81000 AS session, 20000000 + n % 977 * 100000 AS cost,
                timestamptz '2026-10-01Z' + interval '{day} days' + n * interval '267 ms' AS at
        ) AS call"
    )
}

fn reports() {
    let postgres = Postgres::with("max_wal_size = 2GB\ntimezone = UTC");
    let boss = Bursar::founding(&postgres.url(), &Mock::plain(), "");
    let member = Bursar::joining(&boss.invite("member7"), &Mock::plain(), "");
    (0..31).for_each(|day| drop(postgres.query(&day_of_calls(day))));
    postgres.query("VACUUM ANALYZE");
    let sizes = "SELECT count(*) || ' calls, ' || pg_database_size('books') / count(*) || ' bytes each' FROM bursar.calls";
    println!("{}", postgres.query(sizes));
    let time = |home: &Bursar, flags: &[&str]| {
        let mut times = [(); 5].map(|()| {
            let begun = Instant::now();
            let output = home.try_run(&[&["report", "--team"], flags].concat());
            assert!(output.status.success(), "{}", said(&output));
            begun.elapsed().as_secs_f64()
        });
        percentile(&mut times, 50)
    };
    for by in ["user", "project", "model", "day", "month", "agent", "branch", "tag", "session"] {
        let month = time(&boss, &["--by", by, "--since=2026-10-01", "--until=2026-10-31"]);
        let from_noon = time(&boss, &["--by", by, "--since=2026-10-01T12:00"]);
        println!(
            "by {by:8} {month:.2} s for the month, {from_noon:.2} s from noon of its first day"
        );
    }
    println!("a member's own: {:.2} s", time(&member, &["--since=2026-10-01"]));
}

/// Rounds as proxies have them, each with one new call, under a budget for the project, the member and the team.
fn load() {
    for holders in [10, 100, 3000] {
        let postgres = Postgres::new();
        let mut boss = Bursar::founding(&postgres.url(), &Mock::plain(), "");
        boss.post(MESSAGES, &hello(SONNET));
        for scope in ["--each", "--each-member", "--all"] {
            boss.run(&["budget", "set", "--team", scope, "900000", "--per", "month"]);
        }
        boss.kill();
        let mut call: Value = serde_json::from_str(
            &postgres.query("SELECT to_jsonb(c) - 'at' - 'day' FROM bursar.calls c"),
        )
        .unwrap();
        call["project"] = json!("p$PROJECT");
        call["id"] = json!("$ID");
        call["at_ms"] = json!(1e15 as u64);
        let ask = |budget: u32, project: &str| json!({"budget": budget, "project": project, "owed": 0, "kept": 0, "needed": 0, "wanted": 5e9 as u64, "is_waiting": false});
        let asks = [ask(1, "p$PROJECT"), ask(2, ""), ask(3, "")];
        let request = json!({"calls": [call], "revision": 4, "leases": {"holder": "$HOLDER", "round": "$ROUND", "asks": asks}});
        let filled = request
            .to_string()
            .replace("$PROJECT", "' || :holder % 200 || '")
            .replace("$ID", "' || gen_random_uuid() || '")
            .replace("$HOLDER", "' || :holder || '")
            .replace("$ROUND", "' || txid_current() || '");
        let script =
            format!("\\set holder random(1, {holders})\nSELECT bursar.sync(('{filled}')::jsonb);");
        let mut pgbench = Command::new(postgres::program("pgbench"));
        pgbench
            .args(["-n", "-c", "8", "-T", "30", "-f"])
            .arg(boss.write("round.sql", &script))
            .arg(postgres.url());
        let output = said(&pgbench.output().unwrap());
        let rate = output.lines().find(|line| line.starts_with("tps") || line.contains("error"));
        println!("{holders} proxies: {}", rate.unwrap());
    }
}

fn main() {
    let wanted = std::env::args().nth(1).filter(|name| !name.starts_with('-'));
    for (name, run) in [("latency", latency as fn()), ("reports", reports), ("load", load)] {
        if wanted.as_ref().is_none_or(|wanted| wanted == name) {
            println!("== {name}");
            run();
        }
    }
}
