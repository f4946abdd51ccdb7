//! The real binary, in a home of its own.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;

use rusqlite::types::ValueRef;
use tempfile::TempDir;

use super::client::Sent;
use super::{Mock, Reply, Value, json, send};

pub struct Bursar {
    home: Arc<TempDir>,
    pub port: u16,
    pub child: Option<Child>,
    pub arguments: Vec<String>,
    pub environment: Vec<(&'static str, String)>,
}

impl Bursar {
    /// A home with these settings, and no proxy yet.
    pub fn stopped(settings: &str) -> Self {
        let bursar = Self {
            home: Arc::new(TempDir::new().unwrap()),
            port: 0,
            child: None,
            arguments: Vec::new(),
            environment: Vec::new(),
        };
        bursar.configure(settings);
        bursar
    }

    /// A proxy whose every upstream is that mock.
    pub fn before(mock: &Mock, settings: &str) -> Self {
        let mut bursar = Self::stopped(settings);
        let names =
            ["anthropic", "openai", "chatgpt", "gemini", "openrouter", "deepseek", "ollama"];
        bursar.arguments = names.map(|name| format!("--upstream={name}={}", mock.url())).into();
        bursar.start();
        bursar
    }

    /// Another proxy on the same home.
    pub fn second(&self) -> Self {
        let mut second = Self {
            home: self.home.clone(),
            port: 0,
            child: None,
            arguments: self.arguments.clone(),
            environment: Vec::new(),
        };
        second.start();
        second
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn configure(&self, settings: &str) {
        self.write("config.toml", settings);
    }

    /// Writes a file under the home, in one step.
    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let (path, staged) = (self.home().join(name), self.home().join("staged"));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&staged, text).unwrap();
        std::fs::rename(staged, &path).unwrap();
        path
    }

    /// Sets the clock of every process in this home, in seconds ahead of the real one.
    pub fn set_clock(&self, seconds_ahead: i64) {
        self.write("clock", &seconds_ahead.to_string());
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bursar"));
        command
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("TZ", "UTC")
            .env("AWS_EC2_METADATA_DISABLED", "true")
            .current_dir(self.home())
            .stdin(Stdio::null());
        command
            .env("HOME", self.home())
            .env("BURSAR_HOME", self.home())
            .env("BURSAR_TEST_CLOCK", self.home().join("clock"))
            .env("BURSAR_TEST_PANIC", self.home().join("panic"));
        command.envs(self.environment.clone());
        command
    }

    pub fn start(&mut self) {
        let log = std::fs::File::options()
            .append(true)
            .create(true)
            .open(self.home().join("log"))
            .unwrap();
        let mut command = self.command();
        command
            .args(["serve", "--port", "0"])
            .args(&self.arguments)
            .env("BURSAR_LOG", "trace")
            .stdout(Stdio::piped())
            .stderr(log);
        let child = self.child.insert(command.spawn().unwrap());
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let port = line.split(',').next().and_then(|url| url.rsplit(':').next()?.parse().ok());
        self.port = port.unwrap_or_else(|| panic!("the proxy did not start: {}", self.log()));
    }

    /// As `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    pub fn restart(&mut self) {
        self.kill();
        self.start();
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.home().join("log")).unwrap_or_default()
    }

    pub fn begin(&self, path: &str, headers: &[(&str, &str)], body: &Value) -> Sent {
        send(self.port, &format!("POST {path}"), headers, body.to_string().as_bytes()).unwrap()
    }

    pub fn request(&self, line: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        send(self.port, line, headers, body)
            .unwrap()
            .reply()
            .unwrap_or_else(|| panic!("no answer: {}", self.log()))
    }

    pub fn post_with(&self, path: &str, headers: &[(&str, &str)], body: &Value) -> Reply {
        self.request(&format!("POST {path}"), headers, body.to_string().as_bytes())
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.post_with(path, &[], body)
    }

    pub fn tick(&self) {
        if self.child.is_some() {
            assert_eq!(self.request("POST /_bursar/tick", &[], b"").status, 200);
        }
    }

    pub fn try_run(&self, arguments: &[&str]) -> Output {
        self.command().args(arguments).output().unwrap()
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> String {
        self.tick();
        let output = self.try_run(arguments);
        assert!(
            output.status.success(),
            "{arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// The error of a command that must fail.
    #[track_caller]
    pub fn fails(&self, arguments: &[&str]) -> String {
        let output = self.try_run(arguments);
        assert!(!output.status.success(), "{arguments:?} succeeded");
        String::from_utf8(output.stderr).unwrap()
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[arguments, &["--json"]].concat())).unwrap()
    }

    pub fn total(&self) -> Value {
        self.json(&["report"])["total"].take()
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.home().join("ledger.db")).unwrap()
    }

    /// The rows of the documented view of calls, oldest first.
    pub fn calls(&self) -> Vec<Value> {
        self.tick();
        let database = self.database();
        let mut statement = database.prepare("SELECT * FROM v_calls ORDER BY id").unwrap();
        let names: Vec<String> = statement.column_names().map(str::to_owned).collect();
        let cell = |value: ValueRef| match value {
            ValueRef::Integer(number) => json!(number),
            ValueRef::Real(number) => json!(number),
            other => json!(other.as_str().ok()),
        };
        let row = |row: &rusqlite::Row| {
            Ok(names
                .iter()
                .enumerate()
                .map(|(at, name)| (name.clone(), cell(row.get_ref_unwrap(at))))
                .collect())
        };
        statement.query_map([], row).unwrap().map(Result::unwrap).collect()
    }

    /// One column of [`Self::calls`].
    pub fn column(&self, name: &str) -> Vec<Value> {
        self.calls().into_iter().map(|mut call| call[name].take()).collect()
    }
}

impl Drop for Bursar {
    fn drop(&mut self) {
        self.kill();
        assert!(std::thread::panicking() || !self.log().contains("panicked"), "{}", self.log());
    }
}
