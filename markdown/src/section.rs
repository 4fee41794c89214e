//! Finding a heading, its section or a block by name.

use std::ops::Range;

use crate::note::{Heading, Note};
use crate::text::{fold, line_start};

#[derive(Debug, PartialEq, Eq)]
pub enum SectionError {
    Missing,
    /// Indexes of the headings that match.
    Ambiguous(Vec<usize>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Reading,
    /// Punctuation counts, or text for `C++` would replace that of `C`.
    Writing,
}

/// How closely a heading must match, from strictest to loosest.
type Spelling = fn(&str) -> String;
const SPELLINGS: [Spelling; 3] = [str::to_owned, fold, words];

/// Links drop or replace punctuation, and slugs put hyphens for spaces.
fn words(text: &str) -> String {
    fold(text).chars().filter(|c| c.is_alphanumeric()).collect()
}

impl Heading {
    /// The heading as typed, without its markers.
    fn source<'a>(&self, text: &'a str) -> &'a str {
        let line = text[self.range.clone()].lines().next().unwrap_or("").trim();
        line.trim_start_matches('#').trim()
    }
}

impl Note {
    /// The index of the one heading that `name` means: `Log`, `## Log` or a chain such as `Tue#Log`.
    pub fn heading(&self, text: &str, name: &str, purpose: Purpose) -> Result<usize, SectionError> {
        let found = self.matching_headings(text, name, purpose);
        match found[..] {
            [] => Err(SectionError::Missing),
            [index] => Ok(index),
            _ => Err(SectionError::Ambiguous(found)),
        }
    }

    /// A heading's line, and all up to the next heading that is no deeper.
    pub fn section(&self, text: &str, index: usize) -> Range<usize> {
        let heading = &self.headings[index];
        let next = self.headings[index + 1..].iter().find(|next| next.level <= heading.level);
        line_start(text, heading.range.start)
            ..next.map_or(text.len(), |next| line_start(text, next.range.start))
    }

    /// `range` widened to the heading before it and the next one after it.
    pub fn sections_around(&self, text: &str, range: Range<usize>) -> Range<usize> {
        let starts: Vec<usize> =
            self.headings.iter().map(|heading| line_start(text, heading.range.start)).collect();
        let body = self.frontmatter.as_ref().map(|frontmatter| frontmatter.range.end);
        let edges = || body.iter().chain(&starts).copied();
        let start = edges().filter(|&edge| edge <= range.start).max().unwrap_or(0);
        start..edges().find(|&edge| edge >= range.end && edge > start).unwrap_or(text.len())
    }

    /// `Parent#Child`, which names the heading even when another has the same text.
    pub fn chain(&self, index: usize) -> String {
        let mut level = u8::MAX;
        let mut chain = Vec::new();
        for heading in self.headings[..=index].iter().rev() {
            if heading.level < level {
                level = heading.level;
                chain.push(heading.text.as_str());
            }
        }
        chain.reverse();
        chain.join("#")
    }

    /// Where a link's fragment points. Of equal headings a link means the first.
    pub fn fragment_offset(&self, text: &str, fragment: &str) -> Option<usize> {
        let Some(id) = fragment.strip_prefix('^') else {
            return self
                .matching_headings(text, fragment, Purpose::Reading)
                .first()
                .map(|&index| self.headings[index].range.start);
        };
        let text = self.prose(text);
        let index = self
            .blocks
            .iter()
            .position(|block| block.id(text).is_some_and(|own| own.eq_ignore_ascii_case(id)))?;
        // An id on a line of its own names the block before it.
        let alone = text[self.blocks[index].range.clone()].trim().len() == fragment.len();
        Some(self.blocks[if alone { index.saturating_sub(1) } else { index }].range.start)
    }

    fn matching_headings(&self, text: &str, name: &str, purpose: Purpose) -> Vec<usize> {
        let name = name.trim();
        let bare = name.trim_start_matches('#').trim();
        let marks = name.len() - name.trim_start_matches('#').len();
        let chain: Vec<&str> = bare.split('#').map(str::trim).filter(|step| !step.is_empty()).collect();
        for &spelling in &SPELLINGS[..if purpose == Purpose::Writing { 2 } else { 3 }] {
            // `C# notes` is a heading before it is a chain.
            for steps in [&[name][..], &[bare], &chain] {
                let found = self.headings_at(text, steps, spelling);
                let at_level: Vec<usize> = found
                    .iter()
                    .copied()
                    .filter(|&index| usize::from(self.headings[index].level) == marks)
                    .collect();
                if !found.is_empty() {
                    return if at_level.is_empty() { found } else { at_level };
                }
            }
        }
        Vec::new()
    }

    /// Headings that match the last step, under headings that match the earlier ones in order.
    fn headings_at(&self, text: &str, steps: &[&str], spelling: Spelling) -> Vec<usize> {
        let steps: Vec<String> = steps.iter().map(|step| spelling(step)).collect();
        let Some((last, parents)) = steps.split_last() else { return Vec::new() };
        let is = |heading: &Heading, step: &String| {
            !step.is_empty()
                && (spelling(heading.text.trim()) == *step || spelling(heading.source(text)) == *step)
        };
        let mut found = Vec::new();
        // Each open heading's level, and how many parent steps are matched down to it.
        let mut open: Vec<(u8, usize)> = Vec::new();
        for (index, heading) in self.headings.iter().enumerate() {
            open.retain(|&(level, _)| level < heading.level);
            let matched = open.last().map_or(0, |&(_, matched)| matched);
            if matched == parents.len() && is(heading, last) {
                found.push(index);
            }
            let advances = parents.get(matched).is_some_and(|step| is(heading, step));
            open.push((heading.level, matched + usize::from(advances)));
        }
        found
    }
}
