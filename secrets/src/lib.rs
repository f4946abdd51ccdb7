//! Finds secrets in text: private keys, well-known tokens, and the values of `.env` files.
//!
//! Both of Bursar's executables use it. It is no public API.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::bytes::{Regex as ByteRegex, RegexBuilder as ByteRegexBuilder};
use regex::{Regex, RegexBuilder};

/// What stands in a secret's place.
pub const WITHHELD: &str = "[bursar:secret-withheld]";
const ENV_FILES: [&str; 4] = [".env", ".env.local", ".env.development", ".env.production"];
const MAX_ENV_BYTES: u64 = 256 << 10;

pub struct Secret {
    pub kind: &'static str,
    pub range: Range<usize>,
}

/// Each kind of token, with its pattern.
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
/// A longer match, such as a private key, may hold a word like "your" by chance.
const MAX_STAND_IN_BYTES: usize = 200;

const ENV_VALUE_KIND: &str = "a value from a .env file";
/// Parts of the names of variables that hold secrets.
const SECRET_WORDS: [&str; 10] =
    ["KEY", "SECRET", "TOKEN", "PASS", "PWD", "CREDENTIAL", "AUTH", "PRIVATE", "DSN", "SALT"];
/// The shortest secret in a variable with such a name, and in any other.
const MIN_NAMED_BYTES: usize = 6;
const MIN_OPAQUE_BYTES: usize = 16;
/// Outside its file, a shorter value may well be an ordinary word.
const MIN_KNOWN_BYTES: usize = 10;

/// The values in those folders' `.env` files, whose bytes `decode` turns into text.
pub fn project_secrets(folders: &[PathBuf], decode: fn(Vec<u8>) -> Option<String>) -> Vec<String> {
    let mut values = Vec::new();
    for path in folders.iter().flat_map(|folder| ENV_FILES.map(|name| folder.join(name))) {
        let is_small_file =
            path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_ENV_BYTES);
        if is_small_file
            && let Ok(bytes) = std::fs::read(path)
            && let Some(text) = decode(bytes)
        {
            values.extend(env_values(&text).map(|value| value.as_str().to_owned()));
        }
    }
    values
}

pub fn is_env_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let has_env_name = name.ends_with(".env") || name.starts_with(".env.") || name == ".envrc";
    let is_template =
        || ["example", "sample", "template", "dist"].iter().any(|word| name.contains(word));
    has_env_name && !is_template()
}

/// The values in a `.env` text that could be secret, whether or not its lines are numbered.
pub fn env_values(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let margin = r"[ \t]*(?:\d+(?:\t|→|: ))?[ \t]*";
        let name = r"(?<name>[A-Za-z_][\w.]*)";
        let value = r#"(?:"(?<double>[^"\n]*)"|'(?<single>[^'\n]*)'|(?<bare>[^\s"']+))"#;
        Regex::new(&format!("(?m)^{margin}(?:export +)?{name} *= *{value}")).expect("valid pattern")
    });
    LINE.captures_iter(text).filter_map(|line| {
        let value = ["double", "single", "bare"].iter().find_map(|quoting| line.name(quoting))?;
        could_be_secret(&line["name"], value.as_str()).then_some(value)
    })
}

fn could_be_secret(name: &str, value: &str) -> bool {
    let is_placeholder = value.starts_with(['$', '<', '[']);
    if is_placeholder {
        return false;
    }
    let name = name.to_ascii_uppercase();
    let has_secret_name = SECRET_WORDS.iter().any(|word| name.contains(word));
    (has_secret_name && value.len() >= MIN_NAMED_BYTES) || is_opaque(value)
}

/// Whether the value looks like a key, or like a URL with a password in it.
fn is_opaque(value: &str) -> bool {
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    let is_path_or_prose = value.contains(['/', ' ', '.']) && !value.contains('@');
    value.len() >= MIN_OPAQUE_BYTES && has_digit && !is_path_or_prose
}

/// In order, and without overlaps. `known` are the values of the project's own `.env` files.
pub fn find_secrets(text: &str, from_env_file: bool, known: &[String]) -> Vec<Secret> {
    let mut found = find_tokens(text);
    if from_env_file {
        for value in env_values(text) {
            found.push(Secret { kind: ENV_VALUE_KIND, range: value.range() });
        }
    }
    for value in known.iter().filter(|value| value.len() >= MIN_KNOWN_BYTES) {
        for (start, _) in text.match_indices(value.as_str()) {
            found.push(Secret { kind: ENV_VALUE_KIND, range: start..start + value.len() });
        }
    }
    merge_overlaps(found)
}

/// The text without those secrets, which are as `find_secrets` gives them.
pub fn withhold(text: &str, secrets: &[Secret]) -> String {
    let mut text = text.to_owned();
    for secret in secrets.iter().rev() {
        text.replace_range(secret.range.clone(), WITHHELD);
    }
    text
}

fn find_tokens(text: &str) -> Vec<Secret> {
    fn compile(pattern: &str) -> ByteRegex {
        ByteRegexBuilder::new(pattern).unicode(false).build().expect("valid pattern")
    }
    static ANY: LazyLock<ByteRegex> =
        LazyLock::new(|| compile(&TOKENS.map(|(_, pattern)| format!("(?:{pattern})")).join("|")));
    static PATTERNS: LazyLock<Vec<ByteRegex>> =
        LazyLock::new(|| TOKENS.iter().map(|(_, pattern)| compile(pattern)).collect());
    let mut tokens = Vec::new();
    // Nearly all text has none, which one pass shows.
    if !ANY.is_match(text.as_bytes()) {
        return tokens;
    }
    for (pattern, (kind, _)) in PATTERNS.iter().zip(TOKENS) {
        for found in pattern.find_iter(text.as_bytes()) {
            let is_real = found.len() > MAX_STAND_IN_BYTES
                || text.get(found.range()).is_some_and(|token| !is_stand_in(token));
            if is_real {
                tokens.push(Secret { kind, range: found.range() });
            }
        }
    }
    tokens
}

/// Whether the token is of the made-up kind that manuals show.
fn is_stand_in(token: &str) -> bool {
    static STAND_IN: LazyLock<Regex> = LazyLock::new(|| {
        RegexBuilder::new("example|xxxxx|00000|your|dummy|redacted")
            .case_insensitive(true)
            .build()
            .expect("valid pattern")
    });
    STAND_IN.is_match(token)
}

/// Secrets that overlap become one, of the first one's kind.
pub fn merge_overlaps(mut secrets: Vec<Secret>) -> Vec<Secret> {
    secrets.sort_by_key(|secret| secret.range.start);
    let mut merged: Vec<Secret> = Vec::new();
    for secret in secrets {
        match merged.last_mut() {
            Some(last) if secret.range.start < last.range.end => {
                last.range.end = last.range.end.max(secret.range.end);
            }
            _ => merged.push(secret),
        }
    }
    merged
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
        let token = format!("ghp_{}", "aB3".repeat(12));
        let body = "MIIEvQ".repeat(10);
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
