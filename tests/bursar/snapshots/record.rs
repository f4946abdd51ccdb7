//! Writes requests and rows down as text, without the ids and times that differ from run to run.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use xxhash_rust::xxh3::xxh3_64;

use crate::support::*;

/// A summary is written beside the agent's call, so the two are listed apart.
const CALL_ORDER: &str = "ORDER BY calls.purpose = 'summary', calls.id";
const MASKED_COLUMNS: [&str; 14] = [
    "id",
    "call",
    "at",
    "conversation",
    "started",
    "ended",
    "used",
    "revision",
    "first_byte_ms",
    "duration_ms",
    "wait_ms",
    "quarter",
    "label",
    "saved",
];

pub fn shared_bytes(one: &[u8], other: &[u8]) -> usize {
    one.iter().zip(other).take_while(|(one, other)| one == other).count()
}

/// Each body's hash pins all of its bytes. The text below it shows where it departs from the one before.
pub fn requests(requests: &[Request]) -> String {
    let (summaries, turns): (Vec<_>, Vec<_>) =
        requests.iter().partition(|request| request.asks_for_summary());
    let mut text = String::new();
    let mut before = Vec::new();
    for request in turns.into_iter().chain(summaries) {
        writeln!(text, "{}", request.line).unwrap();
        for (name, value) in request.headers.iter().filter(|(name, _)| name != "host") {
            writeln!(text, "  {name}: {value}").unwrap();
        }
        let lines = body_lines(&request.text());
        let same = lines.iter().zip(&before).take_while(|(line, before)| line == before).count();
        writeln!(text, "  body {:016x}, its first {same} lines as before", xxh3_64(&request.body))
            .unwrap();
        for line in &lines[same..] {
            writeln!(text, "    {line}").unwrap();
        }
        before = lines;
    }
    text
}

/// About a line for each message, with long strings abridged.
fn body_lines(body: &str) -> Vec<String> {
    static MESSAGE_START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\{"(role"|type":"(message|function_call))"#).unwrap());
    MESSAGE_START.replace_all(&abridge(body), "\n$0").lines().map(str::to_owned).collect()
}

/// Of each long JSON string, only the two ends and Bursar's own notes stay.
fn abridge(json: &str) -> String {
    static STRING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""([^"\\]|\\.)*""#).unwrap());
    static NOTE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[(bursar:|old output)[^\]]*\]").unwrap());
    let abridged = |found: &Captures| {
        let string = &found[0];
        let notes: String = NOTE.find_iter(string).map(|note| note.as_str()).collect();
        if string.len() - notes.len() < 200 {
            return string.to_owned();
        }
        let (start, end) = (&string[..24], &string[string.len() - 24..]);
        format!("{start}…{notes}({} bytes)…{end}", string.len())
    };
    STRING.replace_all(json, abridged).into_owned()
}

pub fn ledger(database: &Connection) -> String {
    let queries = [
        ("calls", format!("SELECT * FROM calls {CALL_ORDER}")),
        (
            "decisions",
            format!(
                "SELECT decisions.* FROM decisions JOIN calls ON id = call {CALL_ORDER}, number"
            ),
        ),
        ("sessions", "SELECT * FROM sessions ORDER BY name, project".into()),
        (
            "shares",
            "SELECT * FROM labels JOIN shares ON id = label ORDER BY source, name, subject, day"
                .into(),
        ),
        ("spending", "SELECT * FROM spending ORDER BY account, quarter".into()),
        ("flights", "SELECT * FROM flights".into()),
        ("levers_off", "SELECT * FROM levers_off".into()),
        ("verdicts", "SELECT * FROM verdicts".into()),
        ("conversations", "SELECT * FROM conversations ORDER BY outline".into()),
        ("edits", "SELECT slot, edit FROM edits ORDER BY edit".into()),
        ("redactions", "SELECT * FROM redactions".into()),
    ];
    let tables = queries.map(|(name, sql)| format!("{name}:\n{}", rows(database, &sql)));
    format!("{}memories:\n  {}\n", tables.concat(), memory_fields(database))
}

/// A line for each row, without its empty and zero cells.
fn rows(database: &Connection, sql: &str) -> String {
    let mut statement = database.prepare(sql).unwrap();
    let names: Vec<String> = statement.column_names().map(str::to_owned).collect();
    let line = |row: &rusqlite::Row| {
        let cells = names.iter().filter_map(|name| cell(name, row.get_ref_unwrap(name.as_str())));
        Ok(format!("  {}\n", cells.collect::<Vec<_>>().join(" ")))
    };
    statement.query_map([], line).unwrap().map(Result::unwrap).collect()
}

fn cell(column: &str, value: ValueRef) -> Option<String> {
    match value {
        ValueRef::Null => None,
        _ if MASKED_COLUMNS.contains(&column) => Some(format!("{column}=*")),
        ValueRef::Integer(0) | ValueRef::Text([]) => None,
        ValueRef::Integer(number) => Some(format!("{column}={number}")),
        other => Some(format!("{column}={}", other.as_str().unwrap())),
    }
}

/// A memory's values are mostly times. Its names matter, since a renamed field is lost in silence.
fn memory_fields(database: &Connection) -> String {
    let sql = "SELECT key FROM memories, json_tree(memory) WHERE typeof(key) = 'text'";
    let mut statement = database.prepare(sql).unwrap();
    let names = statement.query_map([], |row| row.get::<_, String>("key")).unwrap();
    let names: BTreeSet<String> = names.map(Result::unwrap).collect();
    Vec::from_iter(names).join(" ")
}
