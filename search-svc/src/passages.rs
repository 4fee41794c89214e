//! Picks the passages of a hit, and the snippet of each.

use std::ops::Range;

use mdhive_markdown::{fold, tag_and_parents};
use mdhive_proto::{Result, pb};

use crate::index::View;
use crate::query::{Sought, phrase};
use crate::stored::Stored;
use crate::words::{plain, split};

const SNIPPET: usize = 160;
/// About how many words a snippet shows after its first match.
const SNIPPET_WORDS: u32 = 18;
/// A match among the properties says less about a note than one in its text.
const FRONTMATTER_SHARE: f32 = 0.5;
const MAX_HEADING: usize = 200;

/// A position in a note, and the index of what was sought there.
type Match = (u32, usize);

pub fn hits(
    view: &View,
    best: &[(u32, f32)],
    sought: &[(Sought, f32)],
    request: &pb::FindRequest,
) -> Result<Vec<pb::Hit>> {
    let mut notes: Vec<u32> = best.iter().map(|&(note, _)| note).collect();
    notes.sort_unstable();
    let index_of = |note: u32| notes.partition_point(|&other| other < note);
    let mut matches: Vec<Vec<Match>> = vec![Vec::new(); notes.len()];
    for (which, (sought, _)) in sought.iter().enumerate() {
        let Sought::Phrase(terms) = sought else { continue };
        for run in phrase::starts(view, terms, &notes)?.chunk_by(|one, next| one.0 == next.0) {
            matches[index_of(run[0].0)].extend(run.iter().map(|&(_, position)| (position, which)));
        }
    }
    let mut hit = |&(note, score): &(u32, f32)| {
        let row = view.row(note);
        let stored = view.stored(note)?;
        let passages = passages(&stored, std::mem::take(&mut matches[index_of(note)]), sought, request)?;
        Ok(pb::Hit {
            path: row.path.to_string(),
            title: stored.outline.title,
            revision: row.revision,
            score,
            passages,
        })
    };
    best.iter().map(&mut hit).collect()
}

fn passages(
    stored: &Stored,
    mut matches: Vec<Match>,
    sought: &[(Sought, f32)],
    request: &pb::FindRequest,
) -> Result<Vec<pb::Passage>> {
    let outline = &stored.outline;
    for (which, (sought, _)) in sought.iter().enumerate() {
        if let Sought::Prefix(prefix) = sought {
            find_prefix(stored, prefix, request.per_note as usize, |position| {
                matches.push((position, which))
            })?;
        }
    }
    matches.retain(|&(position, _)| position < outline.text_length);
    matches.sort();

    let mut ranked = Vec::new();
    let mut rest = &matches[..];
    while let Some(passage) = rest.first().and_then(|&(position, _)| stored.passage_at(position)) {
        let end = outline.passages.get(passage + 1).map_or(u32::MAX, |next| next.position);
        let (own, later) = rest.split_at(rest.partition_point(|&(position, _)| position < end));
        let share =
            if outline.passages[passage].offset < outline.body_start { FRONTMATTER_SHARE } else { 1.0 };
        ranked.push((share * worth(own, sought), passage, own));
        rest = later;
    }
    ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
    if ranked.is_empty() {
        let offset = first_tag(stored, sought).unwrap_or(outline.body_start);
        let passage = stored.passage_at_offset(offset);
        let at = (offset - outline.passages[passage].offset) as usize;
        return Ok(vec![show(stored, passage, request.full, |text| {
            text.len() - text[at..].trim_start().len()
        })?]);
    }
    let shown = ranked.into_iter().take(request.per_note.max(1) as usize).map(|(_, passage, own)| {
        let word = densest(own, sought) - outline.passages[passage].position;
        show(stored, passage, request.full, |text| {
            split(text).nth(word as usize).map_or(0, |word| word.range.start)
        })
    });
    shown.collect()
}

/// Each thing sought counts once in full, and a little for each of its first repeats.
fn worth(matches: &[Match], sought: &[(Sought, f32)]) -> f32 {
    let counted = |which: usize| matches.iter().filter(|found| found.1 == which).take(4).count();
    let of = |(which, (_, weight)): (usize, &(Sought, f32))| match counted(which) {
        0 => 0.0,
        count => weight * (0.9 + 0.1 * count as f32),
    };
    sought.iter().enumerate().map(of).sum()
}

/// The position from which a snippet shows the most.
fn densest(matches: &[Match], sought: &[(Sought, f32)]) -> u32 {
    let mut best = (f32::MIN, 0);
    for (index, &(start, which)) in matches.iter().enumerate() {
        let shown = &matches[index..];
        let shown = &shown[..shown.partition_point(|&(position, _)| position <= start + SNIPPET_WORDS)];
        // The line reported is the first match's, so a telling word there is worth more.
        let worth = worth(shown, sought) + 0.5 * sought[which].1;
        if worth > best.0 {
            best = (worth, start);
        }
    }
    best.1
}

/// The index has no positions for a prefix, so the text is read until enough passages have it.
fn find_prefix(stored: &Stored, prefix: &str, passages: usize, mut found: impl FnMut(u32)) -> Result<()> {
    let mut left = passages + 3;
    for (passage, start) in stored.outline.passages.iter().enumerate() {
        let text = stored.text(passage)?;
        if let Some(word) = split(&text).position(|word| plain(&text[word.range]).starts_with(prefix)) {
            found(start.position + word as u32);
            left -= 1;
        }
        if left == 0 {
            break;
        }
    }
    Ok(())
}

fn first_tag(stored: &Stored, sought: &[(Sought, f32)]) -> Option<u32> {
    let is_sought =
        |tag: &str| sought.iter().any(|(sought, _)| matches!(sought, Sought::Tag(own) if *own == tag));
    let found = stored.outline.tags.iter().find(|(name, _)| tag_and_parents(&fold(name)).any(is_sought));
    found.map(|&(_, offset)| offset)
}

fn show(
    stored: &Stored,
    passage: usize,
    full: bool,
    find: impl FnOnce(&str) -> usize,
) -> Result<pb::Passage> {
    let start = stored.outline.passages[passage];
    let text = stored.text(passage)?;
    let at = find(&text);
    let line_at =
        |offset: usize| start.line + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() as u32;
    let heading = start.heading.checked_sub(1).map_or("", |index| stored.outline.headings[index as usize]);
    let last = text.trim_end().len();
    Ok(pb::Passage {
        heading: heading[..heading.floor_char_boundary(MAX_HEADING)].to_owned(),
        line: line_at(at.min(last)),
        snippet: text[snippet(&text, at)].trim_start_matches('\u{feff}').trim().to_owned(),
        first_line: start.line,
        last_line: line_at(last),
        content: if full { text[..last].to_owned() } else { String::new() },
    })
}

/// Starts a little before `at`, at a line or word, and ends after a word.
fn snippet(text: &str, at: usize) -> Range<usize> {
    let earliest = text.ceil_char_boundary(
        at.saturating_sub(SNIPPET / 4).min(text.trim_end().len().saturating_sub(SNIPPET)),
    );
    let lead = &text[earliest..at];
    let start = match lead.rfind('\n') {
        Some(line_end) => earliest + line_end + 1,
        None if earliest == 0 => 0,
        None => earliest + lead.find(' ').unwrap_or(0),
    };
    let end = text.floor_char_boundary(start + SNIPPET).max(at);
    let whole_words = text[at..end]
        .rfind([' ', '\n'])
        .filter(|&space| end < text.len() && at + space + 20 > end && space > 0);
    start..whole_words.map_or(end, |space| at + space)
}
