//! `mdhive tenant`.

use mdhive_proto::{Result, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::parse_size;
use super::{Admin, Command};
use crate::limits::rate;
use crate::{Offer, reply};

/// A limit that is not set follows the gateway's flags, and 0 is no limit.
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
#[command(about = None, next_help_heading = "Limits (0 is no limit)")]
pub struct Limits {
    /// Of all files as they are now, such as 2GiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_bytes: Option<u64>,
    /// Of vaults
    #[arg(long, value_name = "N")]
    max_vaults: Option<u64>,
    /// Of notes in all vaults
    #[arg(long, value_name = "N")]
    max_notes: Option<u64>,
    /// Tool calls a second for the whole tenant
    #[arg(long, value_name = "N", value_parser = rate)]
    #[schemars(range(min = 0))]
    rate_limit_rps: Option<f64>,
    /// Tool calls at once for the whole tenant
    #[arg(long, value_name = "N")]
    rate_limit_burst: Option<u32>,
    /// Tool calls a second for each token; the tenant's rate unless set
    #[arg(long, value_name = "N", value_parser = rate)]
    #[schemars(range(min = 0))]
    token_rate_limit_rps: Option<f64>,
    /// Tool calls at once for each token
    #[arg(long, value_name = "N")]
    token_rate_limit_burst: Option<u32>,
    /// Writes a second for each token; half of its calls unless set
    #[arg(long, value_name = "N", value_parser = rate)]
    #[schemars(range(min = 0))]
    write_rate_limit_rps: Option<f64>,
    /// Writes at once for each token
    #[arg(long, value_name = "N")]
    write_rate_limit_burst: Option<u32>,
    /// Calls that each gateway works on at a time
    #[arg(long, value_name = "N")]
    max_in_flight: Option<u32>,
}

impl From<Limits> for pb::Limits {
    fn from(limits: Limits) -> Self {
        Self {
            max_bytes: limits.max_bytes,
            max_vaults: limits.max_vaults,
            max_notes: limits.max_notes,
            rps: limits.rate_limit_rps,
            burst: limits.rate_limit_burst,
            token_rps: limits.token_rate_limit_rps,
            token_burst: limits.token_rate_limit_burst,
            write_rps: limits.write_rate_limit_rps,
            write_burst: limits.write_rate_limit_burst,
            max_in_flight: limits.max_in_flight,
        }
    }
}

impl From<pb::Limits> for Limits {
    fn from(limits: pb::Limits) -> Self {
        Self {
            max_bytes: limits.max_bytes,
            max_vaults: limits.max_vaults,
            max_notes: limits.max_notes,
            rate_limit_rps: limits.rps,
            rate_limit_burst: limits.burst,
            token_rate_limit_rps: limits.token_rps,
            token_rate_limit_burst: limits.token_burst,
            write_rate_limit_rps: limits.write_rps,
            write_rate_limit_burst: limits.write_burst,
            max_in_flight: limits.max_in_flight,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Tenant {
    name: String,
    suspended: bool,
    created: String,
    #[serde(flatten)]
    offer: Offer,
    limits: Limits,
    /// Only from `tenant show`.
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Usage>,
}

#[derive(Serialize, JsonSchema)]
struct Usage {
    bytes: u64,
    vaults: u64,
    notes: u64,
}

impl From<pb::Tenant> for Tenant {
    fn from(tenant: pb::Tenant) -> Self {
        let limits = tenant.limits.unwrap_or_default().into();
        Self {
            suspended: tenant.suspended(),
            created: reply::time(tenant.created),
            offer: tenant.offer.into(),
            name: tenant.name,
            limits,
            usage: None,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Deleted {
    pub deleted: String,
}

impl Admin<'_> {
    /// Only the operator changes a tenant, and the audit log files that under the tenant.
    fn about_tenant(&mut self, name: String) -> Result<pb::Tenant> {
        self.object.clone_from(&name);
        self.call.caller.require_system()?;
        self.tenant.clone_from(&name);
        Ok(pb::Tenant { name, ..pb::Tenant::default() })
    }

    async fn update_tenant(&mut self, name: String, change: pb::Tenant) -> Result<Tenant> {
        let change = pb::Tenant { name: self.about_tenant(name)?.name, ..change };
        Ok(self.services.auth().update_tenant(self.request(change)).await?.into_inner().into())
    }
}

/// Create a tenant
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct CreateTenant {
    /// Up to 63 of a-z, 0-9, - and _
    name: String,
    #[command(flatten)]
    #[serde(flatten)]
    offer: Offer,
    #[command(flatten)]
    #[serde(flatten)]
    limits: Limits,
}

impl Command for CreateTenant {
    const NAME: &str = "tenant create";
    const CHANGES: bool = true;
    type Output = Tenant;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Tenant> {
        let tenant = pb::Tenant {
            limits: Some(self.limits.into()),
            offer: Some(self.offer.checked()?),
            ..admin.about_tenant(self.name)?
        };
        Ok(admin.services.auth().create_tenant(admin.request(tenant)).await?.into_inner().into())
    }
}

/// Show a tenant's limits and what it uses
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ShowTenant {
    name: String,
}

impl Command for ShowTenant {
    const NAME: &str = "tenant show";
    const CHANGES: bool = false;
    type Output = Tenant;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Tenant> {
        admin.enter(Some(&self.name)).await?;
        let tenant = admin.find_tenant(&self.name).await?;
        let vaults = admin.vaults("").await?;
        let (bytes, notes) =
            vaults.iter().fold((0, 0), |sum, vault| (sum.0 + vault.bytes, sum.1 + vault.notes));
        Ok(Tenant { usage: Some(Usage { bytes, vaults: vaults.len() as u64, notes }), ..tenant.into() })
    }
}

/// Change a tenant's tools, quotas and rate limits
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct SetTenant {
    name: String,
    #[command(flatten)]
    #[serde(flatten)]
    offer: Offer,
    #[command(flatten)]
    #[serde(flatten)]
    limits: Limits,
}

impl Command for SetTenant {
    const NAME: &str = "tenant set";
    const CHANGES: bool = true;
    type Output = Tenant;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Tenant> {
        admin
            .update_tenant(
                self.name,
                pb::Tenant {
                    limits: Some(self.limits.into()),
                    offer: Some(self.offer.checked()?),
                    ..Default::default()
                },
            )
            .await
    }
}

/// Refuse all of a tenant's tokens, and keep its notes
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct SuspendTenant {
    name: String,
}

impl Command for SuspendTenant {
    const NAME: &str = "tenant suspend";
    const CHANGES: bool = true;
    type Output = Tenant;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Tenant> {
        admin.update_tenant(self.name, pb::Tenant { suspended: Some(true), ..Default::default() }).await
    }
}

/// End a tenant's suspension
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ResumeTenant {
    name: String,
}

impl Command for ResumeTenant {
    const NAME: &str = "tenant resume";
    const CHANGES: bool = true;
    type Output = Tenant;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Tenant> {
        admin.update_tenant(self.name, pb::Tenant { suspended: Some(false), ..Default::default() }).await
    }
}

/// Erase a tenant for good, with its vaults, history, users and tokens
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct DeleteTenant {
    name: String,
}

impl Command for DeleteTenant {
    const NAME: &str = "tenant delete";
    const CHANGES: bool = true;
    type Output = Deleted;

    /// In this order, a deletion that is cut short leaves a suspended tenant and can be run again.
    async fn run(self, admin: &mut Admin<'_>) -> Result<Deleted> {
        admin
            .update_tenant(self.name.clone(), pb::Tenant { suspended: Some(true), ..Default::default() })
            .await?;
        // Until every gateway knows, a vault could still be made, which a later tenant of this name would own.
        tokio::time::sleep(2 * crate::identity::FRESH).await;
        let tenant = pb::TenantRef { tenant: self.name.clone() };
        admin.services.store().delete_tenant(admin.request(tenant.clone())).await?;
        admin.services.auth().delete_tenant(admin.request(tenant)).await?;
        admin.tenant = mdhive_proto::deleted_tenant(&self.name);
        Ok(Deleted { deleted: self.name })
    }
}

/// List tenants
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ListTenants {}

#[derive(Serialize, JsonSchema)]
pub struct Tenants {
    tenants: Vec<Tenant>,
}

impl Command for ListTenants {
    const NAME: &str = "tenant list";
    const CHANGES: bool = false;
    type Output = Tenants;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Tenants> {
        let tenant = admin.enter_or_all(None).await?;
        let found =
            admin.services.auth().list_tenants(admin.request(pb::TenantRef { tenant })).await?.into_inner();
        Ok(Tenants { tenants: found.tenants.into_iter().map(Tenant::from).collect() })
    }
}
