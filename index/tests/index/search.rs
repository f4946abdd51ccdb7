//! Ranking and filters.

use crate::support::*;

#[test]
fn without_a_model_text_is_searched_and_a_definition_comes_first() {
    let place = Place::new("");
    assert!(
        String::from_utf8_lossy(&place.command(&["search", "x"]).output().unwrap().stderr)
            .contains("run `bursar index`")
    );
    assert!(place.run(&["index"]).1.contains("search will use text alone"));
    let hits = place.search(&["roundRefund"]);
    assert_eq!(
        json!(["path", "start_line", "end_line", "symbol", "text"].map(|key| &hits[0][key])),
        json!(["src/refund.py", 1, 3, "round_refund", REFUND])
    );
    assert_eq!(place.paths(&["rounding", "of", "refunds"])[0], "src/refund.py");
    let copies = ["v2/api.py", "v1/api.py", "tests/api.py"];
    copies.iter().for_each(|name| place.write(&format!("shop/{name}"), "def ship(): pass\n"));
    assert_eq!(place.paths(&["ship"]), copies);
    assert!(place.run(&["search", "cart"]).1.contains("searched on text alone"));
}

#[test]
fn a_file_named_after_its_folder_yields_to_the_one_that_the_query_names() {
    let place = Place::new("model = \"none\"");
    for name in ["adapters", "http"] {
        place.write(&format!("shop/adapters/{name}.py"), "# The adapter for HTTP requests.\n");
    }
    place.run(&["index"]);
    assert_eq!(place.paths(&["the http adapter"])[0], "adapters/http.py");
}

#[test]
fn paths_and_languages_narrow_a_search() {
    let place = Place::new("model = \"none\"");
    for name in ["web/refund.ts", "web/it's (old)/refund.ts", "webhooks/refund.py"] {
        place.write(&format!("shop/{name}"), "refund = 1\n");
    }
    place.run(&["index"]);
    let found = |flags: &[&str]| {
        let mut paths = place.paths(&[flags, &["refund"]].concat());
        paths.sort();
        paths
    };
    let in_web = ["web/it's (old)/refund.ts", "web/refund.ts"];
    for flag in [
        "--path=web",
        "--path=./web/",
        "--path=../web",
        "--path=**/*.ts",
        "--language=TypeScript",
        "--language=ts",
    ] {
        assert_eq!(found(&[flag]), in_web, "{flag}");
    }
    assert_eq!(found(&["--path=web/it's (old)"]), in_web[..1]);
    assert_eq!(found(&["--path=web*", "--language=python"]), ["webhooks/refund.py"]);
    assert_eq!(found(&["--path=web*", "--language=go,python"]), ["webhooks/refund.py"]);

    let notes = |flag: &str| place.run(&["search", flag, "refund"]).1;
    assert_has(&notes("--path=nowhere"), "no indexed file lies at nowhere");
    assert_has(&notes("--language=pyhton"), "language or extension pyhton");
    let refused = place.command(&["search", "--root=../web", "refund"]).output().unwrap();
    assert_has(&String::from_utf8_lossy(&refused.stderr), "the folder as --path");
}
