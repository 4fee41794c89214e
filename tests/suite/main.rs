//! Black-box tests of the built binary. Most run against one process and against five.

mod admin;
mod clients;
mod command_line;
mod folder;
mod http;
mod isolation;
mod limits;
mod links;
mod notes;
mod paths;
mod protocol;
mod real_vaults;
mod search;
mod transfer;
mod world;
mod writes;
