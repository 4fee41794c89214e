//! Who may do what: tenants, their users and grants, and tokens. It knows nothing of notes.

mod grants;
mod schema;
mod service;
mod tenants;
mod tokens;
mod users;

use mdhive_proto::pb::auth_server::AuthServer;
use mdhive_proto::{Error, Kind, Result, pb};
use mdhive_runtime::{Channel, SuppliedTokens, sized};
use mdhive_sql::{Db, Location, Tx};

pub use self::schema::SCHEMA;

/// `tenant` is made if it is missing: it owns this process's folders and supplied tokens.
pub fn open(database: &Location, tenant: &str, supplied: SuppliedTokens) -> Result<Channel> {
    let db = Db::open(database, &SCHEMA)?;
    if db.read(|tx| tenants::find(tx, tenant))?.is_none() {
        match db
            .write(|tx| tenants::create(tx, pb::Tenant { name: tenant.to_owned(), ..pb::Tenant::default() }))
        {
            Err(error) if error.kind() != Kind::Conflict => return Err(error),
            _ => {}
        }
    }
    Ok(Channel::local(sized!(AuthServer::new(service::Auth { db, supplied }))))
}

/// Moves tenants, users and tokens to another database, and counts them.
pub fn copy(from: &Db, to: &Tx) -> Result<u64> {
    if to
        .value::<String>("SELECT tenant FROM tokens UNION ALL SELECT tenant FROM users LIMIT 1", &[])?
        .is_some()
    {
        return Err(Error::conflict("the target database already holds users or tokens")
            .hint("Copy into an empty one. Nothing was changed."));
    }
    // A server that has merely been started has made its own tenant.
    from.read(tenants::list)?.iter().try_for_each(|tenant| {
        to.execute("DELETE FROM tenants WHERE name = ?1", &[(&tenant.name).into()]).map(drop)
    })?;
    mdhive_sql::copy(&SCHEMA, from, to)
}
