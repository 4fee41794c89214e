//! Reads back the terms that `document` has listed.

use tantivy::tokenizer::{Token, TokenStream, Tokenizer};

use crate::document::{NEXT_POSITION, SAME_POSITION};

/// The terms in a list, with their positions.
pub fn replay(terms: &str) -> Terms<'_> {
    Terms { rest: terms, position: 0 }
}

pub struct Terms<'a> {
    rest: &'a str,
    position: u32,
}

impl<'a> Iterator for Terms<'a> {
    type Item = (&'a str, u32);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let end = self.rest.bytes().position(|byte| byte == NEXT_POSITION || byte == SAME_POSITION)?;
            let found = (&self.rest[..end], self.position);
            self.position += u32::from(self.rest.as_bytes()[end] == NEXT_POSITION);
            self.rest = &self.rest[end + 1..];
            if end > 0 {
                return Some(found);
            }
        }
    }
}

/// Hands tantivy terms that are already made.
#[derive(Clone, Default)]
pub struct Replay(Token);

pub struct Replaying<'a>(Terms<'a>, &'a mut Token);

impl Tokenizer for Replay {
    type TokenStream<'a> = Replaying<'a>;

    fn token_stream<'a>(&'a mut self, terms: &'a str) -> Replaying<'a> {
        Replaying(replay(terms), &mut self.0)
    }
}

impl TokenStream for Replaying<'_> {
    fn advance(&mut self) -> bool {
        let Some((term, position)) = self.0.next() else { return false };
        self.1.text.clear();
        self.1.text.push_str(term);
        self.1.position = position as usize;
        true
    }

    fn token(&self) -> &Token {
        self.1
    }

    fn token_mut(&mut self) -> &mut Token {
        self.1
    }
}
