//! Scopes match exactly: none implies another.

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    // The values are stored, as bit numbers.
    Read = 0,
    Write = 1,
    Index = 2,
    Search = 3,
    Organize = 4,
    Link = 5,
    Admin = 6,
}

impl Scope {
    pub const ALL: [Self; 7] =
        [Self::Read, Self::Write, Self::Index, Self::Search, Self::Organize, Self::Link, Self::Admin];
    /// All but `kb:admin`.
    pub const USUAL: u32 = Self::Admin.bit() - 1;
    pub const EVERY: u32 = Self::USUAL | Self::Admin.bit();
    /// The scopes that let a caller change a vault.
    pub const CHANGING: u32 = Self::Write.bit() | Self::Organize.bit();

    /// Stored with the scopes, though it takes away: such a token changes a vault only by capturing.
    pub const INBOX_ONLY: u32 = 1 << 7;

    pub const fn bit(self) -> u32 {
        1 << self as u32
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "kb:read",
            Self::Write => "kb:write",
            Self::Index => "kb:index",
            Self::Search => "kb:search",
            Self::Organize => "kb:organize",
            Self::Link => "kb:link",
            Self::Admin => "kb:admin",
        }
    }

    pub fn names(scopes: u32) -> Vec<&'static str> {
        Self::ALL.into_iter().filter(|scope| scopes & scope.bit() != 0).map(Self::name).collect()
    }

    /// What it lets a program do, for the person who is asked to allow it.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Read => "Read notes and their history",
            Self::Write => "Create, change and delete notes",
            Self::Index => "Rebuild the search index",
            Self::Search => "Search notes",
            Self::Organize => "Move notes, and change tags and properties",
            Self::Link => "Check links",
            Self::Admin => "Manage the tenant",
        }
    }

    /// Reads `kb:read,kb:search`. The `kb:` may be left out.
    pub fn parse_list(list: &str) -> Result<u32> {
        let mut scopes = 0;
        for name in list.split(|c: char| c == ',' || c.is_whitespace()).filter(|name| !name.is_empty()) {
            let is_it = |scope: &Self| {
                [scope.name(), &scope.name()[3..]].iter().any(|own| own.eq_ignore_ascii_case(name))
            };
            let Some(scope) = Self::ALL.into_iter().find(is_it) else {
                let known = Self::ALL.map(|scope| scope.name().to_owned());
                return Err(
                    Error::invalid(format!("unknown scope `{name}`")).candidates("The scopes are", known)
                );
            };
            scopes |= scope.bit();
        }
        Ok(scopes)
    }
}
