//! Sizes, times and grants as people type and read them.

use std::collections::HashMap;

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, civil};
use mdhive_proto::{Error, Result, pb};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Admin;

/// Such as `4096`, `500MB` or `2GiB`.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let (number, unit) =
        text.trim().split_at(text.trim().find(char::is_alphabetic).unwrap_or(text.trim().len()));
    let unit = unit.to_ascii_lowercase();
    let base: f64 = if unit.contains('i') { 1024.0 } else { 1000.0 };
    let power = ["", "k", "m", "g", "t"]
        .iter()
        .position(|prefix| *prefix == unit.trim_end_matches('b').trim_end_matches('i'));
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
    number
        .zip(power)
        .map(|(number, power)| (number * base.powi(power as i32)).ceil() as u64)
        .ok_or("give a size such as 4096, 500MB or 2GiB")
}

/// A time, a date, or a span such as `30d` that `shift` applies to now.
pub fn parse_time(text: &str, shift: fn(Span) -> Span) -> Result<i64> {
    let date = || {
        text.parse::<civil::Date>().ok().filter(|_| text.len() == 10)?.to_zoned_datetime(TimeZone::UTC).ok()
    };
    let shifted =
        || Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_add(shift(text.parse().ok()?)).ok();
    let time = text.parse().ok().or_else(|| date().or_else(shifted).map(|time| time.timestamp()));
    time.map(|time: Timestamp| time.as_millisecond().max(1)).ok_or_else(|| {
        Error::invalid(format!("{text:?} is not a time"))
            .hint("Give a span such as 30d or 12h, a date, or an RFC 3339 time with its zone.")
    })
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct InTenant {
    /// The tenant; `local`, or your own, unless given
    #[arg(long, env = "MDHIVE_TENANT", value_name = "T")]
    pub tenant: Option<String>,
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct Reach {
    /// Only this vault; all unless given. May be repeated
    #[arg(long, value_name = "NAME")]
    #[serde(default)]
    pub vault: Vec<String>,
    /// A folder to read; `/` is the whole vault. May be repeated
    #[arg(long, value_name = "FOLDER")]
    #[serde(default)]
    pub read: Vec<String>,
    /// A folder to read and write. With no --read or --write, the whole vault
    #[arg(long, value_name = "FOLDER")]
    #[serde(default)]
    pub write: Vec<String>,
}

impl Reach {
    pub fn is_empty(&self) -> bool {
        self.vault.is_empty() && self.read.is_empty() && self.write.is_empty()
    }

    pub async fn grants(self, admin: &Admin<'_>) -> Result<Vec<pb::Grant>> {
        // An unset shell variable must not grant the whole vault.
        if self.read.iter().chain(&self.write).any(|folder| folder.trim().is_empty()) {
            return Err(
                Error::invalid("a folder's name cannot be empty").hint("Write / for the whole vault.")
            );
        }
        let whole = self.read.is_empty() && self.write.is_empty();
        let grant = if whole {
            pb::Grant::everything()
        } else {
            pb::Grant { vault: 0, read: self.read, write: self.write }
        };
        let mut grants = Vec::new();
        for name in &self.vault {
            grants.push(pb::Grant { vault: admin.find_vault(name).await?.id, ..grant.clone() });
        }
        Ok(if grants.is_empty() { vec![grant] } else { grants })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ShownGrant {
    /// `*` is every vault.
    vault: String,
    read: Vec<String>,
    write: Vec<String>,
}

/// The names of one tenant's vaults.
pub struct VaultNames(HashMap<i64, String>);

impl VaultNames {
    /// Asks the store only if one of `grants` names a vault.
    pub async fn of(admin: &Admin<'_>, grants: &[&pb::Grant]) -> Result<Self> {
        let vaults =
            if grants.iter().all(|grant| grant.vault == 0) { Vec::new() } else { admin.vaults("").await? };
        Ok(Self(
            vaults.into_iter().map(|vault| (vault.id, vault.name)).chain([(0, "*".to_owned())]).collect(),
        ))
    }

    /// Leaves out the grants to vaults that have been deleted.
    pub fn show(&self, grants: &[pb::Grant]) -> Vec<ShownGrant> {
        let folders = |folders: &[String]| folders.iter().map(|folder| format!("{folder}/")).collect();
        let show = |grant: &pb::Grant| {
            Some(ShownGrant {
                vault: self.0.get(&grant.vault)?.clone(),
                read: folders(&grant.read),
                write: folders(&grant.write),
            })
        };
        grants.iter().filter_map(show).collect()
    }
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct PublicUrl {
    /// The URL that people know the server by [default: that of --url, or else http://127.0.0.1:3000]
    #[arg(long, env = "MDHIVE_PUBLIC_URL", value_name = "URL")]
    public_url: Option<String>,
}

impl PublicUrl {
    pub fn issuer(&self, admin: &Admin, tenant: &str) -> String {
        let base = self.public_url.as_deref().or(admin.base.as_deref()).unwrap_or("http://127.0.0.1:3000");
        format!("{}/t/{tenant}", crate::http::base_of(base))
    }
}
