//! An OAuth 2.1 issuer for each tenant.
//!
//! Invariant: nothing of a sign-in is in a process's memory, so any step may land on any replica.
//! Nothing is stored for a visitor who has not signed in, but for a dynamic client and a count of
//! attempts. Tokens are random and opaque, so there is no signing key to rotate.

mod authorize;
pub mod clients;
mod exchange;
mod metadata;
mod parameters;
mod provider;
pub mod redirects;
