//! Caps the calls of one tenant that are being worked on, with a bounded queue behind them.

use std::collections::HashMap;
use std::sync::Arc;

use mdhive_proto::Result;
use mdhive_runtime::Call;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::too_many;

const QUEUED_PER_PLACE: u32 = 8;

type Key = (String, u32);

/// Each busy tenant's places, and how many calls hold or await one.
#[derive(Default)]
pub struct InFlight(Mutex<HashMap<Key, (Arc<Semaphore>, u32)>>);

pub struct Slot<'a> {
    owner: &'a InFlight,
    key: Key,
    _place: Option<OwnedSemaphorePermit>,
}

impl InFlight {
    fn join(&self, tenant: &str, places: u32) -> (Slot<'_>, Arc<Semaphore>, u32) {
        let key = (tenant.to_owned(), places);
        let mut tenants = self.0.lock();
        let (semaphore, callers) =
            tenants.entry(key.clone()).or_insert_with(|| (Arc::new(Semaphore::new(places as usize)), 0));
        *callers += 1;
        (Slot { owner: self, key, _place: None }, semaphore.clone(), *callers)
    }

    /// A place, if one is free now.
    pub fn try_enter(&self, tenant: &str, places: u32) -> Option<Slot<'_>> {
        let (slot, _, callers) = self.join(tenant, places);
        (callers <= places).then_some(slot)
    }

    pub async fn enter(&self, tenant: &str, places: u32) -> Result<Slot<'_>> {
        let (mut slot, semaphore, callers) = self.join(tenant, places);
        let busy = || too_many(&format!("the tenant has more calls under way than its cap of {places}"), 1);
        if callers > places.saturating_mul(1 + QUEUED_PER_PLACE) {
            return Err(busy());
        }
        slot._place =
            tokio::time::timeout(Call::TIMEOUT, semaphore.acquire_owned()).await.map_err(|_| busy())?.ok();
        Ok(slot)
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut tenants = self.owner.0.lock();
        let Some((_, callers)) = tenants.get_mut(&self.key) else { return };
        *callers -= 1;
        if *callers == 0 {
            tenants.remove(&self.key);
        }
    }
}
