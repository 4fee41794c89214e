//! Moves the store from SQLite to PostgreSQL.

use mdhive_proto::{Error, Result};
use mdhive_sql::{Db, Tx};

use crate::SCHEMA;

/// Counts the rows, and names the folder vaults. These become hosted ones, since a folder needs SQLite.
pub fn copy(from: &Db, to: &Tx) -> Result<(u64, Vec<String>)> {
    if to.value::<i64>("SELECT id FROM vaults LIMIT 1", &[])?.is_some() {
        return Err(Error::conflict("the target database already holds vaults")
            .hint("Copy into an empty one. Nothing was changed."));
    }
    let rows = mdhive_sql::copy(&SCHEMA, from, to)?;
    let folders = to.all("SELECT name FROM vaults WHERE root IS NOT NULL", &[], |row| row.get(0))?;
    to.execute(
        "UPDATE files SET signature = 0 WHERE vault IN (SELECT id FROM vaults WHERE root IS NOT NULL)",
        &[],
    )?;
    // Folders may share a name, and hosted vaults may not.
    let sql = "UPDATE vaults SET root = NULL, name = CASE
                   WHEN EXISTS (SELECT 1 FROM vaults o WHERE o.tenant = vaults.tenant AND o.name = vaults.name AND o.id <> vaults.id)
                   THEN name || '-' || id % 100000 ELSE name END
               WHERE root IS NOT NULL";
    to.execute(sql, &[])?;
    Ok((rows, folders))
}
