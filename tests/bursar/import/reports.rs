//! Reports on imported calls: by time, agent and branch, by source, and advice.

use super::logs::*;
use super::{SHOP, assert_sources_add_up, calls_by, import};
use crate::support::*;

const DAY: i64 = 86_400;

/// Calls on Monday 21 September, Sunday 27, Monday 28 and Thursday 1 October, the last two on a branch.
fn four_days() -> Bursar {
    let bursar = Bursar::stopped("");
    let call = |(n, (days, branch)): (i64, (i64, &str))| {
        with(claude("s1", n..n + 1), json!({"timestamp": at(days * DAY), "gitBranch": branch}))
    };
    let lines: Vec<Value> =
        (0..).zip([(0, "main"), (6, "HEAD"), (7, "fix"), (10, "fix")]).flat_map(call).collect();
    bursar.write(SHOP, &text_of(&lines));
    bursar.write(
        ".codex/sessions/rollout-a.jsonl",
        &text_of(&[codex_meta("one", 0, json!({})), codex(0..2)].concat()),
    );
    import(&bursar);
    bursar
}

#[test]
fn calls_are_grouped_by_week_month_agent_and_branch() {
    let bursar = four_days();
    assert_eq!(calls_by(&bursar, "week"), json!({"2026-09-21": 4, "2026-09-28": 2}));
    assert_eq!(calls_by(&bursar, "month"), json!({"2026-09": 5, "2026-10": 1}));
    assert_eq!(calls_by(&bursar, "agent"), json!({"claude-code": 4, "codex": 2}));
    assert_eq!(calls_by(&bursar, "branch"), json!({"main": 1, "": 1, "fix": 2, "drafts": 2}));
    assert_has(
        &bursar.run(&["report", "--by", "session"]),
        "\n  Mend the checkout, please. · on fix\n",
    );
}

#[test]
fn until_takes_a_day_whole_and_a_time_exactly() {
    let bursar = four_days();
    let spans = [
        ("2026-09-22", "2026-09-28", 2),
        ("2026-09-28", "2026-09-28", 1),
        ("2026-09-01", "2026-09-21 14:13:26", 2),
        ("2026-09-21 14:13:21", "2026-09-21 14:13:46", 2),
        ("2026-09-21 14:13:26", "2026-09-28 14:13:20", 2),
    ];
    for (since, until, calls) in spans {
        let span = ["--since", since, "--until", until];
        assert_eq!(
            bursar.json(&[&["report"], &span[..]].concat())["total"]["requests"],
            calls,
            "{span:?}"
        );
        assert_sources_add_up(&bursar, &span);
    }
    assert_has(&bursar.fails(&["report", "--since", "today", "--until", "yesterday"]), "swap them");
    assert_has(&bursar.fails(&["report", "--until", "soon"]), "--until: \"soon\" is not a time");
}

#[test]
fn a_read_pays_for_what_the_prompt_grew_by_and_the_rest_is_not_in_the_log() {
    let bursar = Bursar::stopped("");
    bursar.write(SHOP, &text_of(&claude("s1", 0..4)));
    import(&bursar);
    let rows = |source: &str| bursar.json(&["report", "--source", source])["rows"].take();
    let first_read = &rows("tool_results/Read")[0];
    assert_eq!([&first_read["key"], &first_read["requests"]], [&json!("src/f0.rs"), &json!(3)]);
    let tokens = first_read["item_tokens"].as_u64().unwrap();
    assert!((950..1000).contains(&tokens), "{tokens}");
    assert_eq!(first_read["cache_read_tokens"], 2 * tokens);
    let unlogged = &rows("system_prompt")[0];
    assert_eq!(unlogged["key"], "not in the log");
    assert!(unlogged["item_tokens"].as_u64() > Some(19_950), "{unlogged}");
}

#[test]
fn a_miss_has_the_cause_that_the_log_shows() {
    let boundary = json!({"type": "system", "subtype": "compact_boundary"});
    let cases = [
        (vec![], json!({"timestamp": at(400)}), SONNET, "expired"),
        (vec![], json!({}), OPUS, "model_changed"),
        (vec![boundary], json!({}), SONNET, "agent_compacted"),
        (vec![], json!({}), SONNET, "unknown"),
    ];
    for (between, change, model, cause) in cases {
        let bursar = Bursar::stopped("");
        let mut missing = with(claude("s1", 2..3), change);
        for line in &mut missing[1..] {
            line["message"]["model"] = json!(model);
            line["message"]["usage"] =
                json!({"cache_creation_input_tokens": prompt(2), "input_tokens": 0});
        }
        bursar.write(SHOP, &text_of(&[claude("s1", 0..2), between, missing].concat()));
        import(&bursar);
        assert_eq!(bursar.column("miss_cause"), [Value::Null, Value::Null, json!(cause)]);
    }
}

#[test]
fn advice_judges_each_project_by_its_own_calls_and_cuts_no_list() {
    let bursar = Bursar::stopped("");
    let tools = ["Read", "A", "B", "C", "D", "E", "F"]
        .map(|name| json!({"name": name, "description": log(name, 9)}));
    let shape = vec![json!({"type": "api-request-shape", "shape": {"tools": tools}})];
    bursar.write(SHOP, &text_of(&[shape.clone(), claude("s1", 0..6)].concat()));
    let other = text_of(&[shape, claude("s2", 10..16)].concat()).replace("/src/shop", "/src/blog");
    bursar.write(
        ".claude/projects/-src-blog/s2.jsonl",
        &other.replace(r#""name":"Read","input""#, r#""name":"A","input""#),
    );
    import(&bursar);

    // The calls are months old, and the idle weeks since then do not thin the figures.
    let findings = bursar.json(&["advise"])["findings"].take();
    let of_september = bursar.json(&["advise", "--since", "2026-09-01", "--until", "2026-09-22"]);
    assert_eq!(findings, of_september["findings"]);
    let unused = |project: &str| {
        let mut all = findings.as_array().unwrap().iter();
        let found =
            all.find(|finding| finding["project"] == project && finding["kind"] == "unused_tools");
        let mut names: Vec<String> =
            serde_json::from_value(found.unwrap()["items"].clone()).unwrap();
        names.sort();
        names.concat()
    };
    assert_eq!([unused("shop"), unused("blog")], ["ABCDEF", "BCDEFRead"]);
}

#[test]
fn the_users_title_beats_the_agents_and_the_setting_removes_both() {
    let bursar = Bursar::stopped("");
    let titles = vec![
        json!({"type": "custom-title", "customTitle": "Mine"}),
        json!({"type": "ai-title", "aiTitle": "Its own"}),
    ];
    bursar.write(SHOP, &text_of(&[claude("s1", 0..1), titles].concat()));
    import(&bursar);
    assert_eq!(bursar.json(&["why"])["title"], "Mine");

    bursar.configure("titles = false");
    bursar.write(".claude/projects/-src-shop/s2.jsonl", &text_of(&claude("s2", 0..2)));
    bursar.run(&["import"]);
    let sql = "SELECT count(*), count(title) FROM v_sessions";
    assert_eq!(
        bursar.database().query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?))),
        Ok((2, 0))
    );

    bursar.configure("titles = true");
    assert_eq!(bursar.json(&["import"])["new_calls"], 0);
    assert_eq!(bursar.json(&["why", "s1"])["title"], "Mine");
}

#[test]
fn a_long_path_keeps_its_files_name() {
    let bursar = Bursar::stopped("");
    let path = format!(r#""file_path":"{}end/"#, "folder/".repeat(12));
    bursar.write(SHOP, &text_of(&claude("s1", 0..3)).replace(r#""file_path":""#, &path));
    import(&bursar);
    let table = bursar.run(&["report", "--source", "tool_results/Read"]);
    assert!(table.contains('…') && table.contains("folder/end/"), "{table}");
}
