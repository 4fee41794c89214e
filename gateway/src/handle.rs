//! Handles: short signed names for a part of one revision.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use mdhive_proto::pb;
use prost::encoding::{decode_varint, encode_varint};
use sha2::Sha256;

/// A handle grants nothing, so its signature has only to catch alterations and foreign handles.
const SIGNATURE_BYTES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Opens {
    /// The sections that its bytes stand in.
    Around,
    /// Just its bytes: from the start, or from the end, if not all fit.
    Forwards,
    Backwards,
}

pub struct Handle {
    pub revision: i64,
    pub bytes: Range<usize>,
    pub opens: Opens,
}

/// Each vault has its own key, so the signature is what names the vault.
pub struct Handles(Hmac<Sha256>);

impl Handles {
    pub fn of(vault: &pb::Vault) -> Self {
        Self(Hmac::new_from_slice(&vault.handle_key).expect("HMAC takes a key of any length"))
    }

    /// A signature over some texts, of which the first says what it is for.
    pub fn seal(&self, parts: &[&str]) -> String {
        let signed = serde_json::to_vec(parts).unwrap_or_default();
        URL_SAFE_NO_PAD
            .encode(&self.0.clone().chain_update(signed).finalize().into_bytes()[..2 * SIGNATURE_BYTES])
    }

    pub fn passage(&self, revision: i64, passage: &pb::Passage) -> String {
        self.sign(&Handle {
            revision,
            bytes: passage.start as usize..passage.end as usize,
            opens: Opens::Around,
        })
    }

    /// `None` unless this vault's key signed exactly this text.
    pub fn open(&self, text: &str) -> Option<Handle> {
        let bytes = URL_SAFE_NO_PAD.decode(text.trim()).ok()?;
        let (mut rest, signature) = bytes.split_last_chunk::<SIGNATURE_BYTES>()?;
        self.0.clone().chain_update(rest).verify_truncated_left(signature).ok()?;
        let [revision, start, packed] = [(); 3].map(|()| decode_varint(&mut rest).ok());
        let (start, packed) = (start? as usize, packed? as usize);
        let opens = *[Opens::Around, Opens::Forwards, Opens::Backwards].get(packed % 4)?;
        Some(Handle { revision: revision? as i64, bytes: start..start + packed / 4, opens })
    }

    pub fn sign(&self, Handle { revision, bytes: range, opens }: &Handle) -> String {
        let mut bytes = Vec::with_capacity(32);
        for number in [*revision as u64, range.start as u64, range.len() as u64 * 4 + *opens as u64] {
            encode_varint(number, &mut bytes);
        }
        let signature = self.0.clone().chain_update(&bytes).finalize().into_bytes();
        bytes.extend_from_slice(&signature[..SIGNATURE_BYTES]);
        URL_SAFE_NO_PAD.encode(bytes)
    }
}

/// A UUID for the block at a line, the same for as long as the note is.
pub fn block_id(path: &str, line: u32) -> String {
    let bits = xxhash_rust::xxh3::xxh3_128_with_seed(path.as_bytes(), line.into());
    let hex = format!("{:032x}", bits & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
