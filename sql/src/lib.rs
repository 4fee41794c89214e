//! One small, blocking API over the database, and migrations. It knows no table.
//!
//! Statements number their parameters `?1`, `?2`. Every integer is an `i64`.

mod migrate;
mod sqlite;
mod value;

use std::path::Path;
use std::sync::Arc;

use mdhive_proto::Result;

pub use migrate::Schema;
pub use value::{Column, Row, Value};

/// Statement parameters from values of mixed types.
#[macro_export]
macro_rules! params {
    ($($value:expr),* $(,)?) => { &[$($crate::Value::from($value)),*] };
}

#[derive(Clone)]
pub struct Db(Arc<sqlite::Sqlite>);

impl Db {
    /// Opens or creates the database, and brings `schema`'s tables up to date.
    pub fn open(path: &Path, schema: &Schema) -> Result<Self> {
        let db = Self(Arc::new(sqlite::Sqlite::open(path)?));
        migrate::run(&db, schema)?;
        Ok(db)
    }

    /// Reads from one snapshot. It never waits for a writer.
    pub fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.0.read(|connection| work(&Tx(connection)))
    }

    /// Runs `work` as one transaction, durable on return. Concurrent calls share one sync.
    pub fn write<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.0.write(|connection| work(&Tx(connection)))
    }

    /// Leaves no copy of deleted rows in the database's files.
    pub fn scrub(&self) -> Result<()> {
        self.0.scrub()
    }
}

pub struct Tx<'a>(&'a rusqlite::Connection);

impl Tx<'_> {
    /// Returns the number of rows changed.
    pub fn execute(&self, sql: &str, params: &[Value]) -> Result<usize> {
        sqlite::execute(self.0, sql, params)
    }

    /// Visits rows for as long as `visit` returns true.
    pub fn each(
        &self,
        sql: &str,
        params: &[Value],
        mut visit: impl FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        sqlite::each(self.0, sql, params, &mut visit)
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: &[Value],
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.each(sql, params, |row| {
            rows.push(read(row)?);
            Ok(true)
        })?;
        Ok(rows)
    }

    pub fn first<T>(
        &self,
        sql: &str,
        params: &[Value],
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut first = None;
        self.each(sql, params, |row| {
            first = Some(read(row)?);
            Ok(false)
        })?;
        Ok(first)
    }

    /// The first column of the first row.
    pub fn value<T: for<'a> Column<'a>>(&self, sql: &str, params: &[Value]) -> Result<Option<T>> {
        self.first(sql, params, |row| row.get(0))
    }
}
