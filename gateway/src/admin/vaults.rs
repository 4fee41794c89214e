//! `mdhive vault`.

use mdhive_proto::{Result, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::tenants::Deleted;
use super::values::InTenant;
use super::{Admin, Command};

#[derive(Serialize, JsonSchema)]
pub struct Vault {
    name: String,
    /// `hosted` or `folder`.
    kind: &'static str,
    notes: u64,
    bytes: u64,
}

impl From<pb::Vault> for Vault {
    fn from(pb::Vault { name, is_folder, notes, bytes, .. }: pb::Vault) -> Self {
        Self { name, kind: if is_folder { "folder" } else { "hosted" }, notes, bytes }
    }
}

/// Create an empty hosted vault
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct CreateVault {
    name: String,
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
}

impl Command for CreateVault {
    const NAME: &str = "vault create";
    const CHANGES: bool = true;
    type Output = Vault;

    fn object(&self) -> String {
        self.name.clone()
    }

    async fn run(self, admin: &mut Admin<'_>) -> Result<Vault> {
        admin.enter(self.of.tenant.as_deref()).await?;
        Ok(admin
            .services
            .store()
            .create_vault(admin.request(pb::NewVault { name: self.name }))
            .await?
            .into_inner()
            .into())
    }
}

/// Erase a vault for good, with its history. A folder vault's own files stay
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct DeleteVault {
    name: String,
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
}

impl Command for DeleteVault {
    const NAME: &str = "vault delete";
    const CHANGES: bool = true;
    type Output = Deleted;

    fn object(&self) -> String {
        self.name.clone()
    }

    async fn run(self, admin: &mut Admin<'_>) -> Result<Deleted> {
        admin.enter(self.of.tenant.as_deref()).await?;
        let vault = admin.find_vault(&self.name).await?.id;
        admin.services.store().delete_vault(admin.request(pb::VaultRef { vault })).await?;
        Ok(Deleted { deleted: self.name })
    }
}

/// List a tenant's vaults
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ListVaults {
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
}

#[derive(Serialize, JsonSchema)]
pub struct Vaults {
    vaults: Vec<Vault>,
}

impl Command for ListVaults {
    const NAME: &str = "vault list";
    const CHANGES: bool = false;
    type Output = Vaults;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Vaults> {
        let tenant = admin.enter(self.of.tenant.as_deref()).await?;
        admin.call.caller.require_admin(&tenant)?;
        Ok(Vaults { vaults: admin.vaults("").await?.into_iter().map(Vault::from).collect() })
    }
}
