//! What the proxy adds to prompts.

use std::process::Command;

use crate::support::*;

/// A request in each dialect, with its path and where its messages are.
fn requests(prompt: &str) -> [(&'static str, &'static str, Value); 4] {
    let user = json!([{"role": "user", "content": prompt}]);
    [
        (
            "v1/messages",
            "messages",
            json!({"model": "claude-sonnet-4-6", "system": "Be brief.", "tools": [{"name": "Read"}], "messages": user}),
        ),
        (
            "chat/completions",
            "messages",
            json!({"model": "m", "tools": [{"function": {"name": "Read"}}], "messages": user}),
        ),
        ("responses", "input", json!({"model": "m", "tools": [{"name": "Read"}], "input": user})),
        (
            "models/m:generateContent",
            "contents",
            json!({"tools": [{"functionDeclarations": [{"name": "Read"}]}], "contents": [{"role": "user", "parts": [{"text": prompt}]}]}),
        ),
    ]
}

#[test]
fn hints_join_the_prompt_and_stay_there_unchanged() {
    let mut place = Place::new("model = \"none\"\nmap_tokens = 200");
    place.run(&["index"]);
    let (base, arrived) = place.proxy();
    let send = |session: &str, path: &str, body: &Value| {
        post(&format!("{base}/p/shop/s/{session}/up/{path}"), body);
        arrived.recv().unwrap()
    };
    for (path, key, body) in requests("Why does round_refund round up?") {
        let mut sent = send(&path[..2], path, &body);
        let message = sent[key].take().to_string();
        assert!(
            [
                "Why does round_refund round up?",
                "reference material",
                "src/refund.py:1-3",
                "towards the customer",
                "cart.py: Cart"
            ]
            .iter()
            .all(|part| message.contains(part)),
            "{message}"
        );
        assert_eq!((&sent["system"], &sent["tools"]), (&body["system"], &body["tools"]));
    }

    let [(path, _, mut body), ..] = requests("Why does round_refund round up?");
    let first = send("v1", path, &body)["messages"][0].take();
    let mut go_on = |messages: Value| {
        body["messages"].as_array_mut().unwrap().extend(messages.as_array().unwrap().clone());
        let sent = send("v1", path, &body);
        assert_eq!(sent["messages"][0], first);
        sent["messages"].as_array().unwrap().last().unwrap().to_string()
    };
    let ask = |words: &str| json!([{"role": "assistant", "content": "So it is."}, {"role": "user", "content": words}]);
    assert!(!go_on(ask("And who calls round_refund?")).contains("towards the customer"));
    assert!(!go_on(ask("Thanks, that is all.")).contains("bursar"));
    place.write(
        "shop/src/refund.py",
        "def round_refund(amount):\n    return now_to_the_nearest_cent(amount)\n",
    );
    let mut round = 0;
    eventually(|| {
        round += 1;
        go_on(ask(&format!("Look at round_refund again, {round}."))).contains("nearest_cent")
    });
    go_on(
        json!([{"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "Read", "input": {"file_path": "/x/src/refund.py"}}]}, {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "ok"}]}]),
    );
    post(&format!("{base}/_bursar/tick"), &json!({}));
    let report = place.run(&["report", "--session", "v1"]).0;
    assert!(
        report.contains("Hints cost $0.0")
            && report.contains("went to the file of 2 of ")
            && report.contains("net saving: -$"),
        "{report}"
    );
}

#[test]
fn no_chunk_crosses_projects_and_a_dead_indexer_breaks_nothing() {
    let mut place = Place::new("model = \"none\"");
    place.run(&["index"]);
    place.write("elsewhere/shop/.git/HEAD", "");
    let ((base, arrived), root) = (place.proxy(), place.path(""));
    let is_attached = |prefix: &str, folder: &str| {
        let [(path, _, mut body), ..] =
            requests(&format!("Explain round_refund, {}.", fastrand::u64(..)));
        body["system"] = if folder.is_empty() {
            "None.".into()
        } else {
            format!("Working directory: {}", root.join(folder).display()).into()
        };
        post(&format!("{base}{prefix}/up/{path}"), &body);
        arrived.recv().unwrap().to_string().contains("towards the customer")
    };
    let cases = [
        ("", "shop/src"),
        ("/p/shop", ""),
        ("", ""),
        ("/p/blog", ""),
        ("", "elsewhere/shop"),
        ("/p/shop", "elsewhere/shop"),
    ];
    assert_eq!(
        cases.map(|(prefix, folder)| is_attached(prefix, folder)),
        [true, true, false, false, false, false]
    );

    let signal = |name: &str| {
        assert!(
            Command::new("pkill")
                .args([name, "-P", &place.children[0].id().to_string()])
                .status()
                .unwrap()
                .success()
        )
    };
    place.write("home/config.toml", "[retrieval]\nmodel = \"none\"");
    signal("-STOP");
    assert!(!is_attached("", "shop"));
    signal("-KILL");
    eventually(|| is_attached("", "shop"));
}

#[test]
fn assent_gets_pointers_from_the_last_answer_and_a_chore_gets_none() {
    let mut place = Place::new("model = \"none\"");
    place.run(&["index"]);
    let (base, arrived) = place.proxy();
    let added_to = |reply: &str| {
        let [(path, _, mut body), ..] = requests("Hello");
        let proposal =
            json!({"role": "assistant", "content": "Shall I have the cart total round refunds?"});
        body["messages"]
            .as_array_mut()
            .unwrap()
            .extend([proposal, json!({"role": "user", "content": reply})]);
        post(&format!("{base}/p/shop/up/{path}"), &body);
        arrived.recv().unwrap()["messages"][2].to_string()
    };
    let added = added_to("yes");
    assert_has(&added, "\\n- src/refund.py:1-3 round_refund");
    assert!(!added.contains("towards the customer"), "{added}");
    assert!(!added_to("commit").contains("bursar"));
}

#[test]
fn attached_code_never_carries_a_secret() {
    let mut place = Place::new("model = \"none\"");
    let token = format!("ghp_{}", "aB3".repeat(12));
    place.write("shop/src/deploy.py", format!("def deploy_site():\n    return push('{token}')\n"));
    place.run(&["index"]);
    let (base, arrived) = place.proxy();
    let [(path, _, body), ..] = requests("Make deploy_site retry.");
    post(&format!("{base}/p/shop/up/{path}"), &body);
    let sent = arrived.recv().unwrap().to_string();
    assert_has(&sent, "return push(");
    assert!(!sent.contains(&token), "{sent}");
}
