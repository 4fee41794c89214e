//! The files that an edit has read, and what it means them to become.

use bytes::Bytes;
use mdhive_markdown::{Encoding, decode};
use mdhive_proto::{Error, Result, Revision, pb};
use mdhive_runtime::blocking;

use super::diff;
use crate::context::Context;
use crate::paths;

/// Ends the revision of a read that did not show the whole note.
pub const PARTIAL: &str = ".part";

pub fn parse_revision(text: &str) -> Result<Revision> {
    text.trim().trim_end_matches(PARTIAL).parse()
}

pub struct Draft<'a> {
    cx: &'a Context<'a>,
    /// Guards the first note opened.
    expected: Option<&'a str>,
    files: Vec<Drafted>,
}

pub struct Drafted {
    /// Its revision is 0 if there is no such file.
    pub before: pb::File,
    /// `None` is no file.
    pub after: Option<Bytes>,
}

impl Drafted {
    pub fn path(&self) -> &str {
        &self.before.path
    }

    pub fn exists(&self) -> bool {
        self.after.is_some()
    }

    /// The text to edit. Only UTF-8 can be written back byte for byte.
    pub fn text(&self) -> Result<&str> {
        let body = self.after.as_deref().unwrap_or_default();
        str::from_utf8(body).map_err(|_| {
            let cause = decode(body).encoding.warning().or(Encoding::Unknown.warning()).unwrap_or_default();
            Error::invalid(format!("{} cannot be edited: {cause}", self.path()))
                .at(self.path())
                .hint("Save it as UTF-8 in an editor.")
        })
    }

    pub fn set(&mut self, text: String) {
        self.after = Some(text.into());
    }

    pub fn conflict(&self, message: String) -> Error {
        Error::conflict(message).at(self.path()).revision(Revision(self.before.revision))
    }
}

impl<'a> Draft<'a> {
    pub(super) fn new(cx: &'a Context<'a>, expected: Option<&'a str>) -> Self {
        Self { cx, expected, files: Vec::new() }
    }

    pub fn guard_is_partial(&self) -> bool {
        self.expected.is_some_and(|expected| expected.trim().ends_with(PARTIAL))
    }

    pub async fn existing(&mut self, path: &str) -> Result<&mut Drafted> {
        self.open(path, false).await
    }

    pub async fn existing_or_new(&mut self, path: &str) -> Result<&mut Drafted> {
        self.open(path, true).await
    }

    async fn open(&mut self, path: &str, may_be_absent: bool) -> Result<&mut Drafted> {
        let expected = self.expected.filter(|_| self.files.is_empty()).map(parse_revision).transpose()?;
        let before = paths::read(self.cx, path, 0, may_be_absent).await?;
        let file = Drafted { after: (before.revision != 0).then(|| before.body.clone()), before };
        if let Some(expected) = expected.filter(|expected| expected.0 != file.before.revision) {
            let (path, now) = (file.path(), Revision(file.before.revision));
            return Err(match file.exists() {
                true => file
                    .conflict(format!("{path} is now at revision {now}, not {expected}"))
                    .hint("Read it again, and redo the edit on that text."),
                false => file
                    .conflict(format!("{path} no longer exists"))
                    .hint("To create it anew, leave out `expected_revision`."),
            });
        }
        Ok(self.files.push_mut(file))
    }

    pub(super) fn subject(&self) -> Result<&Drafted> {
        self.files.first().ok_or_else(|| Error::internal("an edit opened no note"))
    }

    /// Unchanged files are among them, so that the store checks the caller's right to each.
    pub(super) fn writes(&self) -> Vec<pb::Write> {
        let write = |file: &Drafted| pb::Write {
            path: file.path().to_owned(),
            expected: file.before.revision,
            body: file.after.clone(),
        };
        self.files.iter().map(write).collect()
    }

    pub(super) fn diff(&self) -> String {
        let of = |file: &Drafted| {
            diff::unified(
                file.path(),
                (file.before.revision != 0).then_some(&file.before.body),
                file.after.as_ref(),
            )
        };
        blocking(|| self.files.iter().map(of).collect())
    }
}
