//! A home and a repository, and servers for Bursar to talk to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

pub use serde_json::{Value, json};

pub const REFUND: &str = "def round_refund(amount):\n    # Refunds are rounded towards the customer.\n    return ceiling_in_cents(amount)\n";

pub struct Place {
    folder: tempfile::TempDir,
    pub children: Vec<Child>,
}

impl Drop for Place {
    fn drop(&mut self) {
        self.children.iter_mut().for_each(|child| drop(child.kill().and_then(|()| child.wait())));
    }
}

impl Place {
    /// A home, and a repository `shop` with a few files.
    pub fn new(retrieval: &str) -> Self {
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

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let built = Path::new(env!("CARGO_BIN_EXE_bursar-index")).parent().unwrap();
        let mut command =
            Command::new(std::env::var_os("BURSAR").expect("run these tests with ./test"));
        command
            .args(arguments)
            .env_clear()
            .env("PATH", format!("{}:{}", built.display(), std::env::var("PATH").unwrap()))
            .env("BURSAR_HOME", self.path("home"))
            .env("HOME", self.path("home"));
        command
            .env("HF_ENDPOINT", "http://127.0.0.1:1")
            .env("BURSAR_ANN_FROM", "300")
            .current_dir(self.path("shop/src"));
        command
    }

    /// The output and the notes of a command that must succeed.
    pub fn run(&self, arguments: &[&str]) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [out, notes] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(output.status.success(), "{arguments:?}: {notes}");
        (out, notes)
    }

    pub fn search(&self, words: &[&str]) -> Vec<Value> {
        serde_json::from_str(&self.run(&[&["search", "--json"], words].concat()).0).unwrap()
    }

    pub fn paths(&self, words: &[&str]) -> Vec<String> {
        self.search(words).iter().map(|hit| hit["path"].as_str().unwrap().to_owned()).collect()
    }

    /// Starts `bursar-index` itself on `shop`, so that a kill reaches it.
    pub fn indexer(&self, arguments: &[&str]) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bursar-index"));
        command.arg("--home").arg(self.path("home")).args(arguments).arg(self.path("shop"));
        command.stdout(Stdio::null()).spawn().unwrap()
    }

    pub fn git(&self, arguments: &str) {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@localhost"]);
        git.args(arguments.split(' ')).current_dir(self.path("shop"));
        let output = git.env("HOME", self.path("home")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// Makes `shop` a real repository, with all its files in one commit.
    pub fn commit(&self) {
        std::fs::remove_dir_all(self.path("shop/.git")).unwrap();
        for arguments in ["init", "add .", "commit -m first"] {
            self.git(arguments);
        }
    }

    /// The folder of the only index.
    pub fn index_folder(&self) -> PathBuf {
        std::fs::read_dir(self.path("home/index")).unwrap().next().unwrap().unwrap().path()
    }

    pub fn manifest(&self) -> Value {
        let bytes = std::fs::read(self.index_folder().join("manifest.json")).unwrap();
        serde_json::from_slice(&bytes).unwrap()
    }

    /// A Model2Vec model in which the two words mean the same.
    pub fn model(&self, name: &str, [one, other]: [&str; 2]) -> String {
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
    pub fn proxy(&mut self) -> (String, Receiver<Value>) {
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

/// Answers each request with JSON, and passes the request on.
pub fn mock(answer: impl Fn(&Value) -> Value + Send + 'static) -> (String, Receiver<Value>) {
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
            drop(sender.send(request.clone()));
            let body = answer(&request).to_string();
            drop(write!(
                stream,
                "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            ));
        }
    });
    (url, requests)
}

pub fn post(url: &str, body: &Value) {
    let client = reqwest::blocking::Client::builder().no_proxy().build().unwrap();
    client.post(url).json(body).send().unwrap().error_for_status().unwrap().bytes().unwrap();
}

pub fn eventually(mut check: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !check() {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(100));
    }
}

pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text}");
}
