//! One writer to a folder at a time, among threads and among processes.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use mdhive_proto::{Error, Kind, Result};
use parking_lot::{Mutex, MutexGuard};

const PATIENCE: Duration = Duration::from_secs(30);
const RETRY: Duration = Duration::from_micros(300);

pub struct Lock(Mutex<File>);

/// Proof that the lock is held.
pub struct Turn<'a>(MutexGuard<'a, File>);

impl Lock {
    pub fn open(path: &Path) -> Result<Self> {
        File::create(path).map(|file| Self(Mutex::new(file))).map_err(Error::internal)
    }

    pub fn take(&self) -> Result<Turn<'_>> {
        let deadline = Instant::now() + PATIENCE;
        let locked = || {
            Error::new(Kind::VaultLocked, "another writer has held the vault for 30 seconds")
                .hint("Try again; if it goes on, look for a stopped mdhive process.")
                .retry_after(2)
        };
        let file = self.0.try_lock_until(deadline).ok_or_else(locked)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Turn(file)),
                Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(RETRY),
                Err(TryLockError::WouldBlock) => return Err(locked()),
                Err(TryLockError::Error(error)) => return Err(Error::internal(error)),
            }
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        drop(self.0.unlock());
    }
}
