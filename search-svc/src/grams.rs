//! Says, without reading a note, that it cannot hold some text.
//!
//! Each note has a Bloom filter of every four bytes in a row, without their case. The word index
//! cannot do this: a pattern may be part of a word, or no word at all.

const GRAM: usize = 4;
/// Of the filter, for each byte of the note. About half of them end up set.
const BITS_PER_BYTE: f64 = 0.8;

/// Any mapping would be sound, so long as texts and patterns get the same.
pub fn caseless(c: char) -> char {
    match c {
        ..'\u{80}' => c.to_ascii_lowercase(),
        '\u{3000}'..'\u{a000}' => c,
        _ => c.to_uppercase().flat_map(char::to_lowercase).next().unwrap_or(c),
    }
}

/// Visits the hash of each gram.
pub fn each_gram(text: &str, mut visit: impl FnMut(u32)) {
    let (mut window, mut seen) = (0u32, 0);
    let mut push = |byte: u8| {
        (window, seen) = (window << 8 | u32::from(byte), seen + 1);
        if seen >= GRAM {
            visit((u64::from(window).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32);
        }
    };
    for c in text.chars() {
        match u8::try_from(c) {
            Ok(byte @ ..0x80) => push(byte.to_ascii_lowercase()),
            _ => caseless(c).encode_utf8(&mut [0; 4]).bytes().for_each(&mut push),
        }
    }
}

fn place(bytes: usize, gram: u32) -> (usize, u8) {
    let bit = (u64::from(gram) * (bytes as u64 * 8)) >> 32;
    (bit as usize / 8, 1 << (bit % 8))
}

pub fn filter_of(text: &str) -> Vec<u8> {
    let mut filter = vec![0; 16 + (text.len() as f64 * BITS_PER_BYTE / 8.0) as usize];
    each_gram(text, |gram| {
        let (index, bit) = place(filter.len(), gram);
        filter[index] |= bit;
    });
    filter
}

pub fn may_hold(filter: &[u8], gram: u32) -> bool {
    let (index, bit) = place(filter.len(), gram);
    filter[index] & bit != 0
}
