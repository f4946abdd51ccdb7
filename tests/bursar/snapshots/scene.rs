//! A proxy and its providers, set up so that every run sends and books the same.

use std::cell::RefCell;
use std::sync::Arc;

use parking_lot::Mutex;

use super::record;
use crate::support::*;

/// Prices depend on the date.
const START: &str = "2026-12-01T08:00:00Z";

pub struct Scene {
    pub bursar: Bursar,
    /// Serves the Messages API.
    pub provider: Provider,
    /// Serves the other dialects.
    others: Mock,
    /// The last prompt that `others` has in its cache.
    cached: Arc<Mutex<Vec<u8>>>,
    answers: RefCell<Vec<String>>,
}

impl Scene {
    pub fn new(settings: &str) -> Self {
        let cached = Arc::<Mutex<Vec<u8>>>::default();
        let mut scene = Self {
            bursar: Bursar::stopped(""),
            provider: Provider::new(),
            others: caching_mock(cached.clone()),
            cached,
            answers: RefCell::default(),
        };
        // The home's path goes into prompts, and so into hashes and bills. This name for it never varies.
        scene.bursar.environment.push(("BURSAR_HOME", "/proc/self/cwd".into()));
        let start: jiff::Timestamp = START.parse().unwrap();
        scene.provider.sleep(&scene.bursar, start.as_second() - jiff::Timestamp::now().as_second());
        scene.restart(settings);
        scene
    }

    pub fn restart(&mut self, settings: &str) {
        let anthropic = self.provider.mock.url();
        let others = self.others.url();
        self.bursar.configure(&format!(
            "{settings}\n[upstreams]\nanthropic = {anthropic:?}\nopenai = {others:?}\ngemini = {others:?}"
        ));
        self.bursar.restart();
    }

    pub fn talk(&self, dialect: Dialect) -> Talk {
        Talk {
            session: Some("one".into()),
            prefix: "/p/shop".into(),
            ..Talk::new(dialect, "Fix the build.")
        }
    }

    /// An Anthropic conversation whose agent sets its own markers.
    pub fn caching_talk(&self, model: &str) -> Talk {
        Talk { session: Some("one".into()), prefix: "/p/shop".into(), ..Talk::caching(model) }
    }

    /// Returns once the call, and any of Bursar's own beside it, is booked.
    #[track_caller]
    pub fn send(&self, talk: &Talk) {
        let reply = talk.try_send(&self.bursar);
        assert_eq!(reply.status, 200, "{}", reply.text());
        self.bursar.tick();
    }

    pub fn sleep(&self, seconds: i64) {
        if seconds > 24 * 3600 {
            self.cached.lock().clear();
        }
        self.provider.sleep(&self.bursar, seconds);
    }

    /// Adds what the agent was answered to the snapshot.
    pub fn note_answer(&self, reply: &Reply) {
        self.answers.borrow_mut().push(format!("{} {}\n", reply.status, reply.text()));
    }

    #[track_caller]
    pub fn check(&self, name: &str) {
        self.bursar.tick();
        let sent = [self.provider.mock.requests(), self.others.requests()].concat();
        let snapshot = [
            record::requests(&sent),
            self.answers.borrow().concat(),
            record::ledger(&self.bursar.database()),
        ];
        insta::with_settings!(
            {snapshot_path => "expected", prepend_module_to_snapshot => false, omit_expression => true},
            { insta::assert_snapshot!(name, snapshot.join("\n")) }
        );
    }
}

/// Bills a token for four bytes, and reads from its cache what a prompt shares with the one before.
fn caching_mock(cached: Arc<Mutex<Vec<u8>>>) -> Mock {
    Mock::new(move |request, answer| {
        let prompt = request.body.len() / 4;
        let mut read = 0;
        if !request.asks_for_summary() {
            let before = std::mem::replace(&mut *cached.lock(), request.body.clone());
            read = record::shared_bytes(&before, &request.body) / 4;
        }
        let text = "The model's summary.";
        let details = json!({"cached_tokens": read});
        let body = if request.line.contains("/chat/completions") {
            json!({
                "choices": [{"message": {"content": text}, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": prompt, "prompt_tokens_details": details, "completion_tokens": 100},
            })
        } else if request.line.contains("/responses") {
            let details = json!({"cached_tokens": read, "cache_write_tokens": prompt - read});
            json!({
                "object": "response", "status": "completed",
                "output": [{"type": "message", "content": [{"type": "output_text", "text": text}]}],
                "usage": {"input_tokens": prompt, "input_tokens_details": details, "output_tokens": 100},
            })
        } else if request.line.contains("generateContent") {
            json!({
                "candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}],
                "usageMetadata": {"promptTokenCount": prompt, "cachedContentTokenCount": read, "candidatesTokenCount": 100},
            })
        } else {
            json!({"data": []})
        };
        answer.json(200, &body);
    })
}
