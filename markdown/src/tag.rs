//! What counts as a tag.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    /// Without the `#`.
    pub name: String,
    /// The bytes of an inline tag with its `#`, or the key of the `tags` property.
    pub range: Range<usize>,
    pub inline: bool,
}

/// Letters, digits, `_`, `-`, `/` and symbols such as emoji, with at least one that is not a digit.
pub fn is_tag(name: &str) -> bool {
    name.chars().all(is_tag_char) && name.chars().any(|c| !c.is_ascii_digit() && c != '/')
}

pub(crate) fn is_tag_char(c: char) -> bool {
    match c {
        '_' | '-' | '/' | '\u{200c}' | '\u{200d}' => true,
        _ if c.is_alphanumeric() => true,
        // General, supplemental, CJK and full-width punctuation.
        '\u{2000}'..='\u{206f}'
        | '\u{2e00}'..='\u{2e7f}'
        | '\u{3000}'..='\u{303f}'
        | '\u{ff00}'..='\u{ff65}' => false,
        _ => c > '\u{bf}' && !c.is_whitespace() && c != '\u{feff}',
    }
}

/// `a/b/c` is also filed under `a/b` and `a`.
pub fn tag_and_parents(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(at, _)| &name[..at]).chain([name]).filter(|tag| !tag.is_empty())
}
