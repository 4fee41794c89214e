//! Who may do what: tenants, their users and grants, and tokens. It knows nothing of notes.

mod grants;
mod schema;
mod service;
mod tenants;
mod tokens;
mod users;

use std::path::Path;

use mdhive_proto::pb::auth_server::AuthServer;
use mdhive_proto::{Kind, Result, pb};
use mdhive_runtime::{Channel, SuppliedTokens, sized};
use mdhive_sql::Db;

/// `tenant` is made if it is missing: it owns this process's folders and supplied tokens.
pub fn open(data_dir: &Path, tenant: &str, supplied: SuppliedTokens) -> Result<Channel> {
    let db = Db::open(&data_dir.join("auth.db"), &schema::SCHEMA)?;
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
