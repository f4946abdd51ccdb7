//! Claude Code in a network namespace of its own, as in a container.

use std::process::Command;

use crate::routing::{CLAUDE, alone};
use crate::support::*;
use crate::{empty_home, model};

/// Joins the namespace of the process `$0` to ours.
const CABLE: &str = "ip link add outer type veth peer name inner netns $0
    ip address add 10.77.0.1/24 dev outer && ip link set outer up
    nsenter --net --target $0 sh -ec 'ip address add 10.77.0.2/24 dev inner; ip link set inner up; ip link set lo up'";
const CERTIFICATE: &str = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=bursar \
    -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:10.77.0.1 -keyout key.pem -out cert.pem";

#[test]
fn it_works_with_the_token_and_gets_nothing_without() {
    let sandbox = Stopper(Command::new("unshare").args(["--net", "sleep", "600"]).spawn().unwrap());
    let id = sandbox.0.id().to_string();
    let namespace = |id: &str| std::fs::read_link(format!("/proc/{id}/ns/net")).unwrap();
    eventually("it has its namespace", || (namespace(&id) != namespace("self")).then_some(()));
    assert!(Command::new("sh").args(["-ec", CABLE, &id]).status().unwrap().success());

    for scheme in ["http", "https"] {
        let mock = model::scripted();
        let mut bursar = empty_home(&mock);
        bursar.write("shop/hello.py", "");
        bursar.arguments = vec!["--listen=10.77.0.1".into()];
        if scheme == "https" {
            assert!(alone(&bursar, &["sh", "-c", CERTIFICATE]).output().unwrap().status.success());
            bursar
                .arguments
                .extend(["--tls-cert=shop/cert.pem".into(), "--tls-key=shop/key.pem".into()]);
        }
        bursar.start();
        let token = std::fs::read_to_string(bursar.home().join("token")).unwrap();
        let claude = |path: &str| {
            let words =
                [vec!["nsenter", "--net", "--target", &id], CLAUDE.split(' ').collect()].concat();
            let url = format!("{scheme}://10.77.0.1:{}{path}/p/shop/anthropic", bursar.port);
            let variables = [
                ("ANTHROPIC_BASE_URL", &*url),
                ("CLAUDE_CODE_MAX_RETRIES", "0"),
                ("NODE_EXTRA_CA_CERTS", "cert.pem"),
            ];
            said(&alone(&bursar, &words).envs(variables).output().unwrap())
        };
        assert_has(&claude(""), "demands its token");
        assert_eq!(mock.count(), 0);
        assert_has(&claude(&format!("/_token/{}", token.trim())), "ALL_DONE");
        assert!(mock.requests().iter().any(|request| request.text().contains("lines left out")));
    }
}
