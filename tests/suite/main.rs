//! Black-box tests of the built binary. Most run against one process, against five, and against
//! ten on PostgreSQL; that last wiring is left out, and shown as an ignored test, without `tests/run`.

mod admin;
mod clients;
mod cluster;
mod command_line;
mod context;
mod drawings;
mod edits;
mod export;
mod folder;
mod grep;
mod history;
mod http;
mod inbox;
mod isolation;
mod kubernetes;
mod limits;
mod links;
mod moves;
mod notes;
mod oauth;
mod paths;
mod protocol;
mod query;
mod real_vaults;
mod relevance;
mod replicas;
mod search;
mod slides;
mod subscriptions;
mod tasks;
mod telemetry;
mod transfer;
mod world;
mod writes;
