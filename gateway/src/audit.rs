//! Sends refusals and admin actions to the audit log. The store records writes itself.

use std::sync::Arc;
use std::time::Duration;

use mdhive_proto::{Result, pb};
use mdhive_runtime::Call;
use parking_lot::Mutex;

use crate::Services;

/// Refusals that are alike within this time become one entry, so a flood costs few syncs.
const GATHER: Duration = Duration::from_millis(200);
const MAX_QUEUED: usize = 1000;

#[derive(Clone)]
pub struct Audit {
    services: Services,
    queue: Arc<Mutex<Vec<pb::AuditEvent>>>,
}

impl Audit {
    pub fn new(services: &Services) -> Self {
        Self { services: services.clone(), queue: Arc::default() }
    }

    pub async fn record(&self, events: Vec<pb::AuditEvent>) -> Result<()> {
        self.services.store().audit(Call::system().request(pb::AuditEvents { events })).await?;
        Ok(())
    }

    pub fn record_soon(&self, mut event: pb::AuditEvent) {
        let mut queue = self.queue.lock();
        if queue.is_empty() {
            let audit = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(GATHER).await;
                audit.flush().await;
            });
        } else if queue.len() >= MAX_QUEUED {
            // Still counted, with less detail.
            event = pb::AuditEvent {
                time: event.time,
                tenant: event.tenant,
                outcome: event.outcome,
                count: 1,
                ..Default::default()
            };
        }
        fn likeness(event: &pb::AuditEvent) -> [&String; 6] {
            [&event.subject, &event.path, &event.action, &event.outcome, &event.tenant, &event.vault]
        }
        match queue.iter_mut().find(|queued| likeness(queued) == likeness(&event)) {
            Some(queued) => queued.count += 1,
            None => queue.push(event),
        }
    }

    pub async fn flush(&self) {
        let events = std::mem::take(&mut *self.queue.lock());
        let count = events.len();
        if count > 0
            && let Err(error) = self.record(events).await
        {
            tracing::warn!("{count} entries did not reach the audit log: {error}");
        }
    }
}
