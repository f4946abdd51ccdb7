use std::path::Path;

use super::*;
use crate::secrets::{find_secrets, is_env_file};

#[test]
#[ignore = "needs the shared data"]
fn recorded_conversations_raise_no_alarm() {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared");
    let folder = std::env::var_os("SHARED").map_or(beside, Into::into).join("traces");
    let (mut results, mut alarms) = (0, Vec::new());
    for recording in files::find(&folder).iter().flat_map(|path| files::read(path).unwrap().0) {
        let document = Document::parse(&recording.body).unwrap();
        let items = recording.dialect.read(document.root(), "").items;
        for item in items.iter().filter(|item| item.kind == Kind::Result) {
            results += 1;
            let (text, subject) = (item.text(), item.subject());
            let found = find_secrets(&text, is_env_file(subject), &[]);
            alarms.extend(
                found
                    .iter()
                    .map(|secret| format!("{}: {} in {subject}", recording.name, secret.kind)),
            );
        }
    }
    println!("{} alarms in {results} tool results", alarms.len());
    assert!(results > 5000 && alarms.is_empty(), "{alarms:?}");
}
