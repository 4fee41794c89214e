//! SQLite in WAL mode: pooled readers, and one writer whose callers share commits.

use std::fs::{File, OpenOptions};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use mdhive_proto::{Error, Kind, Result};
use parking_lot::Mutex;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, params_from_iter};

use crate::value::{Columns, Row, Value};

const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
const IDLE_READERS: usize = 8;
/// A shared transaction takes no new member after this long, so that its first does not wait on.
const SHARING_WINDOW: Duration = Duration::from_millis(2);

/// Between tries to empty the log, during each of which writers wait.
const SCRUB_PAUSE: Duration = Duration::from_millis(100);
const SCRUB_TRIES: usize = 50;

static OPENED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// For the end of a process, whose threads still hold connections. It leaves each database whole in one
/// file, with no log beside it that would damage a backup put in its place.
pub fn empty_logs() {
    OPENED.lock().iter().filter(|path| path.exists()).for_each(|path| drop(empty_log(path)));
}

/// Whether any connection has the database open.
pub fn is_in_use(path: &Path) -> Result<bool> {
    let connection = Connection::open(path).map_err(failure)?;
    connection.busy_timeout(SCRUB_PAUSE).map_err(failure)?;
    match connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK") {
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(true),
        done => done.map(|()| false).map_err(failure),
    }
}

/// False if someone is still reading from the write-ahead log.
fn empty_log(path: &Path) -> Result<bool> {
    let connection = connect(path)?;
    connection.busy_timeout(SCRUB_PAUSE).map_err(failure)?;
    connection
        .query_row("PRAGMA wal_checkpoint(TRUNCATE)", (), |row| Ok(row.get::<_, i64>(0)? == 0))
        .map_err(failure)
}

pub(crate) struct Sqlite {
    path: PathBuf,
    readers: Mutex<Vec<Connection>>,
    writer: Mutex<Writer>,
    waiting_writers: AtomicUsize,
}

struct Writer {
    connection: Connection,
    open: Option<Shared>,
}

struct Shared {
    began: Instant,
    outcome: Arc<OnceLock<Result<()>>>,
}

impl Sqlite {
    pub fn open(path: &Path) -> Result<Self> {
        let unusable =
            |error: std::io::Error| Error::invalid(format!("cannot open {}: {error}", path.display()));
        // Switching to WAL does not wait for a busy database, so processes that start together take turns.
        let turn = private_file(&path.with_extension("lock")).map_err(unusable)?;
        turn.lock().map_err(unusable)?;
        if !path.exists() {
            // SQLite gives the log files this file's mode.
            private_file(path).map_err(unusable)?;
        }
        let connection = connect(path)?;
        connection
            .execute_batch(
                "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL;  PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 33554432;",
            )
            .map_err(failure)?;
        execute(&connection, crate::migrate::VERSIONS_TABLE, &[])?;
        OPENED.lock().push(path.to_owned());
        let writer = Mutex::new(Writer { connection, open: None });
        Ok(Self {
            path: path.to_owned(),
            readers: Mutex::default(),
            writer,
            waiting_writers: AtomicUsize::new(0),
        })
    }

    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let connection = idle.map_or_else(|| connect(&self.path), Ok)?;
        let result = in_snapshot(&connection, work)?;
        let mut readers = self.readers.lock();
        if readers.len() < IDLE_READERS {
            readers.push(connection);
        }
        result
    }

    /// A commit empties every other connection's cache of pages, so the writer's own is used if it is free.
    pub fn glance<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        match self.writer.try_lock().filter(|writer| writer.open.is_none()) {
            Some(writer) => in_snapshot(&writer.connection, |connection| guarded(connection, work))?,
            None => self.read(work),
        }
    }

    /// Deleted rows are already overwritten in the database; this empties the write-ahead log too.
    pub fn scrub(&self) -> Result<()> {
        for _ in 0..SCRUB_TRIES {
            if empty_log(&self.path)? {
                return Ok(());
            }
            std::thread::sleep(SCRUB_PAUSE);
        }
        let message = "it is deleted, but the database's files keep a copy while another program reads them";
        Err(Error::new(Kind::External, message)
            .hint("When that program has finished, run any admin command on the data directory."))
    }

    /// While other writers wait, the transaction stays open for them, and the last one commits.
    pub fn write<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.waiting_writers.fetch_add(1, Ordering::SeqCst);
        let mut writer = self.writer.lock();
        self.waiting_writers.fetch_sub(1, Ordering::SeqCst);
        let Writer { connection, open } = &mut *writer;
        let guarded = |connection: &Connection| guarded(connection, work);
        let (shared, result) = match open.take() {
            Some(shared) => (shared, in_savepoint(connection, guarded)),
            None => {
                execute(connection, "BEGIN IMMEDIATE", &[])?;
                let value = guarded(connection).inspect_err(|_| roll_back(connection))?;
                (Shared { began: Instant::now(), outcome: Arc::default() }, Ok(value))
            }
        };
        let outcome = shared.outcome.clone();
        // Some failures, such as a full disk, end the whole transaction; the commit then fails for all.
        let goes_on = !connection.is_autocommit() && shared.began.elapsed() < SHARING_WINDOW;
        if goes_on && self.waiting_writers.load(Ordering::SeqCst) > 0 {
            *open = Some(shared);
        } else {
            outcome.get_or_init(|| {
                execute(connection, "COMMIT", &[]).map(drop).inspect_err(|_| roll_back(connection))
            });
        }
        drop(writer);
        let value = result?;
        outcome.wait().clone().map(|()| value)
    }
}

/// The writer's connection outlives a panic, and must not be left in its transaction.
fn guarded<T>(connection: &Connection, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(|| work(connection)))
        .unwrap_or_else(|_| Err(Error::internal("a transaction panicked")))
}

/// The outer failure is the connection's own.
fn in_snapshot<T>(connection: &Connection, work: impl FnOnce(&Connection) -> T) -> Result<T> {
    execute(connection, "BEGIN", &[])?;
    let result = work(connection);
    execute(connection, "ROLLBACK", &[]).map(|_| result)
}

fn in_savepoint<T>(connection: &Connection, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
    execute(connection, "SAVEPOINT member", &[])?;
    let result = work(connection);
    let end = if result.is_ok() { "RELEASE member" } else { "ROLLBACK TO member; RELEASE member" };
    if let Err(error) = connection.execute_batch(end) {
        roll_back(connection);
        return result.and_then(|_| Err(failure(error)));
    }
    result
}

fn roll_back(connection: &Connection) {
    if !connection.is_autocommit() {
        // A failure here is logged, and the next `BEGIN` reports it again.
        drop(execute(connection, "ROLLBACK", &[]));
    }
}

fn private_file(path: &Path) -> std::io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true).append(true).open(path)
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path).map_err(failure)?;
    connection.busy_timeout(BUSY_TIMEOUT).map_err(failure)?;
    // Any of them may run a checkpoint.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON").map_err(failure)?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

fn execute(connection: &Connection, sql: &str, params: &[Value]) -> Result<usize> {
    connection
        .prepare_cached(sql)
        .and_then(|mut statement| statement.execute(params_from_iter(params)))
        .map_err(failure)
}

fn each(
    connection: &Connection,
    sql: &str,
    params: &[Value],
    visit: &mut dyn FnMut(&Row) -> Result<bool>,
) -> Result<()> {
    let mut statement = connection.prepare_cached(sql).map_err(failure)?;
    let mut rows = statement.query(params_from_iter(params)).map_err(failure)?;
    while let Some(row) = rows.next().map_err(failure)? {
        if !visit(&Row(row))? {
            break;
        }
    }
    Ok(())
}

impl crate::Backend for Connection {
    fn execute(&self, sql: &str, params: &[Value]) -> Result<usize> {
        execute(self, sql, params)
    }

    fn each(
        &self,
        sql: &str,
        params: &[Value],
        _: bool,
        visit: &mut dyn FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        each(self, sql, params, visit)
    }

    /// There is only ever one writer.
    fn lock(&self, _: &str) -> Result<()> {
        Ok(())
    }
}

impl Columns for rusqlite::Row<'_> {
    fn column(&self, index: usize) -> Result<Value<'_>> {
        Ok(match self.get_ref(index).map_err(failure)? {
            ValueRef::Integer(value) => Value::Integer(value),
            ValueRef::Text(value) => Value::Text(str::from_utf8(value).map_err(Error::internal)?),
            ValueRef::Blob(value) => Value::Blob(value),
            ValueRef::Null | ValueRef::Real(_) => Value::Null,
        })
    }

    fn count(&self) -> usize {
        self.as_ref().column_count()
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let value = match *self {
            Self::Null => ValueRef::Null,
            Self::Integer(value) => ValueRef::Integer(value),
            Self::Text(value) => ValueRef::Text(value.as_bytes()),
            Self::Blob(value) => ValueRef::Blob(value),
        };
        value.to_sql(parameter)
    }
}

fn failure(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => {
            Error::new(Kind::VaultLocked, "another process has held the database for 30 seconds")
                .retry_after(2)
        }
        Some(ErrorCode::DiskFull) => Error::new(Kind::External, "the disk that holds the database is full")
            .hint("Free some space and try again."),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => crate::damaged(),
        _ => Error::internal(error),
    }
}
