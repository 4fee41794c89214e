//! Keeps a vault's graph in step with its change log, and saves it now and then for a quick restart.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use mdhive_proto::{Access, Result, now, pb};
use mdhive_runtime::follow::{Feed, Index, Slot, load_cache, save_cache};
use mdhive_runtime::{blocking, in_parallel};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use crate::file::File;
use crate::graph::{Graph, Id};

const SAVED: &str = "files";
/// Fewer changes than this are replayed about as fast as a saved graph loads.
const SAVE_AFTER: usize = 512;
const RESOLVED_AT_ONCE: usize = 256;

pub struct GraphIndex {
    slot: Slot,
    state: RwLock<State>,
    unsaved: AtomicUsize,
    saving: Mutex<()>,
}

#[derive(Default)]
pub(crate) struct State {
    pub graph: Graph,
    pub indexed_at: i64,
    pub position: pb::Position,
}

/// One page of the feed, parsed.
struct Parsed {
    position: pb::Position,
    files: Vec<(String, Option<Arc<File>>)>,
}

/// The last page is cut up, so that every core has some of it. That of a large edit is the only one.
fn shares(page: Result<pb::FollowReply>) -> Vec<Result<pb::FollowReply>> {
    match page {
        Ok(pb::FollowReply { more: false, entries, position, .. }) if entries.len() > 1 => {
            let share = |entry| Ok(pb::FollowReply { position, entries: vec![entry], ..Default::default() });
            entries.into_iter().map(share).collect()
        }
        page => vec![page],
    }
}

fn parse(page: pb::FollowReply) -> Parsed {
    let files = page.entries.into_iter().map(|entry| (File::of(&entry).map(Arc::new), entry.path));
    Parsed {
        position: page.position.unwrap_or_default(),
        files: files.map(|(file, path)| (path, file)).collect(),
    }
}

impl GraphIndex {
    pub(crate) fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.try_read().unwrap_or_else(|| blocking(|| self.state.read()))
    }

    fn save(&self) {
        let _saving = self.saving.lock();
        let state = self.read();
        let files: Vec<Arc<File>> =
            state.graph.by_path.values().map(|&id| state.graph.file(id).clone()).collect();
        let (position, indexed_at) = (state.position, state.indexed_at);
        drop(state);
        if save_cache(&self.slot.path().join(SAVED), position, &(indexed_at, files)).is_err() {
            tracing::warn!("the graph could not be saved; the next start rebuilds more of it");
        }
    }
}

impl Index for GraphIndex {
    const NAME: &str = "graph";
    const VERSION: u32 = 6;

    fn open(slot: Slot) -> Result<Self> {
        let mut state = State::default();
        if let Some((position, (indexed_at, files))) =
            load_cache::<(i64, Vec<Arc<File>>)>(&slot.path().join(SAVED))?
        {
            (state.position, state.indexed_at) = (position, indexed_at);
            files.iter().for_each(|file| state.graph.put(&file.path, Some(file.clone())));
        }
        Ok(Self { slot, state: RwLock::new(state), unsaved: AtomicUsize::new(0), saving: Mutex::new(()) })
    }

    fn slot(&self) -> &Slot {
        &self.slot
    }

    fn position(&self) -> pb::Position {
        self.read().position
    }

    fn apply(self: &Arc<Self>, feed: &mut Feed) -> Result<()> {
        let (small, is_urgent) = (feed.is_small(), feed.urgency());
        let pages = Mutex::new(feed.flat_map(shares).enumerate());
        let parse_until = |stop: &dyn Fn() -> bool| {
            std::iter::from_fn(|| if stop() { None } else { pages.lock().next() })
                .map(|(number, page)| Ok((number, parse(page?))))
                .collect::<Result<Vec<_>>>()
        };
        let mut parsed = parse_until(&is_urgent)?;
        if is_urgent() {
            parsed.extend(in_parallel(|| parse_until(&|| false))?.into_iter().flatten());
        }
        parsed.sort_by_key(|(number, _)| *number);

        let mut state = self.state.try_write().unwrap_or_else(|| blocking(|| self.state.write()));
        for (_, Parsed { position, files }) in parsed {
            self.unsaved.fetch_add(files.len(), Ordering::Relaxed);
            files.into_iter().for_each(|(path, file)| state.graph.put(&path, file));
            state.position = position;
        }
        state.indexed_at = now();
        // Saving costs as much as the vault is large, so a larger one waits for more changes.
        let due = SAVE_AFTER.max(state.graph.by_path.len() / 4);
        drop(state);
        if self.unsaved.load(Ordering::Relaxed) >= due {
            self.unsaved.store(0, Ordering::Relaxed);
            let index = self.clone();
            // A process that was started for one call would end before a thread had saved a first build.
            if small { drop(std::thread::spawn(move || index.save())) } else { index.save() }
        }
        Ok(())
    }

    /// Resolves every link, a few files at a time so that changes get their turn.
    fn prepare(&self, access: &Access) {
        let ids = self.read().graph.ids();
        for first in (0..ids).step_by(RESOLVED_AT_ONCE) {
            let graph = &self.read().graph;
            for file in (first..ids.min(first + RESOLVED_AT_ONCE)).map(|id| graph.file(id as Id)) {
                for link in &file.links {
                    graph.resolve(file, link, access);
                }
            }
        }
    }

    fn memory(&self) -> usize {
        self.state.try_read().map_or(0, |state| state.graph.memory)
    }
}
