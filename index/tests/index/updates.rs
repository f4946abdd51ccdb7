//! An index stays equal to the disk and to the settings.

use std::time::Duration;

use crate::support::*;

#[test]
fn edits_deletions_ignores_kills_and_a_new_model_leave_nothing_stale() {
    let place = Place::new("");
    assert!(place.model("first", ["car", "automobile"]).contains("4 new or changed"));
    assert_eq!(place.paths(&["car"]), ["docs/motoring.md"]);
    place.write("shop/src/cart.py", "\n\nclass Basket:\n    pass\n");
    place.write("shop/src/refund.py", REFUND);
    assert!(place.run(&["index"]).0.contains("1 new or changed"));
    std::fs::remove_file(place.path("shop/src/refund.py")).unwrap();
    place.write("shop/.gitignore", "tests/\n");
    assert_eq!(
        (place.paths(&["round_refund"]), place.paths(&["Basket"])),
        (vec![], vec!["src/cart.py".to_owned()])
    );
    place.model("second", ["vehicle", "automobile"]);
    assert_eq!(
        (place.paths(&["car"]), place.paths(&["vehicle"])),
        (vec![], vec!["docs/motoring.md".to_owned()])
    );

    let mut rng = fastrand::Rng::with_seed(40);
    for round in 0..6 {
        (0..120).for_each(|file| {
            place.write(&format!("shop/many/{file}.py"), format!("round{round}x = {file}\n"))
        });
        let model =
            format!("--model={}", ["none", &place.path("second").to_string_lossy()][round % 3 % 2]);
        let mut child = place.indexer(&[&model, "index"]);
        std::thread::sleep(Duration::from_millis(rng.u64(20..200)));
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!(
            place.paths(&["--limit=999", "--by=text", &format!("round{round}x")]).len(),
            120
        );
    }
}

#[test]
fn many_small_updates_do_not_pile_up() {
    let place = Place::new("model = \"none\"");
    let mut stored = Vec::new();
    for edit in 0..=48 {
        place.write("shop/src/counter.py", format!("count = {edit}\n"));
        place.run(&["index"]);
        stored.push(files_in(&place.path("home/index")).len());
    }
    // Every 16 updates, LanceDB's files are merged.
    assert!(stored[48] <= stored[16] && stored[16] < stored[15], "{stored:?}");
    assert_eq!(place.search(&["count"])[0]["text"], "count = 48\n");
}

#[test]
fn an_index_in_the_first_format_is_rebuilt_by_a_search() {
    let place = Place::new("model = \"none\"");
    place.run(&["index"]);
    let folder = place.index_folder();
    std::fs::remove_dir_all(&folder).unwrap();
    let old_build = folder.join("build-wkxoh6");
    std::fs::create_dir_all(old_build.join("chunks.lance")).unwrap();
    let old = json!({"format": 1, "root": place.path("shop"), "build": "build-wkxoh6", "model": null, "revision": 0});
    std::fs::write(folder.join("manifest.json"), old.to_string()).unwrap();

    assert_eq!(place.paths(&["round_refund"])[0], "src/refund.py");
    assert_eq!(place.manifest()["format"], 2);
    assert!(!old_build.exists());
}

#[test]
fn a_process_with_earlier_settings_does_not_undo_a_change_of_model() {
    let mut place = Place::new("model = \"none\"");
    place.run(&["index"]);
    let mut earlier = crate::mcp::Client::start(&mut place);
    place.model("first", ["car", "automobile"]);
    let chosen = place.manifest();

    let answer = earlier.call("search", json!({"query": "round_refund"}));
    assert_has(&answer, "src/refund.py:1-3");
    assert_eq!(place.manifest(), chosen);
}
