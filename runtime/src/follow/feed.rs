//! The pages of changed files between an index's position and the vault's head.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use mdhive_proto::pb::store_client::StoreClient;
use mdhive_proto::{Error, Result, pb};

use crate::{Call, Channel};

const SMALL_ENTRIES: usize = 32;
const SMALL_BYTES: usize = 1 << 20;
const LONG_FEED: u64 = 2000;
const LIGHT_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(super) struct Progress {
    done: AtomicU64,
    total: AtomicU64,
    /// Whether any query has come yet.
    pub is_wanted: AtomicBool,
}

impl Progress {
    pub async fn proves_long(&self) {
        while self.done.load(Ordering::Relaxed) <= LONG_FEED {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    pub fn reset(&self) {
        self.done.store(0, Ordering::Relaxed);
    }

    /// Gives a share, not counts, which would include files that the caller may not read.
    pub fn unfinished(&self, index: &str) -> Error {
        let done = self.done.load(Ordering::Relaxed);
        let percent = (done * 100 / self.total.load(Ordering::Relaxed).max(1)).min(99);
        Error::unavailable(format!("the {index} index is still being built: {percent}% done"))
    }
}

/// A blocking iterator. Each page's `position` is where the index stands once it has that page.
pub struct Feed {
    store: StoreClient<Channel>,
    call: Call,
    runtime: tokio::runtime::Handle,
    vault: i64,
    small: bool,
    first: Option<pb::FollowReply>,
    next: Option<pb::Position>,
    progress: Arc<Progress>,
    /// Of the pages so far.
    pub(super) bytes: usize,
}

impl Feed {
    pub(super) fn new(
        store: StoreClient<Channel>,
        call: &Call,
        vault: i64,
        first: pb::FollowReply,
        progress: Arc<Progress>,
    ) -> Self {
        let runtime = tokio::runtime::Handle::current();
        Self {
            store,
            call: call.clone(),
            runtime,
            vault,
            small: is_small(&first),
            first: Some(first),
            next: None,
            bytes: 0,
            progress,
        }
    }

    /// Whether it is one page of a few files, as after an edit.
    pub fn is_small(&self) -> bool {
        self.small
    }

    /// Tells whether more threads are worth it by now: not for a few short files, nor while no query waits,
    /// since they would hold up other calls. Only before the first page is taken.
    pub fn urgency(&self) -> impl Fn() -> bool + use<> {
        let is_light =
            self.small && self.first.as_ref().is_none_or(|only| only.entries.len() < 2 || !is_heavy(only));
        let progress = self.progress.clone();
        move || !is_light && progress.is_wanted.load(Ordering::Relaxed)
    }

    fn fetch(&self, position: pb::Position) -> Result<pb::FollowReply> {
        let _runtime = self.runtime.enter();
        let page = ask_blocking(&self.store, &self.call, self.vault, position)?;
        if page.diverged {
            return Err(Error::unavailable("the vault's history changed while it was being indexed"));
        }
        Ok(page)
    }
}

impl Iterator for Feed {
    type Item = Result<pb::FollowReply>;

    fn next(&mut self) -> Option<Self::Item> {
        let page = match self.first.take() {
            Some(first) => Ok(first),
            None => self.next.take().map(|position| self.fetch(position))?,
        };
        Some(page.inspect(|page| {
            self.bytes += bytes(page);
            self.next = page.position.filter(|_| page.more);
            self.progress.done.fetch_add(page.entries.len() as u64, Ordering::Relaxed);
            self.progress.total.store(page.files, Ordering::Relaxed);
        }))
    }
}

fn bytes(page: &pb::FollowReply) -> usize {
    page.entries.iter().filter_map(|entry| entry.body.as_ref()).map(|body| body.len()).sum()
}

pub(super) fn is_small(page: &pb::FollowReply) -> bool {
    !page.more && page.entries.len() <= SMALL_ENTRIES && bytes(page) <= SMALL_BYTES
}

pub(super) fn is_heavy(page: &pb::FollowReply) -> bool {
    bytes(page) > LIGHT_BYTES
}

pub(super) async fn ask(
    store: &StoreClient<Channel>,
    call: &Call,
    vault: i64,
    position: pb::Position,
) -> Result<pb::FollowReply> {
    let request = call.as_system().request(pb::FollowRequest { vault, position: Some(position) });
    Ok(store.clone().follow(request).await?.into_inner())
}

pub(super) fn ask_blocking(
    store: &StoreClient<Channel>,
    call: &Call,
    vault: i64,
    position: pb::Position,
) -> Result<pb::FollowReply> {
    tokio::runtime::Handle::current().block_on(ask(store, &call.with_timeout(Call::TIMEOUT), vault, position))
}
