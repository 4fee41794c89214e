//! Commits to a folder: check, stage and sync temp files, commit to the log, rename.
//!
//! Whoever gets the lock also carries out the commits queued behind it, so they share the syncs.

use std::fs::File;
use std::sync::{Arc, OnceLock};

use mdhive_proto::{Error, Result, pb};
use mdhive_runtime::Call;

use super::Folder;
use super::disk::{Place, failure};
use super::lock::Turn;
use super::stage::{Staged, Temp, close_soon};
use super::swap::{Published, Swap};
use crate::commit::{Plan, overlap};
use crate::idempotency;
use crate::log::{Head, Version};

const MAX_TOGETHER: usize = 64;
const CLOSED_TOGETHER: usize = 8;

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
        let mut located: Vec<_> = located.collect();
        let (plans, staged) = loop {
            let (mut plans, temps) = self.plan_all(&mut located)?;
            match Staged::new(temps, || plans.iter_mut().for_each(Plan::pack)) {
                Ok(staged) => break (plans, staged),
                // The others are planned again, so that the log has no gap.
                Err((index, error)) => {
                    let owners = plans
                        .iter()
                        .enumerate()
                        .flat_map(|(job, plan)| plan.versions.iter().map(move |version| (job, version)));
                    let (job, version) = owners.collect::<Vec<_>>()[index];
                    fail(located.remove(job).0, failure("write", &version.record.path, &error));
                }
            }
        };
        if plans.is_empty() {
            return Ok(());
        }
        let ready = || located.iter().map(|(job, _)| job).zip(&plans);
        self.vault.write(|log| {
            ready().try_for_each(|(job, plan)| plan.record(log, &self.vault, &job.call, &job.request))
        })?;
        let (mut swaps, mut replaced) = (staged.keep().into_iter(), Vec::new());
        for (job, plan) in ready() {
            job.end(
                self.publish(turn, job, plan, swaps.by_ref(), &mut replaced)
                    .and_then(|()| self.finish(job, plan)),
            );
        }
        close_soon(replaced);
        Ok(())
    }

    /// Ends the jobs that are refused or write nothing. Gives the plans of the rest, and a file for each version.
    fn plan_all(&self, jobs: &mut Vec<(&Arc<Job>, Vec<Place>)>) -> Result<(Vec<Plan>, Vec<Temp>)> {
        let mut head = self.vault.glance(|log| log.head())?;
        let (mut plans, mut temps) = (Vec::new(), Vec::new());
        jobs.retain(|(job, places)| {
            let before = head.position;
            match self.prepare(job, places, &mut head) {
                Ok((plan, _)) if !plan.writes(&job.request) => job.end(self.finish(job, &plan)),
                Ok((plan, own)) => {
                    plans.push(plan);
                    temps.extend(own);
                }
                Err(error) => {
                    head.position = before;
                    job.end(Err(error));
                }
            }
            job.outcome.get().is_none()
        });
        Ok((plans, temps))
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
        let found = self.reconcile_settled(turn, &paths)?;
        let place = |(path, found): (&&str, Option<Place>)| match found
            .map_or_else(|| self.locate(path).map(|(_, place)| place), Ok)?
        {
            place if place.path == *path => Ok(place),
            place if !access.can_write(&place.path) => Err(access.write_refusal(path)),
            _ => Err(Error::conflict(format!("{path} has become a symlink"))
                .at(path)
                .hint("Try again.")
                .raced()),
        };
        paths.iter().zip(found).map(place).collect()
    }

    fn prepare(&self, job: &Job, places: &[Place], head: &mut Head) -> Result<(Plan, Vec<Temp>)> {
        let access = self.vault.access(&job.call.caller)?;
        let plan =
            self.vault.glance(|log| Plan::new(log, head, &job.call.caller, &access, &job.request, false))?;
        let by_path: foldhash::HashMap<&str, _> =
            job.request.writes.iter().zip(places).map(|both| (both.0.path.as_str(), both)).collect();
        let existing = |place: &Place| Some((place.on_disk.clone(), place.metadata.clone()?));
        let temp = |Version { record, previous, .. }: &Version| {
            let (write, place) = by_path[record.path.as_str()];
            self.require_writable(place)?;
            Ok(Temp {
                swap: Swap::new(self.vault.about.id, &place.on_disk, record, previous.hash),
                body: write.body.clone().unwrap_or_default(),
                modified: record.modified,
                // A moved file keeps its mode and owner.
                like: existing(place).or_else(|| existing(by_path.get(write.origin.as_str())?.1)),
            })
        };
        let temps = plan.versions.iter().map(temp).collect::<Result<_>>()?;
        Ok((plan, temps))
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

    fn publish(
        &self,
        turn: &Turn,
        job: &Job,
        plan: &Plan,
        swaps: impl Iterator<Item = Swap>,
        replaced: &mut Vec<File>,
    ) -> Result<()> {
        let (mut overtaken, mut stands_in_part) = (Vec::new(), false);
        let mut outcome = Ok(());
        for (version, swap) in plan.versions.iter().zip(swaps) {
            if replaced.len() == CLOSED_TOGETHER {
                close_soon(std::mem::take(replaced));
            }
            let path = version.record.path.as_str();
            let published = swap.publish();
            stands_in_part |= !matches!(published, Ok(Published::Overtaken));
            match published {
                Ok(Published::Done(file)) => replaced.extend(file),
                Ok(Published::Overtaken) => overtaken.push(path),
                Err(error) => {
                    let hint =
                        "The change is in the history, and reaches the file as soon as it can be replaced.";
                    outcome = Err(failure("replace", path, &error).hint(hint));
                }
            }
        }
        if let Some(path) = overtaken.first() {
            if let Some(key) = &job.request.key {
                let subject = &job.call.caller.subject;
                // A retry may make the change again only if none of it stands.
                let receipt = pb::Receipt { overtaken: path.to_string(), ..plan.receipt() };
                self.vault.write(|log| {
                    idempotency::forget(log, subject, &key.key)?;
                    if stands_in_part { idempotency::remember(log, subject, key, &receipt) } else { Ok(()) }
                })?;
            }
            self.reconcile_strictly(turn, &overtaken)?;
            return Err(idempotency::overtaken(path, stands_in_part));
        }
        outcome
    }
}
