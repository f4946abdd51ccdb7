//! A small model of the Messages API: its cache, its marker rules, its clearing and its bound thinking.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Bursar, Mock, OPUS, Value, json};

#[derive(Default)]
pub struct State {
    /// In seconds.
    now: i64,
    /// When each prefix expires, and its lifetime.
    cache: HashMap<u64, (i64, i64)>,
    /// The signature for the thinking of the latest answer.
    pub signature: String,
    /// The usage of each call, and how many results the last one had cleared.
    pub bills: Vec<Value>,
    pub cleared: usize,
    /// A request that holds this is refused, with these words.
    pub refuses: Option<&'static str>,
    /// Reading an entry does not make it last longer.
    pub never_renews: bool,
}

pub struct Provider {
    pub mock: Mock,
    pub state: Arc<Mutex<State>>,
}

impl Provider {
    pub fn new() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let mock = Mock::new(move |request, answer| {
            let mut state = shared.lock();
            let refused = state
                .refuses
                .filter(|words| request.text().contains(words))
                .map(|words| format!("{words}: not permitted"));
            match refused.map_or_else(|| state.answer(&request.json(), request.line.contains("count_tokens")), Err) {
                Ok(message) => answer.json(200, &message),
                Err(why) => answer.json(400, &json!({"type": "error", "error": {"type": "invalid_request_error", "message": why}})),
            }
        });
        Self { mock, state }
    }

    /// Lets time pass for the provider and the proxy, in one jump, as when a laptop sleeps.
    pub fn sleep(&self, bursar: &Bursar, seconds: i64) {
        let mut state = self.state.lock();
        state.now += seconds;
        bursar.set_clock(state.now);
        drop(state);
        bursar.tick();
    }

    /// Lets time pass with the proxy awake.
    pub fn pause(&self, bursar: &Bursar, seconds: i64) {
        (0..seconds / 10).for_each(|_| self.sleep(bursar, 10));
    }

    pub fn last_bill(&self, class: &str) -> u64 {
        self.state.lock().bills.last().unwrap()[class].as_u64().unwrap()
    }
}

fn blocks(body: &Value) -> Vec<Value> {
    let contents =
        body["messages"].as_array().into_iter().flatten().map(|message| &message["content"]);
    let parts = |content: &Value| {
        content.as_str().map_or(content.as_array().cloned().unwrap_or_default(), |text| {
            vec![json!({"type": "text", "text": text})]
        })
    };
    [&body["tools"], &body["system"]].into_iter().chain(contents).flat_map(parts).collect()
}

impl State {
    pub fn forget_cache(&mut self) {
        self.cache.clear();
    }

    fn answer(&mut self, body: &Value, counts_only: bool) -> Result<Value, String> {
        let mut blocks = blocks(body);
        let unmarkable = |block: &Value| block["type"] == "thinking" || block["text"] == "";
        if blocks.iter().any(|block| block["cache_control"].is_object() && unmarkable(block)) {
            return Err("this block takes no marker".into());
        }
        let lifetime = |marker: Value| if marker["ttl"] == "1h" { 3600 } else { 300 };
        let take_marker = |(at, block): (usize, &mut Value)| {
            Some((at, lifetime(block.as_object_mut()?.shift_remove("cache_control")?)))
        };
        let markers: Vec<(usize, i64)> =
            blocks.iter_mut().enumerate().filter_map(take_marker).collect();
        if markers.len() > 4 || !markers.is_sorted_by_key(|(_, lifetime)| -lifetime) {
            return Err("an illegal set of markers".into());
        }
        let signature = check_thinking(&blocks, body["model"] == OPUS)?;
        let cleared = clear(&mut blocks, &body["context_management"]["edits"]);

        let mut end = (xxh3_64_with_seed(body["model"].to_string().as_bytes(), 0), 0);
        let extend = |block: &Value| {
            let text = block.to_string();
            end = (xxh3_64_with_seed(text.as_bytes(), end.0), end.1 + text.len() as u64 / 4);
            end
        };
        let prefixes: Vec<(u64, u64)> = blocks.iter().map(extend).collect();
        if counts_only {
            return Ok(json!({"input_tokens": end.1}));
        }
        let usage = self.bill(&prefixes, &markers, if body["max_tokens"] == 0 { 0 } else { 100 });
        self.bills.push(usage.clone());
        let content = match body["compaction"].is_object() {
            true => {
                json!({"type": "compaction", "content": "Signed summary.", "signature": "by-the-provider"})
            }
            false => json!({"type": "text", "text": "The model's summary."}),
        };
        if body["max_tokens"] == 4000 {
            (self.signature, self.cleared) = (signature, cleared);
        }
        let applied = json!({"applied_edits": [{"cleared_tool_uses": cleared}]});
        Ok(
            json!({"type": "message", "model": body["model"], "content": [content], "stop_reason": "end_turn", "usage": usage, "context_management": applied}),
        )
    }

    fn bill(&mut self, prefixes: &[(u64, u64)], markers: &[(usize, i64)], output: u64) -> Value {
        let now = self.now;
        self.cache.retain(|_, (expires, _)| *expires > now);
        let mut read = 0;
        for &(at, _) in markers {
            let Some((prefix, size)) = prefixes[..=at]
                .iter()
                .rev()
                .take(20)
                .find(|(prefix, _)| self.cache.contains_key(prefix))
            else {
                continue;
            };
            read = read.max(*size);
            self.cache.entry(*prefix).and_modify(|(expires, lifetime)| {
                *expires = if self.never_renews { *expires } else { now + *lifetime }
            });
        }
        let (mut long, mut written) = (read, read);
        for &(at, lifetime) in markers.iter().filter(|(at, _)| prefixes[*at].1 > read) {
            self.cache.insert(prefixes[at].0, (now + lifetime, lifetime));
            written = prefixes[at].1;
            long = if lifetime > 300 { written } else { long };
        }
        json!({
            "input_tokens": prefixes[prefixes.len() - 1].1 - written, "cache_read_input_tokens": read, "cache_creation_input_tokens": written - read,
            "cache_creation": {"ephemeral_5m_input_tokens": written - long, "ephemeral_1h_input_tokens": long - read}, "output_tokens": output,
        })
    }
}

/// Thinking must bear the hash of all other blocks before it, unless a signed summary precedes it.
fn check_thinking(blocks: &[Value], binds: bool) -> Result<String, String> {
    let (mut hash, mut compacted) = (0, false);
    for block in blocks {
        compacted |= block["signature"] == "by-the-provider";
        if block["type"] != "thinking" {
            hash = xxh3_64_with_seed(block.to_string().as_bytes(), hash);
        } else if binds && !compacted && block["signature"] != hash.to_string().as_str() {
            return Err("The block is bound to a different conversation".into());
        }
    }
    Ok(hash.to_string())
}

fn clear(blocks: &mut [Value], edits: &Value) -> usize {
    let Some(edit) = edits
        .as_array()
        .into_iter()
        .flatten()
        .find(|edit| edit["type"] == "clear_tool_uses_20250919")
    else {
        return 0;
    };
    let calls = blocks
        .iter()
        .rev()
        .filter(|block| block["type"] == "tool_use")
        .skip(edit["keep"]["value"].as_u64().unwrap() as usize);
    let is_spared = |call: &&Value| {
        edit["exclude_tools"].as_array().is_some_and(|spared| spared.contains(&call["name"]))
    };
    let old: Vec<Value> =
        calls.filter(|call| !is_spared(call)).map(|call| call["id"].clone()).collect();
    blocks
        .iter_mut()
        .filter(|block| old.contains(&block["tool_use_id"]))
        .for_each(|result| result["content"] = "[cleared]".into());
    old.len()
}
