//! Seeded property tests: what must hold of any note, however it is put together.

use crate::edit::{add_tag, remove_tag};
use crate::*;

const BODY: [&str; 40] = [
    "\n",
    "\n\n",
    "\n",
    " ",
    " ",
    "word",
    "é",
    "庭",
    "🪁",
    "# ",
    "## H",
    "===",
    "---",
    "- ",
    "> ",
    "1. ",
    "    ",
    "`",
    "```",
    "~~~",
    "$",
    "$$",
    "%%",
    "<!--",
    "-->",
    "<b>",
    "[[",
    "]]",
    "[[a|b]]",
    "![[a#^c]]",
    "[t](a%20b.md)",
    "](",
    "|",
    "\\",
    " #tag",
    " #a/b",
    "#",
    " ^id",
    "*",
    "_",
];
const PROPERTIES: [&str; 20] = [
    "a: 1",
    "b: 'x' # c",
    "# comment",
    "",
    "c: [1, \"[[n]]\"]",
    "d:\n  - é\n  - y",
    "e: |\n  text\n",
    "f: {{date}}",
    "g: {h: 1}",
    "title: 3.10",
    "tags: [p, q]",
    "tags:\n- p\n- \"q\" # c",
    "tags: p, q",
    "tags: \"p q\"",
    "Tags:\n  - p",
    "tags: [\n  p,\n]",
    "i: &x 1\nj: *x",
    "k: [",
    "- item",
    "l: \"庭",
];

fn note(random: &mut fastrand::Rng) -> String {
    let mut text = String::new();
    if random.bool() {
        let lines: String = (0..random.usize(1..4))
            .map(|_| format!("{}\n", PROPERTIES[random.usize(..PROPERTIES.len())]))
            .collect();
        text = format!("---\n{lines}---\n");
    }
    text.extend((0..random.usize(..25)).map(|_| BODY[random.usize(..BODY.len())]));
    text
}

fn as_on_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

fn for_many_notes(check: impl Fn(&str)) {
    let mut random = fastrand::Rng::with_seed(5);
    (0..10_000).for_each(|_| check(&note(&mut random)));
}

#[test]
fn every_range_is_in_the_text_and_holds_what_it_says() {
    for_many_notes(|text| {
        let note = Note::parse(FileKind::Markdown, text);
        assert!(note.warnings.iter().all(|warning| warning.contains("frontmatter")), "{text:?}");
        assert!(
            note.links.is_sorted_by_key(|link| link.range.start)
                && note.blocks.is_sorted_by_key(|block| block.range.start),
            "{text:?}"
        );
        assert!(note.links.iter().all(|link| text.get(link.range.clone()).is_some()), "{text:?}");
        assert!(note.blocks.iter().all(|block| text.get(block.range.clone()).is_some()), "{text:?}");
        assert!(
            note.tags
                .iter()
                .filter(|tag| tag.inline)
                .all(|tag| text[tag.range.clone()] == format!("#{}", tag.name)),
            "{text:?}"
        );
        assert!(
            (0..note.headings.len())
                .all(|index| note.section(text, index).contains(&note.headings[index].range.start)),
            "{text:?}"
        );
        assert!(
            (0..=text.len()).all(|offset| text.contains(excerpt(text, offset, 12).trim_matches('…'))),
            "{text:?}"
        );
    });
}

#[test]
fn a_bom_and_crlf_change_no_meaning() {
    let meaning = |text: &str| {
        let (note, lines) = (Note::parse(FileKind::Markdown, text), Lines::of(text));
        let headings: Vec<_> =
            note.headings.iter().map(|heading| (heading.level, lines.line_at(heading.range.start))).collect();
        let links: Vec<_> =
            note.links.iter().map(|link| (link.target.clone(), lines.line_at(link.range.start))).collect();
        let tags: Vec<_> = note.tags.iter().map(|tag| tag.name.clone()).collect();
        (headings, links, tags, note.frontmatter.map(|frontmatter| frontmatter.to_json()))
    };
    for_many_notes(|text| assert_eq!(meaning(text), meaning(&as_on_windows(text)), "{text:?}"));
}

#[test]
fn adding_a_tag_and_removing_it_restores_the_bytes() {
    let check = |text: &str| {
        let before = Note::parse(FileKind::Markdown, text);
        let Ok(added) = add_tag(text, "new/tag") else {
            return assert!(!before.warnings.is_empty(), "{text:?}");
        };
        let added = added.unwrap();
        assert!(
            Note::parse(FileKind::Markdown, &added).tags.iter().any(|tag| tag.name == "new/tag"),
            "{text:?}"
        );
        assert!(
            !text.contains('\r') || added.matches('\n').count() == added.matches("\r\n").count(),
            "{text:?}"
        );
        assert_eq!(remove_tag(&added, "NEW/tag"), Ok((text.to_owned(), 1)));
    };
    for_many_notes(|text| [text, &as_on_windows(text)].into_iter().for_each(check));
}

#[test]
fn setting_a_property_and_removing_it_restores_the_bytes_and_any_value_reads_back() {
    let values = serde_json::json!(["true", "[[Dock]]", "a: b # c", "two\nlines", "", "0042", "no", 3, null, ["a", 1, "x, y"], [], {"k": [1]}, "2031-02-03"]);
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..5000 {
        let (plain, value) = (note(&mut random), random.choice(values.as_array().unwrap()).unwrap());
        let text = if random.bool() { as_on_windows(&plain) } else { plain };
        let Ok(added) = edit::set_property(&text, "new", value) else {
            assert!(!Note::parse(FileKind::Markdown, &text).warnings.is_empty(), "{text:?} {value}");
            continue;
        };
        assert_eq!(edit::remove_property(&added, "new").as_ref(), Ok(&text), "{added:?}");
        for name in ["a", "b", "c", "d", "e", "f", "g"] {
            let changed = edit::set_property(&text, name, value)
                .unwrap_or_else(|error| panic!("{text:?} {name} {value}: {error}"));
            assert_eq!(&Frontmatter::parse(&changed).unwrap().to_json()[name], value, "{changed:?}");
        }
    }
}
