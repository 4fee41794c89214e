//! Adding and removing a tag. Adding one and removing it again restores the note's bytes.

use std::ops::Range;

use super::properties::{
    add_list, append_item, checked, editable, remove_entry, remove_items, remove_members, without_empty_block,
};
use super::{EditError, Splices};
use crate::frontmatter::{Frontmatter, separates_tags};
use crate::kind::FileKind;
use crate::note::Note;
use crate::text::{fold, line_start, range_of};
use crate::yaml::Node;

/// Appends `tag` to the `tags` property, in the style that it has. `None` if the note has the tag.
pub fn add_tag(text: &str, tag: &str) -> Result<Option<String>, EditError> {
    let frontmatter = editable(text)?;
    let folded = fold(tag);
    if Note::parse(FileKind::Markdown, text).tags.iter().any(|own| fold(&own.name) == folded) {
        return Ok(None);
    }
    let entry = frontmatter.as_ref().and_then(|frontmatter| frontmatter.entry("tags"));
    let mut splices = Splices::default();
    match entry {
        None => add_list(&mut splices, text, frontmatter.as_ref(), "tags", tag),
        Some(entry) => match pieces(text, &entry.value).last() {
            Some(last) => splices.insert(last.end, format!(", {tag}")),
            None => append_item(&mut splices, text, entry, tag),
        },
    }
    let edited = splices.apply(text);
    let mut expected = tags_of(&frontmatter);
    expected.push(folded);
    verify(text, &edited, entry.map_or("tags", |entry| &entry.key), &expected)?;
    Ok(Some(edited))
}

/// Removes `tag`, but not the tags nested under it. Also counts the places changed: property, body.
pub fn remove_tag(text: &str, tag: &str) -> Result<(String, u32), EditError> {
    let folded = fold(tag);
    let without_property = remove_from_property(text, &folded)?;
    let mut places = u32::from(without_property.is_some());
    let text = without_property.as_deref().unwrap_or(text);

    let mut splices = Splices::default();
    for own in Note::parse(FileKind::Markdown, text).tags {
        if own.inline && fold(&own.name) == folded {
            splices.remove(with_one_space(text, own.range));
        }
    }
    places += u32::from(!splices.0.is_empty());
    Ok((splices.apply(text), places))
}

fn remove_from_property(text: &str, folded: &str) -> Result<Option<String>, EditError> {
    let frontmatter = editable(text)?;
    let mut expected = tags_of(&frontmatter);
    let Some(frontmatter) = frontmatter.filter(|_| expected.iter().any(|tag| tag == folded)) else {
        return Ok(None);
    };
    let Some(entry) = frontmatter.entry("tags") else { return Ok(None) };
    let is_it = |written: &str| fold(written.trim().trim_start_matches('#')) == folded;
    let item_goes = |item: &Node| item.text().is_some_and(is_it);

    let mut splices = Splices::default();
    let members: Vec<_> =
        pieces(text, &entry.value).into_iter().map(|at| (at.clone(), is_it(&text[at]))).collect();
    if members.iter().any(|(_, goes)| !goes) {
        remove_members(&mut splices, text, &members);
    } else if members.is_empty() && !entry.value.items().iter().all(item_goes) {
        remove_items(&mut splices, text, &entry.value, item_goes);
    } else {
        remove_entry(&mut splices, text, &frontmatter, entry);
    }
    let edited = without_empty_block(splices.apply(text));
    expected.retain(|tag| tag != folded);
    verify(text, &edited, &entry.key, &expected)?;
    Ok(Some(edited))
}

fn tags_of(frontmatter: &Option<Frontmatter>) -> Vec<String> {
    frontmatter.iter().flat_map(Frontmatter::tags).map(fold).collect()
}

fn verify(text: &str, edited: &str, key: &str, expected: &[String]) -> Result<(), EditError> {
    if tags_of(&checked(text, edited, key)?) == expected {
        Ok(())
    } else {
        Err(EditError::Unsupported(key.to_owned()))
    }
}

/// Where each word stands, when tags are written as one string.
fn pieces(text: &str, value: &Node) -> Vec<Range<usize>> {
    if value.text().is_none() {
        return Vec::new();
    }
    let source = text[value.range.clone()].trim_matches(['"', '\'']);
    let pieces = source.split(separates_tags).filter(|piece| !piece.is_empty());
    pieces.map(|piece| range_of(text, piece)).collect()
}

/// Takes a space along so that none is left doubled, but leaves indentation and list markers whole.
fn with_one_space(text: &str, tag: Range<usize>) -> Range<usize> {
    if text[tag.end..].starts_with(' ') && !text[tag.end..].starts_with("  ") {
        let starts_word = text[..tag.start].chars().next_back().is_none_or(char::is_whitespace);
        return tag.start..tag.end + usize::from(starts_word);
    }
    let reach = text.ceil_char_boundary(tag.start.saturating_sub(256));
    let lead = &text[reach + line_start(&text[reach..], tag.start - reach)..tag.start];
    let follows_text =
        lead.ends_with(' ') && !lead.trim_start_matches([' ', '\t', '>', '-', '*', '+']).is_empty();
    tag.start - usize::from(follows_text)..tag.end
}

/// Renames `from` and the tags nested under it, and counts the places.
pub fn rename_tag(text: &str, from: &str, to: &str) -> Result<(String, usize), EditError> {
    let depth = from.split('/').count();
    // How many bytes at the start of a tag spell `from`.
    let matched = |name: &str| {
        Some(name.split('/').take(depth).collect::<Vec<_>>().join("/"))
            .filter(|lead| fold(lead) == fold(from))
            .map(|lead| lead.len())
    };
    let note = Note::parse(FileKind::Markdown, text);
    let mut places: Vec<Range<usize>> =
        note.tags.iter().filter(|tag| tag.inline).map(|tag| tag.range.clone()).collect();
    if let Some(entry) = note.frontmatter.as_ref().and_then(|frontmatter| frontmatter.entry("tags")) {
        places.extend(entry.value.items().iter().flat_map(|item| pieces(text, item)));
    }
    let mut splices = Splices::default();
    for place in places {
        let name = text[place.clone()].trim_start_matches('#');
        let start = place.end - name.len();
        matched(name).into_iter().for_each(|length| splices.replace(start..start + length, to));
    }
    let (count, edited) = (splices.0.len(), splices.apply(text));
    let renamed =
        |name: &str| matched(name).map_or(name.to_owned(), |length| format!("{to}{}", &name[length..]));
    let after = Note::parse(FileKind::Markdown, &edited);
    match after.tags.iter().map(|tag| tag.name.clone()).eq(note.tags.iter().map(|tag| renamed(&tag.name))) {
        true => Ok((edited, count)),
        false => Err(EditError::Unsupported("tags".to_owned())),
    }
}
