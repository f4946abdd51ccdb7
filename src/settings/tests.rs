use anyhow::Result;

use super::config::{Config, Overrides};
use super::upstream::parse_upstream;
use crate::home::Home;

fn load(bytes: &[u8]) -> Result<Config> {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path());
    std::fs::write(&home.config, bytes).unwrap();
    Config::load(&home, &Overrides::default())
}

#[test]
fn a_file_reads_the_same_in_every_form_that_editors_save() {
    let text = "# café\r\nport = 4000\r\n";
    let wide = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect::<Vec<u8>>()
    };
    for bytes in [
        text.into(),
        format!("\u{feff}{text}").into(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
    ] {
        assert_eq!(load(&bytes).unwrap().settings.port, 4000);
    }
}

#[test]
fn the_example_in_the_manual_is_valid() {
    let manual = include_str!("../../docs/settings.md");
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(load(example.as_bytes()).unwrap().budgets().len(), 2);
}

#[test]
fn a_path_is_appended_to_an_upstreams_own() {
    let (_, address) = parse_upstream("gateway=https://llm.example.com/v2/?api-version=7").unwrap();
    assert_eq!(
        address.join("/chat", Some("a=1")).unwrap(),
        "https://llm.example.com/v2/chat?api-version=7&a=1"
    );
    for wrong in [
        "gateway",
        "p=http://a",
        "a/b=http://a",
        "a=ftp://a",
        "a=http://user:key@a",
        "a=http://a:99999",
    ] {
        assert!(parse_upstream(wrong).is_err(), "{wrong}");
    }
}
