mod documents;
mod properties;
mod rare_lines;
mod result_objects;

use super::*;

/// Makes the text with each number.
type Numbered = fn(usize) -> String;

const WAY_BACK: &str = "Ask \"again\".";

fn trimmed_from(text: &str, origin: Origin, policy: &TrimPolicy) -> String {
    let trimmed = trim(text, origin, policy, &|_| Some(WAY_BACK.into()));
    trimmed.map_or(text.to_owned(), |trimmed| trimmed.recipe.render(text))
}

fn trimmed(text: &str, intent: Intent) -> String {
    trimmed_from(text, Origin { intent, failed: false }, &TrimPolicy::default())
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

/// A made-up name without digits, another for each number.
fn name(number: usize) -> String {
    const SYLLABLES: [&str; 12] =
        ["ka", "lo", "mi", "nu", "pe", "ra", "so", "ti", "vu", "we", "xo", "zy"];
    [1, 12, 144].map(|place| SYLLABLES[number / place % 12]).concat()
}

/// What real tools print when all is well: the intent, and the line with each number.
const ROUTINE: [(Intent, Numbered); 16] = [
    (Intent::Test, |n| format!("test errors::handles_{}_failure ... ok", name(n))),
    (Intent::Test, |n| format!("tests/test_cart.py::test_{} PASSED [{:3}%]", name(n), n / 6)),
    (Intent::Test, |n| format!("=== RUN   Test{0}\n--- PASS: Test{0} (0.0{1}s)", name(n), n % 3)),
    (Intent::Test, |n| format!("ok  \texample.com/shop/{}\t0.{:03}s", name(n), n * 7 % 999)),
    (Intent::Build, |n| format!("   Compiling {} v{}.{}.1", name(n), n % 3, n % 17)),
    (Intent::Build, |n| format!("gcc -O2 -Wall -c src/{0}.c -o build/{0}.o", name(n))),
    (Intent::Build, |n| format!("[{:3}%] 正在编译模块{n}，请稍候", n / 6)),
    (Intent::Log, |n| {
        format!(
            "web-{:07x}-{}   1/1     Running   0          {}d{}h",
            n * 99_991,
            name(n),
            n % 9,
            n % 23
        )
    }),
    (Intent::Log, |n| {
        format!(
            "2026-03-01 10:{:02}:{:02},123 INFO Auftrag {n} für {} verschickt",
            n / 60,
            n % 60,
            name(n)
        )
    }),
    (Intent::Log, |n| {
        format!(
            "{{\"level\":\"info\",\"user\":\"{}\",\"state\":\"up\",\"ms\":{}}}",
            name(n),
            10 + n % 30
        )
    }),
    (Intent::Log, |n| {
        format!(
            "10.0.0.{} \"GET /{} HTTP/1.1\" 200 {}",
            n % 250,
            ["cart", "pay", "help", "shop", "me"][n % 5],
            500 + n
        )
    }),
    (Intent::Log, |n| {
        format!("10:00:{:02} server.go:41: served request {n} in {}ms", n % 60, 5 + n % 9)
    }),
    (Intent::Log, |n| {
        format!("\x1b[32mзагружен\x1b[0m пакет {} за {}.{} с", name(n), n % 4, n % 10)
    }),
    (Intent::Log, |n| {
        format!(
            "Lade: {:3}%|{:20}| {n}/600 [00:{:02}<00:09, 41.5it/s]",
            n / 6,
            "█".repeat(n / 30),
            n % 60
        )
    }),
    (Intent::Test, |n| format!("test_{0} (shop.Cart.test_{0}) ... ok", name(n))),
    (Intent::Build, |n| {
        format!(
            "Selecting previously unselected package {0}\nPreparing to unpack {0}.deb ...\nUnpacking {0} (1.{n})",
            name(n)
        )
    }),
];

#[track_caller]
fn assert_folded_around(sent: &str, text: &str, rare: &str) {
    assert!(sent.contains(rare), "{rare:?} is missing from:\n{sent}");
    assert!(sent.len() < text.len() / 2, "too little was folded around {rare:?}:\n{sent}");
}

#[test]
fn routine_becomes_a_few_examples_and_a_count() {
    let text = lines(500, |n| format!("sent invoice {} to {}", 1000 + n, name(n)));
    let policy = TrimPolicy { keep_bytes: 0, ..TrimPolicy::default() };
    expect_test::expect![[r#"
        sent invoice 1000 to kakaka
        sent invoice 1001 to lokaka
        sent invoice 1002 to mikaka
        [bursar: 496 similar lines left out (4-499). Ask "again".]
        sent invoice 1499 to tiranu
    "#]]
    .assert_eq(&trimmed_from(&text, Origin { intent: Intent::Log, failed: false }, &policy));
}

#[test]
fn each_tools_routine_is_folded() {
    for (intent, line) in ROUTINE {
        let text = lines(600, line);
        let sent = trimmed(&text, intent);
        assert!(sent.len() < 2600, "{sent}");
    }
}

#[test]
fn output_without_routine_stays_whole_unless_it_is_huge() {
    let sentence =
        |n: usize| (0..4 + n % 9).map(|word| name(n * 31 + word * n)).collect::<Vec<_>>().join(" ");
    let text = lines(2000, sentence);
    assert_eq!(trimmed(&text, Intent::Log), text);

    let finding = "src/a.c:1:5: nicht deklariert\n";
    let huge = [lines(9000, sentence), finding.into(), lines(9000, sentence)].concat();
    let sent = trimmed(&huge, Intent::Log);
    assert_folded_around(&sent, &huge, finding);
    assert!(sent.contains(WAY_BACK) && !sent.contains("similar"));
}

#[test]
fn huge_output_keeps_its_rare_line() {
    let numbers = lines(40_000, |n| n.to_string());
    let text = [&numbers, "Übertrag stimmt nicht\n", &numbers].concat();
    assert_folded_around(&trimmed(&text, Intent::Log), &text, "Übertrag stimmt nicht\n");
}

#[test]
fn what_precedes_a_carriage_return_goes_only_with_a_marker() {
    let pasted = lines(30, |n| format!("customer_name_{n}\r,{n}.50\r"));
    assert_eq!(trimmed(&pasted, Intent::Log), pasted);

    let progress = |range: std::ops::Range<usize>| -> String {
        range.map(|n| format!("{:3}%|{:9}| {n}/1000\r", n / 10, "█".repeat(n / 111))).collect()
    };
    let text = format!("start\n{}Prüfsumme falsch\r{}\n", progress(0..500), progress(500..1000));
    let sent = trimmed(&text, Intent::Log);
    assert_folded_around(&sent, &text, "Prüfsumme falsch\r");
    assert!(sent.contains("similar lines left out (2-2)") && sent.contains(WAY_BACK), "{sent}");
}

#[test]
fn nothing_goes_where_there_is_no_way_back() {
    for (intent, line) in ROUTINE {
        let origin = Origin { intent, failed: false };
        assert!(trim(&lines(600, line), origin, &TrimPolicy::default(), &|_| None).is_none());
    }
}
