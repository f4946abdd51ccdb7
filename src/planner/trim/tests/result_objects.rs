//! Codex's scripts print a command's whole result, with the output as a string in it.

use serde_json::{Value, json};

use super::*;

const HEADER: &str = "Script completed\nWall time 0.3 seconds\nOutput:\n";

fn result(exit_code: i32, output: &str) -> Value {
    json!({"chunk_id": "a1", "wall_time_seconds": 0.25, "exit_code": exit_code, "output": output})
}

#[test]
fn the_output_is_folded_as_it_would_be_alone_and_the_object_stays_json() {
    for (intent, line) in ROUTINE {
        let output = [lines(300, line), "\"é🦀\"\tist\\falsch\n".into(), lines(300, line)].concat();
        let expected = result(0, &trimmed(&output, intent));
        assert_ne!(expected["output"], output);
        let object = result(0, &output);
        let escaped = object.to_string().replace('🦀', r"\ud83e\udd80").replace('é', r"\u00e9");
        for printed in [format!("{object:#}"), escaped] {
            let sent = trimmed(&format!("{HEADER}{printed}"), intent);
            assert_eq!(serde_json::from_str::<Value>(&sent[HEADER.len()..]).unwrap(), expected);
        }
    }
}

#[test]
fn each_of_several_objects_goes_by_its_own_exit_code() {
    let output = lines(300, |n| format!("check.sh:7: case {n} gave {}", n * 3));
    let text = format!("{HEADER}first\n{}\nsecond\n{}\n", result(0, &output), result(1, &output));
    let folded = result(0, &trimmed(&output, Intent::Log));
    assert_ne!(folded["output"], output);
    assert_eq!(
        trimmed(&text, Intent::Log),
        format!("{HEADER}first\n{folded}\nsecond\n{}\n", result(1, &output))
    );
}
