//! Full-text search over a vault, as a cache of the store's log.
//!
//! `document` turns a note into terms, `index` keeps them, `query` ranks notes by them, and
//! `passages` and `context` pick what to show. `grep` matches the text itself. This crate knows nothing of MCP, SQL or the graph.

mod context;
mod document;
mod grams;
mod grep;
mod index;
mod mentions;
mod passages;
mod query;
mod service;
mod stored;
mod words;

use std::sync::Arc;

use mdhive_proto::pb::search_server::SearchServer;
use mdhive_runtime::follow::Follower;
use mdhive_runtime::{Channel, sized};

pub use index::TextIndex;

pub fn serve(follower: Arc<Follower<TextIndex>>) -> Channel {
    Channel::local(sized!(SearchServer::new(service::Search(follower))))
}
