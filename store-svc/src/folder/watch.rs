//! The thread that notices outside edits: a scan at start, events, and a slow periodic scan.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use mdhive_proto::{Result, is_within};
use notify::event::{EventKind, EventKindMask, ModifyKind};
use notify::{Config, Event, RecommendedWatcher, RecursiveMode, Watcher};

use super::scan::Depth;
use super::{Folder, reconcile};

/// Lets an editor finish a save of several steps.
const QUIET: Duration = Duration::from_millis(25);
const LONGEST_WAIT: Duration = Duration::from_millis(100);
const PERIODIC_SCAN: Duration = Duration::from_secs(300);
/// Between scans while there is no watcher, or the folder is unavailable.
const POLL: Duration = Duration::from_secs(2);
/// More changed paths than this are cheaper to find by one scan.
const MAX_PARTS: usize = 2000;

type Events = notify::Result<Event>;

impl Folder {
    pub(super) fn watch(&self, keep_watching: bool) {
        let (sender, events) = channel();
        let mut warned = false;
        loop {
            // Before the scan, so that nothing falls between them.
            let started = keep_watching.then(|| self.start_watcher(sender.clone()));
            if let Some(Err(error)) = &started
                && !std::mem::replace(&mut warned, true)
            {
                tracing::warn!(
                    "cannot watch {}, so it is scanned every 2 seconds: {error}",
                    self.vault.about.name
                );
            }
            let watcher = started.and_then(Result::ok);
            let mut well = self.report(self.scan(&[String::new()], Depth::Metadata));
            if !keep_watching {
                return;
            }
            let next_scan = Instant::now() + if watcher.is_some() { PERIODIC_SCAN } else { POLL };
            while well && let Some(parts) = self.changed_parts(&events, next_scan) {
                well = parts.is_empty() || self.report(self.scan(&parts, Depth::Metadata));
            }
            // The root may be another directory by now.
            drop(watcher);
            if !well {
                drop(events.recv_timeout(POLL));
            }
        }
    }

    fn start_watcher(&self, sender: Sender<Events>) -> notify::Result<RecommendedWatcher> {
        let config = Config::default().with_event_kinds(EventKindMask::CORE).with_follow_symlinks(false);
        let mut watcher = RecommendedWatcher::new(sender, config)?;
        watcher.watch(self.root.dir(), RecursiveMode::Recursive)?;
        Ok(watcher)
    }

    /// Returns whether the scan went well.
    fn report(&self, outcome: Result<()>) -> bool {
        let trouble = outcome.err();
        self.status.send_modify(|status| {
            if let (None, Some(error)) = (&status.trouble, &trouble) {
                tracing::warn!("{} is unavailable: {error}", self.vault.about.name);
            }
            // With the folder away, the log is all that there is to know.
            status.scanned |=
                trouble.as_ref().is_none_or(|error| error.message == reconcile::unavailable().message);
            status.trouble.clone_from(&trouble);
        });
        trouble.is_none()
    }

    /// The files and folders of the next burst of events. `None` asks for a scan of everything.
    fn changed_parts(&self, events: &Receiver<Events>, until: Instant) -> Option<Vec<String>> {
        let mut event = events.recv_timeout(until.checked_duration_since(Instant::now())?).ok();
        let began = Instant::now();
        let mut parts = BTreeSet::new();
        loop {
            let seen = event?.ok().filter(|event| !event.need_rescan())?;
            for part in seen.paths.iter().filter_map(|path| self.root.spell(path)) {
                let is_root = part.is_empty();
                if is_root
                    && (seen.kind.is_remove() || matches!(seen.kind, EventKind::Modify(ModifyKind::Name(_))))
                    || parts.len() > MAX_PARTS
                {
                    return None;
                }
                if !is_root && !part.split('/').any(|name| name.starts_with('.')) {
                    parts.insert(part);
                }
            }
            // Sleeping, not waiting on the channel, spares a wake-up for each event of our own writes.
            event = events.try_recv().ok().or_else(|| {
                (began.elapsed() < LONGEST_WAIT).then(|| std::thread::sleep(QUIET))?;
                events.try_recv().ok()
            });
            if event.is_none() {
                break;
            }
        }
        let mut outermost: Vec<String> = Vec::new();
        for part in parts {
            if !outermost.last().is_some_and(|outer| is_within(&part, outer)) {
                outermost.push(part);
            }
        }
        Some(outermost)
    }
}
