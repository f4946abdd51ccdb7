//! What is no log stays exact, though its lines are alike and its command says nothing.

use super::*;

#[test]
fn documents_diffs_source_and_query_results_stay_exact() {
    let rows = |row: Numbered| lines(300, row);
    for text in [
        rows(|n| format!("service_{n}:\n  image: registry.example.com/s{n}:1.4\n  replicas: 2")),
        rows(|n| format!("[host{n}]\nport = {n}\nmode = fast and loose")),
        rows(|n| format!("RUN pip install {}", name(n))),
        rows(|n| format!("  resources :{}, only: :index", name(n))),
        rows(|n| format!("-A INPUT -p tcp --dport {n} -j ACCEPT")),
        rows(|n| format!("export FLAG_{n}=on")),
        rows(|n| format!("  <item id=\"{n}\">in stock</item>")),
        rows(|n| format!("- fixed bug {n} in the cart")),
        rows(|n| format!("{n:6}\t    register(handler_{n}, {n})")),
        rows(|n| format!("INSERT INTO orders VALUES ({n}, 'open');")),
        format!("@@ -1,300 +1,300 @@\n{}", rows(|n| format!("+entry {n} is new"))),
        format!(" id | state\n----+------\n{}", rows(|n| format!(" {n} | still open"))),
        format!("┌───┬───┐\n├───┼───┤\n{}", rows(|n| format!("│ {n} │ still open │"))),
        rows(|n| format!("{n},customer {n},open,EUR")),
        rows(|n| format!("{n}|customer {n}|open|EUR")),
        rows(|n| format!("{n}\tcustomer {n}\topen")),
        rows(|n| format!("({n}, 'customer {n}', 'open')")),
        rows(|n| format!("{{\"id\":{n},\"state\":\"open\",\"currency\":\"EUR\"}}")),
        rows(|n| format!("{n:<5}  {:8}  open    EUR   {}.50", name(n), n * 7)),
    ] {
        for intent in [Intent::Log, Intent::Build, Intent::Test] {
            assert!(trimmed(&text, intent) == text, "{}", &text[..200]);
        }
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
