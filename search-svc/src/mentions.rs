//! Unlinked mentions: a note's names as whole words in other notes, outside links.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use mdhive_markdown::excerpt;
use mdhive_proto::{Result, limits, pb};

use crate::index::View;
use crate::query::parse::{self, Phrase};
use crate::query::phrase;
use crate::stored::Stored;
use crate::words::{Stems, is_unspaced, split};

const MAX_NAMES: usize = 64;
/// Candidates are checked this many at a time, in path order, so a common name stops early.
const BATCH: usize = 64;

pub fn find(view: &View, request: &pb::MentionsRequest) -> Result<Vec<pb::Mention>> {
    let names = request.names.iter().take(MAX_NAMES).map(|name| name.trim());
    let phrase_of = |name| Stems::with(|stems| parse::phrase(stems, name, &split(name).collect::<Vec<_>>()));
    let names: Vec<(&str, Phrase)> = names.filter_map(|name| Some((name, phrase_of(name)?))).collect();
    let mut candidates = Vec::new();
    for (_, terms) in &names {
        candidates.extend(phrase::candidates(view, terms)?);
    }
    candidates.sort_unstable();
    candidates.dedup();
    let with_paths = candidates.into_iter().map(|note| Reverse((&*view.row(note).path, note)));
    let mut candidates: BinaryHeap<_> = with_paths
        .filter(|Reverse((path, _))| *path != request.except && *path >= request.after_path.as_str())
        .collect();

    let mut mentions = Vec::new();
    while !candidates.is_empty() && mentions.len() < request.limit as usize {
        let batch: Vec<(&str, u32)> =
            std::iter::from_fn(|| candidates.pop()).take(BATCH).map(|next| next.0).collect();
        let mut notes: Vec<u32> = batch.iter().map(|&(_, note)| note).collect();
        notes.sort_unstable();
        let mut starts = Vec::new();
        for (name, terms) in &names {
            starts.extend(
                phrase::starts(view, terms, &notes)?
                    .into_iter()
                    .map(|(note, position)| (note, position, *name)),
            );
        }
        starts.sort();
        for (path, note) in batch {
            let own = &starts[starts.partition_point(|start| start.0 < note)
                ..starts.partition_point(|start| start.0 <= note)];
            if !own.is_empty() && mentions.len() < request.limit as usize {
                in_note(&view.stored(note)?, path, own, request, &mut mentions)?;
            }
        }
    }
    Ok(mentions)
}

/// Adds one mention for each line that has any. `starts` are where the names' terms stand.
fn in_note(
    stored: &Stored,
    path: &str,
    starts: &[(u32, u32, &str)],
    request: &pb::MentionsRequest,
    mentions: &mut Vec<pb::Mention>,
) -> Result<()> {
    let mut last_line = if path == request.after_path { request.after_line } else { 0 };
    let starts: Vec<_> =
        starts.iter().copied().filter(|&(_, position, _)| !stored.is_in_link(position)).collect();
    for starts in starts.chunk_by(|one, next| stored.passage_at(one.1) == stored.passage_at(next.1)) {
        let Some(passage) = stored.passage_at(starts[0].1) else { continue };
        let (first, text) = (stored.outline.passages[passage], stored.text(passage)?);
        let words: Vec<_> =
            split(&text).take((starts[starts.len() - 1].1 - first.position) as usize + 1).collect();
        for &(_, position, name) in starts {
            let at = words[(position - first.position) as usize].range.start;
            let line = first.line + memchr::memchr_iter(b'\n', &text.as_bytes()[..at]).count() as u32;
            if line > last_line && is_spelt_at(&text, at, name) {
                last_line = line;
                mentions.push(pb::Mention {
                    path: path.to_owned(),
                    line,
                    context: excerpt(&text, at, limits::CONTEXT),
                    column: 0,
                });
            }
            if mentions.len() >= request.limit as usize {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Whether `name`, in any case, stands with its first word at `at` and is no part of a longer word.
fn is_spelt_at(text: &str, at: usize, name: &str) -> bool {
    let lead = split(name).next().map_or(0, |word| word.range.start);
    let Some((before, rest)) = at.checked_sub(lead).and_then(|start| text.split_at_checked(start)) else {
        return false;
    };
    let mut rest = rest.chars();
    let same = |wanted: char| {
        rest.next().is_some_and(|c| {
            c.to_lowercase().eq(wanted.to_lowercase()) || (c.is_whitespace() && wanted == ' ')
        })
    };
    let joins = |own: Option<char>, other: Option<char>| {
        [own, other]
            .into_iter()
            .all(|c| c.is_some_and(|c| (c.is_alphanumeric() || c == '_') && !is_unspaced(c)))
    };
    let in_emphasis = |edge: &str| edge.trim_matches('_').chars().next_back();
    name.chars().all(same)
        && !joins(name.chars().next(), in_emphasis(before))
        && !joins(name.chars().next_back(), rest.as_str().trim_start_matches('_').chars().next())
}
