//! Keeps an embedded note's footnotes and link references apart from those of the note around it.

use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{Event, LinkType, Parser, Tag};

use super::OPTIONS;
use crate::edit::Splices;
use crate::inline::{covering, merged};
use crate::text::fold;

/// Numbers the footnotes, and writes references out. Gives `part` with the footnotes that it uses from elsewhere in its note.
pub(super) fn set_apart(
    splices: &mut Splices,
    text: &str,
    part: Range<usize>,
    comments: &[Range<usize>],
    number: usize,
) -> Vec<Range<usize>> {
    let parser = Parser::new_ext(text, OPTIONS);
    parser.reference_definitions().iter().for_each(|(_, definition)| splices.remove(definition.span.clone()));
    let events: Vec<_> =
        parser.into_offset_iter().filter(|(_, range)| covering(comments, range.start).is_none()).collect();
    let in_part = events.iter().filter(|(_, range)| part.contains(&range.start));
    let used: HashSet<String> = in_part
        .filter_map(
            |(event, _)| if let Event::FootnoteReference(label) = event { Some(fold(label)) } else { None },
        )
        .collect();
    let is_used = |(event, _): &&(Event, Range<usize>)| matches!(event, Event::Start(Tag::FootnoteDefinition(label)) if used.contains(&fold(label)));
    let kept = merged(events.iter().filter(is_used).map(|(_, range)| range.clone()).chain([part]).collect());
    kept.iter().for_each(|range| splices.insert(range.end, "\n\n"));
    for (event, range) in events.into_iter().filter(|(_, range)| covering(&kept, range.start).is_some()) {
        let source = &text[range.clone()];
        match event {
            Event::FootnoteReference(_) | Event::Start(Tag::FootnoteDefinition(_)) => {
                source
                    .find("[^")
                    .into_iter()
                    .for_each(|at| splices.insert(range.start + at + 2, format!("embed{number}-")));
            }
            Event::Start(Tag::Link {
                link_type: kind @ (LinkType::Reference | LinkType::Collapsed | LinkType::Shortcut),
                dest_url,
                ..
            }) => {
                let label = source
                    .rfind('[')
                    .filter(|_| kind == LinkType::Reference || source.ends_with("[]"))
                    .unwrap_or(source.len());
                let end = range.end + if text[range.end..].starts_with("[]") { 2 } else { 0 };
                splices.replace(
                    range.start + label..end,
                    format!("(<{}>)", dest_url.replace('<', "%3C").replace('>', "%3E")),
                );
            }
            _ => {}
        }
    }
    kept
}
