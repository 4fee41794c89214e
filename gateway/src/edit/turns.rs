//! Queues this process's edits to one note, so that they do not race each other again and again.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use mdhive_proto::{Error, Kind, Result};
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::context::Context;

/// Each note being edited, by vault and path.
type Queues = HashMap<(i64, String), Weak<Mutex<()>>>;

#[derive(Default)]
pub struct Turns(parking_lot::Mutex<Queues>);

impl Turns {
    pub async fn take(&self, cx: &Context<'_>, path: &str) -> Result<OwnedMutexGuard<()>> {
        let queue = {
            let mut queues = self.0.lock();
            queues.retain(|_, queue| queue.strong_count() > 0);
            let known = queues.entry((cx.vault.id, path.to_owned())).or_default();
            let queue = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&queue);
            queue
        };
        tokio::time::timeout(cx.call.patience(), queue.lock_owned()).await.map_err(|_| {
            Error::new(Kind::VaultLocked, format!("other edits kept {path} busy for too long"))
                .retry_after(2)
                .hint("Try again.")
        })
    }
}
