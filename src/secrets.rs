//! Finds secrets in tool output: private keys, well-known tokens, and the values of `.env` files.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Regex, RegexBuilder};

pub struct Secret {
    pub kind: &'static str,
    pub range: Range<usize>,
}

const TOKENS: [(&str, &str); 11] = [
    (
        "a private key",
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[^A-Za-z-]{1,24}(?:[A-Za-z-]+: [^\n]*\n[^A-Za-z]{0,24}){0,3}n?[A-Za-z0-9+/]{32}(?s:.*?)(?:-----END [A-Z ]*-----|\z)",
    ),
    ("an AWS key", r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    ("a GitHub token", r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{60,})"),
    ("a GitLab token", r"\bglpat-[\w-]{20,}"),
    ("a model API key", r"\b(?:sk-(?:ant|proj|svcacct|admin|or)-[\w-]{32,}|sk-[A-Za-z0-9]{32,})"),
    ("a Google API key", r"\bAIza[\w-]{35}"),
    ("a Slack token", r"\bxox[abprs]-[0-9]{6,}-[A-Za-z0-9-]{16,}"),
    ("a Stripe key", r"\b[sr]k_live_[A-Za-z0-9]{20,}"),
    ("an npm token", r"\bnpm_[A-Za-z0-9]{36}\b"),
    ("a PyPI token", r"\bpypi-AgE[\w-]{50,}"),
    ("a Hugging Face token", r"\bhf_[A-Za-z]{34}\b"),
];

pub fn is_env_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    (name.ends_with(".env") || name.starts_with(".env.") || name == ".envrc")
        && !["example", "sample", "template", "dist"].iter().any(|word| name.contains(word))
}

/// The values in a `.env` text that could be secret, whether or not its lines are numbered.
pub fn env_values(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)^[ \t]*(?:\d+(?:\t|→|: ))?[ \t]*(?:export +)?([A-Za-z_][\w.]*) *= *(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"']+))"#).expect("valid pattern")
    });
    LINE.captures_iter(text).filter_map(|line| {
        let (name, value) =
            (line[1].to_ascii_uppercase(), (2..=4).find_map(|group| line.get(group))?);
        let is_named_so = [
            "KEY",
            "SECRET",
            "TOKEN",
            "PASS",
            "PWD",
            "CREDENTIAL",
            "AUTH",
            "PRIVATE",
            "DSN",
            "SALT",
        ]
        .iter()
        .any(|word| name.contains(word));
        let text = value.as_str();
        let is_opaque = text.len() >= 16
            && text.contains(|c: char| c.is_ascii_digit())
            && (!text.contains(['/', ' ', '.']) || text.contains('@'));
        ((is_named_so && text.len() >= 6 || is_opaque) && !text.starts_with(['$', '<', '[']))
            .then_some(value)
    })
}

/// In order, and without overlaps. `known` are the values of the project's own `.env` files.
pub fn find_secrets(text: &str, from_env_file: bool, known: &[String]) -> Vec<Secret> {
    static PATTERNS: LazyLock<Vec<regex::bytes::Regex>> = LazyLock::new(|| {
        TOKENS
            .iter()
            .map(|(_, source)| {
                regex::bytes::RegexBuilder::new(source)
                    .unicode(false)
                    .build()
                    .expect("valid pattern")
            })
            .collect()
    });
    static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
        RegexBuilder::new("example|xxxxx|00000|your|dummy|redacted")
            .case_insensitive(true)
            .build()
            .expect("valid pattern")
    });
    let tokens = PATTERNS.iter().zip(TOKENS).flat_map(|(pattern, (kind, _))| {
        pattern.find_iter(text.as_bytes()).map(move |found| Secret { kind, range: found.range() })
    });
    let tokens = tokens.filter(|secret| {
        secret.range.len() > 200
            || text.get(secret.range.clone()).is_some_and(|token| !STAND_IN.is_match(token))
    });
    let own = env_values(if from_env_file { text } else { "" }).map(|value| value.range());
    // A short value may well be an ordinary word.
    let elsewhere = known.iter().filter(|value| value.len() >= 10).flat_map(|value| {
        text.match_indices(value.as_str()).map(|(at, found)| at..at + found.len())
    });
    let mut found: Vec<Secret> = tokens
        .chain(own.chain(elsewhere).map(|range| Secret { kind: "a value from a .env file", range }))
        .collect();
    found.sort_by_key(|secret| secret.range.start);
    found.dedup_by(|next, kept| {
        (next.range.start < kept.range.end)
            .then(|| kept.range.end = kept.range.end.max(next.range.end))
            .is_some()
    });
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str, from_env_file: bool) -> Vec<&str> {
        find_secrets(text, from_env_file, &["known-value-1".into()])
            .into_iter()
            .map(|secret| &text[secret.range])
            .collect()
    }

    #[test]
    fn secrets_are_found_and_talk_about_them_is_not() {
        let (token, body) = (format!("ghp_{}", "aB3".repeat(12)), "MIIEvQ".repeat(10));
        let key =
            format!("-----BEGIN RSA PRIVATE KEY-----\n2\t{body}\n3\t-----END RSA PRIVATE KEY-----");
        assert_eq!(
            found(&format!("1\t{key}\ntoken={token}; é known-value-1"), false),
            [&key, &token, "known-value-1"]
        );
        assert_eq!(
            found(
                "1\tPORT=3000\n2\texport DB_PASSWORD='hunter two'\n3\tURL=postgres://a:b1@db/shop\nKEY=${OTHER}",
                true
            ),
            ["hunter two", "postgres://a:b1@db/shop"]
        );
        let harmless = "if s.starts_with(\"-----BEGIN PRIVATE KEY-----\") {}\nAKIAIOSFODNN7EXAMPLE risk-assessment-of-the-whole-deployment-pipeline PASSWORD=hunter2";
        assert!(found(harmless, false).is_empty());
    }
}
