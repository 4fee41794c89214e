//! `mdhive user` and `mdhive group`.

use mdhive_proto::{Result, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{InTenant, PublicUrl, Reach, ShownGrant, VaultNames};
use super::{Admin, Command};

#[derive(Serialize, JsonSchema)]
pub struct User {
    name: String,
    disabled: bool,
    grants: Vec<ShownGrant>,
    /// As the sign-in provider last named them. Their grants add to the user's own.
    groups: Vec<String>,
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct Named {
    name: String,
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
}

impl Admin<'_> {
    async fn about_user(&mut self, user: Named) -> Result<pb::User> {
        self.object.clone_from(&user.name);
        let tenant = self.administer(&user.of).await?;
        Ok(pb::User { tenant, name: user.name, ..pb::User::default() })
    }

    async fn show_users(&self, users: Vec<pb::User>) -> Result<Vec<User>> {
        let names =
            VaultNames::of(self, &users.iter().flat_map(|user| &user.grants).collect::<Vec<_>>()).await?;
        Ok(users
            .into_iter()
            .map(|user| User {
                disabled: user.disabled(),
                grants: names.show(&user.grants),
                name: user.name,
                groups: user.groups,
            })
            .collect())
    }

    async fn list_users(&mut self, of: &InTenant, are_groups: bool) -> Result<Vec<User>> {
        let tenant = self.administer(of).await?;
        let mut users =
            self.services.auth().list_users(self.request(pb::TenantRef { tenant })).await?.into_inner().users;
        users.retain(|user| user.is_group == are_groups);
        self.show_users(users).await
    }

    async fn update_user(&self, change: pb::User) -> Result<User> {
        let user = self.services.auth().update_user(self.request(change)).await?.into_inner();
        Ok(self.show_users(vec![user]).await?.swap_remove(0))
    }
}

/// Add a user, who reaches nothing until granted something
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct AddUser {
    #[command(flatten)]
    #[serde(flatten)]
    user: Named,
    #[command(flatten)]
    #[serde(flatten)]
    reach: Reach,
}

impl Command for AddUser {
    const NAME: &str = "user add";
    const CHANGES: bool = true;
    type Output = User;

    async fn run(self, admin: &mut Admin<'_>) -> Result<User> {
        let user = admin.about_user(self.user).await?;
        let grants = if self.reach.is_empty() { Vec::new() } else { self.reach.grants(admin).await? };
        let user =
            admin.services.auth().add_user(admin.request(pb::User { grants, ..user })).await?.into_inner();
        Ok(admin.show_users(vec![user]).await?.swap_remove(0))
    }
}

/// Set what a user reaches in a vault, or in all, in place of their grant so far
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct GrantUser {
    #[command(flatten)]
    #[serde(flatten)]
    user: Named,
    #[command(flatten)]
    #[serde(flatten)]
    reach: Reach,
    /// Take the grant away
    #[arg(long, conflicts_with_all = ["read", "write"])]
    #[serde(default)]
    none: bool,
}

impl Command for GrantUser {
    const NAME: &str = "user grant";
    const CHANGES: bool = true;
    type Output = User;

    async fn run(self, admin: &mut Admin<'_>) -> Result<User> {
        self.apply(admin, false).await
    }
}

impl GrantUser {
    async fn apply(self, admin: &mut Admin<'_>, is_group: bool) -> Result<User> {
        let user = admin.about_user(self.user).await?;
        let mut grants = self.reach.grants(admin).await?;
        if self.none {
            grants
                .iter_mut()
                .for_each(|grant| *grant = pb::Grant { vault: grant.vault, ..pb::Grant::default() });
        }
        admin.update_user(pb::User { grants, is_group, ..user }).await
    }
}

/// Refuse all of a user's tokens
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct DisableUser {
    #[command(flatten)]
    #[serde(flatten)]
    user: Named,
}

impl Command for DisableUser {
    const NAME: &str = "user disable";
    const CHANGES: bool = true;
    type Output = User;

    async fn run(self, admin: &mut Admin<'_>) -> Result<User> {
        let user = admin.about_user(self.user).await?;
        admin.update_user(pb::User { disabled: Some(true), ..user }).await
    }
}

/// Accept a disabled user's tokens again
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct EnableUser {
    #[command(flatten)]
    #[serde(flatten)]
    user: Named,
}

impl Command for EnableUser {
    const NAME: &str = "user enable";
    const CHANGES: bool = true;
    type Output = User;

    async fn run(self, admin: &mut Admin<'_>) -> Result<User> {
        let user = admin.about_user(self.user).await?;
        admin.update_user(pb::User { disabled: Some(false), ..user }).await
    }
}

/// List a tenant's users and their grants
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ListUsers {
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
}

#[derive(Serialize, JsonSchema)]
pub struct Users {
    users: Vec<User>,
}

impl Command for ListUsers {
    const NAME: &str = "user list";
    const CHANGES: bool = false;
    type Output = Users;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Users> {
        Ok(Users { users: admin.list_users(&self.of, false).await? })
    }
}

/// Print a link with which a user sets a password, once and within 7 days
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct InviteUser {
    #[command(flatten)]
    #[serde(flatten)]
    user: Named,
    #[command(flatten)]
    #[serde(flatten)]
    url: PublicUrl,
}

#[derive(Serialize, JsonSchema)]
pub struct Invitation {
    link: String,
    expires: String,
}

impl Command for InviteUser {
    const NAME: &str = "user invite";
    const CHANGES: bool = true;
    type Output = Invitation;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Invitation> {
        let user = admin.about_user(self.user).await?;
        let made = admin.services.auth().invite(admin.request(user)).await?.into_inner();
        let link = format!("{}/invitation?code={}", self.url.issuer(admin, &made.tenant), made.code);
        Ok(Invitation { link, expires: crate::reply::time(made.expires) })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Group {
    name: String,
    grants: Vec<ShownGrant>,
}

impl From<User> for Group {
    fn from(User { name, grants, .. }: User) -> Self {
        Self { name, grants }
    }
}

/// Set what a group's members reach in a vault, or in all, in place of its grant so far
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct GrantGroup {
    #[command(flatten)]
    #[serde(flatten)]
    grant: GrantUser,
}

impl Command for GrantGroup {
    const NAME: &str = "group grant";
    const CHANGES: bool = true;
    type Output = Group;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Group> {
        self.grant.apply(admin, true).await.map(Group::from)
    }
}

/// List the groups that have grants
#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ListGroups {
    #[command(flatten)]
    #[serde(flatten)]
    of: InTenant,
}

#[derive(Serialize, JsonSchema)]
pub struct Groups {
    groups: Vec<Group>,
}

impl Command for ListGroups {
    const NAME: &str = "group list";
    const CHANGES: bool = false;
    type Output = Groups;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Groups> {
        let groups =
            admin.list_users(&self.of, true).await?.into_iter().filter(|group| !group.grants.is_empty());
        Ok(Groups { groups: groups.map(Group::from).collect() })
    }
}
