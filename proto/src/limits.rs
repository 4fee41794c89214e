//! Sizes that more than one role enforces, in bytes.

pub const NOTE: usize = 10 << 20;
pub const ATTACHMENT: usize = 100 << 20;
pub const QUERY: usize = 2048;
pub const PATH: usize = 4096;
/// What common file systems allow in one name.
pub const PATH_SEGMENT: usize = 255;
/// A whole reply to a client, both channels together.
pub const REPLY: usize = 1 << 20;
/// One gRPC message: the largest file, and room around it.
pub const MESSAGE: usize = ATTACHMENT + (28 << 20);
/// The text around a link or mention.
pub const CONTEXT: usize = 120;

pub fn check_query(query: &str) -> crate::Result<()> {
    let too_long =
        || crate::Error::invalid(format!("a query is at most {QUERY} bytes")).hint("Use fewer words.");
    if query.len() > QUERY { Err(too_long()) } else { Ok(()) }
}
