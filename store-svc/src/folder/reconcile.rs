//! Brings the log up to date with the files at some paths.

use std::collections::HashMap;
use std::fs::Metadata;
use std::time::{Duration, Instant};

use mdhive_proto::{Error, Kind, Result};

use super::Folder;
use super::disk::{self, Content, Place};
use super::lock::Turn;
use super::swap::Swap;
use crate::log::{self, Author, Hash, Record, State, Version};

/// How long a file that another program wrote must rest before it is replaced.
const REST: Duration = Duration::from_millis(50);
/// Before it is logged, so that one save is one change.
const REST_TO_LOG: Duration = Duration::from_millis(20);
/// An editor that saves in place first empties the file.
const REST_IF_EMPTIED: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Differences between the disk and the log, found under the lock.
#[derive(Default)]
pub struct Differences {
    versions: Vec<Version>,
    /// Files with the same content and a new signature.
    pub touched: Vec<Record>,
    pub bytes_read: usize,
    /// For saves to finish. All files share this patience, since others wait for the lock.
    waited: Duration,
}

pub fn unavailable() -> Error {
    Error::unavailable("the vault's folder is missing or suddenly empty, so nothing is taken as deleted")
        .hint("Mount or restore the folder. If it was emptied on purpose, put any file in it.")
}

impl Folder {
    /// Fails if any of the paths cannot be read. Gives the place of each that is no symlink.
    pub(super) fn reconcile_strictly(&self, turn: &Turn, paths: &[&str]) -> Result<Vec<Option<Place>>> {
        let mut found = Differences::default();
        let records: Vec<Record> =
            self.vault.glance(|log| paths.iter().map(|path| log.file(path)).collect())?;
        let places = records
            .into_iter()
            .map(|record| self.compare(turn, record, None, &mut found))
            .collect::<Result<_>>()?;
        found.touched.clear();
        self.log_differences(turn, found).map(|()| places)
    }

    /// The same, once no other program seems to be saving the files. The rest of such a save would go to
    /// the file that we had replaced, and be lost.
    pub(super) fn reconcile_settled(&self, turn: &Turn, paths: &[&str]) -> Result<Vec<Option<Place>>> {
        let began = Instant::now();
        loop {
            let places = self.reconcile_strictly(turn, paths)?;
            let unsettled = |place| self.is_being_saved(place).map(|is| is.then_some(place)).transpose();
            match places.iter().flatten().find_map(unsettled).transpose()? {
                None => return Ok(places),
                Some(Place { path, .. }) if began.elapsed() > LONGEST_WAIT => {
                    let error = Error::conflict(format!("another program keeps writing to {path}"));
                    return Err(error.at(path).hint("Try again when it has finished."));
                }
                Some(_) => std::thread::sleep(REST / 4),
            }
        }
    }

    fn is_being_saved(&self, place: &Place) -> Result<bool> {
        let Some(file) = &place.metadata else { return Ok(false) };
        Ok(is_younger(file, REST) && self.vault.glance(|log| log.is_from_outside(&place.path))?)
    }

    /// `spelt` is the path as a scan saw it.
    pub(super) fn compare(
        &self,
        _: &Turn,
        record: Record,
        spelt: Option<&str>,
        found: &mut Differences,
    ) -> Result<Option<Place>> {
        let look = || -> Result<(Option<Place>, Content)> {
            match self.root.locate(spelt.unwrap_or(record.spelt())) {
                Ok(place) if place.path == record.path => {
                    place.content().map(|content| (Some(place), content))
                }
                Err(error) if error.kind() != Kind::InvalidArgs => Err(error),
                // A symlink is not a file of its own.
                _ => Ok((None, Content::Absent)),
            }
        };
        let (mut place, mut content) = look()?;
        let mut same = is_same(&record, &content);
        if !same
            && let Some(target) = &place
            && self.finish_swap(&record, target)?
        {
            (place, content) = look()?;
            same = is_same(&record, &content);
        }
        while !same
            && place.as_ref().is_some_and(|place| is_half_saved(&record, place, &content, found.waited))
        {
            std::thread::sleep(REST_TO_LOG / 4);
            found.waited += REST_TO_LOG / 4;
            (place, content) = look()?;
            same = is_same(&record, &content);
        }
        let spelling =
            place.as_ref().map(|place| &place.spelt).filter(|spelt| **spelt != record.path).cloned();
        let signature = match &content {
            Content::Absent => 0,
            Content::Text(_, metadata) | Content::Unread(metadata) => disk::signature(metadata),
        };
        if let Content::Text(body, _) = &content {
            found.bytes_read += body.len();
        }
        if same {
            if record.exists() && (record.signature != signature || record.spelling != spelling) {
                found.touched.push(Record { signature, spelling, ..record });
            }
            return Ok(place);
        }
        let mut version = match content {
            Content::Absent => Version::deletion(record),
            Content::Text(body, metadata) => {
                Version::stored(record, State::Text, &body, disk::modified(&metadata))
            }
            Content::Unread(metadata) => {
                Version::new(record, State::Catalogued, metadata.len() as usize, disk::modified(&metadata))
            }
        };
        (version.record.signature, version.record.spelling) = (signature, spelling);
        found.versions.push(version);
        Ok(place)
    }

    /// Ends this version's swap if a crash left it unfinished, and says whether it had.
    pub(super) fn finish_swap(&self, record: &Record, target: &Place) -> Result<bool> {
        let swap = |before| Swap::new(self.vault.about.id, &target.on_disk, record, before);
        if record.revision == 0 || !swap(None).temp.exists() {
            return Ok(false);
        }
        let before = self.vault.read(|log| {
            let previous = log.version(record.revision)?.map_or(0, |(_, previous)| previous);
            Ok(log.version(previous)?.and_then(|(previous, _)| previous.hash))
        })?;
        swap(before).recover().map_err(|error| disk::failure("finish writing", &record.path, &error))?;
        Ok(true)
    }

    pub(super) fn log_differences(&self, _: &Turn, mut found: Differences) -> Result<()> {
        if found.versions.is_empty() && found.touched.is_empty() {
            return Ok(());
        }
        if found.versions.iter().any(|version| !version.record.exists()) {
            self.require_mounted()?;
            pair_moves(&mut found.versions);
        }
        self.vault.write(|log| {
            log.head()?.advance(&mut found.versions);
            let is_first = !self.status.borrow().scanned && log.has_only_first_readings()?;
            log.append(Author::outside(is_first), &found.versions)?;
            found.touched.iter().try_for_each(|record| log.set_signature(record))
        })
    }

    /// Deleting a vault's only note also empties it, and is believed.
    pub(super) fn require_mounted(&self) -> Result<()> {
        let emptied =
            || Ok::<_, Error>(!self.root.dir().is_dir() || self.vault.read(|log| log.head())?.notes > 1);
        if self.root.is_bare() && emptied()? { Err(unavailable()) } else { Ok(()) }
    }
}

fn is_younger(file: &Metadata, age: Duration) -> bool {
    file.modified().is_ok_and(|modified| modified.elapsed().is_ok_and(|elapsed| elapsed < age))
}

/// Whether a file that differs from its record may be between the steps of a save.
fn is_half_saved(record: &Record, place: &Place, content: &Content, waited: Duration) -> bool {
    let is_fresh = |file: &Metadata, rest| waited < rest && is_younger(file, rest);
    record.exists()
        && match content {
            Content::Text(body, file) if body.is_empty() => is_fresh(file, REST_IF_EMPTIED),
            Content::Text(_, file) | Content::Unread(file) => is_fresh(file, REST_TO_LOG),
            // Some editors move the old file away first.
            Content::Absent => place
                .on_disk
                .parent()
                .and_then(|dir| dir.metadata().ok())
                .is_some_and(|dir| is_fresh(&dir, REST_TO_LOG)),
        }
}

/// A file that came with the text of one that went was moved, unless several have that text.
fn pair_moves(versions: &mut [Version]) {
    let mut ends: HashMap<Hash, [Vec<usize>; 2]> = HashMap::new();
    for (index, Version { record, previous, .. }) in versions.iter().enumerate() {
        let has_come = record.exists();
        let file = if has_come { record } else { previous };
        if let Some(hash) = file.hash.filter(|_| has_come != previous.exists() && file.size > 0) {
            ends.entry(hash).or_default()[usize::from(has_come)].push(index);
        }
    }
    for [went, came] in ends.values() {
        if let (&[went], &[came]) = (&went[..], &came[..]) {
            versions[came].origin = versions[went].previous.revision;
        }
    }
}

fn is_same(record: &Record, content: &Content) -> bool {
    match content {
        Content::Absent => !record.exists(),
        Content::Text(body, _) => record.hash == Some(log::hash(body)),
        Content::Unread(metadata) => {
            let unchanged =
                record.size == metadata.len() as i64 && record.modified >= disk::modified(metadata);
            matches!(record.state, State::Catalogued | State::Opaque) && unchanged
        }
    }
}
