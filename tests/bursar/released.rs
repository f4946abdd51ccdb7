//! What a release stored opens whole in this version. Each folder of `tests/released` is a home as a
//! release left it, with what that release sent and reported. None of them may ever change.

use std::collections::BTreeSet;
use std::path::Path;

use bursar::dialect::Rewriter;
use bursar::json::Document;
use bursar::planner::{Backend, Change, Edit, Edits, ModelRules, View};
use bursar::pricing::PriceTable;
use bursar::transcript::{Item, Kind};

use crate::compaction::{NO_PAUSE_LEVERS, long_talk, step};
use crate::support::*;

const EXPECTED: &str = "expected.json.zst";
const GROUPINGS: [&str; 5] = ["project", "session", "model", "day", "source"];

fn copy(from: &Path, to: &Path) {
    for file in files(from).iter().filter(|file| file.is_file()) {
        let target = to.join(file.strip_prefix(from).unwrap());
        std::fs::create_dir_all(target.parent().unwrap()).unwrap();
        std::fs::copy(file, target).unwrap();
    }
}

/// A later version may add members.
#[track_caller]
fn assert_within(now: &Value, then: &Value) {
    match then {
        Value::Object(members) => {
            members.iter().for_each(|(key, then)| assert_within(&now[key], then))
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().unwrap().len(), items.len());
            items.iter().enumerate().for_each(|(at, then)| assert_within(&now[at], then));
        }
        _ => assert_eq!(now, then),
    }
}

/// A home on a copy of the fixture.
fn open(fixture: &Path, mock: &Mock) -> Bursar {
    let upstreams =
        ["anthropic", "openai", "gemini"].map(|name| format!("{name} = {:?}\n", mock.url()));
    let mut bursar =
        Bursar::stopped(&format!("mode = \"observe\"\n[upstreams]\n{}", upstreams.concat()));
    copy(fixture, bursar.home());
    // At a later time its edits would rightly have expired.
    let written = std::fs::read_to_string(fixture.join("written")).unwrap();
    bursar.set_clock(written.parse::<i64>().unwrap() - jiff::Timestamp::now().as_second());
    bursar.start();
    bursar
}

fn reported(bursar: &Bursar) -> Value {
    let budgets = bursar.json(&["budget", "list"]);
    let originals = files(&bursar.home().join("originals"));
    let ids = originals.iter().map(|file| file.file_stem().unwrap().to_str().unwrap());
    json!({
        "calls": bursar.calls(),
        "reports": GROUPINGS.map(|by| bursar.json(&["report", "--by", by])),
        "spent": budgets["budgets"][0]["spent"],
        "price": bursar.json(&["prices", "claude-novel"])["models"],
        "originals": ids.map(|id| (id, bursar.run(&["expand", id]))).collect::<Value>(),
    })
}

/// Markers aside, which may move.
fn prompt(dialect: usize, sent: &Value) -> Value {
    json!([format!("{:?}", Dialect::ALL[dialect].pieces(sent)), sent["context_management"]])
}

fn check(fixture: &Path) {
    let packed = std::fs::read(fixture.join(EXPECTED)).unwrap();
    let expected: Value = serde_json::from_slice(&zstd::decode_all(&packed[..]).unwrap()).unwrap();
    let mock = Mock::plain();
    let bursar = open(fixture, &mock);
    assert_within(&reported(&bursar), &expected["reported"]);
    let trimmed = expected["requests"][0]["session"].as_str().unwrap();
    let edits = bursar.json(&["why", trimmed, "--call", "2"])["edits"].take();
    let cut = edits
        .as_array()
        .unwrap()
        .iter()
        .find(|edit| edit["description"].to_string().contains("cut lines"));
    let shown =
        bursar.run(&["why", trimmed, "--call", "2", "--edit", &cut.unwrap()["number"].to_string()]);
    assert_has(&shown, "] step 50 of the pipeline");
    for call in expected["requests"].as_array().unwrap() {
        let [path, session] = ["path", "session"].map(|key| call[key].as_str().unwrap());
        bursar.post_with(path, &[("x-session-id", session)], &call["body"]);
        let dialect = call["dialect"].as_u64().unwrap() as usize;
        assert!(
            prompt(dialect, &mock.last().json()) == prompt(dialect, &call["sent"]),
            "{session}"
        );
    }
}

/// Holds conversations with every kind of edit, and returns the last request of each.
fn converse(bursar: &Bursar, provider: &Provider) -> Vec<Value> {
    let (mock, mut requests) = (&provider.mock, Vec::new());
    let mut keep = |talk: &Talk| {
        let path = format!("{}{}", talk.prefix, talk.dialect.path());
        requests.push(json!({"path": path, "session": talk.session, "dialect": talk.dialect as usize, "body": talk.body(), "sent": mock.last_turn().json()}));
    };
    bursar.configure(&format!("secrets = \"replace\"\n{NO_PAUSE_LEVERS}"));
    for dialect in Dialect::ALL {
        let mut talk =
            Talk { prefix: "/p/shop".into(), ..Talk::new(dialect, &format!("Build {dialect:?}.")) };
        let (secret, code) = (format!("ghp_{}", "aB3".repeat(12)), source("a", 60));
        talk.shell("make", &log("日本", 100)).shell("env", &secret).read("a.rs", &code);
        for _ in 0..2 {
            talk.tools(&[
                ("Bash", json!({"command": "make"}), &log("b", 100)),
                ("Read", json!({"file_path": "a.rs"}), &code),
            ]);
            talk.try_send(bursar);
        }
        keep(&talk);
    }
    for model in [SONNET, OPUS] {
        let mut talk = long_talk(model, bursar, provider, 10);
        provider.sleep(bursar, 600);
        talk.chat("Done.", "Go on.").send(bursar, mock);
        talk.read("f1.rs", "File unchanged since the last read.").send(bursar, mock);
        keep(&talk);
    }
    bursar.configure(&format!(
        "{NO_PAUSE_LEVERS}[compaction]\nceiling_tokens = 20000\nclearing = false"
    ));
    for model in [SONNET, OPUS] {
        let mut talk =
            Talk { system: format!("Summarised on {model}. ").repeat(200), ..Talk::caching(model) };
        talk.messages[0]["content"][0]["text"] = model.into();
        talk.chat(model, "Begin.").send(bursar, mock);
        for _ in 0..8 {
            step(&mut talk, bursar, provider);
            bursar.tick();
        }
        keep(&talk);
    }
    requests
}

fn write(fixture: &Path) {
    let (provider, silent) = (Provider::new(), Mock::new(|_, answer| answer.wait_for_close()));
    let mut bursar = Bursar::before(&provider.mock, "");
    let list = json!({"claude-novel": {"litellm_provider": "anthropic", "mode": "chat", "input_cost_per_token": 2e-6, "output_cost_per_token": 1e-5}});
    bursar.run(&[
        "prices",
        "update",
        "--from",
        &Mock::new(move |_, answer| answer.json(200, &list)).url(),
    ]);
    bursar.run(&["budget", "set", "shop", "50", "--per", "total"]);
    let requests = converse(&bursar, &provider);

    // One call is under way at the crash, and one has reached only the journal.
    bursar.configure(&format!("[upstreams]\nsilent = {:?}", silent.url()));
    bursar.tick();
    let _waiting = bursar.begin("/p/shop/silent/v1/messages", &[], &hello(SONNET));
    eventually("the call arrives", || (silent.count() == 1).then_some(()));
    let database = bursar.database();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    bursar.post(MESSAGES, &hello(SONNET));
    bursar.kill();
    database.execute_batch("COMMIT; VACUUM").unwrap();
    let mut edits = database.prepare("SELECT coalesce((SELECT key FROM json_each(edit, '$.change')), edit ->> 'change') FROM edits").unwrap();
    let kinds: BTreeSet<String> =
        edits.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    let wanted =
        "cleared cleared_by_provider note pointer restored signed_summary summary trimmed whole";
    assert_eq!(Vec::from_iter(kinds).join(" "), wanted);
    drop(edits);
    drop(database);

    ["originals", "proxies"]
        .iter()
        .for_each(|name| copy(&bursar.home().join(name), &fixture.join(name)));
    ["ledger.db", "prices.json"]
        .iter()
        .for_each(|name| _ = std::fs::copy(bursar.home().join(name), fixture.join(name)).unwrap());
    std::fs::write(
        fixture.join("written"),
        (jiff::Timestamp::now().as_second() + 1300).to_string(),
    )
    .unwrap();
    let expected = json!({"requests": requests, "reported": reported(&open(fixture, &silent))});
    std::fs::write(
        fixture.join(EXPECTED),
        zstd::encode_all(expected.to_string().as_bytes(), 19).unwrap(),
    )
    .unwrap();
}

#[test]
fn every_released_home_opens_with_its_bill_and_its_edits() {
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
    let homes = std::fs::read_dir(released).unwrap().map(|home| check(&home.unwrap().path()));
    assert!(homes.count() > 0);
}

/// With `FIXTURE=tests/released/NAME`, this keeps the home for a release.
#[test]
fn a_home_that_this_version_writes_opens_too() {
    let scratch = tempfile::tempdir().unwrap();
    let fixture = std::env::var_os("FIXTURE").map_or(scratch.path().to_owned(), Into::into);
    write(&fixture);
    check(&fixture);
}

/// Release 0.1.0 did this after a summary of its own.
#[test]
fn thinking_that_was_omitted_stays_out_in_every_dialect() {
    let prices = PriceTable::new(None, &Default::default()).unwrap();
    let rules = ModelRules::new(&prices, OPUS, Backend::Plain, 0);
    for (dialect, wire) in Dialect::ALL.into_iter().zip(bursar::dialect::Dialect::ALL) {
        let mut talk = Talk::new(dialect, "Fix the build.");
        talk.read("a.rs", "old output").think("bound-signature");
        let mut body = talk.chat("Done.", "Go on.").think("bound-signature").body();
        // `Talk` gives these two dialects no thinking of their own.
        match dialect {
            Dialect::Chat => body["messages"][4]["reasoning_content"] = "bound-signature".into(),
            Dialect::Gemini => {
                let thought = json!({"thought": true, "text": "bound-signature"});
                body["contents"][3]["parts"].as_array_mut().unwrap().insert(0, thought);
            }
            _ => {}
        }
        let body = body.to_string();
        let document = Document::parse(body.as_bytes()).unwrap();
        let transcript = wire.read(document.root(), dialect.path());
        let edit = |kind: Kind, change: Change| {
            let item: &Item = transcript.items.iter().rfind(|item| item.kind == kind).unwrap();
            Edit::new(item.place, change, 0)
        };
        let summary = edit(Kind::Answer, Change::Summary(vec!["Read a.rs.".into()]));
        let edits = Edits::from(vec![summary, edit(Kind::Thinking, Change::Omitted)]);
        let view = View::new(&transcript, &edits, &rules);
        let rewritten = Rewriter::new(wire, document.root(), &transcript, &view).replay(None, None);
        let sent: Value =
            serde_json::from_slice(&rewritten.splices.apply(body.as_bytes())).unwrap();
        let texts = ["Fix the build.", "Read a.rs.", "Done.", "Go on."];
        assert!(
            dialect.pieces(&sent).ends_with(&texts.map(|text| Piece::Text(text.into()))),
            "{dialect:?}"
        );
        assert!(!sent.to_string().contains("bound-signature"), "{dialect:?}");
    }
}

#[test]
fn a_lever_that_the_first_release_turned_off_stays_off_for_its_week() {
    let bursar = Bursar::stopped("");
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/0.1.0"), bursar.home());
    let sql = "INSERT INTO levers_off (upstream, model, lever, reason, at)
        VALUES ('anthropic', 'claude-opus-5-5', 'renewals', 'it failed', unixepoch() * 1000)";
    bursar.database().execute(sql, []).unwrap();
    assert_has(&bursar.run(&["report"]), "That holds for all callers");
    bursar.set_clock(8 * 24 * 3600);
    assert_eq!(bursar.json(&["report"])["levers_off"], json!([]));
}
