//! Where opencode keeps its messages: in SQLite, and before that in a file for each message and part.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use rusqlite::{Connection, OpenFlags, OptionalExtension, Row};

use super::chain::Sink;
use super::documents::Damage;
use super::opencode::{Message, Reader, Session};
use crate::digest::Digest;
use crate::json::{Document, Value};
use crate::time::Millis;

const BUSY_WAIT: Duration = Duration::from_secs(5);
/// Sub-agents are nested no deeper than this.
const MAX_DEPTH: usize = 16;
/// Of opencode 1 and of opencode 2. A database may have both.
const MESSAGE_TABLES: [&str; 2] = ["message", "session_message"];
const SESSION_TABLES: [&str; 2] = ["session", "session_v2"];

/// A session in the database, with a stamp that changes when it does.
pub struct Listed {
    pub session: Session,
    pub stamp: Digest,
}

pub struct Database {
    connection: Connection,
    tables: Vec<String>,
}

impl Database {
    pub fn open(path: &Path) -> Result<Self> {
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        connection.busy_timeout(BUSY_WAIT)?;
        let names = "SELECT name FROM sqlite_master WHERE type = 'table'";
        let tables = connection
            .prepare(names)?
            .query_map([], |row| row.get("name"))?
            .collect::<Result<_, _>>()?;
        let database = Self { connection, tables };
        ensure!(
            MESSAGE_TABLES.iter().any(|table| database.has(table)),
            "it is no database of opencode's"
        );
        Ok(database)
    }

    fn has(&self, table: &str) -> bool {
        self.tables.iter().any(|name| name == table)
    }

    fn each_row(
        &self,
        sql: &str,
        key: Option<&str>,
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(rusqlite::params_from_iter(key))?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }

    /// Those that have messages.
    pub fn sessions(&self) -> Result<Vec<Listed>> {
        let mut stamps: BTreeMap<String, Digest> = BTreeMap::new();
        for table in MESSAGE_TABLES.into_iter().filter(|table| self.has(table)) {
            let sql = format!(
                "SELECT session_id, count(*) || ' ' || total(octet_length(data)) AS size
                FROM {table} GROUP BY session_id"
            );
            self.each_row(&sql, None, |row| {
                let stamp = stamps.entry(row.get("session_id")?).or_default();
                *stamp = stamp.and(Digest::of(text(row, "size")));
                Ok(())
            })?;
        }
        let described = self.described_sessions()?;
        let listed = stamps.into_iter().map(|(id, stamp)| {
            let mut session =
                described.get(&id).cloned().unwrap_or(Session { id, ..Session::default() });
            session.root = root_of(&session, &described);
            Listed { stamp: stamp.and(Digest::of(&session.title)), session }
        });
        Ok(listed.collect())
    }

    /// Each has its parent for its root.
    fn described_sessions(&self) -> Result<HashMap<String, Session>> {
        let mut sessions = HashMap::new();
        for table in SESSION_TABLES.into_iter().filter(|table| self.has(table)) {
            self.each_row(&format!("SELECT * FROM {table}"), None, |row| {
                let session = Session {
                    id: text(row, "id"),
                    root: Some(text(row, "parent_id")).filter(|parent| !parent.is_empty()),
                    folder: text(row, "directory"),
                    title: text(row, "title"),
                    created: row.get("time_created").unwrap_or_default(),
                };
                sessions.insert(session.id.clone(), session);
                Ok(())
            })?;
        }
        Ok(sessions)
    }

    pub fn read(&self, session: &Session, now: Millis, sink: &mut impl Sink) -> Result<Damage> {
        let mut damage = Damage::default();
        let last_inherited = self.last_inherited(&session.id);
        for table in MESSAGE_TABLES.into_iter().filter(|table| self.has(table)) {
            let mut reader = Reader::new(session, now, sink);
            let order = if table == "message" { "id" } else { "rowid" };
            let sql = format!("SELECT * FROM {table} WHERE session_id = ? ORDER BY {order}");
            self.each_row(&sql, Some(&session.id), |row| {
                let id = text(row, "id");
                let stored =
                    StoredMessage { info: text(row, "data").into(), parts: self.parts(&id)? };
                let position: Option<i64> = row.get("seq").ok();
                let is_inherited = position.is_some() && position <= last_inherited;
                stored.read(&mut damage, |info, parts| {
                    let role = info.get("role").string().unwrap_or(text(row, "type"));
                    reader.read(Message { id: &id, role: &role, info, parts, is_inherited }, sink);
                });
                Ok(())
            })?;
            reader.finish(sink);
        }
        Ok(damage)
    }

    fn parts(&self, message: &str) -> Result<Vec<Vec<u8>>> {
        let mut parts = Vec::new();
        if self.has("part") {
            let sql = "SELECT data FROM part WHERE message_id = ? ORDER BY id";
            self.each_row(sql, Some(message), |row| {
                parts.push(text(row, "data").into_bytes());
                Ok(())
            })?;
        }
        Ok(parts)
    }

    /// The position of the last message that a fork has copied. Only opencode 2 has these columns.
    fn last_inherited(&self, session: &str) -> Option<i64> {
        let sql = "SELECT seq - (fork_boundary ->> 'type' = 'before') AS last
            FROM session_v2 fork JOIN session_message boundary
                ON boundary.id = fork_boundary ->> 'messageID' AND session_id = fork_session_id
            WHERE fork.id = ?";
        self.connection.query_row(sql, [session], |row| row.get("last")).optional().ok()?
    }
}

/// Empty where the column is missing or NULL, since the tables differ from version to version.
fn text(row: &Row, column: &str) -> String {
    row.get(column).unwrap_or_default()
}

fn root_of(session: &Session, all: &HashMap<String, Session>) -> Option<String> {
    let parent_of = |id: &String| all.get(id)?.root.clone();
    std::iter::successors(session.root.clone(), parent_of).take(MAX_DEPTH).last()
}

/// A message and its parts, as JSON.
struct StoredMessage {
    info: Vec<u8>,
    parts: Vec<Vec<u8>>,
}

impl StoredMessage {
    fn read(&self, damage: &mut Damage, visit: impl FnOnce(Value, &[Value])) {
        let Ok(info) = Document::parse(&self.info) else { return damage.add(None) };
        let parsed: Vec<Document> =
            self.parts.iter().flat_map(|part| Document::parse(part)).collect();
        let parts: Vec<Value> = parsed.iter().map(Document::root).collect();
        visit(info.root(), &parts);
    }
}

/// Reads `storage/message/SESSION`, with the parts in `storage/part/MESSAGE`.
pub fn read_folder(folder: &Path, now: Millis, sink: &mut impl Sink) -> Damage {
    let storage = folder.join("../..");
    let id = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let projects = entries(&storage.join("session"));
    let file =
        projects.iter().find_map(|project| std::fs::read(project.join(format!("{id}.json"))).ok());
    let info = file.as_ref().and_then(|file| Document::parse(file).ok());
    let session = Session { id, ..info.map(|info| Session::of(info.root())).unwrap_or_default() };

    let mut damage = Damage::default();
    let mut reader = Reader::new(&session, now, sink);
    for message in entries(folder) {
        let parts = entries(&storage.join("part").join(message.file_stem().unwrap_or_default()));
        let stored = StoredMessage {
            info: std::fs::read(&message).unwrap_or_default(),
            parts: parts.iter().flat_map(std::fs::read).collect(),
        };
        stored.read(&mut damage, |info, parts| reader.read_with_own_id(info, parts, sink));
    }
    reader.finish(sink);
    damage
}

/// In the order of their names, which is that of their making.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
