//! The names under which clouds and routers serve a listed model.

use std::sync::LazyLock;

use regex::Regex;

/// Bedrock's cross-region profiles, and the factor that each puts on all rates.
const PROFILES: [(&str, f64); 8] = [
    ("global.", 1.0),
    ("us.", 1.1),
    ("eu.", 1.1),
    ("apac.", 1.1),
    ("jp.", 1.1),
    ("au.", 1.1),
    ("ca.", 1.1),
    ("us-gov.", 1.2),
];
const BEDROCK_VENDORS: [&str; 2] = ["anthropic.", "openai."];
/// Endings that choose a version, a window or a route, and never another model. In the order in which they go.
const ENDINGS: [&str; 11] = [
    "[1m]",
    ":thinking",
    ":nitro",
    ":floor",
    ":exacto",
    ":online",
    "@default",
    "@latest",
    "-v#:#",
    "-v#",
    "-00#",
];

/// A model's name, taken apart.
pub struct Spelling {
    /// As its maker's own API spells it, with its date if it had one.
    pub name: String,
    pub regional_factor: f64,
    /// It begins with one of Bedrock's cross-region profiles, which decides its rates.
    pub names_profile: bool,
}

impl Spelling {
    pub fn of(model: &str) -> Self {
        let model = model.to_ascii_lowercase();
        let mut name = model.rsplit('/').next().unwrap_or_default();
        let mut profiles_factor = None;
        for (profile, factor) in PROFILES {
            if let Some(rest) = name.strip_prefix(profile) {
                name = rest;
                profiles_factor = Some(factor);
            }
        }
        for vendor in BEDROCK_VENDORS {
            name = name.strip_prefix(vendor).unwrap_or(name);
        }
        for ending in ENDINGS {
            name = strip_shape(name, ending).unwrap_or(name);
        }
        let name =
            if name.starts_with("claude-") { as_at_anthropic(name) } else { name.to_owned() };
        Self {
            name,
            regional_factor: profiles_factor.unwrap_or(1.0),
            names_profile: profiles_factor.is_some(),
        }
    }

    pub fn undated(&self) -> &str {
        without_date(&self.name)
    }
}

/// Routers write Claude's version with a dot, and some before the family, as Anthropic did up to Claude 3.
fn as_at_anthropic(name: &str) -> String {
    static VERSION_FIRST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("^claude-([4-9](?:-[0-9])?)-([a-z]+)").expect("valid pattern"));
    let dashed = name.strip_suffix("-latest").unwrap_or(name).replace('.', "-");
    // Each request's model comes by here, and few need the pattern.
    if !dashed.trim_start_matches("claude-").starts_with(|first: char| first.is_ascii_digit()) {
        return dashed;
    }
    VERSION_FIRST.replace(&dashed, "claude-$2-$1").into_owned()
}

/// Drops `-20260217`, `@20260217` or `-2026-02-17`.
pub fn without_date(id: &str) -> &str {
    const SHAPES: [&str; 3] = ["-20######", "@20######", "-20##-##-##"];
    SHAPES.iter().find_map(|shape| strip_shape(id, shape)).unwrap_or(id)
}

/// `id` without a suffix of that shape, in which `#` stands for a digit.
fn strip_shape<'a>(id: &'a str, shape: &str) -> Option<&'a str> {
    let (stem, suffix) = id.split_at_checked(id.len().checked_sub(shape.len())?)?;
    let fits = suffix.bytes().zip(shape.bytes()).all(|(byte, wanted)| match wanted {
        b'#' => byte.is_ascii_digit(),
        _ => byte == wanted,
    });
    fits.then_some(stem)
}
