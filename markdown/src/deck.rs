//! Marp decks. A slide ends where Marp ends it: at a rule outside any list, quote or code, and
//! before the headings that a `headingDivider` directive names.
//!
//! Invariant: an edited deck is read back, and refused unless it has exactly the slides meant.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::edit::{EditError, with_line_ends_of};
use crate::frontmatter::fences;
use crate::inline::covering;
use crate::text::{BOM, line_end, line_start, next_line, range_of};

pub struct Deck<'a> {
    text: &'a str,
    /// With its fences.
    pub frontmatter: &'a str,
    /// Without the blank lines around them. Never none.
    pub slides: Vec<&'a str>,
    divides_at: Vec<u8>,
}

/// The levels of the last `headingDivider: 2` or `headingDivider: [1, 3]`.
fn divider(directives: &str) -> Option<Vec<u8>> {
    let lines = directives.lines().map(|line| line.trim().trim_start_matches("<!--").trim_start());
    let value =
        lines.filter_map(|line| line.strip_prefix("headingDivider:")).next_back()?.split("-->").next()?;
    let levels: Vec<u8> =
        value.split('#').next()?.bytes().filter(u8::is_ascii_digit).map(|digit| digit - b'0').collect();
    Some(if value.contains('[') { levels } else { (1..=levels.first().copied().unwrap_or(0)).collect() })
}

fn trimmed(slide: &str) -> &str {
    let start = line_start(slide, slide.len() - slide.trim_start().len());
    if slide.trim().is_empty() { &slide[..0] } else { slide[start..].trim_end() }
}

impl<'a> Deck<'a> {
    pub fn parse(text: &'a str) -> Self {
        let bom = if text.starts_with(BOM) { BOM.len() } else { 0 };
        let frontmatter = &text[fences(text).map_or(bom..bom, |(whole, _)| whole)];
        let (start, mut divides_at) = (bom + frontmatter.len(), divider(frontmatter).unwrap_or_default());
        let (mut rules, mut headings, mut code) = (Vec::<Range<usize>>::new(), Vec::new(), Vec::new());
        let (mut depth, mut shows_anything) = (0, false);
        for (event, range) in Parser::new_ext(&text[start..], Options::ENABLE_TABLES).into_offset_iter() {
            let range = start + range.start..start + range.end;
            let (source, line) = (text[range.clone()].trim_start(), line_start(text, range.start).max(start));
            match event {
                Event::Rule if depth == 0 => rules.push(line..next_line(text, range.start)),
                Event::Start(Tag::Heading { level, .. }) if shows_anything => {
                    headings.push((level as u8, line..line))
                }
                Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) if source.starts_with("<!--") => {
                    divides_at = divider(source).unwrap_or(divides_at)
                }
                Event::Start(Tag::CodeBlock(_)) => code.push(range),
                _ => {}
            }
            shows_anything |= depth == 0 && !source.starts_with("<!--") && !source.starts_with("<style");
            depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
        }
        rules.extend(headings.into_iter().filter(|(level, _)| divides_at.contains(level)).map(|(_, at)| at));
        let maths = crate::body::math_blocks(text, start, &code);
        rules.retain(|rule| covering(&maths, rule.start).is_none());
        rules.sort_by_key(|rule| rule.start);
        let starts = [start].into_iter().chain(rules.iter().map(|rule| rule.end));
        let slides = starts
            .zip(rules.iter().map(|rule| rule.start).chain([text.len()]))
            .map(|(start, end)| trimmed(&text[start..end]))
            .collect();
        Self { text, frontmatter, slides, divides_at }
    }

    fn between(&self, one: usize) -> &'a str {
        &self.text[range_of(self.text, self.slides[one]).end..range_of(self.text, self.slides[one + 1]).start]
    }

    /// No rule before a heading that divides by itself, since the two would make an empty slide.
    fn gap_before(&self, slide: &str) -> String {
        let level = slide.bytes().take_while(|&byte| byte == b'#').count();
        let divides = self.divides_at.contains(&(level.min(7) as u8)) && slide[level..].starts_with(' ');
        if divides { "\n\n" } else { "\n\n---\n\n" }.replace('\n', line_end(self.text))
    }

    /// The deck with these slides: each an old one by its index, or new text.
    pub fn with(&self, slides: &[Result<usize, &str>]) -> Result<String, EditError> {
        let text_of = |slide: &Result<usize, &str>| {
            slide.map_or_else(
                |new| with_line_ends_of(self.text, trimmed(new)),
                |old| self.slides[old].to_owned(),
            )
        };
        let mut texts: Vec<String> = slides.iter().map(text_of).collect();
        texts.extend(texts.is_empty().then(String::new));
        let head = &self.text[..range_of(self.text, self.slides[0]).start];
        let tail = &self.text[range_of(self.text, self.slides[self.slides.len() - 1]).end..];
        let end = line_end(self.text);
        let lead = if head.trim_start_matches(BOM).is_empty() || head.ends_with('\n') { "" } else { end };
        // First with the separators where they stand; failing that, with new ones beside what moved.
        for keeps_places in [texts.len() == self.slides.len(), false] {
            let mut edited = format!("{head}{lead}{}", texts[0]);
            for index in 1..texts.len() {
                edited += &match (slides[index - 1], slides[index]) {
                    _ if keeps_places => self.between(index - 1).to_owned(),
                    (Ok(one), Ok(next)) if next == one + 1 => self.between(one).to_owned(),
                    _ => self.gap_before(&texts[index]),
                };
                edited += &texts[index];
            }
            edited += if tail.is_empty()
                && self.slides[self.slides.len() - 1].is_empty()
                && !texts[texts.len() - 1].is_empty()
            {
                end
            } else {
                tail
            };
            let after = Deck::parse(&edited);
            if after.slides == texts && after.frontmatter.trim_end() == self.frontmatter.trim_end() {
                return Ok(edited);
            }
        }
        let hint = "Give one slide at a time: without a `---` line or a heading that divides, and with its code fences and comments closed.";
        Err(EditError::Refused(
            "Marp would then divide the deck into other slides than were meant".to_owned(),
            hint,
        ))
    }

    pub fn create(theme: &str, paginate: bool, slides: &[&str]) -> Result<String, EditError> {
        let empty = crate::edit::set_property("---\nmarp: true\n---\n", "theme", &theme.into())?;
        let empty = crate::edit::set_property(&empty, "paginate", &paginate.into())? + "\nx\n";
        Deck::parse(&empty).with(&slides.iter().copied().map(Err).collect::<Vec<_>>())
    }
}
