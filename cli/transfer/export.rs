//! Writes a hosted vault out as a folder.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use clap::Args;
use mdhive_gateway::admin::transfer::{File, hash};
use mdhive_proto::VaultPath;
use serde_json::{Value, json};

use super::{Ends, progress};
use crate::admin::Client;

/// Copy a hosted vault into a folder, byte for byte
#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    ends: Ends,
    /// Replace files in the folder that differ from the vault's
    #[arg(long)]
    overwrite: bool,
}

/// The path comes from a server, so it is checked, and no symlink in the folder is followed.
fn place(root: &Path, file: &File) -> Result<PathBuf> {
    VaultPath::with_settings(&file.path)?;
    let target = root.join(&file.path);
    if let Some(link) = target.ancestors().take_while(|part| *part != root).find(|part| part.is_symlink()) {
        bail!(
            "{} is a symlink, which an export does not write through; choose an empty folder",
            link.display()
        );
    }
    Ok(target)
}

/// `None` if there is no such file.
fn hash_on_disk(target: &Path) -> Result<Option<String>> {
    match fs::read(target) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        body => Ok(Some(hash(&body.with_context(|| format!("cannot read {}", target.display()))?))),
    }
}

/// A file is put in place whole, or not at all.
fn write(target: &Path, file: &File, body: Option<&[u8]>) -> io::Result<()> {
    let modified = UNIX_EPOCH + Duration::from_nanos(file.modified.max(0) as u64);
    let Some(body) = body else {
        fs::create_dir_all(target)?;
        // Not every system can open a directory.
        drop(fs::File::open(target).and_then(|dir| dir.set_modified(modified)));
        return Ok(());
    };
    fs::create_dir_all(target.parent().unwrap_or(target))?;
    let temp = target.with_file_name(format!(".mdhive-export-{}.tmp", std::process::id()));
    let written = fs::File::create_new(&temp).and_then(|mut staged| {
        staged.write_all(body)?;
        staged.set_modified(modified)?;
        target.metadata().map_or(Ok(()), |replaced| staged.set_permissions(replaced.permissions()))
    });
    written.and_then(|()| fs::rename(&temp, target)).inspect_err(|_| drop(fs::remove_file(&temp)))
}

pub async fn export(client: &Client, Export { ends, overwrite }: &Export) -> Result<Value> {
    let manifest = ends.manifest(client).await?.files;
    let refusal = |target: &Path| {
        format!(
            "{} exists and differs from the vault's; choose an empty folder, or pass --overwrite",
            target.display()
        )
    };
    for file in manifest.iter().filter(|file| !file.is_folder && !overwrite) {
        let target = place(&ends.dir, file)?;
        if hash_on_disk(&target)?.is_some_and(|own| own != file.hash) {
            bail!(refusal(&target));
        }
    }
    fs::create_dir_all(&ends.dir).with_context(|| format!("cannot create {}", ends.dir.display()))?;
    let bar = progress(manifest.iter().map(|file| file.size).sum())?;
    // A file that is edited during the export comes again, and then replaces what was written here.
    let mut written: HashMap<String, u64> = HashMap::new();
    let mut after = Some(0);
    while let Some(from) = after {
        let page = ends.page(client, from, true).await?;
        for file in &page.files {
            let (target, body) = (place(&ends.dir, file)?, file.bytes()?);
            let is_ours = written.insert(file.path.clone(), file.size).is_some();
            if !(file.is_folder || is_ours || *overwrite)
                && hash_on_disk(&target)?.is_some_and(|own| own != file.hash)
            {
                bail!(refusal(&target));
            }
            write(&target, file, body.as_deref())
                .with_context(|| format!("cannot write {}", target.display()))?;
            bar.inc(file.size);
        }
        after = Some(page.next).filter(|&next| next != 0);
    }
    bar.finish_and_clear();
    Ok(json!({"files": written.len(), "bytes": written.values().sum::<u64>()}))
}
