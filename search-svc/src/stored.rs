//! What the index keeps of a note in order to show it: its outline, and its text in compressed
//! chunks, so that a snippet from a long note unpacks little of it.

use std::ops::Range;

use mdhive_proto::{Error, Result};
use serde::{Deserialize, Serialize};

const CHUNK: usize = 4 << 10;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PassageStart {
    pub offset: u32,
    /// Of its first word.
    pub position: u32,
    pub line: u32,
    /// How many headings there are up to it.
    pub heading: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Outline<'a> {
    pub title: String,
    /// Never empty.
    pub passages: Vec<PassageStart>,
    /// Positions from this one on are the note's names.
    pub text_length: u32,
    /// Where the frontmatter ends.
    pub body_start: u32,
    #[serde(borrow)]
    pub headings: Vec<&'a str>,
    /// The positions at which links start and end, in turn.
    pub link_edges: Vec<u32>,
    /// Where each first stands.
    #[serde(borrow)]
    pub tags: Vec<(&'a str, u32)>,
}

pub fn pack(outline: &Outline, text: &str) -> Vec<u8> {
    let chunks: Vec<Vec<u8>> = text.as_bytes().chunks(CHUNK).map(lz4_flex::block::compress).collect();
    let sizes: Vec<u32> = chunks.iter().map(|chunk| chunk.len() as u32).collect();
    let mut packed = postcard::to_stdvec(&(outline, text.len(), sizes)).expect("plain data serializes");
    chunks.iter().for_each(|chunk| packed.extend_from_slice(chunk));
    packed
}

pub struct Stored<'a> {
    pub outline: Outline<'a>,
    len: usize,
    chunk_sizes: Vec<u32>,
    chunks: &'a [u8],
}

impl<'a> Stored<'a> {
    pub fn read(packed: &'a [u8]) -> Result<Self> {
        let ((outline, len, chunk_sizes), chunks) =
            postcard::take_from_bytes(packed).map_err(Error::internal)?;
        Ok(Self { outline, len, chunk_sizes, chunks })
    }

    /// The passage that holds the word at `position`, unless that is in a name.
    pub fn passage_at(&self, position: u32) -> Option<usize> {
        let after = self.outline.passages.partition_point(|passage| passage.position <= position);
        (position < self.outline.text_length).then(|| after - 1)
    }

    pub fn is_in_link(&self, position: u32) -> bool {
        self.outline.link_edges.partition_point(|&edge| edge <= position) % 2 == 1
    }

    pub fn passage_at_offset(&self, offset: u32) -> usize {
        self.outline.passages.partition_point(|passage| passage.offset <= offset) - 1
    }

    pub fn range(&self, passage: usize) -> Range<usize> {
        let start_of =
            |index: usize| self.outline.passages.get(index).map_or(self.len, |start| start.offset as usize);
        start_of(passage)..start_of(passage + 1)
    }

    pub fn text(&self, passage: usize) -> Result<String> {
        let range = self.range(passage);
        let first = range.start / CHUNK;
        let mut at: usize = self.chunk_sizes.iter().take(first).map(|&size| size as usize).sum();
        let mut bytes = Vec::new();
        for &size in self.chunk_sizes.iter().take(range.end.div_ceil(CHUNK)).skip(first) {
            let chunk = &self.chunks[at..at + size as usize];
            bytes.extend(lz4_flex::block::decompress(chunk, CHUNK).map_err(Error::internal)?);
            at += size as usize;
        }
        let skipped = first * CHUNK;
        str::from_utf8(&bytes[range.start - skipped..range.end - skipped])
            .map(str::to_owned)
            .map_err(Error::internal)
    }
}
