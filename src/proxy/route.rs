//! What a request's path says: `/p/PROJECT`, `/s/SESSION`, the upstream, and the rest.

use percent_encoding::percent_decode_str;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    pub project: Option<String>,
    pub session: Option<String>,
    pub upstream: String,
    /// Empty, or starting with a slash.
    pub rest: String,
}

impl Route {
    pub fn parse(mut path: &str) -> Self {
        fn segment(path: &str) -> (&str, &str) {
            path.split_at(path.find('/').unwrap_or(path.len()))
        }
        let mut named = |prefix: &str| {
            let (name, rest) = segment(path.strip_prefix(prefix)?);
            path = rest;
            Some(crate::agents::name(&percent_decode_str(name).decode_utf8_lossy()))
                .filter(|name| !name.is_empty())
        };
        let (project, session) = (named("/p/"), named("/s/"));
        let (upstream, rest) = segment(path.strip_prefix('/').unwrap_or(path));
        Self { project, session, upstream: upstream.to_owned(), rest: rest.to_owned() }
    }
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
