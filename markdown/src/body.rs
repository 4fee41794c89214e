//! One CommonMark pass over a note's body: blocks, headings, Markdown links, and the ranges (code,
//! maths, HTML) in which Obsidian's own syntax means nothing.

use std::ops::Range;

use pulldown_cmark::{CowStr, Event, LinkType, Options, Parser, Tag, TagEnd};

use crate::inline;
use crate::link::Link;
use crate::note::{Block, BlockKind, Heading, Note};
use crate::text::next_line;

/// The library's own wikilinks stay off: Obsidian's are found by [`inline`], whatever surrounds them.
const OPTIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_FOOTNOTES).union(Options::ENABLE_MATH);

/// Adds what `text[start..]` holds to `note`.
pub(crate) fn read(note: &mut Note, text: &str, start: usize) {
    let mut pass = Pass { text, ..Pass::default() };
    for (event, range) in Parser::new_ext(&text[start..], OPTIONS).into_offset_iter() {
        pass.see(event, start + range.start..start + range.end);
    }
    let Pass { blocks, headings, links, mut opaque, link_ranges, .. } = pass;
    opaque.extend(math_blocks(text, start, &opaque));

    let mut opaque = inline::merged(opaque);
    let wikilinks = inline::wikilinks(text, start, &opaque);
    note.opaque.clone_from(&opaque);
    note.fields = crate::field::fields(text, start, &opaque);
    // `[[a]](b)`, and `[[a]]` beside a definition of `[a]`, are wikilinks only.
    let is_wikilink = |link: &Link| {
        let after = wikilinks.partition_point(|wikilink| wikilink.range.end <= link.range.start);
        wikilinks.get(after).is_some_and(|wikilink| wikilink.range.start <= link.range.start)
    };
    let mut links: Vec<Link> = links.into_iter().filter(|link| !is_wikilink(link)).collect();
    opaque.extend(link_ranges.into_iter().chain(wikilinks.iter().map(|link| link.range.clone())));
    links.extend(wikilinks);
    links.sort_by_key(|link| link.range.start);

    note.tags.extend(inline::tags(text, start, &inline::merged(opaque)));
    note.links.extend(links);
    note.blocks.extend(blocks);
    note.headings.extend(headings);
}

#[derive(Default)]
struct Pass<'a> {
    text: &'a str,
    blocks: Vec<Block>,
    headings: Vec<Heading>,
    links: Vec<Link>,
    opaque: Vec<Range<usize>>,
    /// Of all Markdown links, external ones too.
    link_ranges: Vec<Range<usize>>,
    /// Where the last leaf block ends; text after that is a list item's own.
    leaf_end: usize,
    /// A list item's own text so far, from its marker.
    item: Option<Range<usize>>,
    in_heading: bool,
    open_links: Vec<OpenLink<'a>>,
}

struct OpenLink<'a> {
    url: Option<CowStr<'a>>,
    display: Option<Range<usize>>,
}

impl<'a> Pass<'a> {
    fn see(&mut self, event: Event<'a>, range: Range<usize>) {
        match event {
            Event::Start(Tag::Paragraph) => self.leaf(BlockKind::Text, range),
            Event::Start(Tag::Table(_)) => self.leaf(BlockKind::Table, range),
            Event::Start(Tag::CodeBlock(_)) => self.opaque_leaf(BlockKind::Code, range),
            Event::Start(Tag::HtmlBlock) => self.opaque_leaf(BlockKind::Text, range),
            Event::Start(Tag::Heading { level, .. }) => {
                self.headings.push(Heading { range: range.clone(), level: level as u8, text: String::new() });
                self.in_heading = true;
                self.leaf(BlockKind::Heading, range);
            }
            Event::End(TagEnd::Heading(_)) => self.in_heading = false,
            Event::Start(Tag::Item) => {
                self.close_item();
                self.item = Some(range.start..range.start);
            }
            Event::Start(Tag::List(_) | Tag::BlockQuote(_)) | Event::End(TagEnd::Item) | Event::Rule => {
                self.close_item();
            }
            Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
                self.inline("", &range);
                let url = (!matches!(link_type, LinkType::Autolink | LinkType::Email)).then_some(dest_url);
                self.open_links.push(OpenLink { url, display: None });
            }
            Event::End(end @ (TagEnd::Link | TagEnd::Image)) => self.close_link(range, end == TagEnd::Image),
            Event::Start(Tag::Emphasis | Tag::Strong) | Event::FootnoteReference(_) => {
                self.inline("", &range)
            }
            Event::Text(text) => self.inline(&text, &range),
            Event::SoftBreak | Event::HardBreak => self.inline(" ", &range),
            Event::Code(code) => self.opaque_inline(&code, range),
            Event::InlineHtml(_) => self.opaque_inline("", range),
            // A digit after the closing dollar makes both of them prices.
            Event::InlineMath(_) if self.text[range.end..].starts_with(|c: char| c.is_ascii_digit()) => {
                self.inline(&self.text[range.clone()], &range);
            }
            Event::InlineMath(_) | Event::DisplayMath(_) => {
                self.opaque_inline(&self.text[range.clone()], range)
            }
            _ => {}
        }
    }

    fn leaf(&mut self, kind: BlockKind, mut range: Range<usize>) {
        if let Some(marker) = self.item.take_if(|item| item.start == item.end) {
            range.start = marker.start;
        }
        self.close_item();
        self.leaf_end = range.end;
        self.blocks.push(Block { range, kind });
    }

    fn opaque_leaf(&mut self, kind: BlockKind, range: Range<usize>) {
        self.opaque.push(range.clone());
        self.leaf(kind, range);
    }

    fn close_item(&mut self) {
        if let Some(range) = self.item.take().filter(|item| !item.is_empty()) {
            self.blocks.push(Block { range, kind: BlockKind::Text });
        }
    }

    fn inline(&mut self, shown: &str, range: &Range<usize>) {
        if range.start >= self.leaf_end {
            let item = self.item.get_or_insert(range.clone());
            item.end = item.end.max(range.end);
        }
        if let Some(link) = self.open_links.last_mut() {
            let display = link.display.get_or_insert(range.clone());
            display.end = display.end.max(range.end);
        }
        if let Some(heading) = self.headings.last_mut().filter(|_| self.in_heading) {
            heading.text.push_str(shown);
        }
    }

    fn opaque_inline(&mut self, shown: &str, range: Range<usize>) {
        self.inline(shown, &range);
        self.opaque.push(range);
    }

    fn close_link(&mut self, range: Range<usize>, embed: bool) {
        let Some(OpenLink { url, display }) = self.open_links.pop() else { return };
        // Only the outermost shows its text: nested images would otherwise copy it again and again.
        let display =
            display.filter(|_| self.open_links.is_empty()).map_or("", |display| &self.text[display]);
        self.links.extend(url.and_then(|url| Link::markdown(&url, display, range.clone(), embed)));
        self.link_ranges.push(range);
    }
}

/// `$$` on a line of its own, to the next `$$`. CommonMark ends these at a blank line; Obsidian does not.
pub(crate) fn math_blocks(text: &str, start: usize, opaque: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut fences =
        memchr::memmem::find_iter(&text.as_bytes()[start..], "$$").map(|at| start + at).peekable();
    if fences.peek().is_none() {
        return Vec::new();
    }
    let opaque = inline::merged(opaque.to_vec());
    let mut fences = fences.filter(|&at| inline::covering(&opaque, at).is_none());
    let mut blocks = Vec::new();
    while let Some(open) = fences.next() {
        let alone = (open == start || text[..open].ends_with('\n'))
            && text[open + 2..next_line(text, open)].trim().is_empty();
        if alone && let Some(close) = fences.next() {
            blocks.push(open..close + 2);
        }
    }
    blocks
}
