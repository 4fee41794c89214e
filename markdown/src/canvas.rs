//! JSON Canvas: file cards are links, and text cards are Markdown.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::body;
use crate::link::{Link, LinkStyle};
use crate::note::{Block, BlockKind, Note, blank};
use crate::text::{BOM, range_of};

#[derive(Deserialize)]
struct Canvas<'a> {
    #[serde(borrow, default)]
    nodes: Vec<Card<'a>>,
}

#[derive(Deserialize)]
struct Card<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    #[serde(borrow)]
    label: Option<&'a RawValue>,
    #[serde(borrow)]
    file: Option<&'a RawValue>,
    subpath: Option<String>,
}

pub(crate) fn parse(text: &str) -> Note {
    let json = text.trim_start_matches(BOM);
    if json.trim().is_empty() {
        return Note::default();
    }
    let canvas: Canvas = match serde_json::from_str(json) {
        Ok(canvas) => canvas,
        Err(error) => return Note::unparsed(text, format!("the canvas is not valid JSON ({error})")),
    };
    let mut note = Note::default();
    let mut prose = String::with_capacity(text.len());
    for card in canvas.nodes {
        let Some(literal) = card.file.or(card.text).or(card.label).map(RawValue::get) else { continue };
        let Ok(value) = serde_json::from_str::<String>(literal) else { continue };
        // A string is never longer than its JSON spelling, so it fits where that stood.
        let start = range_of(text, literal).start + 1;
        let range = start..start + value.len();
        prose.push_str(&blank(&text[prose.len()..start]));
        prose.push_str(&value.replace(['\n', '\r'], " "));
        prose.push_str(&" ".repeat(literal.len() - 1 - value.len()));
        note.blocks.push(Block { range: range.clone(), kind: BlockKind::Text });
        if card.file.is_some() {
            let fragment = card.subpath.as_deref().unwrap_or("").trim_start_matches('#');
            note.links.extend(Link::new(range, LinkStyle::Card, [&value, fragment, ""], true));
            continue;
        }
        let mut inner = Note::default();
        body::read(&mut inner, &value, 0);
        for range in inner
            .links
            .iter_mut()
            .map(|link| &mut link.range)
            .chain(inner.tags.iter_mut().map(|tag| &mut tag.range))
        {
            *range = start + range.start..start + range.end;
        }
        note.links.extend(inner.links);
        note.tags.extend(inner.tags);
    }
    prose.push_str(&blank(&text[prose.len()..]));
    note.prose = Some(prose);
    note
}

/// Each card's text or file as it is spelt in the JSON, with its range.
pub(crate) fn literals(text: &str) -> Vec<(&str, std::ops::Range<usize>)> {
    let cards = serde_json::from_str::<Canvas>(text.trim_start_matches(BOM))
        .map(|canvas| canvas.nodes)
        .unwrap_or_default();
    let literals =
        cards.into_iter().filter_map(|card| card.file.or(card.text).or(card.label)).map(RawValue::get);
    literals
        .filter(|literal| literal.starts_with('"'))
        .map(|literal| (literal, range_of(text, literal)))
        .collect()
}
