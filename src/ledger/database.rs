//! The connections to the ledger's file: one that writes, and a few that read.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use rusqlite::{Connection, ErrorCode, TransactionBehavior, ffi};

use super::sql::run;
use crate::digest::Digest;
use crate::home::{Home, private_file};

/// Each script takes the ledger to the next format. A released one must never change.
const MIGRATIONS: [&str; 1] = [include_str!("schema_1.sql")];
const MAX_IDLE_READERS: usize = 4;
/// A busy ledger is checkpointed after this many writes, and otherwise when it falls quiet.
const WRITES_PER_CHECKPOINT: u32 = 2000;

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
    opening: Digest,
    writer: Mutex<Connection>,
    readers: Mutex<Vec<Connection>>,
}

/// Its methods block, so the proxy calls them off the async threads.
pub struct Ledger {
    path: PathBuf,
    connections: RwLock<Option<Connections>>,
    /// The last write failed, so the next is not worth an agent's wait.
    is_stuck: AtomicBool,
    /// Since the last checkpoint, and as of the last look at that number.
    writes: [AtomicU32; 2],
}

impl Ledger {
    pub fn open(home: &Home) -> Result<Self> {
        let (connections, is_stuck, writes) = Default::default();
        let ledger = Self { path: home.ledger(), connections, is_stuck, writes };
        drop(ledger.connections()?);
        Ok(ledger)
    }

    /// Changes when the file has been replaced, and so may lack what was written before.
    pub fn opening(&self) -> Result<Digest> {
        Ok(self.connections()?.opening)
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
                let (path, remedy) = (self.path.display(), remedy(&error).unwrap_or_default());
                anyhow!("cannot open the ledger {path}: {error}{remedy}")
            });
            *open = Some(opened?);
        }
        let open = RwLockWriteGuard::downgrade(open);
        Ok(RwLockReadGuard::map(open, |open| open.as_ref().expect("just opened")))
    }

    /// Runs `work` in one transaction that holds the write lock from its start.
    pub(super) fn write<T>(
        &self,
        patience: LockWait,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Result<T> {
        let (open, wait) = (self.connections()?, patience.duration(self.is_stuck.load(Relaxed)));
        let write = || {
            let busy = || {
                rusqlite::Error::SqliteFailure(
                    ffi::Error::new(ffi::SQLITE_BUSY),
                    Some("database is locked".into()),
                )
            };
            let writer = open.writer.try_lock_for(wait).ok_or_else(busy)?;
            writer.busy_timeout(wait)?;
            in_transaction(&writer, "BEGIN IMMEDIATE", work)
        };
        let result = write();
        self.is_stuck.store(result.is_err(), Relaxed);
        self.writes[0].fetch_add(1, Relaxed);
        result.map_err(|error| self.explain("write", error))
    }

    /// Runs `work` on one snapshot. Readers never wait for a writer.
    pub(super) fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.aside(|reader| in_transaction(reader, "BEGIN", work))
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

    fn aside<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let open = self.connections()?;
        let idle = open.readers.lock().pop();
        let reader = idle.map_or_else(|| connect(&self.path), Ok)?;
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
        let writes = self.writes[0].load(Relaxed);
        let is_quiet = self.writes[1].swap(writes, Relaxed) == writes;
        if writes == 0 || !is_quiet && writes < WRITES_PER_CHECKPOINT {
            return Ok(());
        }
        self.aside(|db| Ok(db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?))?;
        // The first write after a checkpoint waits for the disk, so it had better be ours.
        let written = self.touch(LockWait::Brief);
        self.writes.iter().for_each(|count| count.store(0, Relaxed));
        written
    }

    fn touch(&self, patience: LockWait) -> Result<()> {
        let sql = "REPLACE INTO state VALUES ('checked', '')";
        self.write(patience, |db| run(db, sql, []).map(drop))
    }

    /// Fails unless the file is sound and can be written.
    pub fn check(&self) -> Result<()> {
        self.read(|db| {
            let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            let damaged = ffi::Error::new(ffi::SQLITE_CORRUPT);
            ensure!(verdict == "ok", rusqlite::Error::SqliteFailure(damaged, Some(verdict)));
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
        let (inode, mut writer) = (inode(path), connect(path)?);
        migrate(&mut writer)?;
        let (writer, readers) = (Mutex::new(writer), Mutex::default());
        Ok(Self { inode, opening: Digest::random(), writer, readers })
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
                drop(run(self.0, "ROLLBACK", []));
            }
        }
    }
    run(db, begin, [])?;
    let _undo = Undo(db);
    let result = work(db)?;
    run(db, "COMMIT", [])?;
    Ok(result)
}

fn inode(path: &Path) -> Option<u64> {
    Some(path.metadata().ok()?.ino())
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
    connection.set_prepared_statement_cache_capacity(64);
    // A commit survives any crash of ours. A power cut may lose the last ones, but nothing older.
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608; PRAGMA secure_delete = FAST")?;
    // A checkpoint waits for the disk, so the proxy makes them off the request path. This is the backstop.
    connection.pragma_update(None, "wal_autocheckpoint", 20_000)?;
    Ok(connection)
}

fn migrate(connection: &mut Connection) -> Result<()> {
    let format = |connection: &Connection| {
        let format: usize =
            connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(
            format <= MIGRATIONS.len(),
            "it has format {format}, from a newer Bursar; upgrade this one"
        );
        Ok(format)
    };
    if format(connection)? == MIGRATIONS.len() {
        return Ok(());
    }
    // SQLite does not wait for the lock that this switch needs, and another process may be starting too.
    let mut tries = 0;
    while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
        tries += 1;
        ensure!(tries < 100, error);
        std::thread::sleep(Duration::from_millis(20));
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for script in &MIGRATIONS[format(&transaction)?..] {
        transaction.execute_batch(script)?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len())?;
    Ok(transaction.commit()?)
}
