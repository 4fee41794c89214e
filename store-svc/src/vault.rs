//! One vault, hosted or with a folder: the operations that differ between the two.

use std::sync::Arc;

use mdhive_proto::{Access, Caller, Result, pb};
use mdhive_runtime::{Call, blocking_if};
use mdhive_sql::Db;

use crate::commit::{Plan, not_text};
use crate::folder::Folder;
use crate::log::{Log, State};
use crate::lookup;

/// A larger note is unpacked off the async worker.
const SMALL_NOTE: i64 = 256 << 10;

pub struct Vault {
    pub db: Db,
    pub tenant: String,
    pub about: pb::Vault,
}

impl Vault {
    pub fn read<T>(&self, work: impl FnOnce(&Log) -> Result<T>) -> Result<T> {
        self.db.read(|tx| work(&Log { tx, vault: self.about.id }))
    }

    pub fn write<T>(&self, work: impl FnOnce(&Log) -> Result<T>) -> Result<T> {
        self.db.write(|tx| {
            let log = Log { tx, vault: self.about.id };
            log.lock()?;
            work(&log)
        })
    }

    pub fn access<'a>(&self, caller: &'a Caller) -> Result<Access<'a>> {
        caller.access(&self.tenant, self.about.id)
    }
}

/// A vault as one caller has opened it.
pub struct Opened<'a> {
    pub vault: Arc<Vault>,
    pub folder: Option<&'a Folder>,
    pub access: Access<'a>,
}

impl Opened<'_> {
    /// The file as it is now. `None` if the caller may not read it.
    pub fn current(&self, path: &str) -> Result<Option<pb::File>> {
        if let Some(folder) = self.folder {
            return folder.read(path, &self.access);
        }
        if !self.access.can_read(path) {
            return Ok(None);
        }
        self.vault.read(|log| {
            let record = log.file(path)?;
            let body = match record.state {
                State::Text => blocking_if(record.size > SMALL_NOTE, || log.body(record.revision))?,
                State::Absent | State::Folder => return Ok(None),
                State::Catalogued | State::Opaque => return Err(not_text(path)),
            };
            Ok(body.map(|(_, body)| lookup::file(record, body)))
        })
    }

    pub fn commit(&self, call: &Call, request: pb::CommitRequest) -> Result<pb::Receipt> {
        if let Some(folder) = self.folder {
            return folder.commit(call.clone(), request);
        }
        let plan = |log: &Log| Plan::new(log, &mut log.head()?, &call.caller, &self.access, &request);
        if request.dry_run {
            return self.vault.read(plan).map(|plan| plan.receipt());
        }
        self.vault.write(|log| {
            let plan = plan(log)?;
            if plan.writes(&request) {
                plan.record(log, &self.vault, call, &request)?;
            }
            Ok(plan.receipt())
        })
    }
}
