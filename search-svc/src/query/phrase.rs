//! Where terms stand next to each other.

use mdhive_proto::Result;

use super::parse::Phrase;
use crate::index::View;

/// The notes that may have `phrase`, in order.
pub fn candidates(view: &View, phrase: &Phrase) -> Result<Vec<u32>> {
    view.having_all(&phrase.iter().map(|(term, _)| term.as_str()).collect::<Vec<_>>())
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
