use serde_json::{Value as Json, json};

use super::scan::ScanError;
use super::*;

fn random_json(rng: &mut fastrand::Rng, depth: u32) -> Json {
    let text = |rng: &mut fastrand::Rng| -> String {
        let alphabet = ['a', '"', '\\', '\n', '/', '\u{1}', 'é', '日', '😀', 'u', '}'];
        let length = if rng.bool() { 8 } else { 90 };
        (0..rng.usize(..length)).map(|_| rng.choice(alphabet).unwrap()).collect()
    };
    match rng.u8(..if depth == 0 { 4 } else { 6 }) {
        0 => json!(rng.i32(..)),
        1 => json!(text(rng)),
        2 => json!(rng.bool()),
        3 => Json::Null,
        4 => (0..rng.usize(..5)).map(|_| random_json(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..5)).map(|_| (text(rng), random_json(rng, depth - 1))).collect(),
    }
}

fn rebuilt(value: Value) -> Json {
    match value.raw()[0] {
        b'{' => value.members().map(|(key, value)| (key.text(), rebuilt(value))).collect(),
        b'[' => value.items().map(rebuilt).collect(),
        b'"' => json!(value.text()),
        _ => serde_json::from_slice(value.raw()).unwrap(),
    }
}

#[test]
fn reads_what_serde_reads_whatever_the_spacing() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let json = random_json(&mut rng, 4);
        let compact = json.to_string();
        let pretty = format!("{json:#}");
        let compact = Document::parse(compact.as_bytes()).unwrap();
        let pretty = Document::parse(pretty.as_bytes()).unwrap();
        assert_eq!(rebuilt(pretty.root()), json);
        assert_eq!(compact.root().digest(&[]), pretty.root().digest(&[]));
    }
}

#[test]
fn damaged_text_is_refused_or_read_but_valid_text_is_never_refused() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..5000 {
        let mut bytes = random_json(&mut rng, 3).to_string().into_bytes();
        let index = rng.usize(..bytes.len());
        bytes[index] = rng.choice(*b"\"\\{}[],:u\xff0").unwrap();
        match Document::parse(&bytes) {
            Ok(document) => {
                for value in document.root().descendants() {
                    drop(value.text());
                }
            }
            Err(_) => assert!(serde_json::from_slice::<Json>(&bytes).is_err()),
        }
    }
}

#[test]
fn a_key_is_found_however_it_is_written_and_its_last_value_counts() {
    let document = Document::parse(br#"{"":0,"type":1,"t\u0079pe":2,"tipe":3}"#).unwrap();
    let found = ["", "type", "tipe", "tape"].map(|key| document.root().get(key).count());
    assert_eq!(found, [Some(0), Some(2), Some(3), None]);
}

#[test]
fn surrogates_pair_up_and_a_lone_one_is_replaced() {
    let document = Document::parse(br#""\ud83d\ude00 \u00e9 \ud83d""#).unwrap();
    assert_eq!(document.root().text(), "😀 é \u{fffd}");
}

#[test]
fn deep_nesting_is_passed_over_and_too_many_values_are_refused() {
    let deep = "[".repeat(100_000) + r#""]\"}""# + &"]".repeat(100_000);
    let text = format!(r#"{{"deep":{deep},"after":1}}"#);
    let document = Document::parse(text.as_bytes()).unwrap();
    assert_eq!(document.root().get("after").count(), Some(1));
    assert!(!document.is_indexed_whole);
    assert!(matches!(Document::parse(&[b'['; 100_000]), Err(ScanError::Syntax(_))));
    let many = format!("[{}0]", "0,".repeat(4_000_000));
    assert_eq!(Document::parse(many.as_bytes()).err(), Some(ScanError::TooComplex));
}

#[test]
fn removing_any_elements_leaves_the_others() {
    let text = b"[ 0 , 1,2 ,\n3 ]";
    let document = Document::parse(text).unwrap();
    for mask in 0..16 {
        let mut splices = Splices::default();
        splices.remove_items(document.root(), |item| mask >> item.count().unwrap() & 1 == 1);
        let left: Vec<u64> = serde_json::from_slice(&splices.apply(text)).unwrap();
        assert_eq!(left, (0..4).filter(|n| mask >> n & 1 == 0).collect::<Vec<_>>());
    }
}

#[test]
fn setting_members_touches_nothing_else() {
    let text = br#"{"z": 1.10, "a": {}, "n": null}"#;
    let document = Document::parse(text).unwrap();
    let mut splices = Splices::default();
    splices.set_within(document.root(), "a", "x", "1");
    splices.set_within(document.root(), "a", "y", "2");
    splices.set_within(document.root(), "n", "k", "3");
    splices.set(document.root(), "b", "4");
    assert_eq!(splices.apply(text), br#"{"z": 1.10, "a": {"x":1,"y":2}, "n": {"k":3},"b":4}"#);
}

#[test]
fn an_edit_to_an_absent_value_changes_nothing() {
    let text = br#"{"a": 1}"#;
    let document = Document::parse(text).unwrap();
    let mut splices = Splices::default();
    splices.replace(document.root().get("b"), "2");
    splices.wrap(document.root().get("b"), "[", "]");
    assert_eq!(splices.apply(text), text);
}
