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
    /// A rule that it does not keep as Bursar assumes, by its name in `bursar verify`.
    pub breaks: Option<&'static str>,
    /// The next request is refused for no reason of its own.
    pub fails_once: bool,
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
                .map(|words| format!("{words}: not permitted"))
                .or(std::mem::take(&mut state.fails_once).then(|| "Try again.".into()));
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
        if body["compaction"].is_object() && self.breaks == Some("compaction") {
            return Err("compaction: not permitted".into());
        }
        let binds = body["model"] == OPUS || self.breaks == Some("thinking");
        let signature = check_thinking(&blocks, binds)?;
        let edits = &body["context_management"]["edits"];
        let cleared = clear(&mut blocks, edits, self.breaks != Some("keep"));

        let cache_key = json!([body["model"], (self.breaks == Some("clearing")).then_some(edits)]);
        let mut end = (xxh3_64_with_seed(cache_key.to_string().as_bytes(), 0), 0);
        let extend = |block: &Value| {
            let text = block.to_string();
            end = (xxh3_64_with_seed(text.as_bytes(), end.0), end.1 + text.len() as u64 / 4);
            end
        };
        let prefixes: Vec<(u64, u64)> = blocks.iter().map(extend).collect();
        if counts_only {
            return Ok(json!({"input_tokens": end.1}));
        }
        let cache_before = self.cache.clone();
        let output = body["max_tokens"].as_u64().unwrap_or(100).min(100);
        let usage = self.bill(&prefixes, &markers, output);
        if output == 0 && self.breaks == Some("renewal") {
            self.cache = cache_before;
        }
        self.bills.push(usage.clone());
        let content = match body["compaction"].is_object() {
            true => {
                json!({"type": "compaction", "content": "Signed summary.", "signature": "by-the-provider"})
            }
            false => json!({"type": "text", "text": "The model's summary."}),
        };
        let mut content = vec![content];
        if body["thinking"].is_object() {
            content.insert(0, json!({"type": "thinking", "thinking": "", "signature": signature}));
        }
        if body["max_tokens"] == 4000 {
            (self.signature, self.cleared) = (signature, cleared);
        }
        let applied = json!({"applied_edits": [{"cleared_tool_uses": cleared}]});
        Ok(
            json!({"type": "message", "model": body["model"], "content": content, "stop_reason": "end_turn", "usage": usage, "context_management": applied}),
        )
    }

    fn bill(&mut self, prefixes: &[(u64, u64)], markers: &[(usize, i64)], output: u64) -> Value {
        let now = self.now;
        self.cache.retain(|_, (expires, _)| *expires > now);
        let hits = |least_lifetime: i64| -> Vec<(u64, u64)> {
            let is_entry = |(prefix, _): &&(u64, u64)| {
                self.cache.get(prefix).is_some_and(|(_, lifetime)| *lifetime >= least_lifetime)
            };
            let hit =
                |&(at, _): &(usize, i64)| prefixes[..=at].iter().rev().take(20).find(is_entry);
            markers.iter().filter_map(hit).copied().collect()
        };
        let longest = |hits: &[(u64, u64)]| hits.iter().map(|(_, size)| *size).max().unwrap_or(0);
        let writes_long = markers
            .iter()
            .any(|&(at, lifetime)| lifetime > 300 && prefixes[at].1 > longest(&hits(0)));
        let builds_only_on_long = writes_long && self.breaks != Some("lifetimes");
        let hits = hits(if builds_only_on_long { 3600 } else { 0 });
        let read = longest(&hits);
        for (prefix, _) in hits {
            self.cache.entry(prefix).and_modify(|(expires, lifetime)| *expires = now + *lifetime);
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

fn clear(blocks: &mut [Value], edits: &Value, counts_spared: bool) -> usize {
    let Some(edit) = edits
        .as_array()
        .into_iter()
        .flatten()
        .find(|edit| edit["type"] == "clear_tool_uses_20250919")
    else {
        return 0;
    };
    let is_spared = |call: &&Value| {
        edit["exclude_tools"].as_array().is_some_and(|spared| spared.contains(&call["name"]))
    };
    let calls = blocks
        .iter()
        .rev()
        .filter(|block| block["type"] == "tool_use" && (counts_spared || !is_spared(block)))
        .skip(edit["keep"]["value"].as_u64().unwrap() as usize);
    let old: Vec<Value> =
        calls.filter(|call| !is_spared(call)).map(|call| call["id"].clone()).collect();
    blocks
        .iter_mut()
        .filter(|block| old.contains(&block["tool_use_id"]))
        .for_each(|result| result["content"] = "[cleared]".into());
    let loses_input = |block: &&mut Value| {
        let tools = edit["clear_tool_inputs"].as_array();
        old.contains(&block["id"]) && tools.is_some_and(|tools| tools.contains(&block["name"]))
    };
    blocks.iter_mut().filter(loses_input).for_each(|call| call["input"] = json!({}));
    old.len()
}
