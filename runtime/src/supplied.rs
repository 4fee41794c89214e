//! Tokens that come from the environment and from files, not from the database.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use mdhive_proto::{Error, Result, Scope, pb};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

/// Only a hash is ever kept or compared, so a comparison's time says nothing of the token.
pub type TokenHash = [u8; 32];

pub fn hash_token(token: &str) -> TokenHash {
    Sha256::digest(token.as_bytes()).into()
}

/// Names a token in lists and logs.
pub fn token_id(hash: &[u8]) -> String {
    hash.iter().take(6).fold("pat-".to_owned(), |id, byte| id + &format!("{byte:02x}"))
}

type Scopes = HashMap<TokenHash, u32>;

#[derive(Default)]
pub struct SuppliedTokens {
    tenant: String,
    token: Option<TokenHash>,
    file: Option<TokenFile>,
    operator_file: Option<TokenFile>,
}

struct TokenFile {
    path: PathBuf,
    /// A hash of the text last read, and its tokens.
    last: Mutex<(TokenHash, Scopes)>,
}

impl SuppliedTokens {
    pub fn new(
        tenant: &str,
        token: Option<&str>,
        file: Option<&Path>,
        operator_file: Option<&Path>,
    ) -> Result<Self> {
        Ok(Self {
            tenant: tenant.to_owned(),
            token: token.map(str::trim).filter(|token| !token.is_empty()).map(hash_token),
            file: file.map(TokenFile::open).transpose()?,
            operator_file: operator_file.map(TokenFile::open).transpose()?,
        })
    }

    pub fn any(&self) -> bool {
        self.token.is_some() || self.file.is_some() || self.operator_file.is_some()
    }

    pub fn has_file(&self) -> bool {
        self.file.is_some()
    }

    pub fn find(&self, hash: &TokenHash) -> Option<pb::Supplied> {
        let own = || pb::Supplied { tenant: self.tenant.clone(), scopes: Scope::USUAL };
        self.find_in_files(hash).or_else(|| (self.token.as_ref() == Some(hash)).then(own))
    }

    /// Reads them again, so a change to them needs no restart.
    pub fn find_in_files(&self, hash: &TokenHash) -> Option<pb::Supplied> {
        let in_file = |file: &Option<TokenFile>| file.as_ref()?.find(hash);
        if in_file(&self.operator_file).is_some() {
            return Some(pb::Supplied { tenant: String::new(), scopes: Scope::EVERY });
        }
        Some(pb::Supplied { tenant: self.tenant.clone(), scopes: in_file(&self.file)? })
    }
}

impl TokenFile {
    fn open(path: &Path) -> Result<Self> {
        let unusable = |cause: String| Error::invalid(format!("the token file {} {cause}", path.display()));
        let text =
            std::fs::read_to_string(path).map_err(|error| unusable(format!("cannot be read: {error}")))?;
        let (tokens, faults) = parse(&text);
        match faults.first() {
            Some(fault) => Err(unusable(fault.clone())),
            None => Ok(Self { path: path.to_owned(), last: Mutex::new((hash_token(&text), tokens)) }),
        }
    }

    /// A file that cannot be read admits nobody, and a faulty line only loses its own token.
    fn find(&self, hash: &TokenHash) -> Option<u32> {
        let text = std::fs::read_to_string(&self.path).unwrap_or_default();
        let mut last = self.last.lock();
        if last.0 != hash_token(&text) {
            let (tokens, faults) = parse(&text);
            faults.iter().for_each(|fault| tracing::warn!("the token file {fault}"));
            tracing::info!("the token file now holds {} tokens", tokens.len());
            *last = (hash_token(&text), tokens);
        }
        last.1.get(hash).copied()
    }
}

/// Each token with its list of scopes, if it has one, and its line's number.
fn lines(text: &str) -> impl Iterator<Item = (&str, Option<&str>, usize)> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(|(line, number)| {
        match line.split_once(|c: char| c == ':' || c.is_whitespace()) {
            Some((token, list)) => (token, Some(list.trim_start().trim_start_matches(':')), number),
            None => (line, None, number),
        }
    })
}

pub fn first_token(text: &str) -> Option<&str> {
    lines(text).next().map(|(token, ..)| token)
}

/// A fault never quotes its line, which may hold a secret.
fn parse(text: &str) -> (Scopes, Vec<String>) {
    let (mut tokens, mut faults) = (Scopes::new(), Vec::new());
    for (token, list, number) in lines(text) {
        match list.map_or(Ok(Scope::USUAL), Scope::parse_list) {
            Ok(scopes) if !token.is_empty() => drop(tokens.insert(hash_token(token), scopes)),
            _ => {
                let known = Scope::names(Scope::EVERY).join(", ");
                faults.push(format!(
                    "has an unknown scope or no token on line {number}; the scopes are {known}"
                ));
            }
        }
    }
    (tokens, faults)
}
