use super::*;

fn trimmed(text: &str, intent: Intent) -> String {
    let policy = TrimPolicy { over_bytes: 1000, keep_bytes: 600, ..TrimPolicy::default() };
    trim(text, intent, &policy, || "Ask again.".into())
        .map_or(text.to_owned(), |trimmed| trimmed.recipe.render(text))
}

fn passes(count: usize) -> String {
    (0..count).map(|test| format!("test errors::handles_failure_{test} ... ok\n")).collect()
}

#[test]
fn each_runtimes_failure_is_kept_whole() {
    let failures = [
        "thread 'main' panicked at src/a.rs:3:5:\nthe answer was 41\n",
        "error[E0308]: mismatched types\n --> src/a.rs:3:5\n  |\n3 |     1\n  |     ^ expected text\n",
        "panic: index out of range\n\ngoroutine 1 [running]:\nmain.run()\n\t/a/main.go:8 +0x1d\nmain.main()\n\t/a/main.go:3 +0x17\n",
        "java.lang.IllegalStateException: closed\n\tat a.B.c(B.java:9)\nCaused by: java.io.IOException\n\tat a.D.e(D.java:2)\n",
        "  ✕ adds numbers\n    Expected: 3\n    Received: 4\n",
    ];
    for failure in failures {
        let sent = trimmed(&[&passes(200), failure, &passes(200)].concat(), Intent::Test);
        assert!(sent.contains(failure) && sent.len() < 1400, "{sent}");
    }
}

#[test]
fn a_search_keeps_a_match_from_each_file_even_if_all_say_error() {
    let matches = |file: &str| {
        (0..100).map(|line| format!("src/{file}.rs:{line}: error\n")).collect::<String>()
    };
    let sent = trimmed(&["a", "b", "c", "d"].map(matches).concat(), Intent::Search);
    assert!(
        ["a", "b", "c", "d"].iter().all(|file| sent.contains(&format!("src/{file}.rs")))
            && sent.len() < 1600,
        "{sent}"
    );
}

#[test]
fn any_text_shrinks_to_its_own_lines_in_order_and_keeps_its_errors() {
    let mut rng = fastrand::Rng::with_seed(20);
    let words = ["step", "é🦀", "  ", "\t", "warning:", "src/a.rs:1:", "{", "\"x\"", "ok", "12%"];
    for _ in 0..500 {
        let mut line = |number: usize| match rng.u8(..40) {
            0 => format!("fatal: number {number}\n"),
            1 => "\r\n".to_owned(),
            _ => (0..rng.usize(1..12))
                .map(|_| words[rng.usize(..words.len())])
                .chain(["\n"])
                .collect(),
        };
        let text: String = (0..300).map(&mut line).collect();
        let sent = trimmed(&text, [Intent::Log, Intent::Build, Intent::Test][rng.usize(..3)]);
        let mut own = text.split_inclusive('\n');
        assert!(
            sent.split_inclusive('\n')
                .all(|kept| kept.starts_with("[bursar: ") || own.any(|line| line == kept))
        );
        assert!(
            sent.len() <= text.len()
                && sent.matches("fatal:").count() == text.matches("fatal:").count()
        );
    }
}

#[test]
fn minified_json_means_the_same() {
    let mut rng = fastrand::Rng::with_seed(8);
    for _ in 0..200 {
        let mut text = || {
            (0..rng.usize(..9))
                .map(|_| [' ', '"', '\\', '\n', 'é', '}', 'a'][rng.usize(..7)])
                .collect::<String>()
        };
        let value: serde_json::Value =
            (0..40).map(|number| serde_json::json!({text(): [text(), number, null]})).collect();
        assert_eq!(trimmed(&format!("{value:#}"), Intent::Data), value.to_string());
    }
}
