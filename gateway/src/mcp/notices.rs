//! Notifications that go out before a request's reply.

use rmcp::transport::io::StdioWriter;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Mutex, mpsc};

#[derive(Clone, Copy)]
pub enum Notices<'a> {
    Stdio(&'a Mutex<StdioWriter>),
    /// The first one turns an HTTP reply into a stream.
    Stream(&'a mpsc::Sender<String>),
    /// For a client that takes no stream.
    Nowhere,
}

impl Notices<'_> {
    pub async fn notify(self, method: &str, params: Value) {
        self.send(
            json!({"jsonrpc": "2.0", "method": format!("notifications/{method}"), "params": params})
                .to_string(),
        )
        .await;
    }

    /// A client that has gone ends its request or session anyway, so a failure is not reported.
    pub async fn send(self, mut message: String) {
        match self {
            Self::Stdio(output) => {
                message.push('\n');
                let mut output = output.lock().await;
                if output.write_all(message.as_bytes()).await.is_ok() {
                    drop(output.flush().await);
                }
            }
            Self::Stream(stream) => drop(stream.send(message).await),
            Self::Nowhere => {}
        }
    }
}
