//! `mdhive migrate`: a SQLite installation into PostgreSQL, in one transaction.

use anyhow::{Result, bail};
use mdhive_sql::{Db, Location};

use crate::flags::Storage;
use crate::print;

pub fn run(storage: &Storage) -> Result<()> {
    let dir = storage.dir()?;
    let Some(url) = storage.database.clone() else {
        bail!("give the PostgreSQL database to copy into, as --database")
    };
    let schemas = [&mdhive_store::SCHEMA, &mdhive_auth::SCHEMA];
    let file = |name: &str| dir.join(format!("{name}.db"));
    let has_file = |name: &str| file(name).is_file();
    let [store, auth] = schemas.map(|schema| has_file(schema.name));
    if !store && !auth {
        bail!("{} holds no store.db or auth.db; give the --data-dir to copy from", dir.display());
    }
    for name in schemas.map(|schema| schema.name) {
        if has_file(name) && mdhive_sql::is_in_use(&file(name))? {
            bail!("{name}.db is in use, and later writes to it would not be copied; stop its servers first");
        }
    }
    let open = |location: &Location| {
        schemas.map(|schema| has_file(schema.name).then(|| Db::open(location, schema)).transpose())
    };
    let ([store, auth], [store_target, auth_target]) =
        (open(&Location::Files(dir.clone())), open(&Location::Postgres(url)));
    let (store, auth) = (store?, auth?);
    let Some(target) = store_target?.or(auth_target?) else { return Ok(()) };
    let (rows, folders) = target.write(|target| {
        let credentials = auth.map(|auth| mdhive_auth::copy(&auth, target)).transpose()?.unwrap_or(0);
        let (notes, folders) =
            store.map(|store| mdhive_store::copy(&store, target)).transpose()?.unwrap_or_default();
        Ok((credentials + notes, folders))
    })?;
    print::out(&format!(
        "Copied {rows} rows. Start store and auth with this --database; the SQLite files are no longer needed."
    ));
    for name in folders {
        print::out(&format!(
            "The folder vault {name:?} is now a hosted one. Run `mdhive vault import` on its folder to add its attachments."
        ));
    }
    Ok(())
}
