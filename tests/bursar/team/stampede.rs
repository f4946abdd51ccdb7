//! Five homes and 200 calls at once against $3, while things fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;

use super::*;

const HOMES: usize = 5;
const LONGEST_ANSWER: u64 = 1800;
const AT_LENGTH: &str = "Answer at length.";

/// It may cost $0.033, and mostly costs less.
fn request() -> Value {
    json!({"model": SONNET, "max_tokens": 2000, "messages": [{"role": "user", "content": " word".repeat(1000)}]})
}

struct Stampede {
    homes: Vec<Bursar>,
    /// Of each home's present proxy.
    ports: Arc<Vec<AtomicU16>>,
    mock: Mock,
    /// In millionths of a dollar.
    charged: Arc<AtomicU64>,
}

impl Stampede {
    /// `reach` gives the URL with which a home joins.
    fn new(url: &str, reach: impl Fn(usize, String) -> String) -> Self {
        let charged = Arc::new(AtomicU64::new(0));
        let (meter, rng) = (charged.clone(), Mutex::new(fastrand::Rng::with_seed(19)));
        let mock = Mock::new(move |request, answer| {
            let request = request.json();
            let shortest = if request["system"] == AT_LENGTH { LONGEST_ANSWER } else { 600 };
            let output = rng.lock().u64(shortest..=LONGEST_ANSWER);
            let output = output.min(request["max_tokens"].as_u64().unwrap());
            meter.fetch_add(1000 * 3 + output * 15, SeqCst);
            std::thread::sleep(Duration::from_millis(output / 3));
            answer.json(
                200,
                &message(SONNET, json!({"input_tokens": 1000, "output_tokens": output})),
            );
        });
        let mut homes = vec![Bursar::founding(url, &mock, "")];
        for home in 1..HOMES {
            let url = reach(home, homes[0].invite(&format!("member{home}")));
            homes.push(Bursar::joining(&url, &mock, ""));
        }
        let ports = Arc::new(homes.iter().map(|home| home.port.into()).collect());
        homes[0].run(&["budget", "set", "--team", "shop", "3", "--per", "total"]);
        Self { homes, ports, mock, charged }
    }

    /// `trouble` begins once calls flow. Returns the refusals.
    fn run(&mut self, trouble: impl FnOnce(&mut Self)) -> Vec<String> {
        let (body, ports, before) =
            (&request().to_string(), &self.ports.clone(), self.mock.count());
        std::thread::scope(|scope| {
            let answer = |call: usize| {
                eventually("an answer", || {
                    send(
                        ports[call % HOMES].load(SeqCst),
                        &format!("POST {SHOP}"),
                        &[],
                        body.as_bytes(),
                    )?
                    .reply()
                })
            };
            let calls = Vec::from_iter((0..200).map(|call| scope.spawn(move || answer(call))));
            eventually("calls flow", || (self.mock.count() > before + 20).then_some(()));
            trouble(self);
            let replies = calls.into_iter().map(|call| call.join().unwrap());
            replies.filter(|reply| reply.status != 200).map(|reply| refusal(&reply)).collect()
        })
    }

    fn kill_9(&mut self, home: usize) {
        self.homes[home].restart();
        self.ports[home].store(self.homes[home].port, SeqCst);
    }

    /// Checks that the team's books equal the homes' own. Returns the provider's bill, and the team's.
    fn close_books(&self) -> (f64, f64) {
        let own = Vec::from_iter(self.homes.iter().map(Bursar::total));
        let sum = |field: &str| own.iter().map(|total| total[field].as_f64().unwrap()).sum::<f64>();
        let team = self.homes[0].json(&["report", "--team"])["total"].take();
        for field in ["requests", "input_tokens", "output_tokens", "cost_usd"] {
            assert_usd(&team[field], sum(field));
        }
        let (charged, booked) = (self.charged.load(SeqCst) as f64 / 1e6, sum("cost_usd"));
        let standing = standing(&self.homes[0]);
        assert_usd(&standing["spent"], booked);
        assert_eq!(standing["unsettled"], 0.0);
        println!("provider ${charged:.4}, team ${booked:.4}, {} calls admitted", self.mock.count());
        (charged, booked)
    }

    #[track_caller]
    fn assert_well_used_and_exact(&self) {
        let (charged, booked) = self.close_books();
        assert!((2.55..=3.0).contains(&charged), "{charged}");
        assert_usd(&json!(booked), charged);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn five_homes_use_the_budget_and_the_report_is_the_bill() {
    let postgres = Postgres::new();
    let mut stampede = Stampede::new(&postgres.url(), |_, url| url);
    stampede.run(|_| {});
    stampede.assert_well_used_and_exact();
    assert!(!postgres.log().contains("ERROR"), "{}", postgres.log());
}

#[test]
#[ignore = "needs PostgreSQL"]
fn with_kill_9_of_proxies() {
    let postgres = Postgres::new();
    let mut stampede = Stampede::new(&postgres.url(), |_, url| url);
    // A killed call is booked as its home's longest recent answer, so each home has met the longest.
    let mut long = request();
    long["system"] = AT_LENGTH.into();
    for home in &stampede.homes {
        assert_eq!(home.post(SHOP, &long).status, 200);
    }
    stampede.run(|stampede| {
        for home in [1, 3, 0, 1, 4] {
            stampede.kill_9(home);
            std::thread::sleep(Duration::from_millis(150));
        }
    });
    let (charged, booked) = stampede.close_books();
    assert!(
        charged <= booked + 1e-9 && (2.55..=3.0).contains(&booked),
        "provider {charged}, team {booked}"
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn with_a_crash_of_the_database() {
    let mut postgres = Postgres::with("synchronous_commit = off");
    let mut stampede = Stampede::new(&postgres.url(), |_, url| url);
    stampede.run(|_| {
        for _ in 0..2 {
            postgres.crash();
            std::thread::sleep(Duration::from_millis(300));
            postgres.start();
            std::thread::sleep(Duration::from_millis(600));
        }
    });
    stampede.assert_well_used_and_exact();
}

/// This thread, and all that it starts from now on, get a network of their own.
#[cfg(target_os = "linux")]
fn enter_new_namespace() -> i32 {
    // SAFETY: it changes only this thread's namespace.
    assert_eq!(unsafe { libc::unshare(libc::CLONE_NEWNET) }, 0, "this test needs root");
    ip("link set lo up");
    // SAFETY: it has no effect.
    unsafe { libc::gettid() }
}

#[cfg(target_os = "linux")]
fn ip(words: &str) {
    let output = std::process::Command::new("ip").args(words.split(' ')).output().unwrap();
    assert!(output.status.success(), "{words}: {}", said(&output));
}

/// The database has a namespace of its own, and two links to the homes'. One is cut without a word.
#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs PostgreSQL, and root"]
fn with_a_partition_between_network_namespaces() {
    let homes_thread = enter_new_namespace();
    let (orders, for_server) = std::sync::mpsc::channel::<&str>();
    let (ready, started) = std::sync::mpsc::channel();
    let server = std::thread::spawn(move || {
        enter_new_namespace();
        for link in [1, 2] {
            ip(&format!(
                "link add server{link} type veth peer name homes{link} netns {homes_thread}"
            ));
            ip(&format!("address add 10.0.{link}.1/24 dev server{link}"));
            ip(&format!("link set server{link} up"));
        }
        let mut postgres = Postgres::stopped("ssl = on\nlisten_addresses = '*'");
        let issuer = postgres.give_certificate(&["10.0.1.1", "10.0.2.1"]);
        postgres.start();
        postgres.make_administrator();
        ready.send((postgres.url().replace("127.0.0.1", "10.0.1.1"), issuer)).unwrap();
        for_server.iter().for_each(ip);
    });
    let (url, issuer) = started.recv().unwrap();
    for link in [1, 2] {
        ip(&format!("address add 10.0.{link}.2/24 dev homes{link}"));
        ip(&format!("link set homes{link} up"));
    }
    assert_has(&Bursar::stopped("").fails(&["team", "init", &url]), "invalid peer certificate");

    let far_side = |home: usize, url: String| {
        if home >= 3 { url.replace("10.0.1.1", "10.0.2.1") } else { url }
    };
    let mut stampede = Stampede::new(&format!("{url}?sslrootcert={}", issuer.display()), far_side);
    for home in &stampede.homes[3..] {
        assert_eq!(home.post(SHOP, &request()).status, 200);
    }
    orders.send("address del 10.0.2.1/24 dev server2").unwrap();
    eventually("the link is cut", || {
        let address =
            url.rsplit(['@', '/']).nth(1)?.replace("10.0.1.1", "10.0.2.1").parse().ok()?;
        std::net::TcpStream::connect_timeout(&address, Duration::from_millis(200)).err()
    });
    let refusals = stampede.run(|_| {});
    assert!(
        refusals
            .iter()
            .any(|message| message.contains("cannot reach the team's database at 10.0.2.1"))
    );
    assert!(stampede.homes[3].total()["requests"].as_u64() > Some(2), "its lease was not used");

    orders.send("address add 10.0.2.1/24 dev server2").unwrap();
    for home in &stampede.homes[3..] {
        eventually("the link is back", || {
            home.try_run(&["team", "status"]).status.success().then_some(())
        });
    }
    stampede.assert_well_used_and_exact();
    drop(orders);
    server.join().unwrap();
}
