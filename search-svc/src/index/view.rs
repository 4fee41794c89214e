//! A snapshot as one caller sees it: segments and notes in memory as one numbered list.
//!
//! Invariant: no posting or statistic that leaves here counts a note that the caller may not read.

use std::borrow::Cow;

use mdhive_proto::{Access, Error, Result};
use tantivy::DocSet;
use tantivy::postings::{Postings, TermInfo};
use tantivy::schema::IndexRecordOption;

use super::fresh::{self, Fresh};
use super::replay::replay;
use super::segment::Segment;
use super::snapshot::Snapshot;
use crate::document::Row;
use crate::stored::Stored;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Text = 0,
    Keys = 1,
}

impl Field {
    pub(super) fn id(self) -> tantivy::schema::Field {
        tantivy::schema::Field::from_field_id(self as u32)
    }
}

#[derive(Clone, Copy)]
pub struct Posting {
    pub note: u32,
    pub count: u32,
}

struct Part<'a> {
    segment: &'a Segment,
    first: u32,
    visible: Cow<'a, [bool]>,
}

pub struct View<'a> {
    parts: Vec<Part<'a>>,
    fresh: Vec<&'a Fresh>,
    first_fresh: u32,
    /// How many notes are visible.
    pub notes: usize,
    pub average_length: f32,
}

impl<'a> View<'a> {
    pub fn new(snapshot: &'a Snapshot, access: &Access) -> Self {
        let fresh: Vec<&Fresh> = snapshot
            .fresh
            .iter()
            .map(|fresh| &**fresh)
            .filter(|fresh| access.can_read(&fresh.document.row.path))
            .collect();
        let mut notes = fresh.len();
        let mut words: u64 = fresh.iter().map(|fresh| u64::from(fresh.document.row.length)).sum();
        let mut parts = Vec::new();
        let mut first = 0;
        for living in &snapshot.segments {
            let mut living = Cow::Borrowed(living);
            if !access.reads_all() {
                let segment = living.segment.clone();
                let hidden = segment.rows.iter().enumerate().filter(|(_, row)| !access.can_read(&row.path));
                hidden.for_each(|(doc, _)| living.to_mut().kill(doc));
            }
            notes += living.notes;
            words += living.words;
            let segment = &*snapshot.segments[parts.len()].segment;
            let visible = match living {
                Cow::Borrowed(living) => Cow::Borrowed(&living.alive[..]),
                Cow::Owned(living) => Cow::Owned(std::sync::Arc::unwrap_or_clone(living.alive)),
            };
            parts.push(Part { segment, first, visible });
            first += segment.rows.len() as u32;
        }
        Self {
            parts,
            fresh,
            first_fresh: first,
            notes,
            average_length: (words as f32 / notes.max(1) as f32).max(1.0),
        }
    }

    /// One more than the highest number that a note can have.
    pub fn len(&self) -> usize {
        self.first_fresh as usize + self.fresh.len()
    }

    fn numbered_fresh(&self) -> impl Iterator<Item = (u32, &'a Fresh)> {
        (self.first_fresh..).zip(self.fresh.iter().copied())
    }

    fn part_of(&self, note: u32) -> &Part<'a> {
        &self.parts[self.parts.partition_point(|part| part.first <= note) - 1]
    }

    pub fn row(&self, note: u32) -> &'a Row {
        match note.checked_sub(self.first_fresh) {
            Some(index) => &self.fresh[index as usize].document.row,
            None => {
                let part = self.part_of(note);
                &part.segment.rows[(note - part.first) as usize]
            }
        }
    }

    /// Every visible file, with the filter of its grams.
    pub fn filters(&self) -> impl Iterator<Item = (u32, &'a Row, &'a [u8])> {
        let on_disk = self.parts.iter().flat_map(|part| {
            let visible = part.segment.rows.iter().enumerate().filter(|(doc, _)| part.visible[*doc]);
            visible.map(|(doc, row)| (part.first + doc as u32, row, part.segment.grams(doc)))
        });
        on_disk.chain(
            self.numbered_fresh().map(|(note, fresh)| (note, &fresh.document.row, &fresh.document.grams[..])),
        )
    }

    /// Every visible note that is searched by its words.
    pub fn rows(&self) -> impl Iterator<Item = (u32, &'a Row)> {
        self.filters().filter(|(_, row, _)| row.name_length > 0).map(|(note, row, _)| (note, row))
    }

    /// Visits postings that are in order, each with its note's row.
    pub fn with_rows(&self, postings: &[Posting], mut visit: impl FnMut(Posting, &Row)) {
        let mut rest = postings;
        for part in &self.parts {
            let end = part.first + part.segment.rows.len() as u32;
            let (own, later) = rest.split_at(rest.partition_point(|posting| posting.note < end));
            own.iter().for_each(|&posting| {
                visit(posting, &part.segment.rows[(posting.note - part.first) as usize])
            });
            rest = later;
        }
        rest.iter().for_each(|&posting| visit(posting, self.row(posting.note)));
    }

    /// The notes that have `term`, in order.
    pub fn postings(&self, field: Field, term: &str) -> Result<Vec<Posting>> {
        let mut postings = Vec::new();
        for part in &self.parts {
            if let Some(info) = part.segment.inverted(field).terms().get(term).map_err(Error::internal)? {
                postings.reserve(info.doc_freq as usize);
                part.read(field, &info, |posting| postings.push(posting))?;
            }
        }
        let hash = fresh::hash(field, term);
        let counted = self
            .numbered_fresh()
            .map(|(note, fresh)| Posting { note, count: fresh.positions(hash).len() as u32 });
        postings.extend(counted.filter(|posting| posting.count > 0));
        Ok(postings)
    }

    /// Visits the postings of every term that starts with `prefix`.
    pub fn each_with_prefix(&self, field: Field, prefix: &str, mut visit: impl FnMut(Posting)) -> Result<()> {
        for part in &self.parts {
            let mut terms = part
                .segment
                .inverted(field)
                .terms()
                .range()
                .ge(prefix)
                .into_stream()
                .map_err(Error::internal)?;
            while terms.advance() && terms.key().starts_with(prefix.as_bytes()) {
                part.read(field, terms.value(), &mut visit)?;
            }
        }
        for (note, fresh) in self.numbered_fresh() {
            let terms =
                replay(if field == Field::Text { &fresh.document.text_terms } else { &fresh.document.keys });
            let mut terms: Vec<&str> =
                terms.map(|(term, _)| term).filter(|term| term.starts_with(prefix)).collect();
            if field == Field::Keys {
                terms.sort_unstable();
                terms.dedup();
            }
            terms.iter().for_each(|_| visit(Posting { note, count: 1 }));
        }
        Ok(())
    }

    /// The notes that have all of `terms`, in order. Only the rarest term's postings are read whole.
    pub fn having_all(&self, terms: &[&str]) -> Result<Vec<u32>> {
        let mut notes = Vec::new();
        for part in &self.parts {
            let inverted = part.segment.inverted(Field::Text);
            let infos: std::io::Result<Option<Vec<TermInfo>>> =
                terms.iter().map(|term| inverted.terms().get(term)).collect();
            let mut infos = infos.map_err(Error::internal)?.unwrap_or_default();
            infos.sort_by_key(|info| info.doc_freq);
            let Some((rarest, others)) = infos.split_first() else { continue };
            let mut docs = Vec::new();
            part.read(Field::Text, rarest, |posting| docs.push(posting.note - part.first))?;
            for info in others {
                let mut postings = inverted
                    .read_postings_from_terminfo(info, IndexRecordOption::Basic)
                    .map_err(Error::internal)?;
                docs.retain(|&doc| postings.doc() <= doc && postings.seek(doc) == doc);
            }
            notes.extend(docs.into_iter().map(|doc| part.first + doc));
        }
        let hashes: Vec<u64> = terms.iter().map(|term| fresh::hash(Field::Text, term)).collect();
        let fresh = self
            .numbered_fresh()
            .filter(|(_, fresh)| hashes.iter().all(|&hash| fresh.positions(hash).len() > 0));
        notes.extend(fresh.map(|(note, _)| note));
        Ok(notes)
    }

    /// Visits the positions of `term` in each of `notes`, which are in order.
    pub fn positions(&self, term: &str, notes: &[u32], mut visit: impl FnMut(u32, &[u32])) -> Result<()> {
        let mut positions = Vec::new();
        let mut rest = notes;
        for part in &self.parts {
            let end = part.first + part.segment.rows.len() as u32;
            let (own, later) = rest.split_at(rest.partition_point(|&note| note < end));
            rest = later;
            let inverted = part.segment.inverted(Field::Text);
            let info =
                if own.is_empty() { None } else { inverted.terms().get(term).map_err(Error::internal)? };
            let Some(info) = info else { continue };
            let postings =
                inverted.read_postings_from_terminfo(&info, IndexRecordOption::WithFreqsAndPositions);
            let mut postings = postings.map_err(Error::internal)?;
            for &note in own {
                let doc = note - part.first;
                if postings.doc() <= doc && postings.seek(doc) == doc {
                    postings.positions(&mut positions);
                    visit(note, &positions);
                }
            }
        }
        let hash = fresh::hash(Field::Text, term);
        for &note in rest {
            positions.clear();
            positions.extend(self.fresh[(note - self.first_fresh) as usize].positions(hash));
            visit(note, &positions);
        }
        Ok(())
    }

    pub fn stored(&self, note: u32) -> Result<Stored<'a>> {
        Stored::read(match note.checked_sub(self.first_fresh) {
            Some(index) => &self.fresh[index as usize].document.stored,
            None => {
                let part = self.part_of(note);
                part.segment.stored((note - part.first) as usize)
            }
        })
    }
}

impl Part<'_> {
    fn read(&self, field: Field, info: &TermInfo, mut visit: impl FnMut(Posting)) -> Result<()> {
        let record =
            if field == Field::Text { IndexRecordOption::WithFreqs } else { IndexRecordOption::Basic };
        let mut block = self
            .segment
            .inverted(field)
            .read_block_postings_from_terminfo(info, record)
            .map_err(Error::internal)?;
        let visible = &self.visible[..];
        while !block.docs().is_empty() {
            let counts = block.freqs();
            for (index, &doc) in block.docs().iter().enumerate().filter(|(_, doc)| visible[**doc as usize]) {
                visit(Posting {
                    note: self.first + doc,
                    count: if field == Field::Text { counts[index] } else { 1 },
                });
            }
            block.advance();
        }
        Ok(())
    }
}
