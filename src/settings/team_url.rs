//! The URL of a team's database. It holds a password, so it has neither `Debug` nor `Display`.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;

const FORM: &str = "postgres://USER:PASSWORD@HOST:PORT/DATABASE";
/// What a chat, a shell or a mail leaves around a URL that is copied from it.
const WRAPPING: [char; 11] = ['"', '\'', '`', '<', '>', '“', '”', '‘', '’', '\u{feff}', '\u{200b}'];

static PARTS: LazyLock<Regex> = LazyLock::new(|| {
    let login = r"(?:(?<user>[^:@/?]*)(?::(?<password>[^@]*))?@)?";
    let place = r"(?<host>[^@/?\s]*)(?:/(?<database>[^@?\s]*))?(?:\?(?<query>[^@\s]*))?";
    Regex::new(&format!("^(?i:postgres(?:ql)?)://{login}{place}$")).expect("valid pattern")
});

/// Each part is as it is written in the URL, and may be empty.
#[derive(Clone, PartialEq)]
pub struct TeamUrl {
    user: String,
    password: String,
    host: String,
    database: String,
    parameters: Vec<(String, String)>,
}

impl TeamUrl {
    /// Its errors never repeat the text.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim_matches(|c: char| c.is_whitespace() || WRAPPING.contains(&c));
        let parts = PARTS.captures(text).with_context(|| {
            format!("that is not a PostgreSQL URL. Give one as {FORM}, with no space in it. In a password, write %40 for @, %23 for #, %2F for / and %25 for %")
        })?;
        let part = |name: &str| parts.name(name).map_or("", |part| part.as_str());
        let mut url = Self {
            user: part("user").into(),
            password: part("password").into(),
            host: part("host").into(),
            database: part("database").into(),
            parameters: Vec::new(),
        };
        for pair in part("query").split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            match name {
                "user" => url.user = value.into(),
                "password" => url.password = value.into(),
                "dbname" => url.database = value.into(),
                _ => url.parameters.push((name.into(), value.into())),
            }
        }
        let names_host = !url.host.is_empty() || url.parameter("host").is_some();
        ensure!(names_host, "that URL names no host. Give one as {FORM}");
        Ok(url)
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        let (_, value) = self.parameters.iter().rfind(|(its_name, _)| its_name == name)?;
        Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
    }

    pub fn without_parameters(&self, names: &[&str]) -> Self {
        let mut url = self.clone();
        url.parameters.retain(|(name, _)| !names.contains(&name.as_str()));
        url
    }

    /// Gives it that password, unless it has one.
    pub fn or_password(mut self, password: &str) -> Self {
        if self.password.is_empty() {
            self.password = encoded(password);
        }
        self
    }

    /// The same server, for another role.
    pub fn for_role(&self, role: &str, password: &str, database: &str) -> Self {
        Self {
            user: encoded(role),
            password: encoded(password),
            database: encoded(database),
            ..self.clone()
        }
    }

    /// As "db.example.com:5432/bursar". This part may be shown.
    pub fn place(&self) -> String {
        let host = self.parameter("host").filter(|_| self.host.is_empty());
        let place = format!("{}/{}", host.as_ref().unwrap_or(&self.host), self.database);
        place.trim_end_matches('/').to_owned()
    }

    /// The whole URL, with its password.
    pub fn reveal(&self) -> String {
        let Self { user, password, host, database, parameters } = self;
        let login = match (user.is_empty(), password.is_empty()) {
            (true, true) => String::new(),
            (false, true) => format!("{user}@"),
            (_, false) => format!("{user}:{password}@"),
        };
        let pairs =
            Vec::from_iter(parameters.iter().map(|(name, value)| format!("{name}={value}")));
        let query = if pairs.is_empty() { String::new() } else { format!("?{}", pairs.join("&")) };
        format!("postgres://{login}{host}/{database}{query}")
    }
}

fn encoded(text: &str) -> String {
    const UNSAFE: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(text, UNSAFE).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pasted_url_reads_as_a_clean_one() {
        let clean = "postgres://ann:s3cret@db:5432/books?sslmode=require";
        for typed in [
            format!(" {clean}\r\n"),
            format!("\u{feff}\"{clean}\""),
            format!("<{clean}>"),
            format!("“{clean}”"),
            clean.replace("postgres:", "PostgreSQL:"),
            "postgres://db:5432?user=ann&sslmode=require&dbname=books&password=s3cret".into(),
        ] {
            assert_eq!(TeamUrl::parse(&typed).unwrap().reveal(), clean, "{typed}");
        }
    }

    #[test]
    fn no_part_of_a_password_is_ever_shown() {
        let mut rng = fastrand::Rng::with_seed(19);
        for _ in 0..5000 {
            let odd = |_| rng.choice("@:/?#%&= é1".chars().collect::<Vec<_>>()).unwrap();
            let password = format!("XX{}YY", (0..3).map(odd).collect::<String>());
            let shown = match TeamUrl::parse(&format!("postgres://ann:{password}@db/books")) {
                Ok(url) => {
                    assert!(TeamUrl::parse(&url.reveal()).unwrap() == url, "{password}");
                    url.place()
                }
                Err(error) => format!("{error:#}"),
            };
            assert!(!shown.contains("XX") && !shown.contains("YY"), "{password}: {shown}");
        }
    }
}
