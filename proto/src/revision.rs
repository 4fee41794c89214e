//! Revisions: opaque to clients, ordered for the store.

use std::fmt;
use std::str::FromStr;

use crate::error::Error;

const RANDOM_BITS: u32 = 24;

/// Names one version of one file in a vault: a sequence number above random bits, which keep a
/// database restored from backup from giving an old revision a new meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(pub i64);

impl Revision {
    /// How many versions the vault gained between the two.
    pub fn distance_from(self, earlier: Self) -> i64 {
        (self.0 >> RANDOM_BITS) - (earlier.0 >> RANDOM_BITS)
    }

    /// Successive revisions after this one.
    pub fn successors(self) -> impl Iterator<Item = Self> {
        let salt = crate::random_id() & ((1 << RANDOM_BITS) - 1);
        ((self.0 >> RANDOM_BITS) + 1..).map(move |number| Self(number << RANDOM_BITS | salt))
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "r{:x}", self.0)
    }
}

impl FromStr for Revision {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = text.strip_prefix('r').and_then(|digits| i64::from_str_radix(digits, 16).ok());
        number.filter(|&number| number > 0).map(Self).ok_or_else(|| {
            Error::invalid(format!("{text:?} is not a revision"))
                .hint("Pass the `revision` of a read or write, unchanged.")
        })
    }
}
