//! One vault's change log and files, inside a transaction.
//!
//! Invariant: revisions grow with every version, so "changed since" is one range of `files`.

use bytes::Bytes;
use mdhive_markdown::fold;
use mdhive_markdown::resolve::name_key;
use mdhive_proto::{Error, FIRST_READING, Result, is_within, pb};
use mdhive_sql::{Tx, params};

use crate::pieces::{self, Body};
pub use crate::version::*;

pub struct Log<'a> {
    pub tx: &'a Tx<'a>,
    pub vault: i64,
}

impl Log<'_> {
    /// Keeps the vault's other writers waiting, on every replica.
    pub fn lock(&self) -> Result<()> {
        self.tx.lock(&format!("vault {}", self.vault))
    }

    pub fn head(&self) -> Result<Head> {
        let sql = "SELECT head, head_id, revision, notes FROM vaults WHERE id = ?1";
        let head = self.tx.first(sql, params![self.vault], |row| {
            let position =
                pb::Position { change: row.get(0)?, change_id: row.get(1)?, revision: row.get(2)? };
            Ok(Head { position, notes: row.get(3)? })
        })?;
        head.ok_or_else(Error::no_vault)
    }

    pub fn has_only_first_readings(&self) -> Result<bool> {
        let sql = "SELECT tool FROM changes WHERE vault = ?1 ORDER BY number DESC LIMIT 1";
        Ok(self.tx.value::<String>(sql, params![self.vault])?.is_none_or(|tool| tool == FIRST_READING))
    }

    /// Whether another program made the path's newest version.
    pub fn is_from_outside(&self, path: &str) -> Result<bool> {
        let sql = "SELECT author FROM changes WHERE vault = ?1 AND number = ?2";
        let author = self.tx.value::<String>(sql, params![self.vault, self.file(path)?.change])?;
        Ok(author.is_some_and(|author| author.is_empty()))
    }

    /// The path's newest version; an absent one if the log has never seen the path.
    pub fn file(&self, path: &str) -> Result<Record> {
        let sql = format!("SELECT {FILE} FROM files WHERE vault = ?1 AND folded = ?2 AND path = ?3");
        let record = self.tx.first(&sql, params![self.vault, &fold(path), path], Record::read)?;
        Ok(record.unwrap_or_else(|| Record { path: path.to_owned(), ..Record::default() }))
    }

    /// Visits the files at or under `path` in any letter case, for as long as `visit` returns true.
    pub fn each_like(&self, path: &str, mut visit: impl FnMut(Record) -> bool) -> Result<()> {
        let folded = fold(path);
        let under = match path {
            "" => [String::new(), char::MAX.to_string()],
            // `0` is the character after `/`.
            _ => [format!("{folded}/"), format!("{folded}0")],
        };
        let sql = format!(
            "SELECT {FILE} FROM files WHERE vault = ?1 AND folded = ?2 AND state <> 0 UNION ALL
             SELECT {FILE} FROM files WHERE vault = ?1 AND folded >= ?3 AND folded < ?4 AND state <> 0"
        );
        self.tx.each(&sql, params![self.vault, &folded, &under[0], &under[1]], |row| {
            Ok(visit(Record::read(row)?))
        })
    }

    /// The files at or under `path`.
    pub fn within(&self, path: &str) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        self.each_like(path, |record| {
            if is_within(&record.path, path) {
                records.push(record);
            }
            true
        })?;
        Ok(records)
    }

    /// Visits each path changed after `revision`, oldest first, for as long as `visit` returns true.
    pub fn each_since(&self, revision: i64, mut visit: impl FnMut(Record) -> Result<bool>) -> Result<()> {
        let sql = format!("SELECT {FILE} FROM files WHERE vault = ?1 AND revision > ?2 ORDER BY revision");
        self.tx.each(&sql, params![self.vault, revision], |row| visit(Record::read(row)?))
    }

    /// The paths of the files that have this [`name_key`].
    pub fn named(&self, key: &str) -> Result<Vec<String>> {
        let sql = "SELECT path FROM files WHERE vault = ?1 AND name = ?2";
        self.tx.all(sql, params![self.vault, key], |row| row.get(0))
    }

    /// A version, and the revision that it replaced.
    pub fn version(&self, revision: i64) -> Result<Option<(Record, i64)>> {
        let sql = "SELECT path, revision, change, state, size, modified, hash, NULL, previous
                   FROM versions WHERE vault = ?1 AND revision = ?2";
        self.tx.first(sql, params![self.vault, revision], |row| {
            Ok((Record { signature: 0, ..Record::read(row)? }, row.get(8)?))
        })
    }

    /// A version's path and bytes.
    pub fn body(&self, revision: i64) -> Result<Option<(String, Bytes)>> {
        let sql =
            "SELECT path, body, hash FROM versions WHERE vault = ?1 AND revision = ?2 AND body IS NOT NULL";
        self.tx.first(sql, params![self.vault, revision], |row| {
            Ok((row.get(0)?, self.checked_body(revision, row.get(1)?, row.get(2)?)?))
        })
    }

    /// From what a version's row holds. Neither database notices every changed byte.
    pub fn checked_body(&self, revision: i64, packed: &[u8], expected: &[u8]) -> Result<Bytes> {
        let body = if packed.is_empty() { pieces::whole(self, revision)? } else { unpack(packed)? };
        if hash(&body) == expected { Ok(body) } else { Err(mdhive_sql::damaged()) }
    }

    pub fn body_unless_in_pieces(&self, revision: i64) -> Result<Option<(String, Option<Bytes>)>> {
        let sql = "SELECT path, body FROM versions WHERE vault = ?1 AND revision = ?2 AND body IS NOT NULL";
        self.tx.first(sql, params![self.vault, revision], |row| {
            let packed = Some(row.get::<&[u8]>(1)?).filter(|packed| !packed.is_empty());
            Ok((row.get(0)?, packed.map(unpack).transpose()?))
        })
    }

    /// Gives a catalogued file its bytes. It stays the same version.
    pub fn keep_body(&self, record: &Record, body: &[u8]) -> Result<()> {
        let (hash, body) = (hash(body), Body::of(body, false));
        let shared = *params![self.vault, record.revision, State::Opaque as i64, &hash[..]];
        self.tx
            .execute("UPDATE files SET state = ?3, hash = ?4 WHERE vault = ?1 AND revision = ?2", &shared)?;
        let sql = "UPDATE versions SET state = ?3, hash = ?4, body = ?5 WHERE vault = ?1 AND revision = ?2";
        self.tx.execute(sql, &[&shared[..], params![&*body.store(self, record.revision)?]].concat()).map(drop)
    }

    pub fn set_signature(&self, record: &Record) -> Result<()> {
        let sql = "UPDATE files SET signature = ?3, spelling = ?4 WHERE vault = ?1 AND revision = ?2";
        self.tx
            .execute(sql, params![self.vault, record.revision, record.signature, record.spelling.as_ref()])
            .map(drop)
    }

    /// Records one change whose versions were numbered by [`Head::advance`].
    pub fn append(&self, author: Author, versions: &[Version]) -> Result<()> {
        let (Some(first), Some(last)) = (versions.first(), versions.last()) else { return Ok(()) };
        let (change, id) = (last.record.change, mdhive_proto::random_id());
        let Growth { notes, bytes } = Growth::of(versions);
        let moved = self.tx.execute(
            "UPDATE vaults SET head = ?2, head_id = ?3, revision = ?4, notes = notes + ?5, bytes = bytes + ?6
             WHERE id = ?1 AND head + 1 = ?2",
            params![self.vault, change, id, last.record.revision, notes, bytes],
        )?;
        if moved == 0 {
            return Err(Error::conflict("another change came first").raced());
        }
        self.tx.execute(
            "INSERT INTO changes (vault, number, id, time, author, client, tool, first_revision, last_revision)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)",
            params![
                self.vault,
                change,
                id,
                mdhive_proto::now(),
                author.subject,
                author.client,
                author.tool,
                first.record.revision,
                last.record.revision
            ],
        )?;
        versions.iter().try_for_each(|version| self.insert(version))
    }

    fn insert(&self, Version { record, previous, origin, body }: &Version) -> Result<()> {
        let Record { path, revision, change, state, size, modified, .. } = record;
        let hash = record.hash.as_ref().map(|hash| &hash[..]);
        let packed = body.as_ref().map(|body| body.store(self, *revision)).transpose()?;
        let shared = *params![self.vault, *revision, path, *change, *state as i64, *size, *modified, hash];
        self.tx.execute(
            "INSERT INTO versions (vault, revision, path, change, state, size, modified, hash, previous, body, origin)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)",
            &[&shared[..], params![previous.revision, packed.as_deref(), *origin]].concat(),
        )?;
        if previous.state == *state && previous.revision != 0 && previous.spelling == record.spelling {
            // Setting the name to what it is would still rewrite a page of its index.
            let sql = "UPDATE files SET revision = ?2, change = ?4, size = ?6, modified = ?7, hash = ?8, signature = ?10
                WHERE vault = ?1 AND folded = ?9 AND path = ?3 AND state = ?5";
            return self
                .tx
                .execute(sql, &[&shared[..], params![&fold(path), record.signature]].concat())
                .map(drop);
        }
        let name = (record.exists() && *state != State::Folder).then(|| name_key(path));
        self.tx.execute(
            "INSERT INTO files (vault, revision, path, change, state, size, modified, hash, folded, name, spelling, signature)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
             ON CONFLICT (vault, folded, path) DO UPDATE SET revision = ?2, change = ?4, state = ?5, size = ?6,
                 modified = ?7, hash = ?8, name = ?10, spelling = ?11, signature = ?12",
            &[&shared[..], params![&fold(path), name.as_ref(), record.spelling.as_ref(), record.signature]].concat(),
        )?;
        Ok(())
    }
}
