//! The user's rules for output that is never cut.

use crate::compaction::{NO_PAUSE_LEVERS, long_talk};
use crate::support::*;

const RULES: &str = "[trim]\nspare_commands = ['terraform plan']\nspare_paths = ['audit/']\nspare_tools = ['run_*']";

#[test]
fn a_command_a_path_or_a_tool_is_spared_by_the_settings_or_by_the_repository() {
    for file in ["config.toml", "shop/.bursar.toml"] {
        let mock = Mock::plain();
        let bursar = Bursar::before(&mock, "");
        let root = bursar.write("shop/.git/HEAD", "").parent().unwrap().with_file_name("");
        bursar.write(file, RULES);
        let mut talk = Talk::caching(SONNET);
        talk.system += &format!("\nWorking directory: {}\n", root.display());
        let script = r#"text((await tools.exec_command({cmd: "terraform plan"})).output)"#;
        for (tool, arguments, is_spared) in [
            ("Bash", json!({"command": "cd eu && terraform plan -out x"}), true),
            ("exec", json!(script), true),
            ("Bash", json!({"command": "./verify audit/2026"}), true),
            ("run_tests", json!({}), true),
            ("Bash", json!({"command": "terraform apply"}), false),
        ] {
            let text = log(&mock.count().to_string(), 300);
            let sent =
                talk.tools(&[(tool, arguments.clone(), &text)]).newest_result(&bursar, &mock);
            assert_eq!(sent == text, is_spared, "{file}: {arguments}");
        }
    }
}

#[test]
fn a_spared_result_stays_in_view_when_its_neighbours_are_cleared() {
    for model in [SONNET, OPUS] {
        let provider = Provider::new();
        let settings = format!("{NO_PAUSE_LEVERS}[trim]\nspare_paths = ['f3.rs']");
        let bursar = Bursar::before(&provider.mock, &settings);
        let mut talk = long_talk(model, &bursar, &provider, 14);
        provider.sleep(&bursar, 600);
        let sent = talk.chat("Done.", "Go on.").send(&bursar, &provider.mock);
        assert_has(&bursar.run(&["why"]), "old results");
        // The provider clears all old results, so there the text must follow in a note.
        let holds = |piece: &Piece, name: &str| match piece {
            Piece::Result(_, text) => model == SONNET && *text == source(name, 200),
            Piece::Text(note) => note.contains(&source(name, 200)),
            _ => false,
        };
        assert!(sent.iter().any(|piece| holds(piece, "f3")), "{model}");
        assert!(!sent.iter().any(|piece| holds(piece, "f5")), "{model}");
    }
}

#[test]
fn a_rule_that_is_no_pattern_is_refused_with_its_line() {
    for (rule, message) in [("'a['", "\"a[\" is no pattern"), ("' '", "a rule is empty")] {
        let bursar = Bursar::stopped(&format!("[trim]\nspare_paths = [{rule}]"));
        assert_has(&bursar.fails(&["config"]), &format!("line 2: {message}"));
    }
}
