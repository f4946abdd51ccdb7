mod client;
pub mod cloud;
mod mock;
pub mod postgres;
mod program;
mod provider;
mod talk;

pub use client::{Reply, send};
pub use cloud::Cloud;
pub use mock::{Mock, Request};
pub use postgres::{ADMIN_PASSWORD, Postgres, sql};
pub use program::Bursar;
pub use provider::Provider;
pub use serde_json::{Value, json};
pub use talk::{Dialect, Piece, Talk};

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Waits for something that another process does in its own time.
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_usd(actual: &Value, expected: f64) {
    assert!(
        (actual.as_f64().unwrap_or(f64::NAN) - expected).abs() < 1e-8,
        "{actual} is not {expected}"
    );
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(
        text.contains(part),
        "{part:?} is not in: {}",
        text.chars().take(3000).collect::<String>()
    );
}

/// All files and folders below a folder.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .flat_map(
            |path| if path.is_dir() { [files(&path), vec![path]].concat() } else { vec![path] },
        )
        .collect()
}

/// What a program printed on both outputs.
pub fn said(output: &std::process::Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

pub fn hello(model: &str) -> Value {
    json!({"model": model, "max_tokens": 1000, "messages": [{"role": "user", "content": "hello"}]})
}

pub fn message(model: &str, usage: Value) -> Value {
    json!({"type": "message", "model": model, "content": [{"type": "text", "text": "hi"}], "stop_reason": "end_turn", "usage": usage})
}

pub fn event(data: &Value) -> String {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or("message"))
}

/// The events of a Sonnet answer that bills 1,000 tokens in and 200 out, which is $0.006.
pub fn events(text: &str) -> [String; 4] {
    [
        json!({"type": "message_start", "message": {"model": SONNET, "usage": {"input_tokens": 1000, "output_tokens": 1}}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"input_tokens": 1000, "output_tokens": 200}}),
        json!({"type": "message_stop"}),
    ]
    .map(|data| event(&data))
}

/// A build log of so many lines, all different.
pub fn log(name: &str, lines: usize) -> String {
    (0..lines)
        .map(|line| {
            format!(
                "[{name}] step {line} of the pipeline is done with module number {}\n",
                line * 7
            )
        })
        .collect()
}

/// The first of Bursar's made-up paths in a text.
#[track_caller]
pub fn recall_path(text: &str) -> &str {
    let path = regex::Regex::new("bursar-output/([0-9a-f]{12}|removed)").unwrap();
    path.find(text).unwrap_or_else(|| panic!("no way back in {text}")).as_str()
}

/// A source file of so many lines, all different.
pub fn source(name: &str, lines: usize) -> String {
    (0..lines)
        .map(|line| format!("{line}\tlet {name}_value_{line} = compute({name}, {});\n", line * 3))
        .collect()
}

/// A conversation that has gone up with a log trimmed, and what reached the upstream.
pub fn trimmed_talk(bursar: &Bursar, mock: &Mock) -> (Talk, Vec<Piece>) {
    let target = format!("make target-{}", mock.count());
    let mut talk = Talk::new(Dialect::Anthropic, &format!("Fix {target}."));
    let sent = talk.shell(&target, &log("first", 300)).send(bursar, mock);
    assert_ne!(sent, talk.own());
    talk.chat("Done.", "Go on.");
    (talk, sent)
}

pub const SONNET: &str = "claude-sonnet-4-6";
pub const OPUS: &str = "claude-opus-5-5";
pub const MESSAGES: &str = "/anthropic/v1/messages";

/// Ends a process when the test does, however that ends.
pub struct Stopper(pub std::process::Child);

impl Drop for Stopper {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}
