//! Sends a folder's new and changed files to a hosted vault.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Result, bail};
use clap::Args;
use mdhive_gateway::admin::Command;
use mdhive_gateway::admin::transfer::{File, PutFiles, encode, hash};
use mdhive_proto::{Kind, VaultPath, is_setting, limits};
use serde::Serialize;
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::{Ends, progress};
use crate::admin::Client;

/// One upload holds the database for a few milliseconds.
const UPLOAD_BYTES: u64 = 512 << 10;
const UPLOAD_FILES: usize = 128;

/// Copy a folder into a hosted vault, which is created if need be. Sends only what changed
#[derive(Args)]
pub struct Import {
    #[command(flatten)]
    ends: Ends,
    /// Also delete the vault's files that the folder does not have
    #[arg(long)]
    delete: bool,
}

#[derive(Default, Serialize)]
struct Report {
    sent: u64,
    sent_bytes: u64,
    unchanged: u64,
    deleted: u64,
    /// What is never imported.
    skipped: Vec<Left>,
    /// What should have been imported, and could not be.
    failed: Vec<Left>,
}

#[derive(Serialize)]
struct Left {
    path: String,
    reason: String,
}

fn leave(list: &mut Vec<Left>, path: &str, reason: impl ToString) {
    list.push(Left { path: path.to_owned(), reason: reason.to_string() });
}

/// Every file and empty folder, each without its body and with its place on disk.
fn survey(root: &Path, report: &mut Report) -> Vec<(File, PathBuf)> {
    let mut found = Vec::new();
    let spell = |path: &Path| {
        path.strip_prefix(root).unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    };
    let mut entries = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        let (entry, metadata) = match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
            Ok((metadata, entry)) => (entry, metadata),
            Err(error) => {
                leave(
                    &mut report.failed,
                    &spell(error.path().unwrap_or(root)),
                    error.io_error().map_or("unreadable".to_owned(), |error| error.kind().to_string()),
                );
                continue;
            }
        };
        let path = spell(entry.path());
        match VaultPath::with_settings(&path) {
            _ if entry.file_name().as_encoded_bytes().starts_with(b".") && !is_setting(&path) => {
                leave(&mut report.skipped, &path, "hidden")
            }
            _ if !metadata.is_file() && !metadata.is_dir() => {
                leave(&mut report.skipped, &path, "a symlink or special file")
            }
            _ if entry.file_name().to_str().is_none() => {
                leave(&mut report.failed, &path, "its name is not valid Unicode")
            }
            Err(error) => leave(&mut report.failed, &path, &error.message),
            _ if metadata.len() > limits::ATTACHMENT as u64 => {
                leave(&mut report.failed, &path, "it is larger than the limit of 100 MiB")
            }
            Ok(_) => {
                let since_1970 =
                    metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
                let modified = since_1970.map_or(0, |since| since.as_nanos() as i64);
                let (is_folder, size) =
                    (metadata.is_dir(), if metadata.is_dir() { 0 } else { metadata.len() });
                // A folder needs an entry of its own only until something is found in it.
                found.pop_if(|(last, on_disk): &mut (File, PathBuf)| {
                    last.is_folder && entry.path().starts_with(on_disk)
                });
                found.push((File { path, is_folder, size, modified, ..File::default() }, entry.into_path()));
                continue;
            }
        }
        if metadata.is_dir() {
            entries.skip_current_dir();
        }
    }
    found
}

struct Upload<'a> {
    client: &'a Client,
    ends: &'a Ends,
    files: Vec<File>,
    bytes: u64,
}

impl Upload<'_> {
    async fn add(&mut self, file: File) -> Result<()> {
        let bytes = if file.body.is_some() { file.size } else { 0 };
        if self.bytes + bytes > UPLOAD_BYTES || self.files.len() == UPLOAD_FILES {
            self.send().await?;
        }
        self.bytes += bytes;
        self.files.push(file);
        Ok(())
    }

    async fn send(&mut self) -> Result<(), mdhive_proto::Error> {
        self.bytes = 0;
        let request = PutFiles {
            tenant: self.ends.tenant.clone(),
            name: self.ends.name.clone(),
            files: std::mem::take(&mut self.files),
        };
        if request.files.is_empty() {
            Ok(())
        } else {
            self.client.run(PutFiles::NAME, json!(request)).await.map(drop)
        }
    }
}

pub async fn import(client: &Client, Import { ends, delete }: &Import) -> Result<Value> {
    if !ends.dir.is_dir() {
        bail!("{} is not a folder", ends.dir.display());
    }
    let manifest = match ends.manifest(client).await {
        Err(error) if error.kind() == Kind::NotFound => {
            let created = client.run("vault create", json!({"tenant": ends.tenant, "name": ends.name})).await;
            created.map_err(|refusal| if refusal.kind() == Kind::ScopesDenied { error } else { refusal })?;
            ends.manifest(client).await?
        }
        manifest => manifest?,
    };
    let key = |path: &str| VaultPath::with_settings(path).map_or_else(|_| path.to_owned(), String::from);
    let mut held: HashMap<String, File> =
        manifest.files.into_iter().map(|file| (key(&file.path), file)).collect();
    let mut report = Report::default();
    let mut found = survey(&ends.dir, &mut report);
    if !manifest.with_settings {
        let settings = found.extract_if(.., |(file, _)| is_setting(&file.path));
        settings
            .for_each(|(file, _)| leave(&mut report.skipped, &file.path, "editor settings need kb:admin"));
    }
    let mut seen = HashSet::new();
    for (twin, _) in found.extract_if(.., |(file, _)| !seen.insert(key(&file.path))) {
        leave(&mut report.failed, &twin.path, "another file has this name in a different Unicode form");
    }
    let known: Vec<Option<File>> = found.iter().map(|(file, _)| held.remove(&key(&file.path))).collect();

    let mut upload = Upload { client, ends, files: Vec::new(), bytes: 0 };
    if *delete {
        if found.is_empty() || !report.failed.is_empty() {
            bail!(
                "--delete is refused, because the folder is empty or not all of it can be imported; run without it to see which part"
            );
        }
        for path in held.into_keys() {
            report.deleted += 1;
            upload.add(File { path, delete: true, ..File::default() }).await?;
        }
    }
    let bar = progress(found.iter().map(|(file, _)| file.size).sum())?;
    for ((mut file, on_disk), known) in found.into_iter().zip(known) {
        bar.inc(file.size);
        let body = match (!file.is_folder).then(|| std::fs::read(on_disk)).transpose() {
            Ok(body) => body,
            Err(error) => {
                leave(&mut report.failed, &file.path, error.kind());
                continue;
            }
        };
        let same = known.filter(|known| {
            known.is_folder == file.is_folder && known.hash == body.as_deref().map(hash).unwrap_or_default()
        });
        match &same {
            Some(_) => report.unchanged += 1,
            None => {
                (report.sent, report.sent_bytes, file.body) =
                    (report.sent + 1, report.sent_bytes + file.size, body.as_deref().map(encode))
            }
        }
        if same.is_none_or(|known| known.modified != file.modified || known.path != file.path) {
            upload.add(file).await?;
        }
    }
    upload.send().await?;
    bar.finish_and_clear();
    Ok(json!(report))
}
