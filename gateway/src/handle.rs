//! Handles: short signed names for some lines of one revision.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use mdhive_proto::pb;
use prost::encoding::encode_varint;
use sha2::Sha256;

/// A handle grants nothing, so its signature has only to catch alterations and foreign handles.
const SIGNATURE_BYTES: usize = 8;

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

    pub fn sign(&self, revision: i64, first_line: u32, last_line: u32) -> String {
        let mut bytes = Vec::with_capacity(32);
        for number in [revision as u64, first_line.into(), last_line.saturating_sub(first_line).into()] {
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
