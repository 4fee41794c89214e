//! The vaults that this process serves: the folders that it was given, or else the hosted ones.

use std::path::Path;
use std::sync::Arc;

use mdhive_proto::{Caller, Error, Result, check_name, now, pb, random, random_id};
use mdhive_runtime::private_dir;
use mdhive_sql::{Db, Location, Row, Tx, params};

use crate::folder::Folder;
use crate::log::Log;
use crate::schema::SCHEMA;
use crate::vault::{Opened, Vault};
use crate::{Config, quota};

const VAULT: &str = "id, name, handle_key, root, notes, bytes, tenant";
/// Rows erased in one transaction, after which other writers get their turn.
const ERASED_AT_ONCE: i64 = 256;

pub struct Store {
    pub db: Db,
    folders: Vec<Arc<Folder>>,
}

fn about(row: &Row) -> Result<pb::Vault> {
    Ok(pb::Vault {
        id: row.get(0)?,
        name: row.get(1)?,
        handle_key: row.get::<Vec<u8>>(2)?.into(),
        is_folder: row.get::<Option<&str>>(3)?.is_some(),
        notes: row.get::<i64>(4)? as u64,
        bytes: row.get::<i64>(5)? as u64,
    })
}

/// A folder is known by its canonical path. Admin commands call it by the name that a server last gave it.
fn register_folder(db: &Db, tenant: &str, name: &str, root: &Path, renames: bool) -> Result<pb::Vault> {
    let root = root.to_string_lossy();
    let find = |tx: &Tx| {
        tx.first(
            &format!("SELECT {VAULT} FROM vaults WHERE tenant = ?1 AND root = ?2"),
            params![tenant, &*root],
            about,
        )
    };
    let found = match db.read(find)? {
        Some(found) if found.name == name || !renames => Some(pb::Vault { name: name.to_owned(), ..found }),
        _ => db.write(|tx| {
            let sql = "INSERT INTO vaults (id, tenant, name, root, handle_key) VALUES (?1, ?2, ?3, ?4, ?5)
                       ON CONFLICT (tenant, root) DO UPDATE SET name = ?3";
            tx.execute(sql, params![random_id(), tenant, name, &*root, &random::<32>()[..]])?;
            find(tx)
        })?,
    };
    found.ok_or_else(Error::no_vault)
}

impl Store {
    pub fn open(config: &Config) -> Result<Self> {
        let locks = match &config.database {
            Location::Files(dir) => dir.join("locks"),
            Location::Postgres(_) if config.folders.is_empty() => Default::default(),
            Location::Postgres(_) => {
                return Err(Error::invalid("a folder vault needs SQLite")
                    .hint("Leave out --database, or host the vault with `mdhive vault import`."));
            }
        };
        let db = Db::open(&config.database, &SCHEMA)?;
        let mut folders = Vec::new();
        for (name, root) in &config.folders {
            private_dir(&locks).map_err(Error::internal)?;
            let about = register_folder(&db, &config.tenant, name, root, config.watch)?;
            let vault = Arc::new(Vault { db: db.clone(), tenant: config.tenant.clone(), about });
            folders.push(Folder::serve(vault, root, &locks, config.watch)?);
        }
        if let Some((kept, db)) = config.keep_history.zip(Some(db.clone())) {
            std::thread::spawn(move || crate::history::keep_pruning(&db, kept));
        }
        let store = Self { db, folders };
        store.finish_erasures()?;
        Ok(store)
    }

    pub fn vaults(&self, caller: &Caller, request: &pb::ListVaultsRequest) -> Result<Vec<pb::Vault>> {
        if request.for_admin {
            caller.require_admin(&caller.tenant)?;
        }
        let mut vaults = Vec::new();
        let mut offer = |tenant: &str, vault: pb::Vault| {
            if (request.name.is_empty() || request.name == vault.name)
                && caller.access(tenant, vault.id).is_ok()
            {
                vaults.push(if request.for_admin {
                    vault
                } else {
                    pb::Vault { notes: 0, bytes: 0, ..vault }
                });
            }
            vaults.len() != request.limit as usize || request.limit == 0
        };
        if !request.for_admin && !self.folders.is_empty() {
            let own = self
                .folders
                .iter()
                .filter(|folder| caller.tenant.is_empty() || caller.tenant == folder.vault.tenant);
            own.into_iter().all(|folder| offer(&folder.vault.tenant, folder.vault.about.clone()));
            return Ok(vaults);
        }
        let last = if request.name.is_empty() { char::MAX.to_string() } else { request.name.clone() };
        let sql = format!(
            "SELECT {VAULT} FROM vaults WHERE tenant = ?1 AND name >= ?2 AND name <= ?3 ORDER BY name"
        );
        self.db.read(|tx| {
            tx.each(&sql, params![&caller.tenant, &request.name, &last], |row| {
                let vault = about(row)?;
                Ok((vault.is_folder && !request.for_admin) || offer(&caller.tenant, vault))
            })
        })?;
        Ok(vaults)
    }

    fn stored(&self, id: i64) -> Result<Vault> {
        let read = |row: &Row| Ok(Vault { db: self.db.clone(), tenant: row.get(6)?, about: about(row)? });
        let found = self
            .db
            .read(|tx| tx.first(&format!("SELECT {VAULT} FROM vaults WHERE id = ?1"), params![id], read))?;
        found.ok_or_else(Error::no_vault)
    }

    pub fn find<'a>(&'a self, caller: &'a Caller, id: i64) -> Result<Opened<'a>> {
        let folder = self.folders.iter().find(|folder| folder.vault.about.id == id).map(|folder| &**folder);
        let vault = match folder {
            Some(folder) => folder.vault.clone(),
            None if self.folders.is_empty() => Arc::new(self.stored(id)?),
            None => return Err(Error::no_vault()),
        };
        if folder.is_none() && vault.about.is_folder {
            return Err(Error::no_vault());
        }
        Ok(Opened { access: vault.access(caller)?, vault, folder })
    }

    pub fn create(&self, caller: &Caller, name: &str) -> Result<pb::Vault> {
        caller.require_admin(&caller.tenant)?;
        check_name("vault", name)?;
        let id = random_id();
        self.db.write(|tx| {
            quota::lock(tx, caller)?;
            if tx
                .value::<i64>(
                    "SELECT id FROM vaults WHERE tenant = ?1 AND name = ?2",
                    params![&caller.tenant, name],
                )?
                .is_some()
            {
                return Err(
                    Error::conflict(format!("the vault {name} already exists")).hint("Choose another name.")
                );
            }
            quota::check_new_vault(tx, caller)?;
            let sql = "INSERT INTO vaults (id, tenant, name, handle_key) VALUES (?1, ?2, ?3, ?4)";
            tx.execute(sql, params![id, &caller.tenant, name, &random::<32>()[..]])
        })?;
        Ok(self.stored(id)?.about)
    }

    pub fn delete(&self, caller: &Caller, id: i64) -> Result<()> {
        let vault = self.stored(id)?;
        vault.access(caller)?;
        caller.require_admin(&vault.tenant)?;
        self.db.write(|tx| erase(tx, id))?;
        self.finish_erasures()
    }

    pub fn purge_file(&self, caller: &Caller, id: i64, path: &str) -> Result<()> {
        let (vault, path) = (self.stored(id)?, mdhive_proto::VaultPath::with_settings(path)?);
        vault.access(caller)?;
        caller.require_admin(&vault.tenant)?;
        if vault.about.is_folder && vault.read(|log| log.file(&path))?.exists() {
            return Err(Error::conflict(format!(
                "{path} was in the vault's folder when that was last read, and would be read again"
            ))
            .hint("Delete it first. If no server has the folder, `mdhive call kb_reindex {} --vault DIR` then reads it."));
        }
        crate::history::purge(&vault, &path)
    }

    pub fn delete_all(&self, caller: &Caller, tenant: &str) -> Result<()> {
        caller.require_system()?;
        self.db.write(|tx| {
            let ids =
                tx.all("SELECT id FROM vaults WHERE tenant = ?1 ORDER BY id", params![tenant], |row| {
                    row.get(0)
                })?;
            ids.into_iter().try_for_each(|id| erase(tx, id))?;
            tx.execute(
                "UPDATE audit SET tenant = ?2 WHERE tenant = ?1",
                params![tenant, &mdhive_proto::deleted_tenant(tenant)],
            )
        })?;
        self.finish_erasures()
    }

    /// Deletes the rows of erased vaults, also after a crash in the middle of that.
    fn finish_erasures(&self) -> Result<()> {
        let unfinished: Vec<i64> =
            self.db.read(|tx| tx.all("SELECT vault FROM erasures WHERE done = 0", &[], |row| row.get(0)))?;
        for &vault in &unfinished {
            for (table, key) in [
                ("files", "revision"),
                ("versions", "revision"),
                ("pieces", "revision"),
                ("changes", "number"),
                ("idempotency", "time"),
            ] {
                let sql = format!(
                    "DELETE FROM {table} WHERE vault = ?1 AND {key} IN (SELECT {key} FROM {table} WHERE vault = ?1 LIMIT ?2)"
                );
                // Without the lock, rows that another eraser has yet to commit would count as gone.
                let erase_some = |tx: &Tx| {
                    Log { tx, vault }.lock()?;
                    tx.execute(&sql, params![vault, ERASED_AT_ONCE])
                };
                while self.db.write(erase_some)? > 0 {}
            }
            self.db.write(|tx| {
                tx.execute("UPDATE erasures SET done = 1, time = ?2 WHERE vault = ?1", params![vault, now()])
            })?;
        }
        if unfinished.is_empty() { Ok(()) } else { self.db.scrub() }
    }

    pub fn erased_since(&self, since: i64) -> Result<Vec<pb::Erasure>> {
        let read = |row: &Row| {
            Ok(pb::Erasure { vault: row.get(0)?, time: row.get(1)?, still_exists: row.get::<i64>(2)? == 2 })
        };
        self.db.read(|tx| {
            tx.all("SELECT vault, time, done FROM erasures WHERE time >= ?1", params![since], read)
        })
    }
}

/// From here on the vault does not exist.
fn erase(tx: &Tx, id: i64) -> Result<()> {
    Log { tx, vault: id }.lock()?;
    tx.execute("DELETE FROM vaults WHERE id = ?1", params![id])?;
    tx.execute(
        "INSERT INTO erasures (vault, time) VALUES (?1, ?2) ON CONFLICT (vault) DO UPDATE SET time = ?2, done = 0",
        params![id, now()],
    )
    .map(drop)
}
