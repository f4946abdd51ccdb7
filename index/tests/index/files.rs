//! Which files an index holds, and what it keeps back of them.

use crate::support::*;

#[test]
fn secrets_and_foreign_files_are_skipped_and_other_encodings_are_read() {
    let place = Place::new("model = \"none\"");
    let key = format!("needle\n-----BEGIN PRIVATE KEY-----\n{}\n", "QUJD".repeat(16));
    let skipped = [
        (".env", "needle=1"),
        ("a.pem", "needle"),
        ("deploy.txt", &key),
        ("a.bin", "needle\0"),
        ("a.go", "// Code generated. DO NOT EDIT.\nneedle"),
        ("out/a.py", "needle"),
        ("big.txt", &"needle\n".repeat(200_000)),
        ("min.js", &"needle;".repeat(900)),
    ];
    skipped.iter().for_each(|(name, text)| place.write(&format!("shop/{name}"), text));
    place.write("shop/.gitignore", "out/\n");
    place.write("outside/a.py", "needle");
    std::os::unix::fs::symlink(place.path("outside"), place.path("shop/linked")).unwrap();
    std::os::unix::fs::symlink(place.path("outside/a.py"), place.path("shop/link.py")).unwrap();
    place.write(
        "shop/it's latin.py",
        b"# caf\xe9 cr\xe8me br\xfbl\xe9e, d\xe9j\xe0 vu\r\nneedle = 1\r\n",
    );
    place.write(
        "shop/wide.py",
        "\u{feff}needle = 'é'\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>(),
    );
    place.run(&["index"]);
    let mut texts: Vec<String> = place
        .search(&["needle"])
        .iter()
        .map(|hit| hit["text"].as_str().unwrap().to_owned())
        .collect();
    texts.sort();
    assert_eq!(texts, ["# café crème brûlée, déjà vu\r\nneedle = 1\r\n", "needle = 'é'\n"]);
    place.write("shop/it's latin.py", "other = 1\n");
    assert_eq!(place.paths(&["needle"]), ["wide.py"]);
}

#[test]
fn what_git_tracks_is_searched_and_what_is_left_out_is_named() {
    let place = Place::new("model = \"none\"");
    place.write("shop/build/rules.py", "needle = 1\n");
    place.commit();
    place.write("shop/.gitignore", "build/\nservices/\n");
    place.write("shop/services/pay.py", "needle = 2\n");
    place.write("shop/big.txt", "needle\n".repeat(200_000));
    let said = place.run(&["index"]).0;
    assert_has(&said, "ignored by git: services/");
    assert_has(&said, "over 1 MB: big.txt");
    assert_eq!(place.paths(&["needle"]), ["build/rules.py"]);
}

#[test]
fn a_secret_in_code_is_never_stored_and_is_held_back_from_results() {
    let place = Place::new("model = \"none\"");
    let token = format!("ghp_{}", "aB3".repeat(12));
    place.write("shop/src/deploy.py", format!("def deploy():\n    return push('{token}')\n"));
    place.run(&["index"]);
    let (shown, notes) = place.run(&["search", "deploy"]);
    assert_has(&shown, &token);
    assert_has(&notes, "src/deploy.py shows");

    place.write("home/config.toml", "secrets = \"replace\"\n[retrieval]\nmodel = \"none\"");
    let shown = place.run(&["search", "--json", "deploy"]).0;
    assert_has(&shown, "return push(");
    assert!(!shown.contains(&token), "{shown}");
    for file in files_in(&place.path("home")) {
        let stored = std::fs::read(&file).unwrap();
        assert!(!String::from_utf8_lossy(&stored).contains(&token), "{}", file.display());
    }
}

#[test]
fn a_worktree_and_a_subfolder_keep_the_secrets_of_their_repository() {
    let place = Place::new("");
    place.write("home/config.toml", "secrets = \"replace\"\n[retrieval]\nmodel = \"none\"");
    place.write("shop/src/login.py", "def log_in():\n    return connect('Zq8hunter2Xk29vLm')\n");
    place.commit();
    place.write("shop/.env", "DB_PASSWORD=Zq8hunter2Xk29vLm\n");
    place.git("worktree add ../tree");
    for root in ["../../tree", "."] {
        place.run(&["index", root]);
        let shown = place.run(&["search", "--root", root, "log_in"]).0;
        assert_has(&shown, "connect('[bursar:secret-withheld]')");
    }
}
