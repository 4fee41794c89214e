//! Checks a commit against the log, and records it.

use std::collections::{BTreeSet, HashSet};

use mdhive_markdown::{FileKind, fold, folder};
use mdhive_proto::{Access, Caller, Error, Result, Revision, VaultPath, is_within, limits, now, pb};
use mdhive_runtime::Call;

use crate::clash::{Coming, refuse_clash};
use crate::files::state_of;
use crate::log::{self, Author, Head, Log, Record, State, Version};
use crate::pieces::{self, Body};
use crate::vault::Vault;
use crate::{audit, idempotency, lookup, quota};

const MAX_KEY: usize = 256;

/// A commit that may go ahead. It has no versions when it would change nothing.
pub struct Plan {
    pub versions: Vec<Version>,
    /// Each written path as it stands where the commit leaves it alone.
    unchanged: Vec<Record>,
    /// The first call's receipt, when the idempotency key has been used.
    replayed: Option<pb::Receipt>,
}

/// What can be judged without the log.
pub fn validate(request: &mut pb::CommitRequest, takes_settings: bool) -> Result<()> {
    let checked = if takes_settings { VaultPath::with_settings } else { VaultPath::new };
    if request.key.as_ref().is_some_and(|key| key.key.len() > MAX_KEY) {
        return Err(Error::invalid(format!("an idempotency_key is at most {MAX_KEY} bytes")));
    }
    for folder in request.new_folders.iter_mut().chain(&mut request.old_folders) {
        *folder = checked(folder)?.into();
    }
    for write in &mut request.writes {
        write.path = checked(&write.path)?.into();
        if write.source != 0 && !request.as_files {
            return Err(Error::invalid("only a commit of files names a source"));
        }
        if FileKind::of(&write.path).is_text()
            && write.origin.is_empty()
            && write.body.as_ref().is_some_and(|body| body.len() > limits::NOTE)
        {
            return Err(Error::invalid("a note is at most 10 MiB")
                .at(&write.path)
                .hint("Split it into several notes."));
        }
    }
    Ok(())
}

impl Plan {
    /// Moves `head` past the plan's change.
    pub fn new(
        log: &Log,
        head: &mut Head,
        caller: &Caller,
        access: &Access,
        request: &pb::CommitRequest,
        logs_folders: bool,
    ) -> Result<Self> {
        let mut plan = Self { versions: Vec::new(), unchanged: Vec::new(), replayed: None };
        if let Some(key) = &request.key {
            plan.replayed = idempotency::recall(log, &caller.subject, key)?;
            if plan.replayed.is_some() {
                return Ok(plan);
            }
        }
        if request.expected_head.is_some_and(|expected| expected != head.position.change) {
            return Err(Error::conflict("the vault kept changing while the edit was planned")
                .hint("Try again.")
                .raced());
        }
        let deleted = request.writes.iter().filter(|write| write.body.is_none()).map(|write| &write.path);
        let going: HashSet<&String> = deleted.chain(&request.old_folders).collect();
        let mut coming = Coming::default();
        for write in &request.writes {
            access.require_write(&write.path)?;
            let current = log.file(&write.path)?;
            guard(write, &current)?;
            // A sync client sends a file again until the times agree. A file's time never goes back.
            let is_touched = request.as_files && write.modified / 1000 > current.modified / 1000;
            match write.body.as_ref().map(|body| measure(log, write, body)).transpose()? {
                Some((size, hash)) if current.hash != Some(hash) || is_touched => {
                    if !current.exists() {
                        refuse_clash(log, access, &write.path, &going, false)?;
                        coming.add(&write.path)?;
                    }
                    let origin = if going.contains(&write.origin) {
                        log.file(&write.origin)?
                    } else {
                        Record::default()
                    };
                    let state = state_of(&write.path, size);
                    // A move is no edit, so the file keeps its time.
                    let modified = if origin.hash == Some(hash) {
                        origin.modified
                    } else if write.modified > 0 {
                        write.modified
                    } else {
                        now()
                    };
                    let body = match write.source {
                        0 => Body::Plain {
                            bytes: write.body.clone().unwrap_or_default(),
                            is_text: state == State::Text,
                        },
                        source => Body::Like(source),
                    };
                    plan.versions
                        .push_mut(Version::new(current, state, size, modified).holding(hash, body))
                        .origin = origin.live_revision();
                }
                None if current.exists() => plan.versions.push(Version::deletion(current)),
                _ => plan.unchanged.push(current),
            }
        }
        let emptied = if request.as_files && logs_folders {
            emptied(log, access, request, &going)?
        } else {
            BTreeSet::new()
        };
        for (folder, is_new) in request
            .old_folders
            .iter()
            .map(|folder| (folder, false))
            .chain(request.new_folders.iter().chain(&emptied).map(|folder| (folder, true)))
        {
            access.require_write(folder)?;
            let current = log.file(folder)?;
            if is_new {
                refuse_clash(log, access, folder, &going, true)?;
            }
            if logs_folders
                && is_new != (current.state == State::Folder)
                && !plan.versions.iter().any(|version| version.record.path == *folder)
            {
                plan.versions.push(if is_new {
                    Version::new(current, State::Folder, 0, now())
                } else {
                    Version::deletion(current)
                });
            }
        }
        quota::check_change(log.tx, caller, &plan.versions)?;
        if !request.dry_run {
            head.advance(&mut plan.versions);
        }
        Ok(plan)
    }

    pub fn pack(&mut self) {
        self.versions.iter_mut().flat_map(|version| &mut version.body).for_each(Body::pack);
    }

    /// Whether [`Plan::record`] has anything to write.
    pub fn writes(&self, request: &pb::CommitRequest) -> bool {
        !request.dry_run && self.replayed.is_none() && (!self.versions.is_empty() || request.key.is_some())
    }

    pub fn record(&self, log: &Log, vault: &Vault, call: &Call, request: &pb::CommitRequest) -> Result<()> {
        let caller = &call.caller;
        audit::record_change(log.tx, vault, call, &request.tool, &self.versions)?;
        log.append(
            Author { subject: &caller.subject, client: &caller.client, tool: &request.tool },
            &self.versions,
        )?;
        let Some(key) = &request.key else { return Ok(()) };
        let receipt = pb::Receipt { memo: Some(request.memo.clone()), ..self.receipt() };
        idempotency::remember(log, &caller.subject, key, &receipt)
    }

    pub fn receipt(&self) -> pb::Receipt {
        let written = |record: &Record| pb::Written {
            path: record.path.clone(),
            revision: record.revision,
            modified: record.modified,
        };
        self.replayed.clone().unwrap_or_else(|| pb::Receipt {
            change: self.versions.first().map_or(0, |version| version.record.change),
            files: self
                .versions
                .iter()
                .map(|version| &version.record)
                .chain(&self.unchanged)
                .map(written)
                .collect(),
            ..Default::default()
        })
    }
}

/// The size and hash of what is to be written.
fn measure(log: &Log, write: &pb::Write, body: &[u8]) -> Result<(usize, log::Hash)> {
    match write.source {
        0 => Ok((body.len(), log::hash(body))),
        ..0 => pieces::measure(log, write.source),
        revision => log
            .version(revision)?
            .and_then(|(source, _)| Some((source.size as usize, source.hash?)))
            .ok_or_else(|| lookup::no_version(&write.path, revision)),
    }
}

/// The folders that the commit takes the last thing out of.
fn emptied(
    log: &Log,
    access: &Access,
    request: &pb::CommitRequest,
    going: &HashSet<&String>,
) -> Result<BTreeSet<String>> {
    let mut folders: BTreeSet<String> = going.iter().map(|path| folder(path).to_owned()).collect();
    folders.retain(|folder| !folder.is_empty() && !going.contains(folder) && access.can_write(folder));
    for folder in folders.clone() {
        let mut is_used =
            request.writes.iter().any(|write| write.body.is_some() && is_within(&write.path, &folder));
        log.each_like(&folder, |other| {
            is_used |= is_within(&other.path, &folder) && !going.contains(&other.path);
            !is_used
        })?;
        if is_used {
            folders.remove(&folder);
        }
    }
    Ok(folders)
}

fn guard(write: &pb::Write, current: &Record) -> Result<()> {
    let path = &write.path;
    // Its bytes are not in the history, so nothing could bring them back.
    if current.state == State::Catalogued {
        return Err(not_text(path));
    }
    if current.state == State::Folder {
        return Err(Error::conflict(format!("{path} already exists as a folder"))
            .at(path)
            .hint("Choose another name."));
    }
    if current.live_revision() != write.expected {
        let error = Error::conflict(format!("{path} changed while it was being edited")).at(path);
        return Err(error.revision(Revision(current.live_revision())).hint("Try again.").raced());
    }
    Ok(())
}

pub fn not_text(path: &str) -> Error {
    if !FileKind::of(path).is_text() {
        return Error::invalid(format!("{path} is not a note"))
            .at(path)
            .hint("Tools read and write only .md, .markdown, .txt, .canvas and .base files.");
    }
    Error::invalid(format!("{path} is larger than the limit of 10 MiB for a note"))
        .at(path)
        .hint("Split it in an editor; mdhive leaves it alone until then.")
}

/// Whether two commits could affect each other's checks, and so may not be planned together.
pub fn overlap(one: &pb::CommitRequest, other: &pb::CommitRequest) -> bool {
    let same_key = one.key.as_ref().zip(other.key.as_ref()).is_some_and(|(one, other)| one.key == other.key);
    let related =
        |one: &str, other: &str| match one.split('/').zip(other.split('/')).find(|(one, other)| one != other)
        {
            Some((one, other)) => fold(one) == fold(other),
            None => true,
        };
    let is_wide =
        |commit: &pb::CommitRequest| commit.expected_head.is_some() || !commit.new_folders.is_empty();
    same_key
        || is_wide(one)
        || is_wide(other)
        || one.writes.iter().any(|write| other.writes.iter().any(|theirs| related(&write.path, &theirs.path)))
}
