//! `mdhive vault purge` and `rollback`.

use std::sync::Arc;

use mdhive_proto::{Error, Result, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::tenants::Deleted;
use super::values::{InTenant, parse_time};
use super::{Admin, Command};
use crate::context::{Consent, Context};
use crate::tools::restore::Rollback;

/// Erase one file from the vault, its history and every cache, for good
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct PurgePath {
    name: String,
    /// The file's exact path. In a folder vault, delete the file first
    path: String,
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
}

impl Command for PurgePath {
    const NAME: &str = "vault purge";
    const CHANGES: bool = true;
    type Output = Deleted;

    fn object(&self) -> String {
        self.name.clone()
    }

    async fn run(self, admin: &mut Admin<'_>) -> Result<Deleted> {
        let tenant = admin.enter(self.of.tenant.as_deref()).await?;
        admin.call.caller.require_admin(&tenant)?;
        let vault = admin.find_vault(&self.name).await?.id;
        admin.services.store().purge(admin.request(pb::PathRef { vault, path: self.path.clone() })).await?;
        Ok(Deleted { deleted: self.path })
    }
}

/// Put every file back as it was after a change or at a time, as a new change
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct RollBack {
    name: String,
    /// A change's number, a time, or a span back from now such as 2h
    #[arg(long, value_name = "CHANGE|WHEN")]
    to: String,
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
}

impl Command for RollBack {
    const NAME: &str = "vault rollback";
    const CHANGES: bool = true;
    type Output = Map<String, Value>;

    fn object(&self) -> String {
        self.name.clone()
    }

    async fn run(self, admin: &mut Admin<'_>) -> Result<Self::Output> {
        let tenant = admin.enter(self.of.tenant.as_deref()).await?;
        admin.call.caller.require_admin(&tenant)?;
        let vault = admin.find_vault(&self.name).await?;
        if vault.is_folder
            && crate::context::list_vaults(admin.services, &admin.call, &self.name, 1).await?.is_empty()
        {
            return Err(Error::invalid(format!("{} is a folder vault", self.name))
                .hint("Use --url, with a server that has the folder."));
        }
        let (change, time) = self.to.parse().map_or_else(
            |_| parse_time(&self.to, |span| -span).map(|time| (i64::MAX, time)),
            |change| Ok((change, i64::MAX)),
        )?;
        let cx = Context::new(admin.gateway, &admin.call, Arc::new(vault), Consent::Unavailable);
        let arguments =
            [("change".to_owned(), change.into()), ("time".to_owned(), time.into())].into_iter().collect();
        serde_json::from_str(&crate::edit::run::<Rollback>(&cx, arguments).await?).map_err(Error::internal)
    }
}
