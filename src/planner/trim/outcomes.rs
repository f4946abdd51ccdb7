//! Words that tell how a step went. A rare line stays without them; they judge the large groups,
//! since a list of failures can be the largest of all.

use std::sync::LazyLock;

use regex::Regex;

/// Not as a part of a path or an identifier.
fn any_word(words: &str) -> String {
    format!(r"(?i)(?:^|[^A-Za-z0-9_:./])(?:{words})(?:$|[^A-Za-z0-9_:./]|[:.](?:$|\s))")
}

pub fn tells_of_failure(line: &str) -> bool {
    static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
        let english = "fail|failed|failure|error|fatal|panic|warn|warning|denied|refused|not ok";
        let others = "fehler|fehlgeschlagen|erreur|échec|errore|erro|fallo|hata|ошибка";
        let without_spaces = "错误|失败|エラー|失敗|오류|실패|✗|✘|✕|❌";
        let words = any_word(&format!("{english}|{others}"));
        Regex::new(&format!("{words}|{without_spaces}")).expect("valid pattern")
    });
    FAILURE.is_match(line)
}

pub fn tells_of_success(line: &str) -> bool {
    static SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
        let words =
            any_word("ok|pass|passed|=== run|compiling|checking|downloading|downloaded|✓|✔");
        Regex::new(&words).expect("valid pattern")
    });
    SUCCESS.is_match(line)
}
