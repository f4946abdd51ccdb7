//! What must stay, amid routine that is folded.

use super::*;

#[track_caller]
fn assert_stays_amid(routine: usize, rare: &str) {
    let (intent, line) = ROUTINE[routine];
    let text = [lines(300, line), rare.into(), lines(300, |n| line(300 + n))].concat();
    assert_folded_around(&trimmed(&text, intent), &text, rare);
}

#[test]
fn each_runtimes_failure_is_kept_whole() {
    let java_frames = lines(90, |n| format!("\tat shop.{0}.run({0}.java:{n})", name(n)));
    let recursion = "  File \"a.py\", line 3, in descend\n    return descend(n)\n".repeat(40);
    for failure in [
        "thread 'main' panicked at src/a.rs:3:5:\nthe answer was 41\n",
        "error[E0308]: mismatched types\n --> src/a.rs:3:5\n  |\n3 |     1\n  |     ^ expected text\n",
        "panic: index out of range\n\ngoroutine 1 [running]:\nmain.run()\n\t/a/main.go:8 +0x1d\nmain.main()\n\t/a/main.go:3 +0x17\n",
        "  ✕ adds numbers\n    Expected: 3\n    Received: 4\n",
        "错误：找不到配置文件\n",
        &format!("java.lang.IllegalStateException: closed\n{java_frames}"),
        &format!("Traceback (most recent call last):\n{recursion}RecursionError: zu tief\n"),
    ] {
        assert_stays_amid(0, failure);
        assert_stays_amid(8, failure);
    }
}

#[test]
fn a_line_that_differs_in_one_word_or_number_stays() {
    for (routine, rare) in [
        (0, "test errors::handles_that_failure ... FEHLGESCHLAGEN\n"),
        (6, "[ 50%] 无法编译模块7，请稍候\n"),
        (7, "web-12ab345-kalo   1/1     Terminating   0          3d2h\n"),
        (7, "web-12ab345-kalo   0/1     Running   0          3d2h\n"),
        (7, "web-12ab345-kalo   1/1     Running   14         3d2h\n"),
        (8, "2026-03-01 10:05:00,123 INFO Auftrag 7 für kalo abgelehnt\n"),
        (9, "{\"level\":\"info\",\"user\":\"kalo\",\"state\":\"down\",\"ms\":12}\n"),
        (10, "10.0.0.7 \"GET /pay HTTP/1.1\" 502 612\n"),
        (10, "10.0.0.7 \"GET /admin HTTP/1.1\" 200 612\n"),
        (11, "10:00:07 server.go:41: served request 7 in 30000ms\n"),
    ] {
        assert_stays_amid(routine, rare);
    }
}

#[test]
fn a_name_or_a_number_stays_if_it_breaks_the_rule_of_the_others() {
    let cases: [(Numbered, &str); 9] = [
        (|n| format!("event for {}-{}", name(n), name(n + 7)), "event for undefined"),
        (|n| format!("served /static/{}.js", name(n)), "served /.env"),
        (
            |n| format!("disk usage of {} is {}%", name(n), 20 + n % 25),
            "disk usage of kalo is 100%",
        ),
        (
            |n| format!("key {} expires in {} days", name(n), 60 + n % 29),
            "key kalo expires in 1 days",
        ),
        (|n| format!("suite {} ran {} tests", name(n), 2 + n % 28), "suite kalo ran 0 tests"),
        (|n| format!("host {} runs agent 2.14.3", name(n)), "host kalo runs agent 2.9.1"),
        (|n| format!("{}: {1}/{1} tests green", name(n), 5 + n % 30), "kalo: 17/21 tests green"),
        (|n| format!("{} copied {1} of {1} rows", name(n), 100 + n), "kalo copied 212 of 440 rows"),
        (|n| format!("job {n} went to {}", name(n)), "job 7 went to permission-denied"),
    ];
    for (line, rare) in cases {
        let text = format!("{}{rare}\n{}", lines(300, line), lines(300, |n| line(300 + n)));
        assert_folded_around(&trimmed(&text, Intent::Log), &text, rare);
    }
}

#[test]
fn many_failures_stay_though_the_command_reports_none() {
    for outcome in ["failed", "zurückgewiesen"] {
        let outcome_of = |n: usize| if (100..200).contains(&n) { outcome } else { "erledigt" };
        let text = lines(600, |n| format!("Upload von {} {}", name(n), outcome_of(n)));
        let sent = trimmed(&text, Intent::Log);
        assert_eq!(sent.matches(outcome).count(), 100);
        assert!(sent.len() < text.len() / 2, "{sent}");
    }
}

#[test]
fn every_row_of_a_table_whose_status_differs_stays() {
    let status = |n: usize| if n % 8 < 3 && n < 320 { "ImagePullBackOff" } else { "Running" };
    let text = lines(500, |n| format!("web-{}   1/1   {:18} 0   3d2h", name(n), status(n)));
    let sent = trimmed(&text, Intent::Log);
    assert_eq!(sent.matches("ImagePullBackOff").count(), 120);
    assert!(sent.matches("Running").count() < 300, "{sent}");
}

#[test]
fn a_status_of_more_words_differs_too() {
    let status = |n: usize| if (100..250).contains(&n) { "Beendet mit Signal" } else { "Läuft" };
    let text = lines(500, |n| format!("web-{}   {:20} 3d2h", name(n), status(n)));
    let sent = trimmed(&text, Intent::Log);
    assert_eq!(sent.matches("Beendet").count(), 150);
    assert!(sent.contains("left out"));
}

#[test]
fn a_failed_command_keeps_all_its_findings() {
    let findings: [Numbered; 9] = [
        |n| format!("would reformat src/{}.py", name(n)),
        |n| format!("错误：测试{n}未通过"),
        |n| format!("store/table{n}.go:{n}:9: undefined: openTable{n}"),
        |n| format!("src/{}.ts({n},5): Typ {n} fehlt hier", name(n)),
        |n| format!("  {n}:5  Warnung  Semikolon fehlt  semi"),
        |n| format!("[WARN] /src/{}.java:[{n},5] veraltet", name(n)),
        |n| format!("Dockerfile:{n} DL3008 Version festlegen"),
        |n| format!("    cart_test.go:42: Fall {n} ergab {} statt 3", n * 7),
        |n| format!("FAILED tests/test_cart.py::test_{} - assert 3 == 4", name(n)),
    ];
    for finding in findings {
        let findings = lines(200, finding);
        let text = format!("Exit code 1\n{findings}");
        assert_eq!(trimmed(&text, Intent::Log), text);
    }
}

#[test]
fn a_line_that_stays_keeps_its_heading() {
    for checks in [1, 2, 3, 9] {
        let section = |host: usize| {
            let check = |n| match (host, n) {
                (70, 0) | (140, 1) => format!("Platte {n} von host{host} ist voll"),
                _ => format!("Prüfung {n} auf host{host} ohne Befund"),
            };
            format!("==> host{host} <==\n{}", lines(checks, check))
        };
        let text: String = (0..200).map(section).collect();
        let sent = trimmed(&text, Intent::Log);
        assert!(sent.contains("host70 ist voll") && sent.contains("left out"), "{sent}");
        let mut heading = "";
        for line in sent.lines().filter(|line| !line.starts_with("[bursar")) {
            let host = line.split(' ').find(|word| word.starts_with("host")).unwrap();
            if line.starts_with("==>") {
                heading = host;
            }
            assert_eq!(host, heading, "{sent}");
        }
    }
}

#[test]
fn a_search_keeps_a_match_from_each_file() {
    let layouts: [Numbered; 4] = [
        |file| lines(30, |n| format!("src/part{file}.rs:{n}:    fail(error_{file}, {n});")),
        |file| lines(30, |n| format!("C:\\src\\part{file}.rs:    fail(error_{file}, {n});")),
        |file| {
            format!(
                "src/part{file}.rs\n{}\n",
                lines(30, |n| format!("{n}:    fail(error_{file}, {n});"))
            )
        },
        |file| {
            format!(
                "src/part{file}.rs:\n{}",
                lines(30, |n| format!("  Line {n}: fail(error_{file}, {n});"))
            )
        },
    ];
    for layout in layouts {
        let text: String = (0..60).map(layout).collect();
        let sent = trimmed(&text, Intent::Search);
        for file in 0..60 {
            assert_folded_around(&sent, &text, &format!("part{file}.rs"));
            assert_folded_around(&sent, &text, &format!("error_{file},"));
        }
    }
}

#[test]
fn a_listing_keeps_its_names() {
    let text = lines(300, |n| format!("-rw-r--r-- 1 root root 4096 Mar 1 10:00 {}.txt", name(n)));
    assert_eq!(trimmed(&text, Intent::List), text);
}
