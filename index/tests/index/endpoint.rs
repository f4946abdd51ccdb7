//! Vectors from an embeddings API, which also shows what is embedded.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};

use crate::support::*;

fn alike_vectors(request: &Value) -> Value {
    let texts = request["input"].as_array().unwrap();
    json!({"data": vec![json!({"embedding": [1.0, 0.0]}); texts.len()]})
}

fn place_with(url: &str) -> Place {
    Place::new(&format!("model = \"own\"\nendpoint = \"{url}/v1\""))
}

/// The texts that have arrived since the last look.
fn embedded(requests: &Receiver<Value>) -> String {
    requests.try_iter().map(|request| request["input"].to_string()).collect()
}

#[test]
fn an_endpoint_gives_the_vectors_and_a_large_index_finds_them_by_ann() {
    let (url, requests) = mock(|request| {
        let vector = |text: &Value| {
            let (text, mut rng) = (
                text.as_str().unwrap(),
                fastrand::Rng::with_seed(text.to_string().bytes().map(u64::from).sum()),
            );
            let is_car = text.contains("automobile") || text == "car";
            json!({"embedding": (0..8).map(|at| if is_car == (at == 0) { rng.f32() + 0.1 } else { 0.0 }).collect::<Vec<_>>()})
        };
        json!({"data": request["input"].as_array().unwrap().iter().map(vector).collect::<Vec<_>>()})
    });
    let place = Place::new(&format!("model = \"own\"\nendpoint = \"{url}/v1\""));
    (0..320).for_each(|file| {
        place.write(&format!("shop/many/{file}.py"), format!("value = {}\n", file * 7919))
    });
    place.run(&["index"]);
    assert_eq!(requests.recv().unwrap()["model"], "own");
    let stored = files_in(&place.index_folder());
    assert!(stored.iter().any(|file| file.ends_with("index.idx")), "no ANN index: {stored:#?}");
    assert_eq!(place.paths(&["car"])[0], "docs/motoring.md");
    place.write("shop/docs/more.md", "Another automobile.\n");
    assert!(place.paths(&["car"])[..2].contains(&"docs/more.md".to_owned()));
}

#[test]
fn text_is_searched_while_the_endpoint_fails_and_vectors_follow_later() {
    let is_down = Arc::new(AtomicBool::new(false));
    let seen_by_mock = is_down.clone();
    let (url, requests) = mock(move |request| {
        if seen_by_mock.load(Ordering::SeqCst) { json!("down") } else { alike_vectors(request) }
    });
    let place = place_with(&url);
    place.run(&["index"]);

    is_down.store(true, Ordering::SeqCst);
    place.write("shop/src/coupon.py", "def redeem_coupon(): pass\n");
    let (shown, notes) = place.run(&["search", "redeem_coupon"]);
    assert!(shown.starts_with("src/coupon.py"), "{shown}");
    assert_has(&notes, "searched on text alone");

    is_down.store(false, Ordering::SeqCst);
    embedded(&requests);
    place.run(&["search", "cart"]);
    let texts = embedded(&requests);
    assert_has(&texts, "redeem");
    assert!(!texts.contains("customer"), "{texts}");
}

#[test]
fn a_secret_does_not_go_to_the_endpoint() {
    let (url, requests) = mock(alike_vectors);
    let place = place_with(&url);
    let token = format!("ghp_{}", "abc123".repeat(6));
    place.write("shop/src/deploy.py", format!("def deploy():\n    return push('{token}')\n"));
    place.run(&["index"]);
    place.run(&["search", "who uses", &token]);
    let texts = embedded(&requests);
    assert_has(&texts, "deploy");
    assert_has(&texts, "who uses");
    assert!(!texts.contains("abc123"), "{texts}");
}

#[test]
fn a_worktree_is_searched_as_itself_and_only_its_changes_are_embedded() {
    let (url, requests) = mock(alike_vectors);
    let place = place_with(&url);
    place.commit();
    place.git("worktree add trees/coupons");
    place.write("shop/trees/coupons/src/coupon.py", "def redeem_coupon(): pass\n");
    assert_has(&place.run(&["index"]).0, "searched as themselves: trees/coupons/");
    assert!(place.paths(&["redeem_coupon"]).iter().all(|path| !path.contains("coupon")));

    embedded(&requests);
    assert_eq!(place.paths(&["--root=../trees/coupons", "redeem_coupon"])[0], "src/coupon.py");
    let texts = embedded(&requests);
    assert!(!texts.contains("customer"), "{texts}");
    assert_eq!(place.paths(&["--root=../trees/coupons", "round_refund"])[0], "src/refund.py");

    place.run(&["index", "--remove"]);
    assert!(files_in(&place.path("home/index")).is_empty());
}

#[test]
fn an_interrupted_build_resumes_after_its_last_batch() {
    let (tell_of_hang, hangs) = channel();
    let (end_hang, hang) = channel::<()>();
    let (url, requests) = mock(move |request| {
        if request["input"].to_string().contains("marker") && tell_of_hang.send(()).is_ok() {
            hang.recv().ok();
        }
        alike_vectors(request)
    });
    let place = place_with(&url);
    for file in 0..500 {
        place.write(&format!("shop/many/{file}.py"), format!("earlier = {file}\n"));
    }
    // Files are taken in order of path, so this one is in the second batch.
    place.write("shop/zebra.py", "marker = 1\n");
    let mut build = place.command(&["index"]).stderr(Stdio::piped()).spawn().unwrap();
    hangs.recv().unwrap();
    build.kill().unwrap();
    // The pipe ends only when the indexer has ended too.
    build.wait_with_output().unwrap();
    drop((hangs, end_hang));

    assert_has(&place.run(&["index"]).0, "505 files in 505 chunks, 105 new or changed");
    let all = embedded(&requests).matches("earlier = ").count();
    assert!((500..700).contains(&all), "{all}");
}
