//! The flags on an agent's command line.

use std::ops::Range;

/// What follows a flag: after `=`, as the next word, or joined to a short flag.
pub struct FlagValue<'a> {
    pub value: &'a str,
    /// The one or two words that the flag and its value take.
    pub words: Range<usize>,
}

pub fn values<'a>(options: &'a [String], flags: &[&str]) -> Vec<FlagValue<'a>> {
    let mut values = Vec::new();
    for (index, word) in options.iter().enumerate() {
        if flags.contains(&word.as_str()) {
            let value = options.get(index + 1);
            values.extend(value.map(|value| FlagValue { value, words: index..index + 2 }));
        } else if let Some(value) = flags.iter().find_map(|flag| attached(word, flag)) {
            values.push(FlagValue { value, words: index..index + 1 });
        }
    }
    values
}

fn attached<'a>(word: &'a str, flag: &str) -> Option<&'a str> {
    let rest = word.strip_prefix(flag)?;
    let is_short = !flag.starts_with("--");
    rest.strip_prefix('=').or(is_short.then_some(rest))
}

pub fn last<'a>(options: &'a [String], flags: &[&str]) -> Option<&'a str> {
    values(options, flags).pop().map(|given| given.value)
}

pub fn has(options: &[String], flags: &[&str]) -> bool {
    options.iter().filter_map(|word| word.split('=').next()).any(|name| flags.contains(&name))
}
