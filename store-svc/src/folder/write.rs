//! Commits to a folder: check, stage and sync temp files, commit to the log, rename.
//!
//! Whoever gets the lock also carries out the commits queued behind it, so they share the syncs.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use mdhive_proto::{Error, Result, pb};
use mdhive_runtime::Call;

use super::Folder;
use super::disk::{Place, failure};
use super::lock::Turn;
use super::swap::Swap;
use crate::commit::{Plan, overlap};
use crate::log::{Head, Version};

const MAX_TOGETHER: usize = 64;
const MAX_OPEN: usize = 64;
const SYNC_THREADS: usize = 8;

pub struct Job {
    call: Call,
    request: pb::CommitRequest,
    outcome: OnceLock<Result<pb::Receipt>>,
}

impl Job {
    fn end(&self, outcome: Result<pb::Receipt>) {
        self.outcome.get_or_init(|| outcome);
    }
}

/// What a commit has put on disk. Dropped unpublished, it takes that away again.
#[derive(Default)]
struct Staged {
    swaps: Vec<Swap>,
    files: Vec<File>,
    new_dirs: Vec<PathBuf>,
}

impl Drop for Staged {
    fn drop(&mut self) {
        self.swaps.iter().for_each(Swap::abandon);
        self.new_dirs.iter().rev().for_each(|dir| drop(fs::remove_dir(dir)));
    }
}

impl Folder {
    pub fn commit(&self, call: Call, request: pb::CommitRequest) -> Result<pb::Receipt> {
        let job = Arc::new(Job { call, request, outcome: OnceLock::new() });
        self.queue.lock().push(job.clone());
        let turn = self.lock.take();
        let mut queue = self.queue.lock();
        let Some(own) = queue.iter().position(|queued| Arc::ptr_eq(queued, &job)) else {
            drop((queue, turn));
            return job.outcome.wait().clone();
        };
        let mut jobs = vec![queue.remove(own)];
        let turn = turn?;
        queue.retain(|other| {
            let joins =
                jobs.len() < MAX_TOGETHER && !jobs.iter().any(|job| overlap(&job.request, &other.request));
            jobs.extend(joins.then(|| other.clone()));
            !joins
        });
        drop(queue);
        let run = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.commit_all(&turn, &jobs)));
        if let Err(error) = run.unwrap_or_else(|_| Err(Error::internal("a commit panicked"))) {
            jobs.iter().for_each(|job| job.end(Err(error.clone())));
        }
        job.outcome.wait().clone()
    }

    fn commit_all(&self, turn: &Turn, jobs: &[Arc<Job>]) -> Result<()> {
        let fail = |job: &Job, error| job.end(Err(error));
        let located = jobs
            .iter()
            .filter_map(|job| Some((job, self.look(turn, job).map_err(|error| fail(job, error)).ok()?)));
        let located: Vec<_> = located.collect();
        let mut head = self.vault.read(|log| log.head())?;
        let mut ready = Vec::new();
        for (job, places) in located {
            let before = head.position;
            match self.prepare(job, &places, &mut head) {
                Ok((plan, _)) if !plan.writes(&job.request) => job.end(self.finish(job, &plan)),
                Ok((plan, staged)) => ready.push((job, plan, staged)),
                Err(error) => {
                    head.position = before;
                    fail(job, error);
                }
            }
        }
        if ready.is_empty() {
            return Ok(());
        }
        sync(ready.iter().map(|(_, _, staged)| staged))
            .map_err(|error| failure("write to", "the vault", &error))?;
        self.vault.write(|log| {
            ready.iter().try_for_each(|(job, plan, _)| plan.record(log, &self.vault, &job.call, &job.request))
        })?;
        for (job, plan, mut staged) in ready {
            staged.new_dirs.clear();
            let swaps = std::mem::take(&mut staged.swaps);
            drop(staged);
            job.end(self.publish(turn, job, &plan.versions, &swaps).and_then(|()| self.finish(job, &plan)));
        }
        Ok(())
    }

    fn finish(&self, job: &Job, plan: &Plan) -> Result<pb::Receipt> {
        let receipt = plan.receipt();
        if !job.request.dry_run && receipt.memo.is_none() {
            self.change_directories(&self.vault.access(&job.call.caller)?, &job.request)?;
        }
        Ok(receipt)
    }

    /// Logs any outside edit to the job's files, and finds their places.
    fn look(&self, turn: &Turn, job: &Job) -> Result<Vec<Place>> {
        let access = self.vault.access(&job.call.caller)?;
        let paths: Vec<&str> = job.request.writes.iter().map(|write| write.path.as_str()).collect();
        paths.iter().try_for_each(|path| access.require_write(path))?;
        self.reconcile_strictly(turn, &paths)?;
        let place = |path: &&str| match self.locate(path)? {
            (_, place) if place.path == *path => Ok(place),
            (_, place) if !access.can_write(&place.path) => Err(access.write_refusal(path)),
            _ => Err(Error::conflict(format!("{path} has become a symlink"))
                .at(path)
                .hint("Try again.")
                .raced()),
        };
        paths.iter().map(place).collect()
    }

    fn prepare(&self, job: &Job, places: &[Place], head: &mut Head) -> Result<(Plan, Staged)> {
        let access = self.vault.access(&job.call.caller)?;
        let plan =
            self.vault.read(|log| Plan::new(log, head, &job.call.caller, &access, &job.request, false))?;
        let mut staged = Staged::default();
        let mut writes = job.request.writes.iter().zip(places);
        let by_path: foldhash::HashMap<&str, &Place> =
            places.iter().map(|place| (place.path.as_str(), place)).collect();
        for Version { record, previous, .. } in &plan.versions {
            let Some((write, place)) = writes.find(|(write, _)| write.path == record.path) else { continue };
            self.require_writable(place)?;
            if job.request.dry_run {
                continue;
            }
            let swap = Swap::new(self.vault.about.id, &place.on_disk, record, previous.hash);
            let body = write.body.as_deref().unwrap_or_default();
            // A moved file keeps its mode and owner.
            let like =
                place.metadata.as_ref().or_else(|| by_path.get(write.origin.as_str())?.metadata.as_ref());
            let file = make_parents(&place.on_disk, &mut staged.new_dirs)
                .and_then(|()| swap.stage(body, record.modified, like));
            staged.swaps.push(swap);
            staged.files.push(file.map_err(|error| failure("write", &record.path, &error))?);
            // A move of a large folder must not run out of descriptors.
            if staged.files.len() == MAX_OPEN {
                sync_files(&std::mem::take(&mut staged.files).iter().collect::<Vec<_>>())
                    .map_err(|error| failure("write", &record.path, &error))?;
            }
        }
        Ok((plan, staged))
    }

    fn require_writable(&self, Place { path, metadata, .. }: &Place) -> Result<()> {
        match metadata {
            None => self.require_mounted(),
            Some(found) if !found.is_file() => {
                Err(Error::conflict(format!("{path} already exists, and is not a file"))
                    .at(path)
                    .hint("Choose another name."))
            }
            Some(found) if found.permissions().readonly() => {
                Err(Error::conflict(format!("{path} is read-only"))
                    .at(path)
                    .hint("Make the file writable first."))
            }
            Some(_) => Ok(()),
        }
    }

    fn publish(&self, turn: &Turn, job: &Job, versions: &[Version], swaps: &[Swap]) -> Result<()> {
        let mut overtaken = Vec::new();
        let mut outcome = Ok(());
        for (version, swap) in versions.iter().zip(swaps) {
            let path = version.record.path.as_str();
            match swap.publish() {
                Ok(true) => {}
                Ok(false) => overtaken.push(path),
                Err(error) => {
                    let hint =
                        "The change is in the history, and reaches the file as soon as it can be replaced.";
                    outcome = Err(failure("replace", path, &error).hint(hint));
                }
            }
        }
        if let Some(path) = overtaken.first() {
            if let Some(key) = &job.request.key {
                self.vault.write(|log| crate::idempotency::forget(log, &job.call.caller.subject, key))?;
            }
            self.reconcile_strictly(turn, &overtaken)?;
            let error = Error::conflict(format!(
                "another program saved {path} at the same moment, and its text stands"
            ));
            let hint = match versions.len() {
                1 => "Read the note again, and redo the edit on that text.",
                _ => {
                    "The change's other files were written; kb_history lists them. Redo this note's part on its new text."
                }
            };
            return Err(error.at(path).hint(hint));
        }
        outcome
    }
}

fn make_parents(file: &Path, made: &mut Vec<PathBuf>) -> io::Result<()> {
    let missing: Vec<&Path> = file.ancestors().skip(1).take_while(|dir| !dir.exists()).collect();
    for dir in missing.into_iter().rev() {
        fs::create_dir(dir)?;
        made.push(dir.to_owned());
    }
    Ok(())
}

/// Recovery finds a temp file by its name, so the name must be as durable as the bytes.
fn sync<'a>(all: impl Iterator<Item = &'a Staged>) -> io::Result<()> {
    let (mut files, mut dirs) = (Vec::new(), BTreeSet::new());
    for staged in all {
        files.extend(&staged.files);
        let entries = staged.swaps.iter().map(|swap| &swap.temp).chain(&staged.new_dirs);
        dirs.extend(entries.filter_map(|entry| entry.parent()));
    }
    sync_files(&files)?;
    // Windows cannot open a directory to sync it.
    dirs.into_iter().filter(|_| cfg!(unix)).try_for_each(|dir| File::open(dir)?.sync_all())
}

/// Syncs that wait at the same time share the file system's journal commit.
fn sync_files(files: &[&File]) -> io::Result<()> {
    let sync = |files: &[&File]| files.iter().try_for_each(|file| file.sync_all());
    let mut shares = files.chunks(files.len().div_ceil(SYNC_THREADS).max(1));
    let own = shares.next().unwrap_or_default();
    std::thread::scope(|threads| {
        let others: Vec<_> = shares.map(|share| threads.spawn(move || sync(share))).collect();
        others.into_iter().fold(sync(own), |outcome, other| {
            outcome.and(other.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into())))
        })
    })
}
