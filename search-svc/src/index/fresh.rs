//! A note that is searched from memory until it is written to a segment.

use std::hash::BuildHasher;
use std::sync::Arc;

use mdhive_proto::pb;

use super::replay::replay;
use super::view::Field;
use crate::document::Document;

pub struct Fresh {
    pub document: Document,
    /// Each term's hash with its position, sorted.
    terms: Box<[(u64, u32)]>,
}

/// What now stands at a path.
pub struct Change {
    pub path: Arc<str>,
    pub note: Option<Arc<Fresh>>,
}

impl Change {
    pub fn of(entry: &pb::Entry) -> Self {
        Self { path: entry.path.as_str().into(), note: Document::of(entry).map(Fresh::new).map(Arc::new) }
    }
}

pub fn hash(field: Field, term: &str) -> u64 {
    foldhash::quality::FixedState::with_seed(field as u64).hash_one(term)
}

impl Fresh {
    fn new(document: Document) -> Self {
        let text = replay(&document.text_terms).map(|(term, position)| (hash(Field::Text, term), position));
        let keys = replay(&document.keys).map(|(key, _)| (hash(Field::Keys, key), 0));
        let mut terms: Vec<_> = text.chain(keys).collect();
        terms.sort_unstable();
        terms.dedup();
        // Copies, because the allocator keeps a block whole that is shrunk by less than half.
        let Document { text_terms, keys, stored, .. } = &document;
        let document = Document {
            text_terms: text_terms.clone(),
            keys: keys.clone(),
            stored: stored.clone(),
            ..document
        };
        Self { document, terms: terms.as_slice().into() }
    }

    /// The positions of the term with this [`hash`].
    pub fn positions(&self, hash: u64) -> impl ExactSizeIterator<Item = u32> {
        let from = &self.terms[self.terms.partition_point(|term| term.0 < hash)..];
        from[..from.partition_point(|term| term.0 == hash)].iter().map(|term| term.1)
    }

    pub fn memory(&self) -> usize {
        let Document { text_terms, keys, stored, grams, .. } = &self.document;
        text_terms.capacity() + keys.capacity() + stored.len() + grams.len() + size_of_val(&self.terms[..])
    }
}
