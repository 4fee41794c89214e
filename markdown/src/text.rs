//! Bytes to text, text to lines, and the one way that names are compared.

use std::borrow::Cow;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

pub(crate) const BOM: &str = "\u{feff}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    Utf16,
    /// Some bytes were not UTF-8 and read as U+FFFD.
    Unknown,
}

impl Encoding {
    pub fn warning(self) -> Option<&'static str> {
        match self {
            Self::Utf8 => None,
            Self::Utf16 => Some("the note is saved as UTF-16; save it as UTF-8 to edit it"),
            Self::Unknown => Some(
                "the note is not valid UTF-8 (its encoding may be Latin-1 or Windows-1252), so some \
                 characters read as \u{fffd}; save it as UTF-8 to edit it",
            ),
        }
    }
}

pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    pub encoding: Encoding,
}

/// UTF-8 comes back byte for byte, its BOM included, so that offsets are offsets in the file.
pub fn decode(bytes: &[u8]) -> Decoded<'_> {
    let marked = encoding_rs::Encoding::for_bom(bytes).filter(|(found, _)| *found != encoding_rs::UTF_8);
    let (charset, skip) = marked.unwrap_or((encoding_rs::UTF_8, 0));
    let (text, lossy) = charset.decode_without_bom_handling(&bytes[skip..]);
    let encoding = match (lossy, marked) {
        (true, _) => Encoding::Unknown,
        (false, Some(_)) => Encoding::Utf16,
        (false, None) => Encoding::Utf8,
    };
    Decoded { text, encoding }
}

/// Lower case and NFC: the form in which file names, tags and headings are equal.
pub fn fold(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.to_lowercase().nfc().collect() }
}

/// Where each line starts. Lines count from 1.
pub struct Lines {
    starts: Vec<usize>,
    len: usize,
}

impl Lines {
    pub fn of(text: &str) -> Self {
        let mut starts = vec![0];
        starts.extend(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1));
        if starts.len() > 1 && starts.last() == Some(&text.len()) {
            starts.pop();
        }
        Self { starts, len: text.len() }
    }

    pub fn count(&self) -> u32 {
        self.starts.len() as u32
    }

    pub fn line_at(&self, offset: usize) -> u32 {
        self.starts.partition_point(|&start| start <= offset) as u32
    }

    /// The bytes of lines `first` to `last`, with their line ends.
    pub fn range(&self, first: u32, last: u32) -> Range<usize> {
        let start_of = |index: usize| self.starts.get(index).copied().unwrap_or(self.len);
        start_of(first.saturating_sub(1) as usize)..start_of(last as usize)
    }
}

pub(crate) fn line_start(text: &str, offset: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..offset]).map_or(0, |at| at + 1)
}

/// The offset after the line end that follows `offset`.
pub(crate) fn next_line(text: &str, offset: usize) -> usize {
    memchr::memchr(b'\n', &text.as_bytes()[offset..]).map_or(text.len(), |at| offset + at + 1)
}

/// The line end that new lines in this text should use.
pub(crate) fn line_end(text: &str) -> &'static str {
    if text[..next_line(text, 0)].ends_with("\r\n") { "\r\n" } else { "\n" }
}

/// At most `size` bytes of the line that holds `offset`, with `…` where the line goes on.
pub fn excerpt(text: &str, offset: usize, size: usize) -> String {
    let offset = text.floor_char_boundary(offset);
    let reach = text.ceil_char_boundary(offset.saturating_sub(size));
    let first = reach + line_start(&text[reach..], offset - reach);
    let ahead = text.floor_char_boundary(offset + size + 1);
    let last = next_line(&text[..ahead], offset);
    let wanted = offset.saturating_sub(size / 3).min(last.saturating_sub(size));
    let start = text.ceil_char_boundary(wanted.max(first));
    let end = text.floor_char_boundary((start + size).min(last));
    let cut_before = start > 0 && !text[..start].ends_with('\n');
    let cut_after =
        !text[..end].ends_with('\n') && !matches!(text.as_bytes().get(end), None | Some(b'\r' | b'\n'));
    let mark = |cut| if cut { "…" } else { "" };
    format!("{}{}{}", mark(cut_before), text[start..end].trim_start_matches(BOM).trim(), mark(cut_after))
}

/// Where `part`, which is a slice of `text`, stands in it.
pub(crate) fn range_of(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr() as usize - text.as_ptr() as usize;
    start..start + part.len()
}
