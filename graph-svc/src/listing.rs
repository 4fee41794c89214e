//! Lists notes. A page starts after the last note seen, so changes elsewhere never shift it.

use std::cmp::Reverse;
use std::ops::Bound;

use mdhive_proto::{Access, is_within, pb};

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
        .map(|file| pb::Page {
            path: file.path.to_string(),
            title: file.shown_title(),
            blocks: file.blocks,
            modified: file.modified,
        })
        .collect()
}
