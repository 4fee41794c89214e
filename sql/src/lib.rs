//! One small, blocking API over SQLite and PostgreSQL, and migrations. It knows no table.
//!
//! A statement is written once, for both. It numbers its parameters `?1`, `?2`, and its columns are
//! `BIGINT`, `TEXT` or `BYTEA`.

mod migrate;
mod postgres;
mod sqlite;
mod value;

use std::path::PathBuf;
use std::sync::Arc;

use mdhive_proto::{Error, Kind, Result};
use mdhive_runtime::telemetry::Trace;

pub use migrate::{Schema, copy};
pub use sqlite::{empty_logs, is_in_use};
pub use value::{Column, Row, Value};

use self::postgres::Postgres;
use self::sqlite::Sqlite;

/// Statement parameters from values of mixed types.
#[macro_export]
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::Value::from($value)),*] };
}

#[derive(Clone)]
pub enum Location {
    /// A directory with one SQLite file for each schema.
    Files(PathBuf),
    /// A URL.
    Postgres(String),
}

#[derive(Clone)]
enum Engine {
    Sqlite(Arc<Sqlite>),
    Postgres(Arc<Postgres>),
}

#[derive(Clone)]
pub struct Db {
    engine: Engine,
    name: &'static str,
}

impl Db {
    /// Opens or creates the database, and brings `schema`'s tables up to date.
    pub fn open(location: &Location, schema: &Schema) -> Result<Self> {
        let engine = match location {
            Location::Files(dir) => {
                Engine::Sqlite(Arc::new(Sqlite::open(&dir.join(format!("{}.db", schema.name)))?))
            }
            Location::Postgres(url) => Engine::Postgres(Arc::new(Postgres::open(url)?)),
        };
        let db = Self { engine, name: schema.name };
        migrate::run(&db, schema)?;
        Ok(db)
    }

    /// Reads from one snapshot. It never waits for a writer.
    pub fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.transact(false, work)
    }

    /// The same, for a few lookups between writes. Writers wait for it, so it must not write itself.
    pub fn glance<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let Engine::Sqlite(sqlite) = &self.engine else { return self.read(work) };
        let _span = Trace::database_span("sqlite", "SELECT", self.name);
        sqlite.glance(|connection| work(&Tx(connection)))
    }

    /// Runs `work` as one transaction, durable on return. Concurrent calls share one sync.
    pub fn write<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.transact(true, work)
    }

    fn transact<T>(&self, writes: bool, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let system = if matches!(self.engine, Engine::Sqlite(_)) { "sqlite" } else { "postgresql" };
        let _span = Trace::database_span(system, if writes { "COMMIT" } else { "SELECT" }, self.name);
        match &self.engine {
            Engine::Sqlite(sqlite) if writes => sqlite.write(|connection| work(&Tx(connection))),
            Engine::Sqlite(sqlite) => sqlite.read(|connection| work(&Tx(connection))),
            Engine::Postgres(postgres) => postgres.transact(writes, |open| work(&Tx(open))),
        }
    }

    /// Leaves no copy of deleted rows in SQLite's files. In PostgreSQL that is vacuum's job.
    pub fn scrub(&self) -> Result<()> {
        match &self.engine {
            Engine::Sqlite(sqlite) => sqlite.scrub(),
            Engine::Postgres(_) => Ok(()),
        }
    }
}

pub fn damaged() -> Error {
    Error::new(Kind::External, "the database is damaged")
        .hint("Restore it from a backup. For a folder vault, a new --data-dir starts afresh from the files.")
}

/// An open transaction.
trait Backend {
    fn execute(&self, sql: &str, params: &[Value]) -> Result<usize>;
    fn each(
        &self,
        sql: &str,
        params: &[Value],
        may_be_many: bool,
        visit: &mut dyn FnMut(&Row) -> Result<bool>,
    ) -> Result<()>;
    fn lock(&self, name: &str) -> Result<()>;
}

pub struct Tx<'a>(&'a dyn Backend);

impl Tx<'_> {
    /// Keeps other writers that take this lock waiting until the transaction ends.
    pub fn lock(&self, name: &str) -> Result<()> {
        self.0.lock(name)
    }

    /// Returns the number of rows changed.
    pub fn execute(&self, sql: &str, params: &[Value]) -> Result<usize> {
        self.0.execute(sql, params)
    }

    /// Visits rows for as long as `visit` returns true, and fetches few more than that.
    pub fn each(
        &self,
        sql: &str,
        params: &[Value],
        mut visit: impl FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        self.0.each(sql, params, true, &mut visit)
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: &[Value],
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.0.each(sql, params, false, &mut |row| read(row).map(|read| rows.push(read)).map(|()| true))?;
        Ok(rows)
    }

    /// For a statement that gives one row at most.
    pub fn first<T>(
        &self,
        sql: &str,
        params: &[Value],
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.into_iter().next())
    }

    /// The first column of the first row.
    pub fn value<T: for<'a> Column<'a>>(&self, sql: &str, params: &[Value]) -> Result<Option<T>> {
        self.first(sql, params, |row| row.get(0))
    }
}
