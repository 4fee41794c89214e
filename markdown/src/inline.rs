//! Obsidian's own inline syntax: wikilinks and tags.

use std::ops::Range;

use crate::link::Link;
use crate::tag::{Tag, is_tag, is_tag_char};

/// Sorted, with overlapping ranges joined.
pub(crate) fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let overlaps = next.start < last.end;
        if overlaps {
            last.end = last.end.max(next.end);
        }
        overlaps
    });
    ranges
}

pub(crate) fn covering(merged: &[Range<usize>], offset: usize) -> Option<&Range<usize>> {
    merged.get(merged.partition_point(|range| range.end <= offset)).filter(|range| range.start <= offset)
}

fn is_escaped(text: &str, offset: usize) -> bool {
    text.as_bytes()[..offset].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

pub(crate) fn wikilinks(text: &str, start: usize, opaque: &[Range<usize>]) -> Vec<Link> {
    let bytes = text.as_bytes();
    let opening = memchr::memmem::Finder::new("[[");
    let mut links = Vec::new();
    let mut at = start;
    while let Some(found) = opening.find(&bytes[at..]) {
        let open = at + found;
        if let Some(range) = covering(opaque, open) {
            at = range.end;
            continue;
        }
        if is_escaped(text, open) || bytes.get(open + 2) == Some(&b'[') {
            at = open + 1;
            continue;
        }
        // Stopping at the next `[[` keeps a line full of them linear.
        let stop = memchr::memchr3_iter(b'[', b']', b'\n', &bytes[open + 2..])
            .map(|found| open + 2 + found)
            .find(|&stop| bytes[stop] == b'\n' || bytes.get(stop + 1) == Some(&bytes[stop]));
        let Some(close) = stop else { break };
        at = close;
        if bytes[close] == b']' {
            let embed = text[start..open].ends_with('!') && !is_escaped(text, open - 1);
            links.extend(Link::wiki(&text[open + 2..close], open - usize::from(embed)..close + 2, embed));
        }
    }
    links
}

pub(crate) fn tags(text: &str, start: usize, opaque: &[Range<usize>]) -> Vec<Tag> {
    let mut tags = Vec::new();
    for hash in memchr::memchr_iter(b'#', &text.as_bytes()[start..]).map(|at| start + at) {
        // A tag stands after a space or a cell's edge, perhaps inside emphasis, a quote or a comment.
        let lead = text[start..hash].trim_end_matches(['*', '_', '~', '=', '>', '%']);
        let apart = lead.is_empty() || lead.ends_with(|c: char| c.is_whitespace() || c == '|');
        if !apart || covering(opaque, hash).is_some() {
            continue;
        }
        let rest = &text[hash + 1..];
        let mut name = &rest[..rest.find(|c| !is_tag_char(c)).unwrap_or(rest.len())];
        if text[..hash].ends_with('_') {
            name = name.trim_end_matches('_');
        }
        if is_tag(name) {
            tags.push(Tag { name: name.to_owned(), range: hash..hash + 1 + name.len(), inline: true });
        }
    }
    tags
}
