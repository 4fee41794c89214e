//! Keeps a replica's indexes in step with the store's change log.
//!
//! Invariant: an index handed to a query reflects every change acknowledged before the query
//! arrived. The store is asked for its head on every query, and queries share only a question
//! that was sent after they arrived. An index is a cache: deleting it loses nothing.

mod cache;
mod feed;
mod slot;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use mdhive_proto::pb::store_client::StoreClient;
use mdhive_proto::{Access, Error, Kind, Result, pb};
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

pub use self::cache::{load_cache, save_cache, unwritable};
pub use self::feed::Feed;
use self::feed::Progress;
pub use self::slot::Slot;
use crate::telemetry::{KeyValue, metrics};
use crate::{Call, Channel, blocking, blocking_if, give_back, sized};

/// Each open index holds a descriptor and some mappings.
const MAX_OPEN: usize = 256;
const ERASURE_POLL: Duration = Duration::from_secs(1);
const ERASURE_OVERLAP_MILLIS: i64 = 60_000;
const BACKGROUND_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// One vault's cache. Only one [`Index::apply`] runs at a time; queries may run beside it.
pub trait Index: Send + Sync + Sized + 'static {
    const NAME: &str;
    /// A cache of another version is deleted unread.
    const VERSION: u32;

    /// Opens what the slot holds, or an empty index in an empty slot.
    fn open(slot: Slot) -> Result<Self>;
    fn slot(&self) -> &Slot;
    fn position(&self) -> pb::Position;
    /// Takes in every page of the feed, and moves its position with them.
    fn apply(self: &Arc<Self>, feed: &mut Feed) -> Result<()>;
    /// Does ahead of time what the first queries would otherwise pay for.
    fn prepare(&self, _: &Access) {}
    /// Roughly, in bytes.
    fn memory(&self) -> usize;
}

pub struct Follower<I> {
    store: StoreClient<Channel>,
    root: PathBuf,
    memory_budget: usize,
    vaults: Mutex<HashMap<i64, Arc<Followed<I>>>>,
    purged: Mutex<HashMap<i64, i64>>,
    clock: AtomicU64,
}

struct Followed<I> {
    id: i64,
    /// Held while the store is asked and its answer applied.
    turn: Arc<tokio::sync::Mutex<Turn>>,
    questions_sent: AtomicU64,
    index: Mutex<Option<Arc<I>>>,
    last_used: AtomicU64,
    progress: Arc<Progress>,
    /// When the last rebuild that succeeded began. Held during one.
    rebuilt: tokio::sync::Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Turn {
    /// The number of the last question whose answer is in the index.
    answered: u64,
    tenant: Arc<str>,
}

struct Current<I> {
    index: Arc<I>,
    tenant: Arc<str>,
}

impl<I> Current<I> {
    fn seen_by(self, call: &Call, vault: i64) -> Result<(Arc<I>, Access<'_>)> {
        Ok((self.index, call.caller.access(&self.tenant, vault)?))
    }
}

impl<I: Index> Follower<I> {
    pub fn new(store: Channel, data_dir: &Path, memory_budget: usize) -> Arc<Self> {
        Arc::new(Self {
            store: sized!(StoreClient::new(store)),
            root: slot::root(data_dir, I::NAME, I::VERSION),
            memory_budget,
            vaults: Mutex::default(),
            purged: Mutex::default(),
            clock: AtomicU64::new(0),
        })
    }

    /// The vault's index, up to date, and what the caller may see of it.
    pub async fn current<'a>(self: &Arc<Self>, call: &'a Call, vault: i64) -> Result<(Arc<I>, Access<'a>)> {
        let followed = self.followed(vault);
        followed.progress.is_wanted.store(true, Ordering::Relaxed);
        let Ok(current) = tokio::time::timeout(call.patience(), self.catch_up(call, &followed)).await else {
            return Err(followed.progress.unfinished(I::NAME));
        };
        current?.seen_by(call, vault)
    }

    /// The same, or `None` as soon as that turns out to take many files. The index goes on with them, in no hurry.
    pub async fn current_if_near<'a>(
        self: &Arc<Self>,
        call: &'a Call,
        vault: i64,
    ) -> Result<Option<(Arc<I>, Access<'a>)>> {
        let followed = self.followed(vault);
        tokio::select! {
            biased;
            current = self.catch_up(call, &followed) => current?.seen_by(call, vault).map(Some),
            () = followed.progress.proves_long() => Ok(None),
        }
    }

    /// Builds a new index beside the old one, which serves until the new one is swapped in.
    pub async fn rebuild(self: &Arc<Self>, call: &Call, vault: i64) -> Result<()> {
        let asked = Instant::now();
        self.current(call, vault).await?;
        let followed = self.followed(vault);
        // Calls that wait together share the next rebuild.
        let mut rebuilt = followed.rebuilt.lock().await;
        let began = Instant::now();
        if rebuilt.is_some_and(|last| last > asked) {
            return Ok(());
        }
        let index = blocking(|| Slot::fresh(&self.dir(vault)).and_then(I::open).map(Arc::new))?;
        let built = async {
            let first = feed::ask(&self.store, call, vault, index.position()).await?;
            let progress = Arc::new(Progress::default());
            progress.is_wanted.store(true, Ordering::Relaxed);
            blocking(|| index.apply(&mut Feed::new(self.store.clone(), call, vault, first, progress)))
        };
        built.await.inspect_err(|_| index.slot().discard())?;
        // The next query's own question brings it up to the head.
        let mut turn = followed.turn.lock().await;
        turn.answered = 0;
        let old = followed.index.lock().replace(index);
        old.inspect(|old| old.slot().discard());
        *rebuilt = Some(began);
        Ok(())
    }

    /// Indexes the store's folder vaults before anyone asks, and gives their indexes.
    pub async fn warm_up(self: &Arc<Self>) -> Vec<Arc<I>> {
        let vaults = loop {
            match self
                .store
                .clone()
                .list_vaults(Call::system().request(pb::ListVaultsRequest::default()))
                .await
            {
                Ok(list) => break list.into_inner().vaults,
                Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        };
        let mut indexes = Vec::new();
        let call = Call::system().with_timeout(BACKGROUND_TIMEOUT);
        for vault in vaults.iter().filter(|vault| vault.is_folder) {
            let current = self.catch_up(&call, &self.followed(vault.id)).await;
            match current.and_then(|current| current.seen_by(&call, vault.id)) {
                Ok((index, access)) => blocking(|| indexes.push_mut(index).prepare(&access)),
                Err(error) => tracing::warn!("the {} index of {} is not ready: {error}", I::NAME, vault.name),
            }
        }
        indexes
    }

    /// Drops the caches of erased vaults, for as long as the process runs.
    pub async fn keep_erasing(self: Arc<Self>) {
        let mut since = 0;
        loop {
            since = self.erase(since).await.unwrap_or(since);
            tokio::time::sleep(ERASURE_POLL).await;
        }
    }

    /// Drops the caches of the vaults erased since a time, and returns the time to ask from next.
    pub async fn erase(&self, since: i64) -> Result<i64> {
        let asked =
            self.store.clone().erasures(Call::system().request(pb::ErasuresRequest { since })).await?;
        let erasures = asked.into_inner().erasures;
        blocking_if(!erasures.is_empty(), || {
            // A vault that goes on loses its cache once for each purge.
            let is_new = |erasure: &&pb::Erasure| {
                !erasure.still_exists
                    || self.purged.lock().insert(erasure.vault, erasure.time) != Some(erasure.time)
            };
            erasures.iter().filter(is_new).for_each(|erasure| self.forget(erasure.vault));
        });
        // Asking again for the last while also catches a cache that was still being written.
        let settled = mdhive_proto::now() - ERASURE_OVERLAP_MILLIS;
        Ok(erasures.iter().map(|erasure| (erasure.time + 1).min(settled)).max().unwrap_or(since))
    }

    fn dir(&self, vault: i64) -> PathBuf {
        self.root.join(format!("{vault:x}"))
    }

    fn followed(&self, id: i64) -> Arc<Followed<I>> {
        let new = || Followed {
            id,
            turn: Arc::default(),
            questions_sent: AtomicU64::new(0),
            index: Mutex::new(None),
            last_used: AtomicU64::new(0),
            progress: Arc::default(),
            rebuilt: tokio::sync::Mutex::default(),
        };
        let followed = self.vaults.lock().entry(id).or_insert_with(|| Arc::new(new())).clone();
        followed.last_used.store(self.clock.fetch_add(1, Ordering::Relaxed), Ordering::Relaxed);
        followed
    }

    async fn catch_up(self: &Arc<Self>, call: &Call, followed: &Arc<Followed<I>>) -> Result<Current<I>> {
        let sent_before_arrival = followed.questions_sent.load(Ordering::SeqCst);
        let turn = followed.turn.clone().lock_owned().await;
        let open = followed.index.lock().clone();
        let labels = [
            KeyValue::new("index", I::NAME),
            KeyValue::new("result", if open.is_some() { "hit" } else { "miss" }),
        ];
        metrics::record(|metrics| metrics.cache_lookups.add(1, &labels));
        let Some(index) = open else { return self.in_background(call, followed, turn, None).await };
        if turn.answered > sent_before_arrival {
            return Ok(Current { index, tenant: turn.tenant.clone() });
        }
        let question = followed.questions_sent.fetch_add(1, Ordering::SeqCst) + 1;
        let reply = feed::ask(&self.store, call, followed.id, index.position()).await?;
        if reply.diverged || !feed::is_small(&reply) || (!reply.entries.is_empty() && index.slot().is_lost())
        {
            return self.in_background(call, followed, turn, Some((question, reply))).await;
        }
        blocking_if(feed::is_heavy(&reply), || self.apply(call, followed, turn, index, question, reply))
    }

    /// Long work goes on, holding the turn, when the call that started it gives up.
    async fn in_background(
        self: &Arc<Self>,
        call: &Call,
        followed: &Arc<Followed<I>>,
        turn: OwnedMutexGuard<Turn>,
        asked: Option<(u64, pb::FollowReply)>,
    ) -> Result<Current<I>> {
        let (this, followed, call) = (self.clone(), followed.clone(), call.with_timeout(BACKGROUND_TIMEOUT));
        let work = tokio::task::spawn_blocking(move || {
            let result = this.open_and_apply(&call, &followed, turn, asked);
            if result.as_ref().is_err_and(|error| error.kind() == Kind::NotFound) {
                this.forget(followed.id);
            }
            this.evict();
            result
        });
        work.await.map_err(Error::internal)?
    }

    fn open_and_apply(
        &self,
        call: &Call,
        followed: &Followed<I>,
        turn: OwnedMutexGuard<Turn>,
        mut asked: Option<(u64, pb::FollowReply)>,
    ) -> Result<Current<I>> {
        loop {
            let open = followed.index.lock().clone();
            let index = open.map_or_else(|| self.open(followed.id), Ok)?;
            *followed.index.lock() = Some(index.clone());
            let (question, reply) = match asked.take() {
                Some(asked) => asked,
                None => {
                    let question = followed.questions_sent.fetch_add(1, Ordering::SeqCst) + 1;
                    (question, feed::ask_blocking(&self.store, call, followed.id, index.position())?)
                }
            };
            if index.slot().is_lost() {
                tracing::warn!("the {} index has been deleted; rebuilding it", I::NAME);
                *followed.index.lock() = None;
                continue;
            }
            if !reply.diverged {
                return self.apply(call, followed, turn, index, question, reply);
            }
            tracing::info!("the {} index follows another history; rebuilding it", I::NAME);
            // After a purge, nothing that was made from the file may stay.
            slot::discard_shared(index.slot().shared());
            index.slot().discard();
            *followed.index.lock() = None;
        }
    }

    fn open(&self, vault: i64) -> Result<Arc<I>> {
        let slot = Slot::claim(&self.dir(vault))?;
        let dir = slot.path().to_owned();
        let index = I::open(slot).or_else(|_| {
            tracing::warn!("the {} index cannot be read; rebuilding it", I::NAME);
            drop(std::fs::remove_dir_all(dir));
            Slot::fresh(&self.dir(vault)).and_then(I::open)
        });
        index.map(Arc::new)
    }

    fn apply(
        &self,
        call: &Call,
        followed: &Followed<I>,
        mut turn: OwnedMutexGuard<Turn>,
        index: Arc<I>,
        question: u64,
        reply: pb::FollowReply,
    ) -> Result<Current<I>> {
        if *turn.tenant != reply.tenant {
            turn.tenant = reply.tenant.as_str().into();
        }
        if reply.more || !reply.entries.is_empty() {
            let mut feed = Feed::new(self.store.clone(), call, followed.id, reply, followed.progress.clone());
            let began = Instant::now();
            let applied = index.apply(&mut feed);
            metrics::record(|metrics| {
                metrics.index_lag.record(began.elapsed().as_secs_f64(), &[KeyValue::new("index", I::NAME)])
            });
            followed.progress.reset();
            give_back(feed.bytes);
            applied?;
        }
        turn.answered = question;
        Ok(Current { index, tenant: turn.tenant.clone() })
    }

    /// Drops the cache of a vault that no longer exists.
    fn forget(&self, vault: i64) {
        self.vaults.lock().remove(&vault);
        drop(std::fs::remove_dir_all(self.dir(vault)));
    }

    /// Closes the least recently used indexes that nobody holds, until the rest fit the budget.
    fn evict(&self) {
        let mut vaults = self.vaults.lock();
        let memory_of =
            |followed: &Followed<I>| followed.index.lock().as_ref().map_or(0, |index| index.memory());
        let mut memory: usize = vaults.values().map(|followed| memory_of(followed)).sum();
        let mut closed = Vec::new();
        while vaults.len() > 1 && (memory > self.memory_budget || vaults.len() > MAX_OPEN) {
            let is_idle = |followed: &&Arc<Followed<I>>| {
                Arc::strong_count(followed) == 1
                    && followed.index.lock().as_ref().is_none_or(|index| Arc::strong_count(index) == 1)
            };
            let oldest = vaults
                .values()
                .filter(is_idle)
                .min_by_key(|followed| followed.last_used.load(Ordering::Relaxed));
            let Some(oldest) = oldest.map(|followed| followed.id).and_then(|id| vaults.remove(&id)) else {
                break;
            };
            memory = memory.saturating_sub(memory_of(&oldest));
            closed.push(oldest);
        }
        metrics::record(|metrics| {
            metrics.cache_memory.record(memory as u64, &[KeyValue::new("index", I::NAME)]);
            metrics.cache_vaults.record(vaults.len() as u64, &[KeyValue::new("index", I::NAME)]);
        });
        // Freeing them takes time that other vaults should not wait for.
        drop(vaults);
    }
}
