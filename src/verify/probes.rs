//! For each rule, the requests that try it and what their answers mean.

use super::findings::Finding;
use super::findings::Outcome::{self, Differs, Holds, Unknown};
use crate::dialect::{BOUND_THINKING, CLEARING_WORDS, ProbeRequest, Reply, Turn};
use crate::digest::Digest;
use crate::planner::{Backend, ModelRules, Rule, Scheme};
use crate::transcript::Lifetime;

/// The least output limit that both vendors take.
const LEAST_OUTPUT: u64 = 16;
const THINKING_OUTPUT: u64 = 1024;
/// As in Anthropic's own examples.
const SUMMARY_OUTPUT: u64 = 4096;
const RESULT_WORDS: u64 = 30;
const PUZZLE: &str =
    "Which is larger, 37 times 43 or 39 times 41, and by how much? Think it through.";

pub struct Probe {
    pub rule: Rule,
    pub applies: fn(&ModelRules) -> bool,
    /// It is given an opening that is long enough to cache, and that has never been sent.
    pub requests: fn(Turn) -> Vec<ProbeRequest>,
    /// It is given the answers up to the first refusal.
    pub judge: fn(&ModelRules, &[Answer]) -> Judgement,
    /// A cache is lost by accident at times, so this probe's failure is worth a second try.
    pub reads_cache: bool,
}

pub struct Answer {
    pub reply: Reply,
    /// The provider's words, if it refused the request.
    pub refusal: Option<String>,
    pub was_sent_thinking: bool,
}

/// With the evidence for it.
pub type Judgement = (Outcome, String);

pub const PROBES: [Probe; 6] = [
    Probe {
        rule: Rule::Renewal,
        applies: |rules| rules.cache.scheme != Scheme::Automatic,
        requests: renewal,
        judge: judge_renewal,
        reads_cache: true,
    },
    Probe {
        rule: Rule::Clearing,
        applies: is_claude,
        requests: clearing,
        judge: judge_clearing,
        reads_cache: true,
    },
    Probe {
        rule: Rule::Keep,
        applies: is_claude,
        requests: keep,
        judge: judge_keep,
        reads_cache: false,
    },
    Probe {
        rule: Rule::Lifetimes,
        applies: is_claude,
        requests: lifetimes,
        judge: judge_lifetimes,
        reads_cache: false,
    },
    Probe {
        rule: Rule::Thinking,
        applies: |_| true,
        requests: thinking,
        judge: judge_thinking,
        reads_cache: false,
    },
    Probe {
        rule: Rule::Compaction,
        applies: |rules| is_claude(rules) && rules.binds_thinking(),
        requests: compaction,
        judge: judge_compaction,
        reads_cache: false,
    },
];

fn is_claude(rules: &ModelRules) -> bool {
    rules.backend == Backend::Anthropic && rules.cache.scheme == Scheme::Markers
}

/// Each word makes at least one token.
fn filler(words: u64) -> String {
    let all = ["red", "sky", "old", "map", "dry", "cup", "new", "box"].into_iter().cycle();
    Vec::from_iter(all.take(words as usize)).join(" ")
}

pub fn fresh_opening(rules: &ModelRules) -> Turn {
    let name = Digest::random().short();
    let filler = filler(rules.cache.min_tokens);
    Turn::User(format!("This is test {name} of the prompt cache. Answer only OK.\n{filler}"))
}

fn user(words: &str) -> Turn {
    Turn::User(words.to_owned())
}

fn request(turns: Vec<Turn>) -> ProbeRequest {
    ProbeRequest { turns, output_tokens: LEAST_OUTPUT, ..ProbeRequest::default() }
}

fn marked(turns: Vec<Turn>, lifetime: Lifetime) -> ProbeRequest {
    ProbeRequest { marker: Some(lifetime), ..request(turns) }
}

/// The turn, an answer to it, and one more of the user's.
fn continued(opening: Turn) -> Vec<Turn> {
    vec![opening, Turn::Model("OK".to_owned()), user("Once more.")]
}

fn with_uses(opening: Turn, tools: &[&'static str]) -> Vec<Turn> {
    let used = |tool: &&'static str| Turn::Used { tool, output: filler(RESULT_WORDS) };
    std::iter::once(opening).chain(tools.iter().map(used)).collect()
}

/// A request that any working key and model take, so that a later refusal is about its rule.
pub fn control() -> ProbeRequest {
    request(vec![user("Answer only OK.")])
}

/// A refusal tells against a rule only if it has one of `names`, since it may be about anything.
fn refused(names: &[&str], answers: &[Answer]) -> Option<Judgement> {
    let refusal = answers.last()?.refusal.as_ref()?;
    let is_about_rule = names.iter().any(|name| refusal.to_lowercase().contains(name));
    let outcome = if is_about_rule { Differs } else { Unknown };
    Some((outcome, format!("the provider refused it: {refusal}")))
}

/// What the second of two calls read of all that the first had cached.
struct Reuse {
    cached: u64,
    read: u64,
}

impl Reuse {
    fn of(answers: &[Answer]) -> Option<Self> {
        let [first, second] = answers else { return None };
        let cached = first.reply.usage.tokens.written() + first.reply.usage.tokens.cache_read;
        (cached > 0).then_some(Self { cached, read: second.reply.usage.tokens.cache_read })
    }

    fn is_most(&self) -> bool {
        self.read >= self.cached / 2
    }

    /// The rule holds if `is_most` is as expected. `call` describes the second call.
    fn judge(answers: &[Answer], expected: bool, call: &str) -> Judgement {
        let Some(reuse) = Self::of(answers) else {
            return (Unknown, "the provider reported no cached tokens".to_owned());
        };
        let outcome = if reuse.is_most() == expected { Holds } else { Differs };
        (outcome, format!("{call} read {} of {} cached tokens", reuse.read, reuse.cached))
    }
}

fn renewal(opening: Turn) -> Vec<ProbeRequest> {
    let with_output = marked(vec![opening], Lifetime::Short);
    vec![ProbeRequest { output_tokens: 0, ..with_output.clone() }, with_output]
}

fn judge_renewal(_: &ModelRules, answers: &[Answer]) -> Judgement {
    let by_reuse = || Reuse::judge(answers, true, "the call after one without output");
    refused(&["max_tokens", "prewarm", "prompt_cache_options"], answers).unwrap_or_else(by_reuse)
}

/// Both clear the first result only.
fn clearing(opening: Turn) -> Vec<ProbeRequest> {
    let with_boundary_held = |uses: usize| ProbeRequest {
        keep: Some(uses - 1),
        ..marked(with_uses(opening.clone(), &vec!["look"; uses]), Lifetime::Short)
    };
    vec![with_boundary_held(3), with_boundary_held(4)]
}

fn judge_clearing(_: &ModelRules, answers: &[Answer]) -> Judgement {
    if let Some(refused) = refused(&CLEARING_WORDS, answers) {
        return refused;
    }
    if answers.iter().any(|answer| answer.reply.cleared_results.unwrap_or(0) == 0) {
        return nothing_cleared();
    }
    Reuse::judge(answers, true, "a call at the same boundary")
}

fn nothing_cleared() -> Judgement {
    (Unknown, "the provider reported no cleared result".to_owned())
}

/// Of four uses, two are kept. If the excluded one is among those two, two go, and otherwise one.
fn keep(_: Turn) -> Vec<ProbeRequest> {
    let turns = with_uses(user("Answer only OK."), &["look", "look", "look", "ask"]);
    vec![ProbeRequest { keep: Some(2), excluded_tool: Some("ask"), ..request(turns) }]
}

fn judge_keep(_: &ModelRules, answers: &[Answer]) -> Judgement {
    if let Some(refused) = refused(&[], answers) {
        return refused;
    }
    match answers.first().and_then(|answer| answer.reply.cleared_results) {
        Some(2) => (Holds, "an excluded tool's use counted among those kept".to_owned()),
        Some(1) => (Differs, "an excluded tool's use did not count among those kept".to_owned()),
        None | Some(0) => nothing_cleared(),
        Some(cleared) => (Unknown, format!("the provider cleared {cleared} results of 4")),
    }
}

fn lifetimes(opening: Turn) -> Vec<ProbeRequest> {
    vec![marked(vec![opening.clone()], Lifetime::Short), marked(continued(opening), Lifetime::Long)]
}

fn judge_lifetimes(_: &ModelRules, answers: &[Answer]) -> Judgement {
    let by_reuse = || Reuse::judge(answers, false, "a one-hour marker over a short entry");
    refused(&[], answers).unwrap_or_else(by_reuse)
}

/// That rule holds by a miss, which proves nothing of a cache that never hits.
pub fn discount_lifetimes(findings: &mut [Finding]) {
    for finding in findings {
        if finding.rule == Rule::Lifetimes && finding.outcome == Holds {
            finding.outcome = Unknown;
            finding.evidence = "no probe read anything from the cache".to_owned();
        }
    }
}

/// The second rewords what the first one's thinking follows.
fn thinking(_: Turn) -> Vec<ProbeRequest> {
    let thinks = |turns: Vec<Turn>| ProbeRequest { thinks: true, ..request(turns) };
    let edited = user(&format!("{PUZZLE} Be brief."));
    vec![
        ProbeRequest { output_tokens: THINKING_OUTPUT, ..thinks(vec![user(PUZZLE)]) },
        thinks(vec![edited, Turn::LastAnswer, user("Answer only OK.")]),
    ]
}

fn judge_thinking(rules: &ModelRules, answers: &[Answer]) -> Judgement {
    let is_void = |answer: &Answer| {
        let says_so = answer.refusal.as_ref().is_some_and(|words| words.contains(BOUND_THINKING));
        says_so || answer.reply.thinking_dropped
    };
    if answers.iter().any(is_void) {
        let outcome = if rules.binds_thinking() { Holds } else { Differs };
        return (outcome, "an edit to old history voided the thinking after it".to_owned());
    }
    if let Some(refused) = refused(&[], answers) {
        return refused;
    }
    if !answers.iter().any(|answer| answer.was_sent_thinking) {
        return (Unknown, "the model answered without any thought".to_owned());
    }
    let caution =
        if rules.binds_thinking() { ", but Bursar still avoids them on this model" } else { "" };
    (Holds, format!("an edit to old history passed{caution}"))
}

fn compaction(_: Turn) -> Vec<ProbeRequest> {
    let turns = continued(user("Answer only OK."));
    vec![
        ProbeRequest { asks_for_summary: true, output_tokens: SUMMARY_OUTPUT, ..request(turns) },
        request(vec![Turn::LastAnswer, user("Answer only OK.")]),
    ]
}

fn judge_compaction(_: &ModelRules, answers: &[Answer]) -> Judgement {
    let Some(first) = answers.first() else { return (Unknown, String::new()) };
    if first.refusal.is_none() && first.reply.compaction.is_none() {
        return (Unknown, "the provider returned no signed summary".to_owned());
    }
    // The lever itself allows far more output than this probe can afford.
    let wants_more = first.refusal.as_ref().is_some_and(|words| words.contains("max_tokens"));
    let taken_back = || (Holds, "the provider signed a summary, and took it back".to_owned());
    refused(if wants_more { &[] } else { &["compact"] }, answers).unwrap_or_else(taken_back)
}
