//! Invariant 1 under random sequences of what users do.

use fastrand::Rng;

use crate::compaction::long_talk;
use crate::support::*;

/// `SEEDS=100 ./test proxy prefix` tries more.
const SEEDS: u64 = 30;
const ACTS: usize = 70;

/// A conversation, with its last request as it went up.
#[derive(Clone)]
struct Thread {
    talk: Talk,
    /// For the thinking of the answer to each request, by its number of messages.
    signatures: Vec<Option<String>>,
    last_sent: Vec<Value>,
    cleared: usize,
    is_rewound: bool,
}

fn last_recall_path(sent: &[Value]) -> Option<String> {
    let text = Value::from(sent).to_string();
    Some(recall_path(&text[text.rfind("bursar-output/")?..]).to_owned())
}

struct World {
    rng: Rng,
    provider: Provider,
    bursar: Bursar,
    compaction: &'static str,
    threads: Vec<Thread>,
    /// The messages of every request that has gone up.
    sent: Vec<Vec<Value>>,
    acts: Vec<String>,
}

impl World {
    fn new(seed: u64) -> Self {
        let provider = Provider::new();
        let compaction = [
            "keep_turns = 2",
            "ceiling_tokens = 12000\nclearing = false",
            "ceiling_tokens = 12000\nkeep_turns = 3",
        ][seed as usize % 3];
        let bursar = Bursar::before(&provider.mock, &format!("[compaction]\n{compaction}"));
        let acts = vec![format!("seed {seed}")];
        Self {
            rng: Rng::with_seed(seed),
            provider,
            bursar,
            compaction,
            threads: Vec::new(),
            sent: Vec::new(),
            acts,
        }
    }

    /// All conversations open with the same words.
    fn open(&mut self) {
        let mut talk = Talk::caching(if self.rng.bool() { OPUS } else { SONNET });
        talk.prefix = "/p/shop".into();
        talk.session = self.rng.bool().then(|| format!("session-{}", self.rng.u64(..)));
        let (signatures, last_sent) = (Vec::new(), Vec::new());
        self.threads.push(Thread { talk, signatures, last_sent, cleared: 0, is_rewound: false });
        self.send(self.threads.len() - 1);
    }

    fn act(&mut self) {
        let at = if self.rng.u8(..4) == 0 { self.rng.usize(..self.threads.len()) } else { 0 };
        let act =
            ["open", "model", "rename", "rewind", "fork", "settings", "count", "restart", "pause"]
                .get(self.rng.usize(..24))
                .unwrap_or(&"turn");
        self.acts.push(format!("{act} {at}"));
        let thread = &mut self.threads[at];
        match *act {
            "open" => self.open(),
            "model" => {
                thread.talk.model = if thread.talk.model == OPUS { SONNET } else { OPUS }.into()
            }
            // Until the model has had a turn, nothing tells a conversation from one elsewhere.
            "rename" if thread.talk.messages.len() > 1 => {
                thread.talk.prefix = format!("/p/shop-{}", self.rng.u8(..3));
            }
            "rewind" => {
                let turns =
                    self.rng.usize(..=thread.talk.messages.len() / 2).min(self.rng.usize(1..9));
                thread.talk.messages.truncate(thread.talk.messages.len() - 2 * turns);
                thread.is_rewound = true;
            }
            "fork" => {
                let mut fork = thread.clone();
                fork.talk.session = Some(format!("fork-{}", self.rng.u64(..)));
                // The original may compact the turns that they share before the fork is first sent.
                fork.is_rewound = true;
                self.threads.push(fork);
                self.take_turn(self.threads.len() - 1);
            }
            "settings" => self.change_settings(),
            "count" => {
                let mut talk = thread.talk.clone();
                talk.read("next.rs", &secret(0));
                let headers = Vec::from_iter(talk.session.iter().map(|id| ("x-session-id", &**id)));
                let path = format!("{}{MESSAGES}/count_tokens", talk.prefix);
                assert_eq!(self.bursar.post_with(&path, &headers, &talk.body()).status, 200);
            }
            "restart" => self.bursar.restart(),
            "pause" => self.provider.sleep(&self.bursar, 4000),
            _ => self.take_turn(at),
        }
    }

    fn change_settings(&mut self) {
        let secrets = self.rng.choice(["off", "warn", "replace", "replace"]).unwrap();
        let mode = self.rng.choice(["observe", "lossless", "full", "full", "full"]).unwrap();
        self.bursar.configure(&format!(
            "secrets = {secrets:?}\nmode = {mode:?}\n[compaction]\n{}",
            self.compaction
        ));
        self.bursar.tick();
    }

    fn take_turn(&mut self, at: usize) {
        let Thread { talk, signatures, last_sent, .. } = &mut self.threads[at];
        let signature = signatures[talk.messages.len()].clone();
        let name = format!("n{}", self.rng.u32(..));
        let known = format!("f{}", self.rng.u8(..3));
        // As a real model's ids do, these words tell each turn from all others.
        let turn = talk.messages.len();
        match self.rng.u8(..8) {
            0 => talk.chat("Done.", &format!("Now {}.", secret(self.rng.u8(..2)))),
            1 => talk.shell("env", &secret(self.rng.u8(..2))),
            2 => talk.shell("make", &log(&name, 150)),
            3 if let Some(path) = last_recall_path(last_sent) => {
                talk.read(&format!("{path}/lines/20-{}", self.rng.u8(20..99)), "No such file.")
            }
            3 | 4 => talk.read(&known, &source(&known, 100)),
            _ => talk.read(&name, &source(&name, 150)),
        };
        let words = json!({"type": "text", "text": name});
        talk.messages[turn]["content"].as_array_mut().unwrap().insert(0, words);
        if let Some(signature) = signature {
            talk.think(&signature);
        }
        self.send(at);
    }

    fn send(&mut self, at: usize) {
        let thread = &mut self.threads[at];
        let reply = thread.talk.try_send(&self.bursar);
        let story = self.acts.join(", ");
        assert_eq!(reply.status, 200, "{story}: {}", reply.text());
        self.bursar.tick();
        let state = self.provider.state.lock();
        let messages = without_markers(&self.provider.mock.last_turn().json());
        self.provider.mock.forget();

        if !has_just_compacted(&self.bursar) && !thread.last_sent.is_empty() {
            let last_turn = messages.iter().rposition(|message| message["role"] == "assistant");
            let history = &messages[..last_turn.unwrap()];
            let is_as_before = if thread.is_rewound {
                self.sent.iter().any(|earlier| earlier.starts_with(history))
            } else {
                thread.last_sent == history && state.cleared == thread.cleared
            };
            assert!(is_as_before, "{story}: {}", first_difference(&self.sent, history));
        }
        assert_pointers_hold(&messages, &story);
        thread.signatures.resize(thread.talk.messages.len(), None);
        thread.signatures.push((thread.talk.model == OPUS).then(|| state.signature.clone()));
        self.sent.push(messages.clone());
        thread.last_sent = messages;
        thread.cleared = state.cleared;
        thread.is_rewound = false;
    }
}

fn secret(number: u8) -> String {
    format!("TOKEN=ghp_{}", format!("aB{number}").repeat(12))
}

fn without_markers(body: &Value) -> Vec<Value> {
    let mut messages = body["messages"].as_array().unwrap().clone();
    for block in messages.iter_mut().flat_map(|message| message["content"].as_array_mut().unwrap())
    {
        block.as_object_mut().unwrap().shift_remove("cache_control");
    }
    messages
}

/// From the earlier request that is most like this one.
fn first_difference(sent: &[Vec<Value>], history: &[Value]) -> String {
    let shared =
        |earlier: &&Vec<Value>| earlier.iter().zip(history).take_while(|(a, b)| a == b).count();
    let closest = sent.iter().max_by_key(shared).unwrap();
    let at = shared(&closest);
    let [was, is] = [closest.get(at), history.get(at)].map(|message| json!(message).to_string());
    format!("message {at} was {was:.400} and is {is:.400}")
}

fn has_just_compacted(bursar: &Bursar) -> bool {
    let sql = "SELECT count(*) > 0 FROM decisions
        WHERE call = (SELECT max(id) FROM calls WHERE purpose = 'agent')
            AND (reason LIKE 'cleared %' OR reason LIKE 'replaced the first %')";
    bursar.database().query_row(sql, [], |row| row.get(0)).unwrap()
}

/// A file that a pointer stands for is somewhere in the request.
fn assert_pointers_hold(messages: &[Value], story: &str) {
    let all = json!(messages).to_string();
    for [call, result] in messages.array_windows() {
        if result["content"][0]["content"].as_str().is_some_and(|text| text.contains("still above"))
        {
            let blocks = call["content"].as_array().unwrap();
            let file = blocks.last().unwrap()["input"]["file_path"].as_str().unwrap();
            assert!(all.contains(&format!("{file}_value_99")), "{story}");
        }
    }
}

#[test]
fn no_ordinary_act_changes_what_was_sent() {
    let seeds = std::env::var("SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let mut compactions = 0;
    for seed in 0..seeds {
        let mut world = World::new(seed);
        world.open();
        (0..ACTS).for_each(|_| world.act());
        assert!(world.bursar.column("status").iter().all(|status| status == 200), "seed {seed}");
        compactions += world
            .bursar
            .column("miss_cause")
            .iter()
            .filter(|cause| *cause == "bursar_compacted")
            .count();
    }
    assert!(compactions as u64 >= seeds);
}

#[test]
fn counting_tokens_clears_nothing_that_the_call_would_keep() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "");
    // Its markers are Bursar's, which a count goes without.
    let mut talk = Talk::new(Dialect::Anthropic, "Fix it.");
    for name in (0..14).map(|number| format!("f{number}")) {
        talk.read(&name, &source(&name, 150)).send(&bursar, &provider.mock);
    }
    let sent = without_markers(&provider.mock.last().json());
    talk.chat("Done.", "Go on.");
    let headers = Vec::from_iter(talk.session.iter().map(|id| ("x-session-id", &**id)));
    bursar.post_with(&format!("{MESSAGES}/count_tokens"), &headers, &talk.body());
    let counted = provider.mock.last().json();
    assert_eq!(counted["messages"].as_array().unwrap()[1..sent.len()], sent[1..]);
}

#[test]
fn a_call_on_another_model_leaves_the_first_ones_cache_to_come_back_to() {
    let provider = Provider::new();
    let bursar = Bursar::before(&provider.mock, "");
    let mut talk = long_talk(SONNET, &bursar, &provider, 14);
    let cached = provider.last_bill("cache_read_input_tokens");
    for model in ["claude-haiku-4-5", SONNET] {
        talk.model = model.into();
        talk.chat("Done.", "Go on.").send(&bursar, &provider.mock);
    }
    assert!(provider.last_bill("cache_read_input_tokens") > cached);
}

#[test]
fn each_of_many_conversations_with_one_opening_keeps_its_edits() {
    let mock = Mock::plain();
    let mut bursar = Bursar::before(&mock, "");
    let begin = |number: usize| {
        let mut talk = Talk { session: None, ..Talk::caching(SONNET) };
        let sent = talk.shell(&format!("make {number}"), &log("a", 100)).send(&bursar, &mock);
        assert_ne!(sent, talk.own());
        (talk, sent)
    };
    let talks: Vec<_> = (0..300).map(begin).collect();
    bursar.restart();
    for (mut talk, sent) in talks.into_iter().step_by(20) {
        assert!(talk.chat("Done.", "Go on.").send(&bursar, &mock).starts_with(&sent));
    }
}
