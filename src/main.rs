mod context;
mod dialect;
mod digest;
mod json;
mod money;
mod pricing;
mod time;
mod transcript;

pub fn tune(name: &'static str, default: f64) -> f64 {
    static VARS: std::sync::LazyLock<Vec<(String, f64)>> = std::sync::LazyLock::new(|| {
        std::env::vars()
            .filter_map(|(k, v)| Some((k.strip_prefix("T_")?.to_owned(), v.parse().ok()?)))
            .collect()
    });
    VARS.iter().find(|(k, _)| k == name).map_or(default, |(_, v)| *v)
}
fn main() {}
