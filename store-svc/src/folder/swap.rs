//! Puts one version in place on disk, without dropping bytes that an editor saved meanwhile.
//!
//! A temp file named for the version is synced before the log commits, and exists until the swap is
//! over. So a version whose temp file exists is unfinished, and the files say how far it got.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::disk::if_present;
use crate::log::{Hash, Record, hash};

pub enum Published {
    /// With the replaced file, which has no name any more.
    Done(Option<File>),
    /// Another program's edit came in between, and so stands.
    Overtaken,
}

#[derive(Clone)]
pub struct Swap {
    pub temp: PathBuf,
    target: PathBuf,
    /// `None` is no file.
    before: Option<Hash>,
    after: Option<Hash>,
}

/// The revision that a file with this name was staged for.
pub fn staged_revision(vault: i64, name: &str) -> Option<i64> {
    let (owner, revision) = name.strip_circumfix(".mdhive-", ".tmp")?.split_once('-')?;
    i64::from_str_radix(revision, 16).ok().filter(|_| i64::from_str_radix(owner, 16) == Ok(vault))
}

fn hash_of(path: &Path) -> io::Result<Option<Hash>> {
    Ok(if_present(fs::read(path))?.map(|body| hash(&body)))
}

impl Swap {
    pub fn new(vault: i64, target: &Path, record: &Record, before: Option<Hash>) -> Self {
        let temp = target.with_file_name(format!(".mdhive-{vault:x}-{:x}.tmp", record.revision));
        Self { temp, target: target.to_owned(), before, after: record.hash }
    }

    /// Writes the temp file, which is empty for a deletion. The caller syncs it.
    pub fn stage(
        &self,
        body: &[u8],
        modified: i64,
        replaced: Option<&(PathBuf, Metadata)>,
    ) -> io::Result<File> {
        let mut options = File::options();
        // Nobody may open it who could not open the file that it replaces.
        #[cfg(unix)]
        if replaced.is_some() {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        let mut file = options.write(true).create_new(true).open(&self.temp)?;
        file.write_all(body)?;
        if let Some((path, replaced)) = replaced {
            copy_attributes(path, &file)?;
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                let (own, owner) = (file.metadata()?, (replaced.uid(), replaced.gid()));
                // Only root may give a file away; anyone may keep a group that they are in.
                if (own.uid(), own.gid()) != owner && fchown(&file, Some(owner.0), Some(owner.1)).is_err() {
                    drop(fchown(&file, None, Some(owner.1)));
                }
            }
            // Some file systems have no modes or times to set.
            drop(file.set_permissions(replaced.permissions()));
        }
        drop(file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_millis(modified as u64)));
        Ok(file)
    }

    pub fn publish(&self) -> io::Result<Published> {
        let moved = match (self.before, self.after) {
            (None, _) => rename_new(&self.temp, &self.target),
            (_, None) => fs::rename(&self.target, &self.temp),
            _ => self.exchange(),
        };
        match moved {
            Ok(()) if self.before.is_none() => Ok(Published::Done(None)),
            Ok(()) => self.check_displaced(),
            Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => {
                self.abandon();
                Ok(Published::Overtaken)
            }
            Err(error) => Err(error),
        }
    }

    pub fn abandon(&self) {
        drop(fs::remove_file(&self.temp));
    }

    /// Ends a swap that a crash interrupted. An edit made since then stays.
    pub fn recover(&self) -> io::Result<()> {
        let Some(in_temp) = hash_of(&self.temp)? else { return Ok(()) };
        if in_temp != self.after.unwrap_or(hash(b"")) {
            return self.check_displaced().map(drop);
        }
        if hash_of(&self.target)? == self.before {
            self.publish().map(drop)
        } else {
            fs::remove_file(&self.temp)
        }
    }

    /// The temp file now holds what was at the target. If the log does not have that, it goes back.
    fn check_displaced(&self) -> io::Result<Published> {
        let Some(mut displaced) = if_present(File::open(&self.temp))? else {
            return Ok(Published::Done(None));
        };
        let mut body = Vec::new();
        displaced.read_to_end(&mut body)?;
        if Some(hash(&body)) == self.before {
            self.abandon();
            return Ok(Published::Done(Some(displaced)));
        }
        drop(displaced);
        if hash_of(&self.target)? == self.after {
            fs::rename(&self.temp, &self.target)?;
        } else {
            // Edited twice over: both edits stay.
            let stem = self.target.file_stem().unwrap_or_default().to_string_lossy();
            let name =
                format!("{} (recovered {}).md", &stem[..stem.floor_char_boundary(200)], mdhive_proto::now());
            rename_new(&self.temp, &self.target.with_file_name(name))?;
        }
        Ok(Published::Overtaken)
    }

    fn exchange(&self) -> io::Result<()> {
        rename_with(&self.temp, &self.target, Rename::Exchange).unwrap_or_else(|| {
            match hash_of(&self.target)? == self.before {
                true => fs::rename(&self.temp, &self.target),
                false => Err(ErrorKind::AlreadyExists.into()),
            }
        })
    }
}

/// Extended attributes hold a file's labels and, on Linux, its access list, without which its mode lets more people in.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn copy_attributes(from: &Path, to: &File) -> io::Result<()> {
    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr, listxattr};
    const ACCESS_LIST: &[u8] = b"system.posix_acl_access";
    // It may have inherited one from its folder.
    let _ = fremovexattr(to, ACCESS_LIST);
    // Most files have none, and the kernel clears a buffer as large as the one that it is given.
    if listxattr(from, &mut [0u8; 1]) == Ok(0) {
        return Ok(());
    }
    let mut names = vec![0; 64 << 10];
    let length = listxattr(from, &mut names).unwrap_or(0);
    for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let mut value = vec![0; 64 << 10];
        let copied = getxattr(from, name, &mut value)
            .and_then(|size| fsetxattr(to, name, &value[..size], XattrFlags::empty()));
        // Some, such as security labels, are not ours to set.
        if name == ACCESS_LIST {
            copied?;
        }
    }
    Ok(())
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn copy_attributes(_: &Path, _: &File) -> io::Result<()> {
    Ok(())
}

fn rename_new(from: &Path, to: &Path) -> io::Result<()> {
    rename_with(from, to, Rename::NoReplace).unwrap_or_else(|| match to.exists() {
        true => Err(ErrorKind::AlreadyExists.into()),
        false => fs::rename(from, to),
    })
}

enum Rename {
    Exchange,
    NoReplace,
}

/// `None` where the system or the file system has no such rename.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn rename_with(from: &Path, to: &Path, how: Rename) -> Option<io::Result<()>> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    use rustix::io::Errno;
    let flags = match how {
        Rename::Exchange => RenameFlags::EXCHANGE,
        Rename::NoReplace => RenameFlags::NOREPLACE,
    };
    match renameat_with(CWD, from, CWD, to, flags) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => None,
        result => Some(result.map_err(io::Error::from)),
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn rename_with(_: &Path, _: &Path, _: Rename) -> Option<io::Result<()>> {
    None
}
