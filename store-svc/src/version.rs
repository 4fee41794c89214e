//! One version of a file, and what a change of several does to a vault's head and totals.

use bytes::Bytes;
use mdhive_markdown::FileKind;
use mdhive_proto::{FIRST_READING, Result, Revision, pb};
use mdhive_sql::Row;

use crate::pieces::Body;

pub type Hash = [u8; 16];

pub fn hash(body: &[u8]) -> Hash {
    xxhash_rust::xxh3::xxh3_128(body).to_le_bytes()
}

/// The values are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Absent = 0,
    Text = 1,
    /// An attachment or an oversized note: links reach it, and its bytes are only in the folder.
    Catalogued = 2,
    /// The same, with its bytes in the log. Editor settings are kept so too.
    Opaque = 3,
    /// Keeps a hosted vault's folder in being while it is empty.
    Folder = 4,
}

/// One version of a file, without its body.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub path: String,
    pub revision: i64,
    pub change: i64,
    pub state: State,
    pub size: i64,
    pub modified: i64,
    pub hash: Option<Hash>,
    /// The path on disk, where that is not in NFC.
    pub spelling: Option<String>,
    /// Stands for the file's metadata when it was last compared: in a folder a hash of it, and
    /// after an import the time in nanoseconds. 0 matches nothing.
    pub signature: i64,
}

pub const FILE: &str = "path, revision, change, state, size, modified, hash, spelling, signature";

impl Record {
    pub fn exists(&self) -> bool {
        self.state != State::Absent
    }

    /// The revision that a guard expects: 0 for no file.
    pub fn live_revision(&self) -> i64 {
        if self.exists() { self.revision } else { 0 }
    }

    pub fn spelt(&self) -> &str {
        self.spelling.as_deref().unwrap_or(&self.path)
    }

    pub fn read(row: &Row) -> Result<Self> {
        let state = match row.get::<i64>(3)? {
            0 => State::Absent,
            1 => State::Text,
            2 => State::Catalogued,
            3 => State::Opaque,
            _ => State::Folder,
        };
        Ok(Self {
            path: row.get(0)?,
            revision: row.get(1)?,
            change: row.get(2)?,
            state,
            size: row.get(4)?,
            modified: row.get(5)?,
            hash: row.get::<Option<&[u8]>>(6)?.and_then(|hash| hash.try_into().ok()),
            spelling: row.get(7)?,
            signature: row.get(8)?,
        })
    }

    pub fn is_note(&self) -> bool {
        self.state == State::Text && FileKind::of(&self.path) == FileKind::Markdown
    }
}

/// A version on its way into the log.
pub struct Version {
    pub record: Record,
    pub previous: Record,
    /// The version that it was moved from, or 0.
    pub origin: i64,
    pub body: Option<Body>,
}

impl Version {
    pub fn new(previous: Record, state: State, size: usize, modified: i64) -> Self {
        let (path, spelling) = (previous.path.clone(), previous.spelling.clone());
        let record = Record { path, state, size: size as i64, modified, spelling, ..Record::default() };
        Self { record, previous: Record::default(), origin: 0, body: None }.after(previous)
    }

    /// The time always moves forward, so that a guard on it sees every later write.
    pub fn after(mut self, previous: Record) -> Self {
        if previous.revision != 0 {
            self.record.modified = self.record.modified.max(previous.modified + 1);
        }
        Self { previous, ..self }
    }

    pub fn stored(previous: Record, state: State, body: &[u8], modified: i64) -> Self {
        Self::new(previous, state, body.len(), modified)
            .holding(hash(body), Body::of(body, state == State::Text))
    }

    pub fn holding(mut self, hash: Hash, body: Body) -> Self {
        (self.record.hash, self.body) = (Some(hash), Some(body));
        self
    }

    pub fn deletion(previous: Record) -> Self {
        Self::new(previous, State::Absent, 0, mdhive_proto::now())
    }
}

/// How a change moves its vault's totals.
pub struct Growth {
    pub notes: i64,
    pub bytes: i64,
}

impl Growth {
    pub fn of(versions: &[Version]) -> Self {
        let sum = |of: fn(&Record) -> i64| {
            versions.iter().map(|version| of(&version.record) - of(&version.previous)).sum()
        };
        Self { notes: sum(|record| record.is_note().into()), bytes: sum(|record| record.size) }
    }
}

/// Who made a change. The subject is empty for an edit by another program.
#[derive(Clone, Copy)]
pub struct Author<'a> {
    pub subject: &'a str,
    pub client: &'a str,
    pub tool: &'a str,
}

impl Author<'_> {
    pub fn outside(is_first_reading: bool) -> Self {
        Self { subject: "", client: "", tool: if is_first_reading { FIRST_READING } else { "" } }
    }
}

pub struct Head {
    pub position: pb::Position,
    pub notes: i64,
}

impl Head {
    /// Gives `versions` the next revisions, as the next change.
    pub fn advance(&mut self, versions: &mut [Version]) {
        self.position.change += i64::from(!versions.is_empty());
        for (version, revision) in versions.iter_mut().zip(Revision(self.position.revision).successors()) {
            version.record.change = self.position.change;
            version.record.revision = revision.0;
            self.position.revision = revision.0;
        }
    }
}

pub fn pack(body: &[u8]) -> Vec<u8> {
    lz4_flex::block::compress_prepend_size(body)
}

pub fn unpack(packed: &[u8]) -> Result<Bytes> {
    lz4_flex::block::decompress_size_prepended(packed).map(Bytes::from).map_err(|_| mdhive_sql::damaged())
}
