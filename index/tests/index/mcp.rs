//! The MCP server.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};

use crate::support::*;

pub struct Client {
    input: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Client {
    pub fn start(place: &mut Place) -> Self {
        let mut child =
            place.command(&["mcp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut client = Self { input: child.stdin.take().unwrap(), answers };
        place.children.push(child);
        client.ask(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}),
        );
        let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        writeln!(client.input, "{ready}").unwrap();
        client
    }

    fn ask(&mut self, method: &str, params: Value) -> String {
        let question =
            json!({"jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params});
        writeln!(self.input, "{question}").unwrap();
        let answer: Value = serde_json::from_str(&self.answers.next().unwrap().unwrap()).unwrap();
        answer["result"].to_string()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments}))
    }
}

#[test]
fn the_mcp_server_searches_and_expands_in_few_words() {
    let mut place = Place::new("model = \"none\"");
    place.run(&["index"]);
    place.write("home/originals/0123456789ab.txt", "the whole log");
    let mut client = Client::start(&mut place);
    let tools = client.ask("tools/list", json!({}));
    assert!(tools.contains("expand") && tools.len() < 420, "{tools}");
    let definition = "src/refund.py:1-3 round_refund\\ndef round_refund";
    assert_has(&client.call("search", json!({"query": "round refund"})), definition);
    let in_tests =
        client.call("search", json!({"query": "round refund", "path": place.path("shop/tests")}));
    assert_has(&in_tests, "tests/test_refund.py");
    assert!(!in_tests.contains("src/"), "{in_tests}");
    assert_has(&client.call("expand", json!({"id": "0123456789ab"})), "the whole log");
    assert_has(&client.call("expand", json!({"id": "../config"})), "\"isError\":true");
}

#[test]
fn the_model_gets_no_secret_and_an_error_for_a_wrong_path() {
    let mut place = Place::new("model = \"none\"");
    place.write("shop/src/deploy.py", format!("deploy('ghp_{}')\n", "aB3".repeat(12)));
    place.run(&["index"]);
    let mut client = Client::start(&mut place);
    let found = client.call("search", json!({"query": "deploy"}));
    assert_has(&found, "deploy('[bursar:secret-withheld]')");
    let refused = client.call("search", json!({"query": "deploy", "path": ["src"]}));
    assert_has(&refused, "Give `path` as a string");
}
