//! `bursar service`, with scripts in the place of systemctl and launchctl.

use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier};

use crate::scripts::{agent, home};
use crate::support::*;

const PROGRAM: &str = env!("CARGO_BIN_EXE_bursar");

fn proxy_id(port: u16) -> Option<Value> {
    Some(send(port, "GET /_bursar/health", &[], b"")?.reply()?.json()["pid"].take())
}

fn signal(name: &str, process: impl ToString) {
    assert!(
        Command::new("bash")
            .args(["-c", &format!("kill -{name} {}", process.to_string())])
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn it_is_installed_asked_restarted_and_removed_under_either_manager() {
    let manager = format!(
        r#"[ -z "$PROBE" ] || exit; cd "$HOME"; echo "$*" >> told
        case "$*" in
            *" restart "* | bootstrap*) {PROGRAM} service run > /dev/null 2>&1 & echo $! > pid ;;
            *is-active* | print*bursar) test -f pid ;;
            *" reload "* | kill*) kill -HUP "$(cat pid)" ;;
            *disable* | bootout*) kill "$(cat pid)"; rm pid ;;
        esac"#
    );
    for (name, program, file, escaped) in [
        (
            "systemd",
            "systemctl",
            ".config/systemd/user/bursar.service",
            r#"Environment="HTTPS_PROXY=http://u:a%%40<&\"@proxy.test""#,
        ),
        (
            "launchd",
            "launchctl",
            "Library/LaunchAgents/local.bursar.plist",
            "<string>http://u:a%40&lt;&amp;\"@proxy.test</string>",
        ),
    ] {
        let (mut bursar, port) = home(&Mock::plain());
        agent(&bursar, program, &manager);
        let path = format!("{}/bin:/usr/bin:/bin", bursar.home().display());
        bursar.environment.extend([
            ("PATH", path),
            ("HTTPS_PROXY", "http://u:a%40<&\"@proxy.test".into()),
            ("ANTHROPIC_API_KEY", "CANARY".into()),
        ]);
        let service = |action: &str| {
            let output = bursar.try_run(&["service", action, "--manager", name]);
            (output.status.success(), said(&output))
        };
        assert!(!service("status").0);
        let file = bursar.write(file, "the user's own");
        assert_has(&service("install").1, "move that file away");
        std::fs::remove_file(&file).unwrap();

        assert_has(&service("install").1, &format!("running at http://127.0.0.1:{port}"));
        let text = std::fs::read_to_string(&file).unwrap();
        assert!(
            text.contains(escaped) && text.contains(PROGRAM) && !text.contains("CANARY"),
            "{text}"
        );
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
        let first = proxy_id(port);
        assert_has(&service("status").1, "service: running");
        assert_has(&service("restart").1, "A new proxy is running");
        eventually("the new one answers", || (proxy_id(port) != first).then_some(()));
        assert!(service("status").0);

        bursar.run(&["connect", "aider", "--yes"]);
        assert_has(&service("remove").1, "bursar disconnect aider");
        eventually("the proxy ends", || proxy_id(port).is_none().then_some(()));
        assert!(!file.exists() && !service("status").0);
    }
}

#[test]
fn no_stream_is_lost_and_no_call_refused_in_an_upgrade_or_a_restart() {
    let released = Arc::new(Barrier::new(4));
    let waiting = released.clone();
    let mock = Mock::new(move |request, answer| {
        answer.begin_events();
        answer.chunk(&events("hi")[0]);
        if request.header("x-hold").is_some() {
            waiting.wait();
        }
        answer.chunk(events("hi")[1..].concat());
        answer.end();
    });
    let (bursar, port) = home(&mock);
    let link = bursar.home().join("bursar");
    std::os::unix::fs::symlink(PROGRAM, &link).unwrap();
    let start = || {
        let mut command = Command::new(&link);
        command
            .env("BURSAR_HOME", bursar.home())
            .env("PATH", "/usr/bin:/bin")
            .args(["service", "run"]);
        Stopper(command.stderr(Stdio::null()).spawn().unwrap())
    };
    let call = |headers: &[(&str, &str)]| {
        send(port, &format!("POST {MESSAGES}"), headers, hello(SONNET).to_string().as_bytes())
            .unwrap()
    };
    let mut streams = Vec::new();
    let mut across = |change: &mut dyn FnMut()| {
        let old = eventually("a proxy answers", || proxy_id(port));
        streams.push(call(&[("x-hold", "1")]).head().unwrap());
        change();
        eventually("a new proxy answers", || proxy_id(port).filter(|new| *new != old));
        std::thread::sleep(std::time::Duration::from_millis(300));
    };

    let mut supervisor = start();
    eventually("the service is up", || proxy_id(port));
    let is_done = AtomicBool::new(false);
    let calls = std::thread::scope(|scope| {
        let busy = scope.spawn(|| {
            let calls = std::iter::repeat_with(|| assert!(call(&[]).reply().unwrap().complete));
            calls.take_while(|()| !is_done.load(Ordering::SeqCst)).count() + 1
        });
        across(&mut || signal("HUP", supervisor.0.id()));
        across(&mut || {
            let new =
                agent(&bursar, "new", &format!("[ -z \"$PROBE\" ] || exit; exec {PROGRAM} \"$@\""));
            std::fs::rename(new, &link).unwrap();
        });
        is_done.store(true, Ordering::SeqCst);
        busy.join().unwrap()
    });
    across(&mut || {
        signal("TERM", supervisor.0.id());
        supervisor.0.wait().unwrap();
        supervisor = start();
    });
    released.wait();
    assert!(streams.into_iter().all(|stream| stream.finish().text() == events("hi").concat()));
    eventually("all are booked", || {
        (bursar.column("ending") == vec!["complete"; calls + 3]).then_some(())
    });

    let crashed = proxy_id(port).unwrap();
    signal("KILL", &crashed);
    assert_ne!(eventually("another takes its place", || proxy_id(port)), crashed);
}
