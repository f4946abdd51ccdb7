//! What a request's path says: `/p/PROJECT`, `/s/SESSION`, `/_mode/MODE`, `/_tier/TIER`,
//! `/_region/REGION`, the upstream, and the rest.

use clap::ValueEnum;
use percent_encoding::percent_decode_str;

use crate::planner::{Mode, Tier};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    pub project: Option<String>,
    pub session: Option<String>,
    pub mode: Option<Mode>,
    pub tier: Option<Tier>,
    /// AWS's, for a request whose signature does not tell it.
    pub region: Option<String>,
    pub upstream: String,
    /// Empty, or starting with a slash.
    pub rest: String,
}

impl Route {
    pub fn parse(path: &str) -> Self {
        let (project, path) = named_segment(path, "/p/");
        let (session, path) = named_segment(path, "/s/");
        let (mode, path) = choice_segment(path, "/_mode/");
        let (tier, path) = choice_segment(path, "/_tier/");
        let (region, path) = named_segment(path, "/_region/");
        let (upstream, rest) = first_segment(path.strip_prefix('/').unwrap_or(path));
        Self {
            project,
            session,
            mode,
            tier,
            region,
            upstream: upstream.to_owned(),
            rest: rest.to_owned(),
        }
    }
}

/// An unknown choice stays in the path, where it is refused as an unknown upstream.
fn choice_segment<'a, T: ValueEnum>(path: &'a str, prefix: &str) -> (Option<T>, &'a str) {
    let (name, rest) = named_segment(path, prefix);
    match name.and_then(|name| T::from_str(&name, true).ok()) {
        Some(choice) => (Some(choice), rest),
        None => (None, path),
    }
}

fn first_segment(path: &str) -> (&str, &str) {
    path.split_at(path.find('/').unwrap_or(path.len()))
}

/// The name that follows `prefix`, if the path starts with that, and the rest of the path.
fn named_segment<'a>(path: &'a str, prefix: &str) -> (Option<String>, &'a str) {
    let Some(after_prefix) = path.strip_prefix(prefix) else { return (None, path) };
    let (encoded, rest) = first_segment(after_prefix);
    let name = crate::agents::clipped_name(&percent_decode_str(encoded).decode_utf8_lossy());
    ((!name.is_empty()).then_some(name), rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn project_and_session_are_each_optional() {
        let parts = |path: &str| {
            let route = Route::parse(path);
            format!("{:?} {:?} {} {}", route.project, route.session, route.upstream, route.rest)
        };
        assert_eq!(parts("/openai/v1/p/x"), "None None openai /v1/p/x");
        assert_eq!(parts("/p/my%20shop/anthropic"), r#"Some("my shop") None anthropic "#);
        assert_eq!(parts("/s/7/gemini//x"), r#"None Some("7") gemini //x"#);
        assert_eq!(parts("/p/s/s/p/a/b"), r#"Some("s") Some("p") a /b"#);
    }
}
