//! A disk that is full, and a ledger that is read-only, damaged or taken away.

use std::os::unix::fs::FileExt;

use crate::support::*;

const SHOP: &str = "/p/shop/anthropic/v1/messages";

fn budgeted(mock: &Mock) -> Bursar {
    let bursar = Bursar::before(mock, "");
    bursar.run(&["budget", "set", "shop", "5"]);
    bursar
}

/// Overwrites bytes of the stopped proxy's ledger, and returns those that stood there.
fn overwrite(bursar: &Bursar, offset: u64, bytes: &[u8]) -> Vec<u8> {
    let path = bursar.home().join("ledger.db");
    let file = std::fs::File::options().read(true).write(true).open(path).unwrap();
    let mut before = vec![0; bytes.len()];
    file.read_exact_at(&mut before, offset).unwrap();
    file.write_all_at(bytes, offset).unwrap();
    before
}

/// Stops the proxy, and returns where a table or an index starts in the file.
fn stop_at(bursar: &mut Bursar, table: &str) -> u64 {
    bursar.tick();
    bursar.kill();
    let sql =
        "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = ?";
    bursar.database().query_row(sql, [table], |row| row.get(0)).unwrap()
}

fn refusal_to_start(bursar: &Bursar) -> String {
    let mut serve = bursar.command();
    let serve = serve.args(["serve", "--port", "0"]).stderr(std::process::Stdio::piped());
    let mut proxy = Stopper(serve.spawn().unwrap());
    assert!(!eventually("the proxy gives up", || proxy.0.try_wait().unwrap()).success());
    std::io::read_to_string(proxy.0.stderr.take().unwrap()).unwrap()
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_changes_no_prefix_frees_no_budget_and_loses_no_row() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let mock = Mock::plain();
    let bursar = budgeted(&mock);
    let limit_files = |bytes: Option<u64>| {
        let proxy = Pid::from_child(bursar.child.as_ref().unwrap());
        prlimit(Some(proxy), Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap();
    };
    let (mut talk, first) = trimmed_talk(&bursar, &mock);
    bursar.tick();

    limit_files(Some(0));
    let second = talk.shell("make again", &log("second", 300)).send(&bursar, &mock);
    assert!(second.starts_with(&first) && second.last() == talk.own().last());
    assert_has(&bursar.post(SHOP, &hello(SONNET)).text(), "Free some disk space");

    limit_files(None);
    assert!(talk.chat("Done.", "More.").send(&bursar, &mock).starts_with(&second));
    assert_eq!(bursar.post(SHOP, &hello(SONNET)).status, 200);
    assert_eq!(bursar.column("cost_usd"), [0.006; 4]);
}

#[test]
fn a_read_only_ledger_replays_its_edits_and_gets_the_rows_later() {
    /// SQLite only reads a file whose header asks for a newer writer. Modes would not stop root.
    const WRITER_VERSION: u64 = 18;
    let mock = Mock::plain();
    let mut bursar = budgeted(&mock);
    let (mut talk, first) = trimmed_talk(&bursar, &mock);
    stop_at(&mut bursar, "edits");
    let writable = overwrite(&bursar, WRITER_VERSION, &[3]);

    bursar.start();
    let second = talk.shell("make again", &log("second", 300)).send(&bursar, &mock);
    assert!(second.starts_with(&first) && second.last() == talk.own().last());
    assert_has(&bursar.post(SHOP, &hello(SONNET)).text(), "Make it writable");
    bursar.kill();

    overwrite(&bursar, WRITER_VERSION, &writable);
    bursar.start();
    assert!(talk.chat("Done.", "More.").send(&bursar, &mock).starts_with(&second));
    assert_eq!(bursar.column("cost_usd"), [0.006; 3]);
}

#[test]
fn a_conversation_whose_edits_are_damaged_is_stopped_and_others_go_on() {
    for table in ["edits", "conversations_by_last_turn"] {
        let mock = Mock::plain();
        let mut bursar = Bursar::before(&mock, "");
        let (talk, first) = trimmed_talk(&bursar, &mock);
        let page = stop_at(&mut bursar, table);
        let sound = overwrite(&bursar, page, &[0xff; 64]);

        bursar.start();
        let reply = talk.try_send(&bursar);
        assert_eq!((reply.status, mock.count()), (503, 1), "{table}");
        assert_has(&reply.text(), ".recover");
        let mut other = Talk::new(Dialect::Anthropic, "Something else.");
        for step in 0..3 {
            other.shell("make", &log(&step.to_string(), 300));
            assert_eq!(other.send(&bursar, &mock), other.own(), "{table}");
        }

        stop_at(&mut bursar, table);
        overwrite(&bursar, page, &sound);
        bursar.start();
        assert!(talk.send(&bursar, &mock).starts_with(&first));
        assert_eq!(bursar.column("cost_usd"), [0.006; 5]);
    }
}

#[test]
fn a_proxy_that_cannot_read_its_budgets_or_holds_does_not_start() {
    for table in ["budgets", "flights"] {
        let mut bursar = budgeted(&Mock::plain());
        let page = stop_at(&mut bursar, table);
        overwrite(&bursar, page, &[0xff; 64]);
        assert_has(&refusal_to_start(&bursar), ".recover");
    }
}

#[test]
fn a_proxy_that_can_keep_no_journal_does_not_start() {
    let bursar = Bursar::stopped("");
    bursar.write("proxies", "");
    assert_has(&refusal_to_start(&bursar), "Make it and its folder writable");
}

#[test]
fn a_ledger_that_is_moved_away_is_begun_anew_with_the_edits_in_use() {
    let mock = Mock::plain();
    let mut bursar = Bursar::before(&mock, "");
    let (mut talk, first) = trimmed_talk(&bursar, &mock);
    bursar.tick();
    std::fs::rename(bursar.home().join("ledger.db"), bursar.home().join("old.db")).unwrap();
    assert!(talk.send(&bursar, &mock).starts_with(&first));
    bursar.tick();
    bursar.restart();
    assert!(talk.chat("Done.", "More.").send(&bursar, &mock).starts_with(&first));
    assert_eq!(bursar.calls().len(), 2);
}

#[test]
fn a_call_that_left_while_the_ledger_was_locked_is_booked_after_a_crash() {
    let mock = Mock::new(|_, answer| answer.wait_for_close());
    let mut bursar = Bursar::before(&mock, "");
    let lock = bursar.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let _waiting = bursar.begin(MESSAGES, &[], &hello(SONNET));
    eventually("the call arrives", || (mock.count() == 1).then_some(()));
    bursar.kill();
    lock.execute_batch("COMMIT").unwrap();
    bursar.start();
    assert_eq!(bursar.column("ending"), ["crashed"]);
}

#[test]
fn rows_beyond_those_that_memory_holds_wait_on_disk() {
    let mock = Mock::plain();
    let bursar = Bursar::before(&mock, "");
    let lock = bursar.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    (0..400).for_each(|_| assert_eq!(bursar.post(MESSAGES, &hello(SONNET)).status, 200));
    eventually("rows leave memory", || bursar.log().contains("on disk only").then_some(()));
    lock.execute_batch("COMMIT").unwrap();
    assert_eq!(bursar.column("cost_usd"), [0.006; 400]);
    assert_eq!(bursar.json(&["report", "--by", "source"])["rows"][0]["requests"], 400);
}

#[test]
fn a_call_that_left_ahead_of_the_ledger_survives_a_crash() {
    let mock = Mock::new(|_, answer| answer.wait_for_close());
    let mut bursar = Bursar::before(&mock, "");
    bursar.tick();
    let lock = bursar.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let _sent = bursar.begin(MESSAGES, &[], &hello(SONNET));
    eventually("the call has left", || (mock.count() == 1).then_some(()));
    bursar.kill();
    drop(lock);
    bursar.start();
    assert_eq!(bursar.column("ending"), ["crashed"]);
}
