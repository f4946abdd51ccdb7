//! Sends the probes through the proxy, which books them, and spends no more than was shown.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use http::StatusCode;
use http::response::Parts;
use serde_json::Value;

use super::findings::{Finding, Outcome};
use super::probes::{Answer, PROBES, Probe, control, discount_lifetimes, fresh_opening};
use super::vendor::Credentials;
use crate::dialect::{Dialect, Meter, ProbeRequest, Turn, WrittenProbe};
use crate::json::Document;
use crate::money::Money;
use crate::planner::ModelRules;
use crate::pricing::Tokens;
use crate::proxy::{Client, OWN_ERROR_HEADER, Outgoing, PROBE_HEADER};
use crate::text::clip;
use crate::transcript::Lifetime;

const CALL_LIMIT: Duration = Duration::from_secs(180);
/// A probe's short English words make fewer tokens than this allows for.
const BYTES_PER_TOKEN: u64 = 3;
/// What a provider adds to a prompt that has tools, at most.
const TOOL_PROMPT_TOKENS: u64 = 600;
const MAX_REFUSAL_CHARS: usize = 300;

pub struct Prober<'a> {
    pub client: Client,
    /// The base URL that leads through the proxy.
    pub url: String,
    pub dialect: Dialect,
    pub credentials: Credentials,
    pub model: &'a str,
    pub rules: &'a ModelRules,
    pub spent: Money,
    pub has_read_cache: bool,
}

impl Prober<'_> {
    /// The most that [`Self::run`] spends.
    pub fn most_cost(&self) -> Money {
        let probes = PROBES.iter().filter(|probe| (probe.applies)(self.rules));
        let of_probes: Money = probes.map(|probe| self.most_for(&self.requests(probe))).sum();
        of_probes + self.most_for(&[control()])
    }

    /// Fails on any error that is not about a rule, such as a wrong key.
    pub async fn run(&mut self) -> Result<Vec<Finding>> {
        let (answer, _) = self.send(&control(), &Value::Null).await?;
        if let Some(refusal) = answer.refusal {
            bail!(
                "the provider refused a plain request: {refusal}. Check the account, or try another --model"
            );
        }
        let mut findings = Vec::new();
        for probe in &PROBES {
            let unprobed = |outcome: Outcome, evidence: &str| Finding {
                rule: probe.rule,
                outcome,
                evidence: evidence.to_owned(),
            };
            findings.push(if (probe.applies)(self.rules) {
                let too_dear = unprobed(Outcome::Unknown, "it might have cost more than was shown");
                self.try_rule(probe).await?.unwrap_or(too_dear)
            } else {
                unprobed(Outcome::Unused, "no lever rests on it for this model")
            });
        }
        for (probe, finding) in PROBES.iter().zip(&mut findings) {
            let may_be_accident = probe.reads_cache && finding.outcome == Outcome::Differs;
            if may_be_accident && let Some(second) = self.try_rule(probe).await? {
                *finding = second;
            }
        }
        if !self.has_read_cache {
            discount_lifetimes(&mut findings);
        }
        Ok(findings)
    }

    fn requests(&self, probe: &Probe) -> Vec<ProbeRequest> {
        (probe.requests)(fresh_opening(self.rules))
    }

    /// `None` if too little money is left for it.
    async fn try_rule(&mut self, probe: &Probe) -> Result<Option<Finding>> {
        let requests = self.requests(probe);
        if !self.can_afford(self.most_for(&requests)) {
            return Ok(None);
        }
        let mut answers = Vec::new();
        let mut last_answer = Value::Null;
        for request in &requests {
            // The last answer may have been longer than its limit.
            if !self.can_afford(self.most_for_call(request, &last_answer)) {
                return Ok(None);
            }
            let (answer, body) = self.send(request, &last_answer).await?;
            let is_refused = answer.refusal.is_some();
            answers.push(answer);
            last_answer = body;
            if is_refused {
                break;
            }
        }
        let (outcome, evidence) = (probe.judge)(self.rules, &answers);
        Ok(Some(Finding { rule: probe.rule, outcome, evidence }))
    }

    fn can_afford(&self, cost: Money) -> bool {
        self.spent + cost <= self.most_cost()
    }

    fn most_for(&self, requests: &[ProbeRequest]) -> Money {
        let mut total = Money::ZERO;
        let mut last_output = 0;
        for request in requests {
            total += self.most_for_call(request, &Value::Null);
            if request.turns.iter().any(|turn| matches!(turn, Turn::LastAnswer)) {
                total +=
                    self.rules.price.cost(Tokens { cache_write: last_output, ..Tokens::default() });
            }
            last_output = request.output_tokens;
        }
        total
    }

    /// If nothing is read from the cache, and the answer runs to its limit.
    fn most_for_call(&self, request: &ProbeRequest, last_answer: &Value) -> Money {
        let written = self.dialect.probe(request, self.model, last_answer);
        let bytes = written.map_or(0, |written| written.body.to_string().len());
        let mut prompt = bytes as u64 / BYTES_PER_TOKEN;
        if request.turns.iter().any(|turn| matches!(turn, Turn::Used { .. })) {
            prompt += TOOL_PROMPT_TOKENS;
        }
        let mut tokens = Tokens { output: request.output_tokens, ..Tokens::default() };
        match request.marker {
            Some(Lifetime::Long) => tokens.cache_write_long = prompt,
            _ => tokens.cache_write = prompt,
        }
        self.rules.price.cost(tokens)
    }

    /// Returns the answer's JSON too.
    async fn send(
        &mut self,
        request: &ProbeRequest,
        last_answer: &Value,
    ) -> Result<(Answer, Value)> {
        let outgoing = self.outgoing(request, last_answer)?;
        let was_sent_thinking = self.has_thinking(&outgoing.body);
        let exchange = self.client.exchange(outgoing, CALL_LIMIT).await;
        let (head, body) = exchange.context("the probes did not get through")?;
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        let refusal = self.refusal(&head, &json).context("no verdict was stored")?;
        let mut meter = Meter::new(Some(self.dialect), false);
        meter.feed(&body);
        meter.finish();
        ensure!(
            refusal.is_some() || meter.reply.input_reported,
            "an answer reported no usage, so nothing can be learnt from it and its cost is unknown; check the upstream's URL"
        );
        self.has_read_cache |= meter.reply.usage.tokens.cache_read > 0;
        self.spent += self.rules.price.cost(meter.reply.usage.tokens);
        Ok((Answer { reply: meter.reply, refusal, was_sent_thinking }, json))
    }

    /// The provider's words, if it refused the request itself. Any other error ends the probes.
    fn refusal(&self, head: &Parts, body: &Value) -> Result<Option<String>> {
        let message = body["error"]["message"].as_str().unwrap_or("it gave no reason");
        let message = message.trim_end_matches('.');
        ensure!(!head.headers.contains_key(OWN_ERROR_HEADER), "{message}");
        let message = clip(message, MAX_REFUSAL_CHARS);
        let remedy = match head.status {
            StatusCode::OK => return Ok(None),
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY => return Ok(Some(message)),
            // The provider's words may quote a part of the key.
            StatusCode::UNAUTHORIZED => {
                bail!("the provider did not take the key; check {}", self.credentials.variable)
            }
            StatusCode::FORBIDDEN => "Check what the key may use",
            StatusCode::NOT_FOUND => "Check the model's name and the upstream's URL",
            _ => "Try again later",
        };
        bail!("a probe was answered with {}: {message}. {remedy}", head.status)
    }

    fn outgoing(&self, request: &ProbeRequest, last_answer: &Value) -> Result<Outgoing> {
        const UNSUPPORTED: &str = "this API cannot be probed";
        let written = self.dialect.probe(request, self.model, last_answer);
        let WrittenProbe { path, headers, body } = written.context(UNSUPPORTED)?;
        let mut outgoing = Outgoing::json(format!("{}{path}", self.url).parse()?, &body);
        if request.output_tokens == 0 {
            outgoing.body = self.dialect.renewal(&outgoing.body).context(UNSUPPORTED)?.into();
        }
        for (name, value) in headers {
            outgoing.headers.insert(name, value.try_into()?);
        }
        outgoing.headers.insert(&self.credentials.name, self.credentials.value.clone());
        outgoing.headers.insert(PROBE_HEADER, 1.into());
        Ok(outgoing)
    }

    fn has_thinking(&self, body: &Bytes) -> bool {
        let Ok(document) = Document::parse(body) else { return false };
        self.dialect.read(document.root(), "").has_thinking()
    }
}
