//! Edits as pure functions from text to text.
//!
//! Invariant: an edit changes only the bytes it names. A frontmatter edit is parsed again before it
//! is returned, and refused if any other property changed.

mod properties;
mod tags;

use std::fmt;
use std::ops::Range;

pub use tags::{add_tag, remove_tag};

#[derive(Debug, PartialEq, Eq)]
pub enum EditError {
    /// The frontmatter does not parse, for this reason.
    InvalidFrontmatter(String),
    /// The property is written in a form that cannot be changed in place.
    Unsupported(String),
}

impl fmt::Display for EditError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InvalidFrontmatter(cause) => out.write_str(cause),
            Self::Unsupported(name) => {
                write!(out, "the property `{name}` is written in a form that cannot be edited in place")
            }
        }
    }
}

impl std::error::Error for EditError {}

/// Replacements of byte ranges, applied together.
#[derive(Default)]
struct Splices(Vec<(Range<usize>, String)>);

impl Splices {
    fn replace(&mut self, range: Range<usize>, with: impl Into<String>) {
        self.0.push((range, with.into()));
    }

    fn insert(&mut self, offset: usize, text: impl Into<String>) {
        self.replace(offset..offset, text);
    }

    fn remove(&mut self, range: Range<usize>) {
        self.replace(range, "");
    }

    /// Removals may overlap.
    fn apply(mut self, text: &str) -> String {
        self.0.sort_by_key(|(range, _)| range.start);
        let mut edited = String::with_capacity(text.len() + 64);
        let mut done = 0;
        for (range, with) in self.0 {
            edited.push_str(&text[done..range.start.max(done)]);
            edited.push_str(&with);
            done = done.max(range.end);
        }
        edited + &text[done..]
    }
}
