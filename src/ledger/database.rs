//! The connections to the ledger's file: one that writes, and a few that read.

use std::ffi::c_int;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use rusqlite::{Connection, ErrorCode, TransactionBehavior, ffi};

use super::sql::execute;
use super::state;
use super::write_count::WriteCount;
use crate::digest::Digest;
use crate::home::{Home, private_file};

/// Each script takes the ledger to the next format. A released one must never change.
const MIGRATIONS: [&str; 6] = [
    include_str!("schema_1.sql"),
    include_str!("schema_2.sql"),
    include_str!("schema_3.sql"),
    include_str!("schema_4.sql"),
    include_str!("schema_5.sql"),
    include_str!("schema_6.sql"),
];
const MAX_IDLE_READERS: usize = 4;
/// A busy ledger is checkpointed after this many writes, and otherwise when it falls quiet.
const WRITES_PER_CHECKPOINT: u32 = 2000;
const CACHED_STATEMENTS: usize = 64;
/// A checkpoint waits for the disk, so the proxy makes them off the request path. SQLite's own, at
/// this many pages, is the backstop.
const BACKSTOP_CHECKPOINT_PAGES: u32 = 20_000;
const WAL_SWITCH_TRIES: u32 = 100;
const WAL_SWITCH_PAUSE: Duration = Duration::from_millis(20);

/// How long a write may wait for another writer.
#[derive(Clone, Copy)]
pub enum LockWait {
    /// An agent is waiting.
    Brief,
    Long,
}

impl LockWait {
    fn duration(self, is_stuck: bool) -> Duration {
        Duration::from_millis(match self {
            Self::Brief if is_stuck => 2,
            Self::Brief => 500,
            Self::Long => 5000,
        })
    }
}

struct Connections {
    /// Tells when another file has taken the ledger's name.
    inode: Option<u64>,
    file_identity: Digest,
    writer: Mutex<Connection>,
    readers: Mutex<Vec<Connection>>,
}

/// Its methods block, so the proxy calls them off the async threads.
pub struct Ledger {
    path: PathBuf,
    connections: RwLock<Option<Connections>>,
    write_count: WriteCount,
    /// The last write failed, so the next is not worth an agent's wait.
    is_stuck: AtomicBool,
    writes_since_checkpoint: AtomicU32,
    /// That number when a checkpoint was last considered.
    writes_at_last_look: AtomicU32,
}

impl Ledger {
    pub fn open(home: &Home) -> Result<Self> {
        let ledger = Self {
            path: home.ledger(),
            connections: RwLock::new(None),
            write_count: WriteCount::beside(&home.ledger()),
            is_stuck: AtomicBool::new(false),
            writes_since_checkpoint: AtomicU32::new(0),
            writes_at_last_look: AtomicU32::new(0),
        };
        drop(ledger.connections()?);
        Ok(ledger)
    }

    /// Changes when the file has been replaced, and so may lack what was written before.
    pub fn file_identity(&self) -> Result<Digest> {
        Ok(self.connections()?.file_identity)
    }

    /// While this stays the same, what was read after it still holds, but for this process's own writes.
    pub fn outside_changes(&self) -> Option<Digest> {
        Some(self.file_identity().ok()?.and(self.write_count.of_others()?))
    }

    /// Follows the name, so that a ledger that the user moves away or restores loses no later row.
    fn connections(&self) -> Result<MappedRwLockReadGuard<'_, Connections>> {
        let is_current = |open: &Connections| open.inode == inode(&self.path);
        if let Ok(open) = RwLockReadGuard::try_map(self.connections.read(), |open| {
            open.as_ref().filter(|open| is_current(open))
        }) {
            return Ok(open);
        }
        let mut open = self.connections.write();
        if let Some(old) = open.take_if(|open| !is_current(open)) {
            // The log keeps its name, and must not be taken for the new file's.
            drop(old.writer.lock().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"));
        }
        if open.is_none() {
            let opened = Connections::open(&self.path).map_err(|error| {
                let remedy = remedy(&error).unwrap_or_default();
                anyhow!("cannot open the ledger {}: {error}{remedy}", self.path.display())
            })?;
            *open = Some(opened);
        }
        let open = RwLockWriteGuard::downgrade(open);
        Ok(RwLockReadGuard::map(open, |open| open.as_ref().expect("just opened")))
    }

    /// Runs `work` in one transaction that holds the write lock from its start.
    pub(super) fn write<T>(
        &self,
        lock_wait: LockWait,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        let open = self.connections()?;
        let wait = lock_wait.duration(self.is_stuck.load(Relaxed));
        let result = open.write(wait, work);
        if result.is_ok() {
            self.write_count.add_one();
        }
        self.is_stuck.store(result.is_err(), Relaxed);
        self.writes_since_checkpoint.fetch_add(1, Relaxed);
        result.map_err(|error| self.explain("write", error))
    }

    /// Runs `work` on one snapshot. Readers never wait for a writer.
    pub(super) fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.with_reader(|reader| in_transaction(reader, "BEGIN", work))
            .map_err(|error| self.explain("read", error))
    }

    /// Runs one short query on a request's way. If the writer is free, it has the pages at hand,
    /// while a reader must read them again after every write.
    pub(super) fn quick_read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        if let Some(writer) = self.connections()?.writer.try_lock() {
            return query(&writer).map_err(|error| self.explain("read", error));
        }
        self.read(query)
    }

    fn with_reader<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let open = self.connections()?;
        let idle = open.readers.lock().pop();
        let reader = match idle {
            Some(reader) => reader,
            None => connect(&self.path)?,
        };
        let result = work(&reader);
        let mut readers = open.readers.lock();
        if readers.len() < MAX_IDLE_READERS {
            readers.push(reader);
        }
        result
    }

    fn explain(&self, verb: &str, error: anyhow::Error) -> anyhow::Error {
        let Some(remedy) = remedy(&error) else { return error };
        anyhow!("cannot {verb} the ledger {}: {error}{remedy}", self.path.display())
    }

    /// Moves the write-ahead log into the file, if that is due. To be called every few seconds.
    pub fn checkpoint(&self) -> Result<()> {
        let writes = self.writes_since_checkpoint.load(Relaxed);
        let is_quiet = self.writes_at_last_look.swap(writes, Relaxed) == writes;
        let is_due = is_quiet || writes >= WRITES_PER_CHECKPOINT;
        if writes == 0 || !is_due {
            return Ok(());
        }
        self.with_reader(|db| Ok(db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?))?;
        // The first write after a checkpoint waits for the disk, so it had better be ours.
        let written = self.touch(LockWait::Brief);
        self.writes_since_checkpoint.store(0, Relaxed);
        self.writes_at_last_look.store(0, Relaxed);
        written
    }

    fn touch(&self, lock_wait: LockWait) -> Result<()> {
        self.write(lock_wait, |db| state::set(db, "checked", ""))
    }

    /// Fails unless the file is sound and can be written.
    pub fn check(&self) -> Result<()> {
        self.read(|db| {
            let verdict: String =
                db.query_row("PRAGMA quick_check(1)", [], |row| row.get("quick_check"))?;
            if verdict != "ok" {
                return Err(sqlite_error(ffi::SQLITE_CORRUPT, verdict));
            }
            Ok(())
        })?;
        self.touch(LockWait::Long)
    }

    /// Rewrites the file, so that nothing deleted lingers in it.
    pub fn compact(&self) -> Result<()> {
        let sql = "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)";
        Ok(self.connections()?.writer.lock().execute_batch(sql)?)
    }
}

impl Connections {
    fn open(path: &Path) -> Result<Self> {
        // SQLite gives its other files the mode of this one.
        if !path.exists() {
            private_file(path)?;
        }
        let inode = inode(path);
        let mut writer = connect(path)?;
        migrate(&mut writer)?;
        Ok(Self {
            inode,
            file_identity: Digest::random(),
            writer: Mutex::new(writer),
            readers: Mutex::default(),
        })
    }

    /// Waits up to `wait` for this process's other writes, and as long again for other processes'.
    fn write<T>(&self, wait: Duration, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let Some(writer) = self.writer.try_lock_for(wait) else {
            return Err(sqlite_error(ffi::SQLITE_BUSY, "database is locked".into()));
        };
        writer.busy_timeout(wait)?;
        in_transaction(&writer, "BEGIN IMMEDIATE", work)
    }
}

/// rusqlite's own transactions would have SQLite parse their first and last statement each time.
fn in_transaction<T>(
    db: &Connection,
    begin: &str,
    work: impl FnOnce(&Connection) -> Result<T>,
) -> Result<T> {
    struct Undo<'a>(&'a Connection);
    impl Drop for Undo<'_> {
        fn drop(&mut self) {
            if !self.0.is_autocommit() {
                drop(execute(self.0, "ROLLBACK", []));
            }
        }
    }
    execute(db, begin, [])?;
    let _undo = Undo(db);
    let result = work(db)?;
    execute(db, "COMMIT", [])?;
    Ok(result)
}

fn inode(path: &Path) -> Option<u64> {
    Some(path.metadata().ok()?.ino())
}

/// An error as SQLite would give it, so that it gets the same remedy.
fn sqlite_error(code: c_int, message: String) -> anyhow::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(code), Some(message)).into()
}

fn remedy(error: &anyhow::Error) -> Option<&'static str> {
    Some(match error.downcast_ref::<rusqlite::Error>()?.sqlite_error_code()? {
        ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt => {
            ". Move it away to start a new one, or put the outcome of `sqlite3 FILE .recover` in its place"
        }
        ErrorCode::DatabaseBusy => ". Close the program that has locked it",
        ErrorCode::DiskFull | ErrorCode::SystemIoFailure => ". Free some disk space",
        ErrorCode::ReadOnly | ErrorCode::CannotOpen => {
            ". Make it writable, and its folder too, and start Bursar again"
        }
        _ => return None,
    })
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(LockWait::Long.duration(false))?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    // A commit survives any crash of ours. A power cut may lose the last ones, but nothing older.
    connection.execute_batch(
        "PRAGMA synchronous = NORMAL;
        PRAGMA journal_size_limit = 8388608;
        PRAGMA secure_delete = FAST",
    )?;
    connection.pragma_update(None, "wal_autocheckpoint", BACKSTOP_CHECKPOINT_PAGES)?;
    Ok(connection)
}

fn migrate(connection: &mut Connection) -> Result<()> {
    if stored_format(connection)? == MIGRATIONS.len() {
        return Ok(());
    }
    switch_to_wal(connection)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have migrated it meanwhile.
    let format = stored_format(&transaction)?;
    for script in &MIGRATIONS[format..] {
        transaction.execute_batch(script)?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len())?;
    Ok(transaction.commit()?)
}

/// How many migrations the file has had.
fn stored_format(connection: &Connection) -> Result<usize> {
    let format: usize =
        connection.pragma_query_value(None, "user_version", |row| row.get("user_version"))?;
    ensure!(
        format <= MIGRATIONS.len(),
        "it has format {format}, from a newer Bursar; upgrade this one"
    );
    Ok(format)
}

/// SQLite does not wait for the lock that this needs, and another process may be starting too.
fn switch_to_wal(connection: &Connection) -> Result<()> {
    let mut tries = 0;
    while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
        tries += 1;
        ensure!(tries < WAL_SWITCH_TRIES, error);
        std::thread::sleep(WAL_SWITCH_PAUSE);
    }
    Ok(())
}
