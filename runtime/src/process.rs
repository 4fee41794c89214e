//! The process's surroundings: its signals, threads and private folders.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use mdhive_proto::{Error, Result};

/// Each worker holds some tens of megabytes.
const MAX_WORKERS: usize = 8;

/// Completes on SIGINT or SIGTERM. It listens for SIGTERM from this call on, not from its first poll.
pub fn shutdown_signal() -> impl Future<Output = ()> + Send + 'static {
    #[cfg(unix)]
    let terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate());
    async move {
        #[cfg(unix)]
        if let Ok(mut terminate) = terminate {
            tokio::select! {
                _ = terminate.recv() => return,
                _ = tokio::signal::ctrl_c() => return,
            }
        }
        drop(tokio::signal::ctrl_c().await);
    }
}

/// Runs work that may wait or take long, while another thread takes over this one's tasks.
/// Unlike a spawned task it may borrow, and a dropped call cannot stop it halfway.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}

/// Waking a thread costs more than most calls do, so work known to be small stays where it is.
pub fn blocking_if<T>(heavy: bool, work: impl FnOnce() -> T) -> T {
    if heavy { blocking(work) } else { work() }
}

/// For after a step that has freed this many bytes. The allocator would keep them a while, beside the next step's.
/// Giving back less costs more time than it saves memory.
pub fn give_back(bytes: usize) {
    if bytes >= 2 << 20 {
        mimalloc::collect(true);
    }
}

/// Creates folders that only their owner may enter, since they hold copies of notes.
pub fn private_dir(path: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Runs `work` on this thread and on each core that no other such call is using, and collects the results.
pub fn in_parallel<T: Send>(work: impl Fn() -> Result<T> + Sync) -> Result<Vec<T>> {
    static BUSY: AtomicUsize = AtomicUsize::new(0);
    // Finding it out reads several files.
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS));
    let helpers = (*CORES - 1).saturating_sub(BUSY.load(Ordering::Relaxed));
    BUSY.fetch_add(helpers + 1, Ordering::Relaxed);
    let results: Vec<_> = std::thread::scope(|scope| {
        let others: Vec<_> = (0..helpers).map(|_| scope.spawn(&work)).collect();
        let own = catch_unwind(AssertUnwindSafe(&work));
        others.into_iter().map(|other| other.join()).chain([own]).collect()
    });
    BUSY.fetch_sub(helpers + 1, Ordering::Relaxed);
    results
        .into_iter()
        .map(|result| result.unwrap_or_else(|_| Err(Error::internal("a worker panicked"))))
        .collect()
}
