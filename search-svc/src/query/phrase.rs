//! Where terms stand next to each other.

use mdhive_proto::Result;

use super::parse::Phrase;
use crate::index::{Posting, View};

/// The notes that are in every list, in order.
pub fn notes_with_all(lists: &[Vec<Posting>]) -> Vec<u32> {
    let mut lists: Vec<&Vec<Posting>> = lists.iter().collect();
    lists.sort_by_key(|list| list.len());
    let mut notes: Vec<u32> =
        lists.first().into_iter().flat_map(|list| list.iter().map(|posting| posting.note)).collect();
    for list in lists.iter().skip(1) {
        notes.retain(|note| list.binary_search_by_key(note, |posting| posting.note).is_ok());
    }
    notes
}

/// Each note and position at which `phrase` starts, among `notes`. Both are in order.
pub fn starts(view: &View, phrase: &Phrase, notes: &[u32]) -> Result<Vec<(u32, u32)>> {
    let Some(((first, _), rest)) = phrase.split_first() else { return Ok(Vec::new()) };
    let mut starts = Vec::new();
    view.positions(first, notes, |note, positions| {
        starts.extend(positions.iter().map(|&start| (note, start)))
    })?;
    for (term, distance) in rest {
        let mut notes: Vec<u32> = starts.iter().map(|&(note, _)| note).collect();
        notes.dedup();
        let mut kept = Vec::new();
        view.positions(term, &notes, |note, positions| {
            let own = starts[starts.partition_point(|start| start.0 < note)..]
                .iter()
                .take_while(|start| start.0 == note);
            kept.extend(own.filter(|(_, start)| positions.binary_search(&(start + distance)).is_ok()));
        })?;
        starts = kept;
    }
    Ok(starts)
}
