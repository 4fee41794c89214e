//! Reads LZ-String's base64 form. The `lz-str` crate writes it, but reads with no limit on the
//! output, which can be the square of the input.

use std::ops::Range;

const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

pub(super) enum Fault {
    Damaged,
    TooLarge,
}

/// `most` counts UTF-16 units.
pub(super) fn decompress(packed: &str, most: usize) -> Result<String, Fault> {
    let sextets = packed
        .bytes()
        .filter(|byte| !byte.is_ascii_whitespace())
        .map_while(|byte| ALPHABET.iter().position(|&own| own == byte));
    let mut bits = sextets.flat_map(|sextet| (0..6).rev().map(move |bit| sextet >> bit & 1));
    let mut read = |count: u32| {
        (0..count).try_fold(0, |number, place| Some(number | bits.next()? << place)).ok_or(Fault::Damaged)
    };
    // Every entry has been put out before, so it is a range of the output. The first three codes are signs.
    let (mut out, mut entries) = (Vec::<u16>::new(), vec![0..0; 3]);
    let mut last: Option<Range<usize>> = None;
    loop {
        let start = out.len();
        let entries_then = entries.len() + usize::from(last.is_some());
        match read(usize::BITS - (entries_then - 1).leading_zeros())? {
            2 => return String::from_utf16(&out).map_err(|_| Fault::Damaged),
            width @ (0 | 1) => {
                out.push(read(8 << width)? as u16);
                entries.push(start..start + 1);
            }
            code if code < entries.len() => out.extend_from_within(entries[code].clone()),
            code => {
                out.extend_from_within(last.clone().filter(|_| code == entries.len()).ok_or(Fault::Damaged)?);
                out.push(out[start]);
            }
        }
        entries.extend(last.replace(start..out.len()).map(|last| last.start..last.end + 1));
        if out.len() > most {
            return Err(Fault::TooLarge);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_library_packs_is_read_back_within_the_limit() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..500 {
            let text: String = (0..random.usize(1..600))
                .map(|_| ['a', 'a', 'b', '"', 'é', '庭', '🪁'][random.usize(..7)])
                .collect();
            let (packed, length) = (lz_str::compress_to_base64(&*text), text.encode_utf16().count());
            assert_eq!(decompress(&packed, length).ok().as_ref(), Some(&text));
            assert!(matches!(decompress(&packed, length - 1), Err(Fault::TooLarge)));
            assert!(decompress(&packed[..packed.len() / 3], length).is_err());
        }
    }
}
