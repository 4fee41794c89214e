//! Notes on disk: one immutable tantivy segment in a folder of its own.
//!
//! tantivy's `IndexWriter` is not used, because it holds six threads for each vault. The
//! snapshot's manifest takes the place of its commit.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mdhive_proto::{Error, Result};
use tantivy::directory::{MmapDirectory, OwnedBytes};
use tantivy::fastfield::{AliveBitSet, write_alive_bitset};
use tantivy::indexer::{SingleSegmentIndexWriter, merge_filtered_segments};
use tantivy::schema::{self, IndexRecordOption, Schema, TextFieldIndexing, TextOptions, Value};
use tantivy::store::{Compressor, StoreReader};
use tantivy::tokenizer::{Token, TokenStream, Tokenizer, TokenizerManager};
use tantivy::{BitSet, Directory, Index, IndexSettings, InvertedIndexReader, SegmentReader, TantivyDocument};

use super::view::Field;
use crate::document::{Document, NEXT_POSITION, Row, SAME_POSITION};

/// A writer ends its segment at this much memory.
const WRITER_MEMORY: usize = 24 << 20;
const ROWS: &str = "rows";
const STORED: schema::Field = schema::Field::from_field_id(2);

pub struct Segment {
    pub name: String,
    pub rows: Vec<Row>,
    /// Indexes into `rows`.
    by_path: Vec<u32>,
    segment: tantivy::Segment,
    inverted: [Arc<InvertedIndexReader>; 2],
    store: StoreReader,
}

fn schema() -> Schema {
    let indexed = |record| {
        let indexing = TextFieldIndexing::default()
            .set_tokenizer("replay")
            .set_index_option(record)
            .set_fieldnorms(false);
        TextOptions::default().set_indexing_options(indexing)
    };
    let mut schema = Schema::builder();
    schema.add_text_field("text", indexed(IndexRecordOption::WithFreqsAndPositions));
    schema.add_text_field("keys", indexed(IndexRecordOption::Basic));
    schema.add_bytes_field("stored", schema::STORED);
    schema.build()
}

fn settings() -> IndexSettings {
    // One note to a block, already compressed.
    IndexSettings {
        docstore_compression: Compressor::None,
        docstore_blocksize: 1,
        docstore_compress_dedicated_thread: false,
        ..IndexSettings::default()
    }
}

fn new_dir(slot: &Path) -> Result<(PathBuf, MmapDirectory)> {
    let dir = slot.join(format!("{:x}", mdhive_proto::random_id()));
    std::fs::create_dir(&dir).map_err(Error::internal)?;
    let directory = MmapDirectory::open(&dir).map_err(Error::internal)?;
    Ok((dir, directory))
}

impl Segment {
    pub fn open(dir: &Path) -> Result<Self> {
        let index = Index::open_in_dir(dir).map_err(Error::internal)?;
        let rows = std::fs::read(dir.join(ROWS)).map_err(Error::internal)?;
        let (rows, by_path) = postcard::from_bytes(&rows).map_err(Error::internal)?;
        Self::new(dir, &index, rows, by_path).map_err(Error::internal)
    }

    fn new(dir: &Path, index: &Index, rows: Vec<Row>, by_path: Vec<u32>) -> tantivy::Result<Self> {
        let segment = index
            .searchable_segments()?
            .pop()
            .filter(|segment| segment.meta().max_doc() as usize == rows.len());
        let segment = segment.ok_or_else(|| std::io::Error::other("a segment does not match its rows"))?;
        let reader = SegmentReader::open(&segment)?;
        let inverted = [reader.inverted_index(Field::Text.id())?, reader.inverted_index(Field::Keys.id())?];
        let name = dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, rows, by_path, segment, inverted, store: reader.get_store_reader(0)? })
    }

    fn finish(dir: &Path, index: &Index, rows: Vec<Row>) -> Result<Self> {
        let mut by_path: Vec<u32> = (0..rows.len() as u32).collect();
        by_path.sort_unstable_by_key(|&doc| &rows[doc as usize].path);
        let packed = postcard::to_stdvec(&(&rows, &by_path)).map_err(Error::internal)?;
        index.directory().atomic_write(Path::new(ROWS), &packed).map_err(Error::internal)?;
        Self::new(dir, index, rows, by_path).map_err(Error::internal)
    }

    /// One segment with the notes of these that are alive.
    pub fn merge(slot: &Path, sources: &[(&Self, &[bool])]) -> Result<Self> {
        let mut rows = Vec::new();
        let mut filters = Vec::new();
        for (source, alive) in sources {
            let mut kept = BitSet::with_max_value(alive.len() as u32);
            for (doc, row) in source.rows.iter().enumerate().filter(|(doc, _)| alive[*doc]) {
                kept.insert(doc as u32);
                rows.push(row.clone());
            }
            let mut bytes = Vec::new();
            write_alive_bitset(&kept, &mut bytes).map_err(Error::internal)?;
            filters.push(Some(AliveBitSet::open(OwnedBytes::new(bytes))));
        }
        let segments: Vec<_> = sources.iter().map(|(source, _)| source.segment.clone()).collect();
        let (dir, directory) = new_dir(slot)?;
        let index =
            merge_filtered_segments(&segments, settings(), filters, directory).map_err(Error::internal)?;
        Self::finish(&dir, &index, rows)
    }

    pub fn inverted(&self, field: Field) -> &InvertedIndexReader {
        &self.inverted[field as usize]
    }

    /// The notes at `path`: a segment built while one changed may hold it twice.
    pub fn at(&self, path: &str) -> impl Iterator<Item = usize> {
        let path_of = |doc: u32| &*self.rows[doc as usize].path;
        let from = &self.by_path[self.by_path.partition_point(|&doc| path_of(doc) < path)..];
        from.iter().take_while(move |&&doc| path_of(doc) == path).map(|&doc| doc as usize)
    }

    pub fn with_stored<T>(&self, doc: u32, read: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
        let document: TantivyDocument = self.store.get(doc).map_err(Error::internal)?;
        read(document.get_first(STORED).and_then(|value| value.as_bytes()).unwrap_or_default())
    }
}

pub struct Writer {
    dir: PathBuf,
    writer: SingleSegmentIndexWriter,
    rows: Vec<Row>,
}

impl Writer {
    pub fn new(slot: &Path) -> Result<Self> {
        let (dir, directory) = new_dir(slot)?;
        let tokenizers = TokenizerManager::default();
        tokenizers.register("replay", Replay::default());
        let builder = Index::builder().schema(schema()).settings(settings()).tokenizers(tokenizers);
        let writer =
            builder.single_segment_index_writer(directory, WRITER_MEMORY).map_err(Error::internal)?;
        Ok(Self { dir, writer, rows: Vec::new() })
    }

    pub fn add(&mut self, note: &Document) -> Result<()> {
        let mut document =
            TantivyDocument::with_capacity(note.text_terms.len() + note.keys.len() + note.stored.len() + 32);
        document.add_text(Field::Text.id(), &note.text_terms);
        document.add_text(Field::Keys.id(), &note.keys);
        document.add_bytes(STORED, &note.stored);
        self.rows.push(note.row.clone());
        self.writer.add_document(document).map_err(Error::internal)
    }

    pub fn is_full(&self) -> bool {
        self.writer.mem_usage() >= WRITER_MEMORY
    }

    pub fn finish(self) -> Result<Segment> {
        Segment::finish(&self.dir, &self.writer.finalize().map_err(Error::internal)?, self.rows)
    }
}

/// The terms in a [`Document`]'s list, with their positions.
pub fn replay(terms: &str) -> Terms<'_> {
    Terms { rest: terms, position: 0 }
}

pub struct Terms<'a> {
    rest: &'a str,
    position: u32,
}

impl<'a> Iterator for Terms<'a> {
    type Item = (&'a str, u32);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let end = self.rest.bytes().position(|byte| byte == NEXT_POSITION || byte == SAME_POSITION)?;
            let found = (&self.rest[..end], self.position);
            self.position += u32::from(self.rest.as_bytes()[end] == NEXT_POSITION);
            self.rest = &self.rest[end + 1..];
            if end > 0 {
                return Some(found);
            }
        }
    }
}

/// Hands tantivy terms that are already made.
#[derive(Clone, Default)]
struct Replay(Token);

struct Replaying<'a>(Terms<'a>, &'a mut Token);

impl Tokenizer for Replay {
    type TokenStream<'a> = Replaying<'a>;

    fn token_stream<'a>(&'a mut self, terms: &'a str) -> Replaying<'a> {
        Replaying(replay(terms), &mut self.0)
    }
}

impl TokenStream for Replaying<'_> {
    fn advance(&mut self) -> bool {
        let Some((term, position)) = self.0.next() else { return false };
        self.1.text.clear();
        self.1.text.push_str(term);
        self.1.position = position as usize;
        true
    }

    fn token(&self) -> &Token {
        self.1
    }

    fn token_mut(&mut self) -> &mut Token {
        self.1
    }
}
