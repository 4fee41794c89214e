//! Stamps each service's tables with a version, and refuses tables from a newer mdhive.

use mdhive_proto::{Error, Kind, Result};

use crate::{Db, params};

/// One service's tables. Two services may share a database.
pub struct Schema {
    pub name: &'static str,
    /// Version `n` is what the first `n` of these make. Each holds statements that end with `;`.
    pub migrations: &'static [&'static str],
}

pub(crate) fn run(db: &Db, schema: &Schema) -> Result<()> {
    let Schema { name, migrations } = *schema;
    let newest = migrations.len() as i64;
    let stamped = |tx: &crate::Tx| {
        tx.value::<i64>("SELECT version FROM schema_versions WHERE name = ?1", params![name])
    };
    // Reading first lets a process start while another is in a long write.
    if db.read(stamped)? == Some(newest) {
        return Ok(());
    }
    db.write(|tx| {
        let version = stamped(tx)?.unwrap_or(0);
        if version > newest {
            let message = format!(
                "the {name} database has format version {version}, and this mdhive reads up to {newest}"
            );
            return Err(
                Error::new(Kind::External, message).hint("Upgrade mdhive. The database was not changed.")
            );
        }
        let statements = migrations.iter().skip(version as usize).flat_map(|migration| migration.split(';'));
        for statement in statements.filter(|statement| !statement.trim().is_empty()) {
            tx.execute(statement, &[])?;
        }
        let stamp = "INSERT INTO schema_versions (name, version) VALUES (?1, ?2)
                     ON CONFLICT (name) DO UPDATE SET version = excluded.version";
        tx.execute(stamp, params![name, newest]).map(drop)
    })
}

pub(crate) const VERSIONS_TABLE: &str =
    "CREATE TABLE IF NOT EXISTS schema_versions (name TEXT PRIMARY KEY, version BIGINT NOT NULL)";
