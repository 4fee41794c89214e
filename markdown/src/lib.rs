//! Pure functions from a note's bytes to its structure, and edits that change only the bytes they name.
//!
//! [`decode`] turns bytes into text and [`Note::parse`] turns text into headings, blocks, links and
//! tags, each with its byte range. Parsing never fails: broken input yields a result plus warnings.
//! [`resolve`] picks the file that a link means. [`task`], [`deck`] and [`drawing`] read and edit those
//! kinds of content, and [`export`] renders a note. Nothing here does I/O.

mod base;
mod body;
mod canvas;
pub mod deck;
pub mod drawing;
pub mod edit;
pub mod export;
mod field;
mod frontmatter;
mod inline;
mod kind;
mod link;
mod note;
#[cfg(test)]
mod random_notes;
pub mod resolve;
mod section;
mod tag;
pub mod task;
mod text;
mod yaml;

pub use field::Field;
pub use frontmatter::Frontmatter;
pub use kind::{FileKind, file_name, folder, slug, stem, title};
pub use link::{Link, LinkStyle};
pub use note::{Block, BlockKind, Heading, Note};
pub use section::{Purpose, SectionError};
pub use tag::{Tag, is_tag, tag_and_parents};
pub use text::{Decoded, Encoding, Lines, decode, excerpt, fold};
