use super::*;

const ODD_WORDS: [&str; 9] =
    ["Fehler", "OOMKilled", "échec", "失败", "ошибка", "degraded", "übersprungen", "✗", "N/A"];

/// A sentence of its own, or the routine line with one of its fixed words changed.
fn odd_line(rng: &mut fastrand::Rng, routine: fn(usize) -> String) -> String {
    let mut odd_word = || rng.choice(ODD_WORDS).unwrap();
    let sentence = [odd_word(), odd_word(), odd_word()].join(" ");
    let line = routine(rng.usize(..600)).lines().last().unwrap().to_owned();
    let is_fixed = |word: &&str| {
        word.chars().all(char::is_alphabetic) && (0..9).all(|n| routine(n).contains(word))
    };
    let fixed: Vec<&str> = words::split(&line).filter(is_fixed).collect();
    match rng.choice(fixed) {
        Some(word) if !line.contains('\x1b') && rng.bool() => {
            let start = word.as_ptr().addr() - line.as_ptr().addr();
            [&line[..start], rng.choice(ODD_WORDS).unwrap(), &line[start + word.len()..]].concat()
        }
        _ => sentence,
    }
}

#[test]
fn one_odd_line_anywhere_in_routine_output_survives() {
    let mut rng = fastrand::Rng::with_seed(14);
    for _ in 0..400 {
        let (intent, routine) = rng.choice(ROUTINE).unwrap();
        let (_, other) = rng.choice(ROUTINE).unwrap();
        let mixes = rng.bool();
        let line = |n: usize| if mixes && n.is_multiple_of(2) { other(n) } else { routine(n) };
        let mut all: Vec<String> = (0..rng.usize(300..500)).map(line).collect();
        let odd = odd_line(&mut rng, routine);
        all.insert(rng.usize(..=all.len()), odd.clone());
        let line_end = rng.choice(["\n", "\r\n"]).unwrap();
        let text = all.join(line_end);
        let origin = Origin { intent, failed: rng.u8(..4) == 0 };
        let sent = trimmed_from(&text, origin, &TrimPolicy::default());
        assert!(sent.lines().any(|line| line == odd), "{odd:?} is missing from:\n{sent}");
        assert!(mixes || origin.failed || sent.len() < text.len() / 2, "{sent}");
    }
}

#[test]
fn any_text_becomes_its_own_lines_in_order_and_markers_that_count_the_rest() {
    let mut rng = fastrand::Rng::with_seed(20);
    let pieces = ["step ", "é🦀", "  ", "\t", "src/a.rs:1:", "(", "\"x\"", "ok", "12%", "7", "::"];
    let policy =
        TrimPolicy { over_bytes: 500, keep_bytes: 200, huge_bytes: 6000, ..TrimPolicy::default() };
    let mut cuts = 0;
    for _ in 0..300 {
        let mut shape =
            || (0..rng.usize(..9)).map(|_| rng.choice(pieces).unwrap()).collect::<String>();
        let shapes: Vec<String> = (0..40).map(|_| shape()).collect();
        let variety = rng.usize(1..shapes.len());
        let mut line = |n: usize| format!("{} n{n}\n", shapes[rng.usize(..variety)]);
        let text: String = (0..300).map(&mut line).collect();
        let sent = trimmed_from(&text, Origin { intent: Intent::Log, failed: false }, &policy);
        let mut own = text.lines();
        for line in sent.lines() {
            match line.strip_prefix("[bursar: ") {
                Some(marker) => {
                    let count: usize = marker.split(' ').next().unwrap().parse().unwrap();
                    own.nth(count - 1).unwrap();
                }
                None => assert_eq!(Some(line), own.next()),
            }
        }
        assert_eq!(own.next(), None);
        assert!(sent == text || sent.contains(WAY_BACK));
        cuts += usize::from(sent != text);
    }
    assert!(cuts > 50, "{cuts}");
}
