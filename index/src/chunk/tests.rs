use super::split::{split, text_of};
use super::types::{ChunkWithText, Definition, MAX_BYTES, Role};

fn symbols(chunks: &[ChunkWithText]) -> Vec<&str> {
    chunks.iter().map(|piece| piece.chunk.symbol.as_str()).collect()
}

#[test]
fn each_language_yields_its_type_and_its_method() {
    let files = [
        ("a.rs", "struct Cart;\nimpl Cart {\n    fn total(&self) {}\n}\n"),
        ("a.py", "class Cart:\n    @property\n    def total(self):\n        pass\n"),
        ("a.js", "export class Cart {\n  total() {}\n}\n"),
        ("a.ts", "interface Cart {}\nexport const total = () => 1;\n"),
        ("a.go", "package a\ntype Cart struct{}\nfunc (c *Cart) total() {}\n"),
        ("A.java", "class Cart {\n  int total() { return 1; }\n}\n"),
        ("a.c", "struct Cart { int a; };\nint *total(void) { return 0; }\n"),
        ("a.hpp", "template <class T> class Cart {\n  int total() { return 1; }\n};\n"),
        ("A.cs", "class Cart {\n  int total() { return 1; }\n}\n"),
        ("a.rb", "class Cart\n  def total\n  end\nend\n"),
        ("a.php", "<?php\nclass Cart {\n  function total() {}\n}\n"),
        ("a.kt", "class Cart {\n  fun total() = 1\n}\n"),
        ("a.swift", "struct Cart {\n  func total() {}\n}\n"),
    ];
    for (path, text) in files {
        let defines = &split(path, text)[0].chunk.defines;
        assert_eq!(defines[0], Definition { name: "Cart".into(), role: Role::Type }, "{path}");
        assert!(
            defines.iter().any(|found| found.name == "total" && found.role.is_callable()),
            "{path}: {defines:?}"
        );
    }
}

#[test]
fn a_method_stays_whole_with_its_comment_and_knows_its_class() {
    let method = |name: &str| {
        format!(
            "    # About {name}.\n    def {name}(self):\n{}",
            "        step = compute(step)\n\n".repeat(30)
        )
    };
    let text = format!("class Cart:\n{}", ["add", "remove", "total"].map(method).concat());
    let chunks = split("a.py", &text);
    assert_eq!(symbols(&chunks), ["Cart", "Cart.remove", "Cart.total"]);
    assert_eq!(chunks[1].text, method("remove"));
}

#[test]
fn a_document_is_cut_at_its_headings() {
    let body = "Some words about it.\n".repeat(50);
    let text = format!(
        "# Manual\n{body}## Install\n```\n# not a heading\n```\n{body}Usage\n-----\n{body}"
    );
    assert_eq!(symbols(&split("a.md", &text)), ["Manual", "Manual > Install", "Manual > Usage"]);
}

#[test]
fn chunks_of_any_text_hold_every_line_once_and_keep_to_their_size() {
    let mut rng = fastrand::Rng::with_seed(6);
    let parts = [
        "fn a() {",
        "}",
        "\n",
        "\r\n",
        "\n\n",
        "class B:",
        "# c",
        "/* é🦀",
        "*/",
        "(",
        "\"",
        "    x = 1;",
        "====",
        "word ",
    ];
    for _ in 0..200 {
        let text: String =
            (0..rng.usize(..3000)).map(|_| parts[rng.usize(..parts.len())]).collect();
        let path = ["a.rs", "a.py", "a.md", "a.cpp", "a.yaml"][rng.usize(..5)];
        let chunks = split(path, &text);
        let words = |text: &str| text.split_whitespace().collect::<String>();
        assert_eq!(chunks.iter().map(|piece| words(&piece.text)).collect::<String>(), words(&text));
        for ChunkWithText { chunk, text: body } in chunks {
            assert_eq!(text_of(&text, &chunk.lines), body);
            assert!(body.len() <= MAX_BYTES || chunk.lines.len() == 1);
        }
    }
}
