//! What every role needs to run: calls with identity, trace and deadline; gRPC serving and dialling;
//! following the change log; logging and shutdown. It knows no one service.

mod call;
mod channel;
pub mod follow;
mod process;
mod serve;
mod supplied;
mod trace;

pub use call::{Call, Reply, answer};
pub use channel::{Channel, Secret};
pub use process::{blocking, blocking_if, in_parallel, init_logging, private_dir, shutdown_signal};
pub use serve::{parse_bind, serve};
pub use supplied::{SuppliedTokens, TokenHash, first_token, hash_token, token_id};
pub use trace::Trace;

/// A generated client or server that takes mdhive's largest message.
#[macro_export]
macro_rules! sized {
    ($endpoint:expr) => {
        $endpoint.max_decoding_message_size(::mdhive_proto::limits::MESSAGE)
    };
}
