//! The two steps that `mdhive vault import` and `export` are made of.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mdhive_proto::{Error, Result, Scope, pb};
use mdhive_runtime::blocking;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Command};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct File {
    pub path: String,
    /// An empty folder.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_folder: bool,
    /// In bytes; ignored in an upload.
    pub size: u64,
    /// Nanoseconds since 1970.
    pub modified: i64,
    /// XXH3-128 of the body, in hex; ignored in an upload.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hash: String,
    /// In base64. Without it, an upload sets only `modified`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// In an upload, deletes the file.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub delete: bool,
}

pub fn hash(body: &[u8]) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(body))
}

pub fn encode(body: &[u8]) -> String {
    STANDARD.encode(body)
}

impl File {
    pub fn bytes(&self) -> Result<Option<Vec<u8>>> {
        let invalid = |_| Error::invalid(format!("the body of {} is not base64", self.path));
        self.body.as_ref().map(|body| STANDARD.decode(body).map_err(invalid)).transpose()
    }
}

/// One page of a hosted vault's files. Needs `kb:read`, and `kb:admin` for editor settings
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ListFiles {
    pub tenant: Option<String>,
    pub name: String,
    /// The `next` of the last page.
    #[serde(default)]
    pub after: i64,
    #[serde(default)]
    pub with_bodies: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Files {
    pub files: Vec<File>,
    /// 0 on the last page.
    pub next: i64,
    /// Whether the caller may carry editor settings.
    pub with_settings: bool,
}

impl Command for ListFiles {
    const NAME: &str = "vault download";
    const CHANGES: bool = false;
    type Output = Files;

    fn object(&self) -> String {
        if self.with_bodies { self.name.clone() } else { String::new() }
    }

    async fn run(self, admin: &mut Admin<'_>) -> Result<Files> {
        admin.enter(self.tenant.as_deref()).await?;
        let request = admin
            .request(pb::ManifestRequest { vault: admin.find_hosted(&self.name).await?, after: self.after });
        let mut store = admin.services.store();
        let page =
            if self.with_bodies { store.export(request).await? } else { store.manifest(request).await? }
                .into_inner();
        let show = |pb::Transferred { path, is_folder, size, modified, hash, body, delete }| {
            let hash = hash[..]
                .try_into()
                .map(|hash| format!("{:032x}", u128::from_le_bytes(hash)))
                .unwrap_or_default();
            File { path, is_folder, size, modified, hash, body: body.map(|body| encode(&body)), delete }
        };
        Ok(Files {
            files: blocking(|| page.files.into_iter().map(show).collect()),
            next: page.next,
            with_settings: admin.call.caller.has(Scope::Admin),
        })
    }
}

/// Store files in a hosted vault, as one change. Needs `kb:write`, and `kb:admin` for editor settings
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PutFiles {
    pub tenant: Option<String>,
    pub name: String,
    pub files: Vec<File>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Stored {
    /// 0 if nothing but times changed.
    pub change: i64,
}

impl Command for PutFiles {
    const NAME: &str = "vault upload";
    const CHANGES: bool = true;
    type Output = Stored;

    async fn run(self, admin: &mut Admin<'_>) -> Result<Stored> {
        const MAX_FILES: usize = 4096;
        if self.files.len() > MAX_FILES {
            return Err(Error::invalid(format!("an upload holds at most {MAX_FILES} files"))
                .hint("Send fewer at a time."));
        }
        admin.enter(self.tenant.as_deref()).await?;
        let read = |file: File| {
            let (body, File { path, is_folder, modified, delete, .. }) =
                (file.bytes()?.map(Into::into), file);
            Ok(pb::Transferred { path, is_folder, modified, body, delete, ..pb::Transferred::default() })
        };
        let files = blocking(|| self.files.into_iter().map(read).collect::<Result<_>>())?;
        let request = pb::Files { vault: admin.find_hosted(&self.name).await?, files, next: 0 };
        Ok(Stored {
            change: admin.services.store().import(admin.request(request)).await?.into_inner().change,
        })
    }
}
