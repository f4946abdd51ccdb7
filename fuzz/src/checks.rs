//! What must hold for any input. Where a check has choices, the input's first byte makes them.

use std::sync::LazyLock;

use serde_json::Value as Json;

use bursar::attribution::{Attribution, Bill};
use bursar::dialect::{self, Dialect, Meter, Rewriter};
use bursar::json::{Document, Value};
use bursar::planner::{
    self, Backend, Edits, Memory, ModelRules, PlanInputs, Policy, Record, Reported, TrimPolicy,
    trim,
};
use bursar::pricing::PriceTable;
use bursar::replay::{Recorder, Replayer};
use bursar::transcript::{Action, Intent};

const MODELS: [(&str, Backend); 4] = [
    ("claude-sonnet-4-6", Backend::Anthropic),
    ("claude-opus-5-5", Backend::Anthropic),
    ("gpt-6.2-astra", Backend::OpenAi),
    ("gemini-3.1-pro-preview", Backend::Plain),
];

static PRICES: LazyLock<PriceTable> =
    LazyLock::new(|| PriceTable::new(None, &Default::default()).unwrap());

/// Limits so low that a few kilobytes meet every lever.
fn eager_policy(ceiling_tokens: Option<u64>) -> Policy {
    let mut policy = Policy::default();
    policy.trim = TrimPolicy { over_bytes: 200, keep_bytes: 100, huge_bytes: 2000, ..policy.trim };
    (policy.compaction.keep_turns, policy.compaction.ceiling_tokens) = (1, ceiling_tokens);
    policy
}

/// The scanner reads all that `serde_json` reads, and reads it the same.
pub fn scanner(input: &[u8]) {
    fn assert_same(ours: Value, theirs: &Json) {
        match theirs {
            Json::String(text) => assert_eq!(ours.text(), *text),
            Json::Array(items) => {
                assert_eq!(ours.items().count(), items.len());
                ours.items().zip(items).for_each(|(ours, theirs)| assert_same(ours, theirs));
            }
            Json::Object(members) => {
                let is_plain =
                    |key: &str| !key.contains(['\\', '"']) && !key.contains(char::is_control);
                let plain = members.iter().filter(|(key, _)| is_plain(key));
                plain.for_each(|(key, theirs)| assert_same(ours.get(key), theirs));
            }
            _ => assert_eq!(serde_json::from_slice::<Json>(ours.raw()).unwrap(), *theirs),
        }
    }
    let ours = Document::parse(input);
    if let Ok(document) = &ours {
        document.root().digest(&[]);
        document.root().search("a").for_each(|value| drop(value.text()));
    }
    if let Ok(theirs) = serde_json::from_slice(input) {
        assert_same(ours.unwrap().root(), &theirs);
    }
}

/// Valid JSON stays valid through every rewrite, a repeat keeps its history, and the bill's parts add up.
pub fn requests(input: &[u8]) {
    let [choice, body @ ..] = input else { return };
    let Some(document) = Document::parse(body).ok().filter(|json| json.root().is_object()) else {
        return;
    };
    let (root, dialect) =
        (document.root(), Dialect::ALL[usize::from(*choice) % Dialect::ALL.len()]);
    let is_json = |bytes: &[u8]| serde_json::from_slice::<serde::de::IgnoredAny>(bytes).is_ok();
    let assert_valid =
        |sent: &[u8]| assert!(is_json(sent) || !is_json(body), "{}", String::from_utf8_lossy(sent));

    let (model, backend) = MODELS[usize::from(choice / 4 % 4)];
    let rules = ModelRules {
        allows_own_calls: choice & 16 > 0,
        ..ModelRules::new(&PRICES, model, backend, 0)
    };
    let (policy, record) = (eager_policy((choice & 32 > 0).then_some(400)), Record::default());
    let (transcript, mut edits, mut memory) =
        (dialect.read(root, ""), Edits::default(), Memory::default());
    dialect.parameters(root);
    dialect::session_of(root);
    for day in 0..3 {
        let at = PlanInputs {
            rules: &rules,
            policy: &policy,
            record: &record,
            now: day * bursar::time::DAY,
        };
        let plan = planner::plan(&transcript, &edits, &memory, at, &Default::default());
        plan.new_edits.iter().for_each(|edit| edits.insert(edit.clone()));
        let rewriter = Rewriter::new(dialect, root, &transcript, &plan.view);
        let mut splices = rewriter.apply(&plan, rules.cache.scheme).splices;
        dialect.ask_for_usage(root, &mut splices);
        dialect.ask_for_flex(root, &mut splices);
        dialect.limit_output(root, 1000, true, &mut splices);
        let sent = splices.apply(body);
        assert_valid(&sent);
        dialect.renewal(&sent).inspect(|renewal| assert_valid(renewal));

        let replayed = planner::View::new(&transcript, &edits, &rules);
        let content = |view: &planner::View| {
            Rewriter::new(dialect, root, &transcript, view).replay(None, None).splices.apply(body)
        };
        assert_eq!(content(&replayed), content(&plan.view));
        if let Some(job) = plan.summary_job.clone() {
            let cache = dialect::CacheChoice { key: Some("key"), tier: planner::Tier::Flex };
            assert_valid(&rewriter.summary_request(&job, cache, body, "", model, false).body);
            memory.ready_summary = Some(job.finish("{}", None));
        }

        let tokens = plan.forecast.bill;
        let bill = Bill {
            tokens,
            costs: rules.price.costs(tokens, 1.0),
            reasoning: 0,
            output_bytes: Default::default(),
        };
        let shares = Attribution::of(&transcript, &plan.view, &plan.blocks, day == 0, &bill).shares;
        assert_eq!(shares.iter().map(|(_, share)| share.cost.0).sum::<i64>(), bill.costs.total().0);
        let seen =
            Reported { tokens, context: Some(tokens.prompt()), factor: 1.0, ..Reported::default() };
        planner::settle(&mut memory, plan.forecast, &seen, &rules);
    }
}

/// Where an answer's chunks break changes nothing that is read from it, and its usage has a price.
pub fn replies(input: &[u8]) {
    let [choice, answer @ ..] = input else { return };
    let (dialect, hides_usage) = (
        Dialect::ALL.get(usize::from(*choice) % (Dialect::ALL.len() + 1)).copied(),
        choice & 128 > 0,
    );
    let read = |size: usize| {
        let mut meter = Meter::new(dialect, hides_usage);
        let mut relayed: Vec<u8> =
            answer.chunks(size).flat_map(|chunk| meter.feed(chunk)).collect();
        relayed.extend(meter.finish());
        // A line feed that follows a hidden event's carriage return may pass, which no reader minds.
        relayed.retain(|byte| *byte != b'\n');
        (meter.reply, relayed)
    };
    let ((whole, relayed), (split, relayed_split)) =
        (read(usize::MAX), read(1 + usize::from(choice / 5 % 16)));
    assert_eq!((format!("{whole:?}"), relayed), (format!("{split:?}"), relayed_split));
    for (model, _) in MODELS {
        assert!(PRICES.costs(model, &whole.usage, 0).is_none_or(|costs| costs.total().0 >= 0));
    }
}

/// A trimmed text is smaller and not empty, and JSON keeps its meaning but for a marked cut in a string.
pub fn trimmers(input: &[u8]) {
    use Intent::*;
    let [choice, text @ ..] = input else { return };
    let (text, intent) = (
        String::from_utf8_lossy(text),
        [List, Search, Log, Build, Test, Data][usize::from(choice % 6)],
    );
    Action::of_command(&text);
    for secret in bursar::secrets::find_secrets(&text, choice & 128 > 0, &["a known value".into()])
    {
        assert!(text.get(secret.range).is_some());
    }
    let origin = trim::Origin { intent, failed: choice & 64 > 0 };
    let Some(trimmed) =
        trim::trim(&text, origin, &eager_policy(None).trim, &|_| Some("Ask.".into()))
    else {
        return;
    };
    let sent = trimmed.recipe.render(&text);
    assert!(sent.len() < text.len() && !sent.trim().is_empty());
    assert!(!trimmed.cut || sent.contains("Ask."));
    if let Ok(json @ (Json::Array(_) | Json::Object(_))) = serde_json::from_str(&text) {
        let sent: Json = serde_json::from_str(&sent).unwrap();
        assert!(sent == json || !trimmed.originals.is_empty());
    }
}

/// Any log can be read and replayed.
pub fn logs(input: &[u8]) {
    let [choice, log @ ..] = input else { return };
    let mut replayer = Replayer {
        prices: &PRICES,
        policy: &eager_policy((choice & 32 > 0).then_some(400)),
        model: Some(MODELS[usize::from(choice % 4)].0.into()),
        client_cache: None,
        pauses: true,
        subscription: choice & 64 > 0,
        learned: Default::default(),
        priced_at: 0,
    };
    let mut recorder = Recorder::default();
    drop(bursar::logs::read_text(log, "log".as_ref(), 1, &mut recorder));
    for recording in recorder.end_log() {
        let outcome = replayer.replay(&recording, |_, _, _| ());
        assert!(outcome.is_none_or(|outcome| outcome.direct_usd.0 >= 0));
    }
}
