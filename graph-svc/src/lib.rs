//! A vault's structure, as a cache of the store's log: links, tags, titles and aliases.
//!
//! `file` is what is kept of each file, `graph` holds them all in memory, and each query has a
//! module. This crate knows nothing of MCP, SQL or search.

mod affected;
mod file;
mod graph;
mod index;
mod links;
mod listing;
mod properties;
mod query;
mod report;
mod service;
mod suggest;
mod tasks;

use std::sync::Arc;

use mdhive_proto::pb::graph_server::GraphServer;
use mdhive_runtime::follow::Follower;
use mdhive_runtime::{Channel, sized};

pub use index::GraphIndex;

pub fn serve(follower: Arc<Follower<GraphIndex>>) -> Channel {
    Channel::local(sized!(GraphServer::new(service::Service(follower))))
}
