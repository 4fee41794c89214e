//! Lists notes and tags. A page of notes starts after the last note seen, so changes elsewhere never shift it.

use std::cmp::Reverse;
use std::ops::Bound;

use foldhash::HashMap;
use mdhive_markdown::fold;
use mdhive_proto::{Access, is_within, pb};

use crate::file::File;
use crate::graph::{Graph, Id};

pub fn pages(graph: &Graph, access: &Access, request: &pb::ListPagesRequest) -> Vec<pb::Page> {
    let after = request.after.as_ref();
    let ids: Box<dyn Iterator<Item = &Id>> = if request.by_path {
        let start = after.map_or("", |page| &page.path).max(&request.folder);
        let from = graph.by_path.range::<str, _>((Bound::Excluded(start), Bound::Unbounded));
        Box::new(from.take_while(|(path, _)| path.starts_with(&request.folder)).map(|(_, id)| id))
    } else {
        let start = after.map_or(Bound::Unbounded, |page| {
            Bound::Excluded((Reverse(page.modified), page.path.as_str().into()))
        });
        Box::new(graph.by_time.range((start, Bound::Unbounded)).map(|(_, id)| id))
    };
    ids.map(|&id| graph.file(id))
        .filter(|file| file.is_note && is_within(&file.path, &request.folder) && access.can_read(&file.path))
        .take(request.limit as usize)
        .map(|file| page(file))
        .collect()
}

pub fn page(file: &File) -> pb::Page {
    pb::Page {
        path: file.path.to_string(),
        title: file.shown_title(),
        blocks: file.blocks,
        modified: file.modified,
    }
}

/// Each tag in one of its spellings, with the number of notes that have it, in no order.
pub fn tag_counts<'a>(graph: &'a Graph, access: &'a Access, folder: &str) -> Vec<(&'a str, u32)> {
    let mut spellings: HashMap<&str, u32> = HashMap::default();
    for tag in graph.notes(access).filter(|file| is_within(&file.path, folder)).flat_map(|file| &file.tags) {
        *spellings.entry(tag).or_default() += 1;
    }
    let mut tags: HashMap<String, ((u32, &str), u32)> = HashMap::default();
    for (tag, count) in spellings {
        let (commonest, total) = tags.entry(fold(tag)).or_default();
        (*commonest, *total) = ((*commonest).max((count, tag)), *total + count);
    }
    tags.into_values().map(|((_, tag), count)| (tag, count)).collect()
}

pub fn tags(graph: &Graph, access: &Access, listing: &pb::Listing) -> pb::TagsReply {
    let all = tag_counts(graph, access, &listing.folder);
    pb::TagsReply { total: all.len() as u64, tags: commonest(all, listing) }
}

pub fn commonest(mut counts: Vec<(&str, u32)>, listing: &pb::Listing) -> Vec<pb::Count> {
    counts.sort_unstable_by_key(|&(name, count)| (Reverse(count), name));
    let page = counts.into_iter().skip(listing.offset as usize).take(listing.limit as usize);
    page.map(|(name, count)| pb::Count { name: name.to_owned(), count }).collect()
}
