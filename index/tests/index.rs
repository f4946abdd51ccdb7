//! The index through the real `bursar`, which the variable `BURSAR` names. `../test` sets it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const REFUND: &str = "def round_refund(amount):\n    # Refunds are rounded towards the customer.\n    return ceiling_in_cents(amount)\n";

struct Place {
    folder: tempfile::TempDir,
    children: Vec<Child>,
}

impl Drop for Place {
    fn drop(&mut self) {
        self.children.iter_mut().for_each(|child| drop(child.kill().and_then(|()| child.wait())));
    }
}

impl Place {
    /// A home, and a repository `shop` with a few files.
    fn new(retrieval: &str) -> Self {
        let place = Self { folder: tempfile::tempdir().unwrap(), children: Vec::new() };
        place.write("home/config.toml", format!("[retrieval]\ndeadline_ms = 5000\n{retrieval}"));
        place.write("shop/.git/HEAD", "");
        place.write("shop/src/refund.py", REFUND);
        place.write(
            "shop/src/cart.py",
            "class Cart:\n    def total(self):\n        return round_refund(sum(self.prices))\n",
        );
        place.write(
            "shop/tests/test_refund.py",
            "def test_refund():\n    assert round_refund(1) == round_refund(1)\n",
        );
        place.write("shop/docs/motoring.md", "# Parking\nWhere to leave your automobile.\n");
        place
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let built = Path::new(env!("CARGO_BIN_EXE_bursar-index")).parent().unwrap();
        let mut command =
            Command::new(std::env::var_os("BURSAR").expect("run these tests with ./test"));
        command
            .args(arguments)
            .env_clear()
            .env("PATH", built)
            .env("BURSAR_HOME", self.path("home"))
            .env("HOME", self.path("home"));
        command
            .env("HF_ENDPOINT", "http://127.0.0.1:1")
            .env("BURSAR_ANN_FROM", "300")
            .current_dir(self.path("shop/src"));
        command
    }

    /// The output and the notes of a command that must succeed.
    fn run(&self, arguments: &[&str]) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [out, notes] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.success(), "{arguments:?}: {notes}");
        (out, notes)
    }

    fn search(&self, words: &[&str]) -> Vec<Value> {
        serde_json::from_str(&self.run(&[&["search", "--json"], words].concat()).0).unwrap()
    }

    fn paths(&self, words: &[&str]) -> Vec<String> {
        self.search(words).iter().map(|hit| hit["path"].as_str().unwrap().to_owned()).collect()
    }

    /// A Model2Vec model in which the two words mean the same.
    fn model(&self, name: &str, [one, other]: [&str; 2]) -> String {
        let model = json!({"type": "WordLevel", "unk_token": "[UNK]", "vocab": {"[UNK]": 0, one: 1, other: 2, "refund": 3}});
        self.write(
            &format!("{name}/tokenizer.json"),
            json!({"version": "1.0", "pre_tokenizer": {"type": "Whitespace"}, "model": model})
                .to_string(),
        );
        let head =
            json!({"embeddings": {"dtype": "F32", "shape": [4, 2], "data_offsets": [0, 32]}})
                .to_string();
        let rows = [0.0_f32, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0].map(f32::to_le_bytes).concat();
        self.write(
            &format!("{name}/model.safetensors"),
            [&(head.len() as u64).to_le_bytes()[..], head.as_bytes(), &rows].concat(),
        );
        self.write("home/config.toml", format!("[retrieval]\nmodel = {:?}", self.path(name)));
        self.run(&["index"]).0
    }

    /// Starts the proxy before a mock. Returns its URL, and the bodies that reach the mock.
    fn proxy(&mut self) -> (String, Receiver<Value>) {
        let (upstream, requests) = mock(
            |_| json!({"type": "message", "content": [], "usage": {"input_tokens": 900, "output_tokens": 9}}),
        );
        let mut child = self
            .command(&["serve", "--port=0", &format!("--upstream=up={upstream}")])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        self.children.push(child);
        (line.split([' ', ',']).find(|word| word.starts_with("http")).unwrap().to_owned(), requests)
    }
}

fn mock(answer: fn(&Value) -> Value) -> (String, Receiver<Value>) {
    let (listener, (sender, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head: Vec<String> = (&mut reader)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let length = head
                .iter()
                .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok())
                .unwrap_or(0);
            let request: Value = serde_json::from_reader(reader.take(length)).unwrap();
            let body = answer(&request).to_string();
            drop(sender.send(request));
            drop(write!(
                stream,
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            ));
        }
    });
    (url, requests)
}

fn post(url: &str, body: &Value) {
    let client: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    client.post(url).send_json(body).unwrap().into_body().read_to_vec().unwrap();
}

fn eventually(mut check: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !check() {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[test]
fn without_a_model_text_is_searched_and_a_definition_comes_first() {
    let place = Place::new("");
    assert!(
        String::from_utf8_lossy(&place.command(&["search", "x"]).output().unwrap().stderr)
            .contains("run `bursar index`")
    );
    assert!(place.run(&["index"]).1.contains("search will use text alone"));
    let hits = place.search(&["roundRefund"]);
    assert_eq!(
        json!(["path", "start_line", "end_line", "symbol", "text"].map(|key| &hits[0][key])),
        json!(["src/refund.py", 1, 3, "round_refund", REFUND])
    );
    assert_eq!(place.paths(&["rounding", "of", "refunds"])[0], "src/refund.py");
    let copies = ["v2/api.py", "v1/api.py", "tests/api.py"];
    copies.iter().for_each(|name| place.write(&format!("shop/{name}"), "def ship(): pass\n"));
    assert_eq!(place.paths(&["ship"]), copies);
    assert!(place.run(&["search", "cart"]).1.contains("searched on text alone"));
}

#[test]
fn secrets_and_foreign_files_are_skipped_and_other_encodings_are_read() {
    let place = Place::new("model = \"none\"");
    let key = format!("needle\n-----BEGIN PRIVATE KEY-----\n{}\n", "QUJD".repeat(16));
    let skipped = [
        (".env", "needle=1"),
        ("a.pem", "needle"),
        ("deploy.txt", &key),
        ("a.bin", "needle\0"),
        ("a.go", "// Code generated. DO NOT EDIT.\nneedle"),
        ("out/a.py", "needle"),
        ("big.txt", &"needle\n".repeat(200_000)),
        ("min.js", &"needle;".repeat(900)),
    ];
    skipped.iter().for_each(|(name, text)| place.write(&format!("shop/{name}"), text));
    place.write("shop/.gitignore", "out/\n");
    place.write("outside/a.py", "needle");
    std::os::unix::fs::symlink(place.path("outside"), place.path("shop/linked")).unwrap();
    std::os::unix::fs::symlink(place.path("outside/a.py"), place.path("shop/link.py")).unwrap();
    place.write(
        "shop/it's latin.py",
        b"# caf\xe9 cr\xe8me br\xfbl\xe9e, d\xe9j\xe0 vu\r\nneedle = 1\r\n",
    );
    place.write(
        "shop/wide.py",
        "\u{feff}needle = 'é'\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>(),
    );
    place.run(&["index"]);
    let mut texts: Vec<String> = place
        .search(&["needle"])
        .iter()
        .map(|hit| hit["text"].as_str().unwrap().to_owned())
        .collect();
    texts.sort();
    assert_eq!(texts, ["# café crème brûlée, déjà vu\r\nneedle = 1\r\n", "needle = 'é'\n"]);
    place.write("shop/it's latin.py", "other = 1\n");
    assert_eq!(place.paths(&["needle"]), ["wide.py"]);
}

#[test]
fn edits_deletions_ignores_kills_and_a_new_model_leave_nothing_stale() {
    let place = Place::new("");
    assert!(place.model("first", ["car", "automobile"]).contains("4 new or changed"));
    assert_eq!(place.paths(&["car"]), ["docs/motoring.md"]);
    place.write("shop/src/cart.py", "\n\nclass Basket:\n    pass\n");
    place.write("shop/src/refund.py", REFUND);
    assert!(place.run(&["index"]).0.contains("1 new or changed"));
    std::fs::remove_file(place.path("shop/src/refund.py")).unwrap();
    place.write("shop/.gitignore", "tests/\n");
    assert_eq!(
        (place.paths(&["round_refund"]), place.paths(&["Basket"])),
        (vec![], vec!["src/cart.py".to_owned()])
    );
    place.model("second", ["vehicle", "automobile"]);
    assert_eq!(
        (place.paths(&["car"]), place.paths(&["vehicle"])),
        (vec![], vec!["docs/motoring.md".to_owned()])
    );

    let mut rng = fastrand::Rng::with_seed(40);
    for round in 0..6 {
        (0..120).for_each(|file| {
            place.write(&format!("shop/many/{file}.py"), format!("round{round}x = {file}\n"))
        });
        let model =
            format!("--model={}", ["none", &place.path("second").to_string_lossy()][round % 3 % 2]);
        let mut child = Command::new(env!("CARGO_BIN_EXE_bursar-index"))
            .arg("--home")
            .arg(place.path("home"))
            .args([&model, "index"])
            .arg(place.path("shop"))
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(Duration::from_millis(rng.u64(20..200)));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(
            place.paths(&["--limit=999", "--by=text", &format!("round{round}x")]).len(),
            120
        );
    }
}

fn count_files(folder: &Path) -> usize {
    std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .map(|path| if path.is_dir() { count_files(&path) } else { 1 })
        .sum()
}

#[test]
fn many_small_updates_do_not_pile_up() {
    let place = Place::new("model = \"none\"");
    for edit in 0..=48 {
        place.write("shop/src/counter.py", format!("count = {edit}\n"));
        place.run(&["index"]);
    }
    assert!(
        count_files(&place.path("home/index")) < 15,
        "{}",
        count_files(&place.path("home/index"))
    );
    assert_eq!(place.search(&["count"])[0]["text"], "count = 48\n");
}

#[test]
fn an_endpoint_gives_the_vectors_and_a_large_index_finds_them_by_ann() {
    let (url, requests) = mock(|request| {
        let vector = |text: &Value| {
            let (text, mut rng) = (
                text.as_str().unwrap(),
                fastrand::Rng::with_seed(text.to_string().bytes().map(u64::from).sum()),
            );
            let is_car = text.contains("automobile") || text == "car";
            json!({"embedding": (0..8).map(|at| if is_car == (at == 0) { rng.f32() + 0.1 } else { 0.0 }).collect::<Vec<_>>()})
        };
        json!({"data": request["input"].as_array().unwrap().iter().map(vector).collect::<Vec<_>>()})
    });
    let place = Place::new(&format!("model = \"own\"\nendpoint = \"{url}/v1\""));
    (0..320).for_each(|file| {
        place.write(&format!("shop/many/{file}.py"), format!("value = {}\n", file * 7919))
    });
    place.run(&["index"]);
    assert_eq!(requests.recv().unwrap()["model"], "own");
    let index =
        std::fs::read_dir(place.path("home/index")).unwrap().next().unwrap().unwrap().path();
    assert!(
        std::fs::read_dir(index).unwrap().any(|build| build
            .unwrap()
            .path()
            .join("chunks.lance/_indices")
            .exists())
    );
    assert_eq!(place.paths(&["car"])[0], "docs/motoring.md");
    place.write("shop/docs/more.md", "Another automobile.\n");
    assert!(place.paths(&["car"])[..2].contains(&"docs/more.md".to_owned()));
}

/// A request in each dialect, with its path and where its messages are.
fn requests(prompt: &str) -> [(&'static str, &'static str, Value); 4] {
    let user = json!([{"role": "user", "content": prompt}]);
    [
        (
            "v1/messages",
            "messages",
            json!({"model": "claude-sonnet-4-6", "system": "Be brief.", "tools": [{"name": "Read"}], "messages": user}),
        ),
        (
            "chat/completions",
            "messages",
            json!({"model": "m", "tools": [{"function": {"name": "Read"}}], "messages": user}),
        ),
        ("responses", "input", json!({"model": "m", "tools": [{"name": "Read"}], "input": user})),
        (
            "models/m:generateContent",
            "contents",
            json!({"tools": [{"functionDeclarations": [{"name": "Read"}]}], "contents": [{"role": "user", "parts": [{"text": prompt}]}]}),
        ),
    ]
}

#[test]
fn attached_code_joins_the_prompt_and_stays_there_unchanged() {
    let mut place = Place::new("model = \"none\"\nmap_tokens = 200");
    place.run(&["index"]);
    let (base, arrived) = place.proxy();
    let send = |session: &str, path: &str, body: &Value| {
        post(&format!("{base}/p/shop/s/{session}/up/{path}"), body);
        arrived.recv().unwrap()
    };
    for (path, key, body) in requests("Why does round_refund round up?") {
        let mut sent = send(&path[..2], path, &body);
        let message = sent[key].take().to_string();
        assert!(
            [
                "Why does round_refund round up?",
                "reference material",
                "src/refund.py:1-3",
                "towards the customer",
                "cart.py: Cart"
            ]
            .iter()
            .all(|part| message.contains(part)),
            "{message}"
        );
        assert_eq!((&sent["system"], &sent["tools"]), (&body["system"], &body["tools"]));
    }

    let [(path, _, mut body), ..] = requests("Why does round_refund round up?");
    let first = send("v1", path, &body)["messages"][0].take();
    let mut go_on = |messages: Value| {
        body["messages"].as_array_mut().unwrap().extend(messages.as_array().unwrap().clone());
        let sent = send("v1", path, &body);
        assert_eq!(sent["messages"][0], first);
        sent["messages"].as_array().unwrap().last().unwrap().to_string()
    };
    let ask = |words: &str| json!([{"role": "assistant", "content": "So it is."}, {"role": "user", "content": words}]);
    assert!(!go_on(ask("And who calls round_refund?")).contains("towards the customer"));
    assert!(!go_on(ask("Thanks, that is all.")).contains("bursar"));
    place.write(
        "shop/src/refund.py",
        "def round_refund(amount):\n    return now_to_the_nearest_cent(amount)\n",
    );
    let mut round = 0;
    eventually(|| {
        round += 1;
        go_on(ask(&format!("Look at round_refund again, {round}."))).contains("nearest_cent")
    });
    go_on(
        json!([{"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "Read", "input": {"file_path": "/x/src/refund.py"}}]}, {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "ok"}]}]),
    );
    post(&format!("{base}/_bursar/tick"), &json!({}));
    let report = place.run(&["report", "--session", "v1"]).0;
    assert!(
        report.contains("Attached code cost $0.0")
            && report.contains("the file of 2 of 2 chunks")
            && report.contains("net saving: -$"),
        "{report}"
    );
}

#[test]
fn no_chunk_crosses_projects_and_a_dead_indexer_breaks_nothing() {
    let mut place = Place::new("model = \"none\"");
    place.run(&["index"]);
    place.write("elsewhere/shop/.git/HEAD", "");
    let ((base, arrived), root) = (place.proxy(), place.path(""));
    let is_attached = |prefix: &str, folder: &str| {
        let [(path, _, mut body), ..] =
            requests(&format!("Explain round_refund, {}.", fastrand::u64(..)));
        body["system"] = if folder.is_empty() {
            "None.".into()
        } else {
            format!("Working directory: {}", root.join(folder).display()).into()
        };
        post(&format!("{base}{prefix}/up/{path}"), &body);
        arrived.recv().unwrap().to_string().contains("towards the customer")
    };
    let cases = [
        ("", "shop/src"),
        ("/p/shop", ""),
        ("", ""),
        ("/p/blog", ""),
        ("", "elsewhere/shop"),
        ("/p/shop", "elsewhere/shop"),
    ];
    assert_eq!(
        cases.map(|(prefix, folder)| is_attached(prefix, folder)),
        [true, true, false, false, false, false]
    );

    let signal = |name: &str| {
        assert!(
            Command::new("pkill")
                .args([name, "-P", &place.children[0].id().to_string()])
                .status()
                .unwrap()
                .success()
        )
    };
    place.write("home/config.toml", "[retrieval]\nmodel = \"none\"");
    signal("-STOP");
    assert!(!is_attached("", "shop"));
    signal("-KILL");
    eventually(|| is_attached("", "shop"));
}

#[test]
fn the_mcp_server_searches_and_expands_in_few_words() {
    let mut place = Place::new("model = \"none\"");
    place.run(&["index"]);
    place.write("home/originals/0123456789ab.txt", "the whole log");
    let mut child =
        place.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut answers) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    place.children.push(child);
    let mut ask = |method: &str, params: Value| {
        writeln!(
            input,
            "{}",
            json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params})
        )
        .unwrap();
        let answer: Value = serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap();
        if method == "initialize" {
            writeln!(input, "{}", json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))
                .unwrap();
        }
        answer["result"].to_string()
    };
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}),
    );
    let tools = ask("tools/list", json!({}));
    assert!(tools.contains("expand") && tools.len() < 420, "{tools}");
    assert!(
        ask("tools/call", json!({"name": "search", "arguments": {"query": "round refund"}}))
            .contains("src/refund.py:1-3 round_refund\\ndef round_refund")
    );
    assert!(
        ask("tools/call", json!({"name": "expand", "arguments": {"id": "0123456789ab"}}))
            .contains("the whole log")
    );
    assert!(
        ask("tools/call", json!({"name": "expand", "arguments": {"id": "../config"}}))
            .contains("\"isError\":true")
    );
}
