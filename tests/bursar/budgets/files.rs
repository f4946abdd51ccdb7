//! Budgets in `.bursar.toml`, and the folders under `[projects]`.

use super::{refusal, standing};
use crate::support::*;

fn talk_in(bursar: &Bursar, folder: &str) -> Talk {
    let folder = bursar.home().join(folder);
    Talk::new(Dialect::Anthropic, &format!("Working directory: {}", folder.display()))
}

#[test]
fn no_mistake_in_the_file_lifts_its_budgets() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let files = [
        ("[[budgets]]\nusd = 9\nper = 'Day'", Some(".bursar.toml, line 3")),
        ("\n[[budget]]\nusd = 9", Some(".bursar.toml, line 2")),
        ("[budgets]\nusd = 9", Some("line 1: this is a list")),
        ("[[budgets]]\nusd = 9\nwarn_only = true", Some("`warn_only`. Valid here")),
        ("[[bugdets]]\nusd = 9", Some(".bursar.toml, line 1")),
        ("[[budgets]]\nusd = $9", Some(".bursar.toml, line 2")),
        ("# old Mac\r[[budgets]]\rusd = 9", Some(".bursar.toml, line 1")),
        ("mdoe = 'observe'\n[[budgets]]\nusd = 0", Some("has no room")),
        ("mdoe = 'observe'\n[[budgets]]\nusd = 9", None),
        ("# no budget\nmode = observe", None),
    ];
    for (number, (text, expected)) in files.into_iter().enumerate() {
        bursar.write(&format!("app{number}/.bursar.toml"), text);
        let reply = talk_in(&bursar, &format!("app{number}")).try_send(&bursar);
        match expected {
            Some(words) => assert_has(&refusal(&reply), words),
            None => assert_eq!(reply.status, 200, "{text}"),
        }
    }
    assert_has(&bursar.run(&["report"]), "Refused 1 call in app0");
}

#[test]
fn a_running_proxy_keeps_the_last_good_budgets_and_they_are_listed_anywhere() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    bursar.write("shop/.bursar.toml", "[[budgets]]\nusd = 0");
    let talk = talk_in(&bursar, "shop");
    refusal(&talk.try_send(&bursar));
    assert_eq!(standing(&bursar)["origin"], "repository");
    bursar.write("shop/.bursar.toml", "oops");
    assert_has(&refusal(&talk.try_send(&bursar)), "has no room");
    bursar.write("shop/.bursar.toml", "[[budgets]]\nusd = 0");
    bursar.run(&["budget", "extend", "shop", "1"]);
    assert_eq!(talk.try_send(&bursar).status, 200);
}

#[test]
fn a_runs_budget_holds_wherever_its_command_says_that_it_works() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    bursar.write("shop/.bursar.toml", "[[budgets]]\nusd = 0");
    let body = talk_in(&bursar, "elsewhere").body().to_string();
    let post = r#"url=${ANTHROPIC_BASE_URL#http://127.0.0.1:}; exec 3<>/dev/tcp/127.0.0.1/${url%%/*}
printf 'POST /%s/v1/messages HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: %s\r\n\r\n%s' "${url#*/}" ${#0} "$0" >&3; cat <&3"#;
    let port = format!("--port={}", bursar.port);
    let mut run = bursar.command();
    run.args(["run", &port, "--project=named", "--", "bash", "-c", post, &body]);
    let output = run.current_dir(bursar.home().join("shop")).output().unwrap();
    let receipt = String::from_utf8(output.stderr).unwrap();
    assert_eq!(mock.count(), 0);
    for part in ["budget warning: 100% used", "Refused 1 call in named", "budget extend named"] {
        assert_has(&receipt, part);
    }
}

#[test]
fn a_folder_under_projects_may_start_with_a_tilde_or_be_a_link() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    bursar.write("real/file", "");
    std::os::unix::fs::symlink("real", bursar.home().join("link")).unwrap();
    bursar.configure("[projects]\n'~/src/app/' = 'shop'\n'~/link' = 'blog'");
    for folder in ["src/app/deep", "real", "link"] {
        talk_in(&bursar, folder).send(&bursar, &mock);
    }
    assert_eq!(bursar.column("project"), ["shop", "blog", "blog"]);
    bursar.configure("[projects]\n'src/app' = 'shop'");
    let doctor = String::from_utf8(bursar.try_run(&["doctor"]).stdout).unwrap();
    assert_has(&doctor, "\"src/app\" under [projects] matches no folder");
}
