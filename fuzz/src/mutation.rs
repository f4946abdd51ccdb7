//! Changes JSON by whole values, since most changes of bytes only make a syntax error.

use bursar::json::{Document, Splices, Value};

const ODD: [&str; 12] = [
    "null",
    "true",
    "0",
    "-1",
    "1e99",
    "4294967296",
    "\"\"",
    "\" \"",
    "[]",
    "{}",
    "[[]]",
    "\"\\ud83d\"",
];

/// Changes one line after the input's first byte, and returns the new size.
pub fn mutate(input: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let changed = input[..size].get(1..).and_then(|text| change_a_line(text, seed));
    match changed.filter(|changed| changed.len() < max_size && !seed.is_multiple_of(3)) {
        Some(changed) => {
            input[1..=changed.len()].copy_from_slice(&changed);
            1 + changed.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(input, size, max_size),
    }
}

fn change_a_line(text: &[u8], seed: u32) -> Option<Vec<u8>> {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let mut lines: Vec<&[u8]> = text.split(|byte| *byte == b'\n').collect();
    let at = rng.usize(..lines.len());
    let (label, line) = lines[at].split_at(if lines[at].starts_with(b"data:") { 5 } else { 0 });
    let document = Document::parse(line).ok()?;
    let values: Vec<Value> = document.root().descendants().collect();
    let (target, other, mut splices) =
        (*rng.choice(&values)?, *rng.choice(&values)?, Splices::default());
    let other = String::from_utf8_lossy(other.raw()).into_owned();
    let element = rng.choice(target.items().collect::<Vec<_>>());
    match (rng.u8(..4), element) {
        (0, _) => splices.replace(target, *rng.choice(&ODD)?),
        (1, Some(element)) => splices.remove_items(target, |item| item.span() == element.span()),
        (2, Some(element)) => splices.push(target, &String::from_utf8_lossy(element.raw())),
        (1 | 2, None) if target.is_object() => {
            splices.set(target, &rng.choice(&values)?.text(), &other)
        }
        _ => splices.replace(target, other),
    }
    let changed = [label, &splices.apply(line)].concat();
    lines[at] = &changed;
    Some(lines.join(&b'\n'))
}
