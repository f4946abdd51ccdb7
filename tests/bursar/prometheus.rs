//! `/metrics` and the Grafana board, against a real Prometheus.

use std::io::Write;
use std::process::{Command, Stdio};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::support::*;

#[test]
#[ignore = "needs prometheus and promtool"]
fn metrics_pass_promtool_and_every_query_of_the_board_returns_data() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "[[budgets]]\nscope = \"each\"\nusd = 500");
    let mut talk = Talk { prefix: "/p/a%22b".into(), ..Talk::caching(SONNET) };
    let mut work = || {
        provider.sleep(&bursar, 4000);
        talk.chat("Done.", "More.").send(&bursar, &provider.mock);
        talk.shell(&format!("make {}", talk.messages.len()), &log("a", 300))
            .send(&bursar, &provider.mock);
        assert_eq!(bursar.post(&format!("/p/a%22b{MESSAGES}"), &hello("unpriced")).status, 400);
        bursar.tick();
    };
    (0..2).for_each(|_| work());
    let mut check =
        Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    check.stdin.take().unwrap().write_all(&bursar.request("GET /metrics", &[], b"").body).unwrap();
    assert!(check.wait().unwrap().success());

    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let settings = format!(
        "scrape_configs: [{{job_name: bursar, scrape_interval: 1s, static_configs: [{{targets: ['127.0.0.1:{}']}}]}}]",
        bursar.port
    );
    bursar.write("prometheus.yml", &settings);
    let _server = Stopper(
        Command::new("prometheus")
            .args([
                "--config.file=prometheus.yml",
                "--storage.tsdb.path=tsdb",
                &format!("--web.listen-address=127.0.0.1:{port}"),
            ])
            .current_dir(bursar.home())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let board: Value = serde_json::from_str(include_str!("../../dashboards/grafana.json")).unwrap();
    for target in board["panels"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|panel| panel["targets"].as_array().unwrap())
    {
        let query = target["expr"]
            .as_str()
            .unwrap()
            .replace("$project", ".*")
            .replace("$__range", "1h")
            .replace("$__interval", "5m");
        let line =
            format!("GET /api/v1/query?query={}", utf8_percent_encode(&query, NON_ALPHANUMERIC));
        eventually(&query, || {
            std::thread::sleep(std::time::Duration::from_millis(500));
            work();
            let reply = send(port, &line, &[], b"")?.reply().filter(|reply| reply.status == 200)?;
            let is_data =
                |series: &Value| series["value"][1].as_str().unwrap().parse::<f64>().unwrap() > 0.0;
            reply.json()["data"]["result"].as_array()?.iter().any(is_data).then_some(())
        });
    }
}
